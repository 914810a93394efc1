"""Carries out whatever is left of a journal's plan."""

import asyncio
import shlex
import time
from contextlib import suppress
from dataclasses import replace
from functools import partial
from itertools import groupby, islice, product

from toolprobe.dialects.mode import MODES
from toolprobe.errors import ToolprobeError
from toolprobe.fuzz.findings import Fuzzer
from toolprobe.judge import tally
from toolprobe.judge.causes import Cause, Finding, Outcome
from toolprobe.planning.estimate import Estimate, Estimator, total
from toolprobe.results import shortlist
from toolprobe.results.comparison import as_change, compare_runs
from toolprobe.results.gating import blocks, wants_trial
from toolprobe.results.summary import summarise_target
from toolprobe.runner.further import as_further, further_case, next_round
from toolprobe.runner.scheduler import Scheduler, ShortlistScheduler
from toolprobe.store.artifacts import Artifacts, folders_in, reserve_folder
from toolprobe.store.cache import Cache, open_cache
from toolprobe.store.exchanges import Packer
from toolprobe.store.journal import Journal, close_torn_lines
from toolprobe.store.layout import JOURNAL, results_arguments
from toolprobe.store.records import BlockedProvider, Ending, Plan, Resumed, Target, Trial
from toolprobe.store.rows import RunRows, rows_of
from toolprobe.store.writer import Writer
from toolprobe.suite.models import Case
from toolprobe.text import dollars
from toolprobe.transport.budget import Budget
from toolprobe.transport.client import Client
from toolprobe.transport.sender import RouteSender
from toolprobe.transport.throttle import RunStopped, Throttle
from toolprobe.trial.execute import run_trial
from toolprobe.trial.quirks import Quirks
from toolprobe.trial.requester import RouteSession

_LARGE_RUN = 5000
"""From this many requests, a run that keeps plain files suggests packing them."""


class Watcher:
    """Is told how a run goes. This one shows nothing, and the command line has its own."""

    def notice(self, text: str) -> None:
        """Takes a message for the user."""

    def started(self, run: str, plan: Plan, routes: int, estimate: Estimate, cap: float) -> None:
        """`routes` is the number of routes with work left."""

    def progressed(self, share: float, cost: float | None, route_outcome: Outcome | None) -> None:
        """A trial or a whole route has ended, with `share` of the requests or the budget used."""

    def paused(self, reason: str, seconds: float) -> None:
        """The whole run waits for this long. It is called again as a long wait runs down."""


class Runner:
    def __init__(self, journal: Journal, client: Client, concurrency: int, watch: Watcher) -> None:
        self._journal, self._plan, self._watch = journal, journal.plan, watch
        self._cases = list(self._plan.suite.cases().values())
        self._fuzzer = Fuzzer(journal, self._session)
        self._writer = Writer()
        self._folders = folders_in(journal.folder)
        self._folders |= {trial.folder for trial in journal.all_trials if trial.folder}
        packed = self._plan.artifacts == "packed"
        self._packer = Packer(journal.folder, self._writer) if packed else None
        self._before, self._expected = replace(journal.spending), 0
        log = partial(journal.record_spending, writer=self._writer)
        budget = Budget(journal.cap, journal.spending, log)
        self._throttle = Throttle(
            client,
            budget,
            self._writer,
            concurrency,
            notify=self._record_blocked,
            countdown=lambda reason, seconds: watch.paused(client.redact(reason), seconds),
            hosts=len({route.host for route in self._plan.routes}),
        )
        self._throttle.reservations.excess.update(self._plan.excess_tokens)
        self._throttle.reservations.overbilling.update(journal.overbilling)
        self._throttle.reservations.server_charges = journal.spending.held > 1e-12

    async def run(self, resumed: Resumed | None = None) -> None:
        """Runs the remaining trials, and updates the journal and the cache even if interrupted."""
        journal, throttle = self._journal, self._throttle
        started = time.monotonic()
        stopped: Finding | None = Finding(Cause.UNFINISHED, "The run was interrupted.")
        try:
            if resumed:
                close_torn_lines(journal.folder, self._writer)
                journal.record(resumed, self._writer)
                throttle.budget.cap, self._plan = journal.cap, journal.plan
                for name, why in journal.barred.items():
                    throttle.blocked[name] = Finding(Cause.BUDGET, why)
            await self._probe_routes()
            stopped = self._why_stopped()
        finally:
            self._finish(time.monotonic() - started, stopped)
        if isinstance(error := throttle.stop_reason or self._writer.error, ToolprobeError):
            unwritable = error is self._writer.error
            hint = " Make room." if unwritable else ""
            if unwritable or journal.all_trials:
                words = ["toolprobe", "run", "--resume", journal.folder.name]
                words += [*results_arguments(journal.results), *journal.plan.config_flags]
                hint += f" Then finish the run with `{shlex.join(words)}`."
            raise ToolprobeError(f"{error}{hint}")

    async def _probe_routes(self) -> None:
        journal, plan = self._journal, self._plan
        estimates = remaining(journal)
        targets = [target for target in plan.targets if target.id in estimates]
        expected = expected_work(journal, estimates)
        estimate = total(expected.values())
        left, self._expected = max(0, self._throttle.budget.left), estimate.requests
        self._watch.started(journal.folder.name, plan, len(expected), estimate, left)
        if estimate.requests >= _LARGE_RUN and not (self._packer or plan.search):
            self._watch.notice("A run this large leaves many files. --artifacts packed saves disk.")
        await self._look_for_apis(targets, estimates)
        targets = [each for each in targets if each.mode.dialect not in journal.missing_apis]
        if plan.shortlist:
            await ShortlistScheduler(self._throttle, journal).run(targets, self._probe_target)
            return
        scheduler = Scheduler(self._throttle, estimates)
        # A search probes one route at a time, and stops as soon as enough have passed.
        by_route = [list(each) for _, each in groupby(targets, lambda target: target.route.id)]
        for batch in by_route if plan.search else [targets]:
            if plan.search and self._enough_passed():
                break
            await scheduler.run(batch, self._probe_target)
            await self._settle_differences()
        if not targets:
            await self._settle_differences()
        # Later providers can turn a refusal into a failure, which a baseline must confirm.
        if plan.baseline and (suspected := {t.route for t in journal.all_trials if t.suspected}):
            estimates = remaining(journal)
            again = [t for t in plan.targets if t.route.id in suspected and t.id in estimates]
            await Scheduler(self._throttle, estimates).run(again, self._probe_target)

    async def _look_for_apis(self, targets: list[Target], estimates: dict[str, Estimate]) -> None:
        """Starts with one trial in each optional dialect, so a missing API costs one request."""
        journal, plan = self._journal, self._plan
        judged = (t for t in journal.all_trials if t.mode and t.outcome in ("pass", "fail"))
        answered = {MODES[trial.mode].dialect for trial in judged}
        usable = [t for t in targets if t.route.lists_tools and not t.route.problem]
        if not plan.search:
            usable.sort(key=lambda target: estimates[target.id].expected)
        for dialect in plan.optional_dialects:
            target = next((each for each in usable if each.mode.dialect == dialect), None)
            # A server that has none of them is at a wrong address, which the last one reports.
            is_last = all(each.mode.dialect == dialect for each in journal.targets)
            if dialect in answered or is_last or not target:
                continue
            self._throttle.doubtful_apis.add(dialect)
            with suppress(RunStopped):
                if case := next_case(journal, target, self._cases):
                    await self._run_trial(self._session(target), target, case)

    async def _settle_differences(self) -> None:
        """Sends rounds of further trials, until none is wanted or none can be afforded."""
        journal, estimator = self._journal, Estimator(self._plan)
        sessions: dict[str, RouteSession] = {}
        sent: list[Trial] = []

        async def send(target: Target) -> list[Trial]:
            session = sessions.setdefault(target.id, self._session(target))
            with suppress(RunStopped):
                self._throttle.check()
                sent.append(await self._run_trial(session, target, wanted[target.id], further=True))
                return sent[-1:]
            return []

        while wanted := next_round(journal, self._cases):
            targets = [target for target in self._plan.targets if target.id in wanted]
            estimates = {r.id: estimator.one_trial(r, wanted[r.id].probe.id) for r in targets}
            sent.clear()
            await Scheduler(self._throttle, estimates).run(targets, send)
            if not sent:
                break

    def _enough_passed(self) -> bool:
        outcomes = [(target.route.id, self._outcome(target)) for target in self._journal.targets]
        return tally.exit_code(self._plan.require, tally.in_every_mode(outcomes)) == 0

    def _outcome(self, target: Target) -> Outcome:
        if self._plan.shortlist:
            return shortlist.outcome(self._journal, target)
        return summarise_target(self._journal, target).outcome

    async def _probe_target(self, target: Target) -> list[Trial]:
        """Runs the route's remaining trials, and returns them."""
        trials = []
        journal, session = self._journal, self._session(target)
        with suppress(RunStopped):
            while case := next_case(journal, target, self._cases):
                self._throttle.check()
                trial = await self._run_trial(session, target, case)
                trials.append(trial)
                if not trial.requests:
                    await asyncio.sleep(0)  # the trial never waited, so let other routes run
            self._progress(self._outcome(target))
        return trials

    def _session(self, target: Target) -> RouteSession:
        called = any(trial.outcome == "pass" for trial in self._journal.trials_on(target))
        sender = RouteSender(self._throttle, target.route)
        return RouteSession(sender, target.mode, Quirks.of(target.route, target.mode), called)

    async def _run_trial(
        self, session: RouteSession, target: Target, case: Case, *, further: bool = False
    ) -> Trial:
        """Runs a trial and records it. One that is cut short keeps its exchanges as plain files."""
        journal, packer, redact = self._journal, self._packer, self._throttle.client.redact
        folder = reserve_folder(target.id, case.probe.id, self._folders)
        artifacts = Artifacts(journal.folder, folder, self._writer, redact, hold=bool(packer))
        try:
            if case.probe.recipe is None:
                sent = further_case(case) if further else case
                trial, _ = await run_trial(session, sent, artifacts)
            else:
                trial = await self._fuzzer.run(session, target, case.probe, artifacts)
            trial = as_further(trial, case) if further else trial
            if packer and trial.folder in (folder, None):
                trial = packer.store(trial, artifacts, journal.trials_of(target, case.probe.id))
        finally:
            artifacts.flush()
        journal.record(trial, self._writer)
        self._progress()
        return trial

    def _progress(self, outcome: Outcome | None = None) -> None:
        now, before = self._journal.spending, self._before
        sent = (now.requests - before.requests) / max(1, self._expected)
        spent = (now.billed - before.billed) / max(1e-9, self._journal.cap - before.held)
        self._watch.progressed(max(sent, spent), now.cost, outcome)

    def _record_blocked(self, message: str) -> None:
        blocked, overbilling = self._throttle.blocked, self._throttle.reservations.overbilling
        for route in self._plan.routes:
            if route.id in blocked and route.id not in self._journal.barred:
                why = blocked[route.id].detail
                entry = BlockedProvider(route.host, why, route.id, overbilling[route.host])
                self._journal.record(entry, self._writer)
        self._watch.notice(message)

    def _why_stopped(self) -> Finding | None:
        throttle = self._throttle
        if isinstance(throttle.stop_reason, ToolprobeError):
            return Finding(Cause.UNFINISHED, str(throttle.stop_reason))
        if (self._plan.search or self._plan.shortlist) and self._enough_passed():
            return None
        if throttle.budget.exhausted and not throttle.stop_reason:
            cap = dollars(throttle.budget.cap)
            return Finding(
                Cause.BUDGET, f"This was not started, because the cost cap of {cap} was reached."
            )
        return throttle.stop_reason

    def _finish(self, seconds: float, stopped: Finding | None) -> None:
        journal = self._journal
        ending = Ending(seconds, stopped.cause, stopped.detail) if stopped else Ending(seconds)
        if self._packer:
            self._packer.close()
        advice = "To try that target again, resume with a new --max-cost."
        notes = [f"{why} {advice}" for why in journal.barred.values()]
        ending = replace(ending, notes=[*notes, *filter(None, [self._throttle.budget.overrun])])
        try:
            with open_cache(journal.results, running=journal.folder) as cache:
                rows = rows_of(journal)
                journal.record(_with_changes(ending, journal.plan, rows, cache), self._writer)
                self._writer.close()
                if not self._writer.error:
                    cache.store(rows, (journal.folder / JOURNAL).stat().st_size)
        except ToolprobeError as error:  # the cache can be rebuilt from the journal later
            self._watch.notice(str(error))
            if journal.ending is None:
                journal.record(ending, self._writer)
            self._writer.close()


def _with_changes(ending: Ending, plan: Plan, rows: RunRows, cache: Cache) -> Ending:
    """Compares the run's verdicts with the latest ones of earlier runs."""
    url, subjects = plan.connection.base_url, product(plan.modes, rows.probes)
    before = [v for mode, p in subjects for v in cache.latest(url, mode, p.probe, p.digest, p.run)]
    difference = compare_runs(before, rows.verdicts)
    changes = [
        replace(as_change(old, new), route=plan.target_id(new.route, new.mode))
        for old, new in difference.changed
    ]
    return replace(ending, changes=changes, first_verdicts=len(difference.only_after))


def next_case(journal: Journal, target: Target, cases: list[Case]) -> Case | None:
    """Returns the next probe that needs a trial on this route, if any."""
    if target.mode.dialect in journal.missing_apis:
        return None
    if journal.plan.shortlist:
        if shortlist.standing(journal, target) != "open":
            return None
        # Going round the probes finds a probe that always fails in the first round.
        passes = shortlist.passes_so_far(journal, target)
        return min((c for c in cases if c.probe.id in passes), key=lambda c: passes[c.probe.id])
    last_stage = None
    for case in cases:
        if last_stage is not None and case.probe.stage > last_stage:
            break
        trials = journal.trials_of(target, case.probe.id)
        if wants_trial(journal.plan, target, case.probe, trials):
            return case
        if blocks(journal.plan, target, case.probe, [trial.outcome for trial in trials]):
            last_stage = case.probe.stage
    return None


def remaining(journal: Journal) -> dict[str, Estimate]:
    """Returns an estimate for each target that has work left, by the target's id."""
    plan, estimator = journal.plan, Estimator(journal.plan)
    cases = list(plan.suite.cases().values())
    return {
        target.id: estimator.remaining(
            target, {c.probe.id: len(journal.trials_of(target, c.probe.id)) for c in cases}
        )
        for target in plan.targets
        if next_case(journal, target, cases)
    }


def expected_work(journal: Journal, estimates: dict[str, Estimate]) -> dict[str, Estimate]:
    """Returns the estimates of the routes that will run if all of them pass."""
    if not journal.plan.shortlist:
        return estimates
    wanted = max(0, journal.plan.shortlist - len(shortlist.found(journal)))
    return dict(islice(estimates.items(), wanted))
