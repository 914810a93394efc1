"""Runs one generated case on one route. If it fails, repeats it and shrinks it to a trigger."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from functools import partial

from toolprobe.fuzz.cases import build, guesses
from toolprobe.fuzz.features import feature
from toolprobe.jsonedits import Edits, removal
from toolprobe.judge.attribution import Exchange, Role
from toolprobe.judge.refusals import is_server_error
from toolprobe.search import statistics
from toolprobe.search.experiments import Observation, OverBudget, Stopped
from toolprobe.search.minimiser import shrink
from toolprobe.store.artifacts import Artifacts
from toolprobe.store.records import Target, Trial
from toolprobe.suite.models import Case, Probe, Recipe, Suite
from toolprobe.transport.sender import RouteSender
from toolprobe.trial.execute import run_trial
from toolprobe.trial.requester import RouteSession

MOST_REQUESTS = 100
"""The most that a failing case may send."""
_MOST_TO_SHRINK, _REPEATS = 50, 3


def failure_in(seen: Observation) -> Exchange | None:
    """Returns the exchange that failed. An error counts, since a simpler case can explain it."""
    last = seen.exchanges[-1] if seen.exchanges else None
    if seen.trial.outcome == "fail":
        return next((e for e in seen.exchanges if e.file == seen.trial.evidence), last)
    if seen.trial.outcome == "inconclusive" and last and last.may_be_about_request:
        return last if last.cause == seen.trial.cause else None
    return None


def _crashed(seen: Observation) -> bool:
    failed = failure_in(seen)
    return failed is not None and is_server_error(failed.reply.error)


class CaseSearch:
    """Holds the trials of one case. Each after the first is saved in a folder inside the first."""

    def __init__(
        self, session: RouteSession, target: Target, suite: Suite, name: str, files: Artifacts
    ) -> None:
        self.session, self.target, self.suite = session, target, suite
        self._name, self._files = name, files
        self.trials: list[Trial] = []
        self.files: dict[str | None, Artifacts] = {}
        """The files of each trial, by its folder."""
        self.rate = statistics.FailureRate()
        self.smallest: Recipe = []
        self.failure: Observation
        """The latest failure of `smallest`."""
        self.passed: Observation | None = None
        """The latest pass of `smallest`."""
        self._only_call = False

    @property
    def requests(self) -> int:
        return sum(trial.requests for trial in self.trials)

    def probe(self, recipe: Recipe) -> Probe:
        probe = build(self._name, recipe, self.suite.tools)
        return probe.model_copy(update={"result": "none"}) if self._only_call else probe

    def case(self, recipe: Recipe) -> Case:
        case = self.suite.model_copy(update={"probes": [self.probe(recipe)]}).cases()[self._name]
        return replace(case, guesses=guesses(recipe, self.suite.tools))

    async def start(self, recipe: Recipe, *, adapts: bool) -> Observation:
        """Runs a recipe as any probe is run. With `adapts`, it learns what the route refuses."""
        self._only_call = False
        session = self.session if adapts else replace(self.session, settles_errors=False)
        seen = await self._run(session, recipe)
        self.session.quirks = session.quirks
        self.smallest, self.failure, self.passed = recipe, seen, None
        # If the call itself fails, further trials need not pay for its result.
        failed = failure_in(seen)
        self._only_call = failed is not None and failed.role != Role.LATER
        return seen

    async def _run(self, session: RouteSession, recipe: Recipe) -> Observation:
        files = self._files.inside(f"search-{len(self.trials):02}") if self.trials else self._files
        trial, exchanges = await run_trial(session, self.case(recipe), files)
        self.trials.append(trial)
        self.files[trial.folder] = files
        return Observation.of(trial, exchanges)

    async def _observe(self, recipe: Recipe, on: RouteSession | None = None) -> Observation:
        """Runs one trial. A crash is retried, unless the fault in question is a crash."""
        session = on or self.session
        for retries in (False, True):
            if self.requests > MOST_REQUESTS - 4:
                raise OverBudget
            sender = RouteSender(session.sender.throttle, session.sender.route)
            quick = replace(session, sender=sender, settles_errors=False, retries_errors=retries)
            seen = await self._run(quick, recipe)
            if seen.trial.outcome == "pass":  # The route is up, whatever the crashes suggested.
                sender.excess_tokens = max(sender.excess_tokens, session.sender.excess_tokens)
                session.sender = sender
            is_stray = _crashed(seen) and not (retries or _crashed(self.failure))
            if seen.trial.outcome == "pass" or (failure_in(seen) and not is_stray):
                return seen
        raise Stopped

    async def fails(self, recipe: Recipe, on: RouteSession | None = None) -> bool:
        return bool(failure_in(await self._observe(recipe, on)))

    async def fails_again(self) -> bool:
        seen = await self._observe(self.smallest)
        failed = bool(failure_in(seen))
        self.failure, self.passed = (seen, self.passed) if failed else (self.failure, seen)
        self.rate.add(failed=failed)
        return failed

    async def repeats(self) -> bool:
        """Measures afresh how often `smallest` fails. Returns whether that is often enough."""
        rate = self.rate = statistics.FailureRate()
        while rate.failed < _REPEATS:
            await self.fails_again()
            if rate.trials - rate.failed > rate.failed + 1:
                return False
        return True

    async def shrink(self) -> None:
        most = self.requests + _MOST_TO_SHRINK

        async def trial(recipe: Recipe) -> bool:
            if self.requests >= most:
                raise OverBudget
            if failed := bool(failure_in(seen := await self._observe(recipe))):
                self.smallest, self.failure, self.passed = recipe, seen, None
            return failed

        async def reproduces(recipe: Recipe) -> bool:
            return await statistics.still_fails(partial(trial, recipe), self.rate)

        with suppress(OverBudget):
            await shrink(self.smallest, _REDUCTIONS, reproduces, list)

    async def refuses_any_script(self) -> bool:
        """Returns whether the route takes only its own past calls, which is no fault."""
        failed = failure_in(self.failure)
        if not (failed and failed.is_refusal and self.probe(self.smallest).has_past_calls):
            return False
        await self._run(self.session, self.smallest)  # This trial sends the control requests.
        return bool(self.session.script_refusals)

    async def passes_only(self, recipe: Recipe, on: RouteSession | None = None) -> bool:
        """Returns whether a recipe keeps passing while the trigger, sent in turn, keeps failing."""
        other = partial(self.fails, recipe, on)
        return await statistics.confirm(other, self.fails_again, self.rate, attempt=1)

    @property
    def is_plain_error(self) -> bool:
        """Returns whether even a plain call gets an error, so that no feature can be to blame."""
        failed = failure_in(self.failure)
        return self.smallest == [[]] and bool(failed and failed.reply.error)


def _arguments(recipe: Recipe) -> Iterator[Edits]:
    return (removal([(number,)]) for number in range(1, len(recipe)))


def _features(recipe: Recipe) -> Iterator[Edits]:
    return (removal([(a, b)]) for a, part in enumerate(recipe) for b in range(len(part)))


def _simpler_features(recipe: Recipe) -> Iterator[Edits]:
    for a, part in enumerate(recipe):
        for b, name in enumerate(part):
            like = feature(name).like
            if like and not any(like in feature(other).names for other in part if other != name):
                yield {(a, b): like}


_REDUCTIONS: list[Callable[[Recipe], Iterator[Edits]]] = [_arguments, _features, _simpler_features]


def nearest_simpler(recipe: Recipe) -> Edits | None:
    """Returns the smallest step towards a plain call, or None if the recipe is one."""
    steps = (step for reduction in reversed(_REDUCTIONS) for step in reduction(recipe))
    return next(steps, None)
