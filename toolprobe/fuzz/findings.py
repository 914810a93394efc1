"""Gives each generated case its verdict, from its own search and the route's earlier findings."""

import re
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace

import yaml

from toolprobe.fuzz.features import OF_ARGUMENT, describe, feature, features_of, without
from toolprobe.fuzz.search import MOST_REQUESTS, CaseSearch, failure_in, nearest_simpler
from toolprobe.jsondata import dumps, loads
from toolprobe.jsonedits import edited
from toolprobe.judge.attribution import Role
from toolprobe.judge.causes import Cause, Group
from toolprobe.search.experiments import Stopped
from toolprobe.store.artifacts import Artifacts
from toolprobe.store.journal import Journal
from toolprobe.store.layout import FINDINGS, safe_name
from toolprobe.store.records import Target, Trial, Trigger
from toolprobe.suite.models import Probe, Recipe
from toolprobe.trial.execute import reason_not_to_send
from toolprobe.trial.requester import RouteSession

_OF_CONVERSATION = ("history", "chat", "past-result", "system")
_MOST_VARIANTS, _MOST_PEERS = 2, 2


class Fuzzer:
    """Runs generated cases. All that it knows of a target's earlier cases is in the journal."""

    def __init__(self, journal: Journal, connect: Callable[[Target], RouteSession]) -> None:
        self._journal, self._connect = journal, connect
        self._adapted: set[str] = set()
        """The targets that have passed a case, and so shown which parameters they take."""

    async def run(
        self, session: RouteSession, target: Target, probe: Probe, files: Artifacts
    ) -> Trial:
        """Returns the trial that decides the case, with the cost of all that were sent for it."""
        search = CaseSearch(session, target, self._journal.plan.suite, probe.id, files)
        trial = await self._decide(search, probe)
        costs = [each.cost for each in search.trials if each.cost is not None]
        trial = replace(
            trial,
            mode=target.mode.name,
            excess_tokens=session.sender.excess_tokens,
            requests=search.requests,
            cost=sum(costs) if costs else None,
            seconds=sum(each.seconds for each in search.trials),
        )
        if trial.folder and trial.outcome != "pass":  # Its summary must give the final verdict.
            search.files[trial.folder].summary(trial, "", trial.transcript)
        if trial.triggers:
            trials = [*self._journal.trials_on(target), trial]
            text = _as_suite([trigger for each in trials for trigger in each.triggers])
            files.beside(safe_name(target.id), FINDINGS, text)
        return trial

    async def _decide(self, search: CaseSearch, probe: Probe) -> Trial:
        known = [t for trial in self._journal.trials_on(search.target) for t in trial.triggers]
        own = next((t for t in known if t.probe.id == t.finding == probe.id), None)
        if own:  # A further trial of a finding sends only its trigger.
            failed = failure_in(await search.start(own.recipe, adapts=False))
            return _as_finding(search, own) if failed else search.trials[-1]
        if always := next((each for each in known if each.recipe == [[]]), None):
            detail = f"Even a plain call fails, as {always.finding} shows."
            route = search.target.route.id
            return Trial(route, probe.id, "skipped", time.time(), Cause.EARLIER_STAGE, detail)
        variants: list[Trigger] = []
        while True:
            recipe, notes = self._reduced(search, probe, known + variants)
            trial = (await search.start(recipe, adapts=search.target.id not in self._adapted)).trial
            if trial.outcome == "pass":
                self._adapted.add(search.target.id)
            if failure_in(search.failure) and not search.is_plain_error:
                trial, found = await self._investigate(search, known + variants)
                if found and found.finding != probe.id:
                    variants.append(found)
                    continue
                if search.session.script_refusals and search.probe(recipe).has_past_calls:
                    continue  # The case is sent again, without its past calls.
            notes += [
                f"This also fails, probably for the same reason as {each.finding}: {each.says}."
                for each in variants
            ]
            return replace(trial, notes=trial.notes + notes, triggers=variants + trial.triggers)

    def _reduced(
        self, search: CaseSearch, probe: Probe, known: list[Trigger]
    ) -> tuple[Recipe, list[str]]:
        """Returns the case without what the route cannot take or is known to fail, and notes."""
        recipe, notes, target = probe.recipe or [[]], [], search.target

        def is_unfit(names: list[str]) -> bool:
            case = search.case([names])
            refused = search.session.script_refusals and case.probe.has_past_calls
            return bool(refused or reason_not_to_send(target.route, target.mode, case))

        if is_unfit(recipe[0]) and not is_unfit([]):
            unfit = [name for name in recipe[0] if is_unfit([name])]
            notes += [f"Left out {feature(n).says}, which cannot be sent here." for n in unfit]
            recipe = [[name for name in recipe[0] if name not in unfit], *recipe[1:]]
        turn = self._journal.plan.suite.probes.index(probe)
        for trigger in known:
            pattern, kinds = trigger.recipe, _kinds(trigger)
            related = [t for t in known if t.finding == trigger.finding and _kinds(t) == kinds]
            if len(related) > _MOST_VARIANTS:  # Its whole kind fails, so stop paying for more.
                shared = set.intersection(*({n for p in t.recipe for n in p} for t in related))
                pattern = [[n if n in shared else feature(n).kind for n in p] for p in pattern]
            if (smaller := without(recipe, pattern, turn)) != recipe:
                notes.append(f"Left out features that would fail as {trigger.finding} does.")
                recipe = smaller
        return recipe, list(dict.fromkeys(notes))

    async def _investigate(
        self, search: CaseSearch, known: list[Trigger]
    ) -> tuple[Trial, Trigger | None]:
        first, earlier = search.failure.trial, self._journal.trials_on(search.target)
        findings = len({each.finding for each in known})
        spent = sum(max(0, trial.requests - 2) for trial in earlier) + search.requests
        is_new = all(first.cause != trial.cause for trial in earlier)
        why = "the requests allowed for shrinking ran out"
        with suppress(Stopped):
            if spent > MOST_REQUESTS * max(1, findings) and not is_new:
                raise Stopped
            if not await search.repeats():
                assert search.passed
                note = f"It failed with {first.cause}, and then passed more often than it failed."
                return replace(search.passed.trial, notes=[note]), None
            await search.shrink()
            if search.is_plain_error or await search.refuses_any_script():
                return search.failure.trial, None
            if await search.repeats():
                found, simpler = _trigger(search, known), nearest_simpler(search.smallest)
                if found.finding != found.probe.id and not search.rate.flaky:
                    return first, found
                if not simpler or await search.passes_only(edited(search.smallest, simpler)):
                    found = replace(found, control=await self._blame(search))
                    return _as_finding(search, found), found
            why = "it does not fail steadily while a simpler case passes"
        last = search.trials[-1]
        if last.outcome == "inconclusive" and last.cause not in (
            first.cause,
            Cause.REQUEST_REJECTED,
        ):
            return last, None  # The cost cap or an outage ended the search.
        shown = search.failure.trial
        detail = f"It failed with {shown.cause}, but {why}. {shown.detail}"
        return replace(shown, outcome="inconclusive", cause=Cause.UNCONFIRMED, detail=detail), None

    async def _blame(self, search: CaseSearch) -> str:
        """Returns the evidence that the fault is the server's and not the model's, if any."""
        failed, recipe, target = failure_in(search.failure), search.smallest, search.target
        if failed and failed.reply.error and failed.cause != Cause.CALL_REJECTED:
            return "The server kept failing this request, and accepted a simpler one each time."
        streams = target.mode.stream or "stream" in recipe[0]
        other = replace(search.session, mode=replace(target.mode, stream=not streams))
        unstreamed = [[name for name in recipe[0] if name != "stream"], *recipe[1:]]
        peers = [
            peer
            for peer in self._journal.plan.targets
            if (peer.route.model, peer.mode) == (target.route.model, target.mode) and peer != target
        ]
        with suppress(Stopped):
            if await search.passes_only(unstreamed, other):
                return f"The same request passes when it is {'not ' * streams}streamed."
            for peer in peers[:_MOST_PEERS]:
                if await search.passes_only(recipe, self._connect(peer)):
                    return f"The same model passes this request at {peer.route.provider}."
        return ""


def _as_suite(triggers: list[Trigger]) -> str:
    """Returns the text of a suite file that has a probe for each trigger."""
    probes = {}
    for each in triggers:
        written = each.probe.model_dump(exclude_defaults=True, exclude={"recipe", "id"})
        name = "+".join(name for part in each.recipe for name in part) or "plain"
        labels = {"id": f"found/{name}"[:300], "requirement": f"The route handles {each.says}."}
        probes[name] = labels | ({"gating": False} if each.informational else {}) | written
    suite = loads(dumps({"name": "findings", "tools": [], "probes": list(probes.values())}))
    return yaml.dump(suite, Dumper=_Dumper, sort_keys=False)


class _Dumper(yaml.SafeDumper):
    """Quotes each string that a suite file would read as a number, such as 1e3."""


_Dumper.add_implicit_resolver("tag:yaml.org,2002:float", re.compile(r"[-+.\d][\d.eE+-]*$"), None)


def _trigger(search: CaseSearch, known: list[Trigger]) -> Trigger:
    """Describes the smallest failing case, and says which earlier finding it belongs to."""
    failed, recipe = failure_in(search.failure), search.smallest
    assert failed
    parts, cause = features_of(recipe), search.failure.trial.cause or Cause.REQUEST_REJECTED
    if failed.may_be_about_request:
        groups = {each.group for each in parts}
        if failed.role == Role.LATER or groups.intersection(_OF_CONVERSATION):
            cause = Cause.REPLAY_REJECTED
        elif groups & {"choice", "setting"}:
            cause = Cause.CHOICE_REJECTED
        elif groups & {*OF_ARGUMENT, "tool-name", "definition", "offer", "own", "calls"}:
            cause = Cause.SCHEMA_REJECTED
        elif cause not in Group.REFUSAL or cause.outcome != "fail":
            cause = Cause.REQUEST_UNSUPPORTED
    excuses = {"always": True, "refusal": failed.is_refusal}
    excuses["alone"] = failed.is_refusal and len(parts) == 1
    informational = any(excuses.get(each.informational) for each in parts)
    symptom = failed.wording or cause.replace(Cause.SCHEMA_MISMATCH, Cause.WRONG_ARGUMENTS)
    probe = search.probe(recipe)
    found = Trigger(probe, describe(recipe), cause, symptom, informational, probe.id)
    # A fault that fails the route must not hide behind an informational finding.
    alike = [t for t in known if t.symptom == symptom and t.informational <= informational]
    is_common = len({each.finding for each in alike}) > 1
    for other in alike if any(recipe) else []:
        ours, theirs = ({f.root for f in features_of(t.recipe)} for t in (found, other))
        is_close = len(ours ^ theirs) <= 2 and _kinds(found) == _kinds(other)
        if failed.reply.error or is_close or theirs <= ours or (is_common and ours & theirs):
            return replace(found, finding=other.finding)
    return found


def _kinds(trigger: Trigger) -> list[str]:
    return sorted(each.kind for each in features_of(trigger.recipe))


def _as_finding(search: CaseSearch, found: Trigger) -> Trial:
    trial, failed = search.failure.trial, failure_in(search.failure)
    assert failed
    # If a call goes missing, the request that lost it is the first, not the one that shows it.
    lost = failed.role == Role.LATER and not (failed.reply.error or failed.wants_answer)
    repro = search.failure.exchanges[0] if lost and found.probe.parallel else failed
    return replace(
        trial,
        outcome="fail",
        cause=found.cause,
        control=found.control,
        evidence=repro.file,
        triggers=[found],
    )
