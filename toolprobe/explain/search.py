"""The order of the experiments: repeat, single changes, pairs; then bisect and confirm."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from toolprobe.explain.bisection import bisect
from toolprobe.explain.candidates import Candidate, pairs
from toolprobe.explain.changes import remedies
from toolprobe.explain.diff import request_diff
from toolprobe.explain.experiments import Experiments, OverBudget, Result, Stopped
from toolprobe.explain.findings import Explanation, Fix, Tried
from toolprobe.explain.variant import Part, Remedy, Symptom
from toolprobe.judge.causes import Cause

REPEATS = 3
CONFIRMATIONS = 5
_TYPICAL_PASS = 4
"""Requests, generously, of a trial that passes."""


class _Answered(Exception):
    """A fix is confirmed, or the unchanged request has passed."""


class Search:
    """Fills in the explanation as it goes, so that one cut short still holds what it found."""

    _failure: Result
    """The latest trial of the unchanged request."""

    def __init__(
        self, experiments: Experiments, found: Explanation, say: Callable[[str], None]
    ) -> None:
        self._experiments, self._unchanged, self._found, self._say = (
            experiments,
            experiments.unchanged,
            found,
            say,
        )
        self._replay_failure: Result | None = None

    async def run(self) -> None:
        found = self._found
        try:
            for _ in range(REPEATS):
                await self._control()
            trial, symptom = self._failure.trial, self._failure.symptom
            assert symptom
            self._say(f"unchanged: {symptom.cause}, {REPEATS} times")
            if symptom.cause != found.cause:
                found.notes.append(f"The stored run failed in another way: {found.cause}.")
            found.cause, found.detail = symptom.cause, trial.detail
            if trial.folder:
                found.evidence = f"{found.artifacts}/{trial.folder}/{trial.evidence}"
            await self._pairs(await self._singles(symptom), symptom)
        except _Answered:
            found.stopped = None
        except Stopped as stop:
            found.stopped = str(stop)

    async def _singles(self, symptom: Symptom) -> list[tuple[Remedy, Symptom]]:
        """What each remedy left, of those that were judged."""
        singles = []
        for remedy in remedies(self._unchanged, symptom):
            try:
                left = _left(await self._try(Candidate.of(remedy)), symptom)
            except OverBudget as stop:
                if remedy.change != "larger-cap":  # the others reserve far less
                    raise
                self._found.stopped = str(stop)
                self._found.notes.append("The cost cap left no room to try larger-cap.")
                continue
            singles += [(remedy, left)] if left else []
        return singles

    async def _pairs(self, singles: list[tuple[Remedy, Symptom]], symptom: Symptom) -> None:
        """One trial of many changes at once rules out all their pairs, if it alters nothing."""
        idle = [remedy for remedy, left in singles if left == symptom]
        in_vain: dict[frozenset[str], bool] = {}
        enough = None
        for candidate, moved in pairs(self._unchanged, singles, symptom):
            if not self._can_confirm(_TYPICAL_PASS):
                self._found.notes.append("The bound on requests left some pairs untried.")
                return
            wide = candidate.widened(idle)
            if not moved and len(wide.remedies) > 2:
                if wide.advice not in in_vain:
                    result = await self._trial(wide, "several")
                    in_vain[wide.advice] = _left(result, symptom) == symptom
                    self._record(wide, [result])
                    enough = enough or (wide.label if result.passed else None)
                if in_vain[wide.advice]:
                    continue
            await self._try(candidate)
        if enough:
            self._found.notes.append(f"No two changes were enough. These passed once: {enough}.")

    async def _try(self, candidate: Candidate) -> Result:
        """Returns only if the candidate is no fix, with the trial that shows it."""
        results = [await self._trial(candidate)]
        if results[0].passed:
            self._say(f"{candidate.label}: passed once, checking")
            # One of a pair may be enough, and have failed its one trial alone by chance.
            for remedy in candidate.remedies if len(candidate.remedies) > 1 else ():
                await self._try(Candidate.of(remedy))
            self._found.unconfirmed = candidate.detail
            narrow, least = await self._narrow(candidate, len(results[0].bodies))
            # A pass by luck can make bisection drop a part that was needed.
            if narrow.advice != candidate.advice:
                self._record(narrow, await self._confirm(narrow, least=least))
            results += await self._confirm(
                candidate, least=least and narrow.advice == candidate.advice
            )
            self._found.unconfirmed = None
        self._record(candidate, results)
        return results[-1]

    async def _narrow(self, candidate: Candidate, requests: int) -> tuple[Candidate, bool]:
        """With only the parts that matter, and whether all the others were ruled out."""

        async def works(parts: Sequence[Part]) -> bool | None:
            if not self._can_confirm(requests):
                return None
            return (await self._trial(candidate.narrowed(number, parts))).passed

        if any(len(remedy.parts) > 1 for remedy in candidate.remedies):
            await self._control()  # on a route that has recovered, every half would pass
        least = True
        for number in reversed(range(len(candidate.remedies))):
            parts, finished = await bisect(candidate.remedies[number].parts, works)
            candidate, least = candidate.narrowed(number, parts), least and finished
        return candidate, least

    async def _confirm(self, candidate: Candidate, *, least: bool) -> list[Result]:
        """Alternates with the unchanged request, so that neither luck nor a good spell can pass.

        A change after which the first try works only sometimes is no fix, whatever the retry does.
        """
        found, results = self._found, []
        for _ in range(CONFIRMATIONS):
            results.append(last := await self._trial(candidate))
            if not last.passed or last.trial.retried != results[0].trial.retried:
                return results
            await self._control()
        detail = candidate.detail
        if last.trial.retried:
            detail += " Also ask again, more strictly, when no call comes: every trial needed that."
        notes = [note for note in last.trial.notes if note not in self._failure.trial.notes]
        if not least:
            notes.append("Bisection was not conclusive, so a part of this may be enough.")
        diff = request_diff(
            self._failure, self._replay_failure, last, candidate.change, self._experiments.redact
        )
        folder = f"{found.artifacts}/{last.trial.folder}"
        found.fixes.append(
            Fix(candidate.change, detail, len(results), len(results), diff, folder, notes)
        )
        found.unconfirmed = None
        raise _Answered

    def _can_confirm(self, requests: int) -> bool:
        """Whether one more trial leaves enough of the bound to confirm a fix."""
        return self._experiments.requests_left >= (CONFIRMATIONS + 1) * (
            requests + len(self._failure.bodies)
        )

    async def _control(self) -> None:
        result = await self._experiments.control()
        if result.passed:
            self._found.flaky, self._found.unconfirmed = True, None
            raise _Answered
        self._found.repeated += 1
        self._failure = self._noted(result)

    async def _trial(self, candidate: Candidate, label: str = "") -> Result:
        """An outage that spares the unchanged request, and comes again, is the change's doing."""
        variant, label = candidate.applied(self._unchanged), label or candidate.change
        result = await self._experiments.trial(variant, label)
        if result.disturbed:
            await self._control()
            result = await self._experiments.trial(variant, label)
        if result.disturbed:
            await self._control()
        if result.trial.cause == Cause.RATE_LIMITED:
            raise Stopped(f"{candidate.label} could not be judged. {result.trial.detail}")
        return self._noted(result)

    def _noted(self, result: Result) -> Result:
        if not self._replay_failure and result.symptom and result.symptom.after_result:
            self._replay_failure = result
        return result

    def _record(self, candidate: Candidate, results: list[Result]) -> None:
        passed, cause = sum(each.passed for each in results), results[-1].trial.cause
        tried = Tried(
            candidate.change, candidate.label, candidate.detail, passed, len(results), cause
        )
        self._found.tried.append(tried)
        many = len(candidate.remedies)
        self._say(f"{f'{many} changes at once' if many > 2 else candidate.label}: {tried.result}")


def _left(result: Result, symptom: Symptom) -> Symptom | None:
    """Prose under a forced choice has another name, and is the same failure."""
    left = result.symptom
    if left and left.cause == Cause.CHOICE_IGNORED and symptom.cause == Cause.PROSE:
        return replace(left, cause=Cause.PROSE)
    return left
