"""Repeats the failure, tries single changes and then pairs, and bisects and confirms a fix."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace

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
_REQUESTS_PER_PASS = 4
"""A generous estimate of the number of requests in a trial that passes."""


class _SearchFinished(Exception):
    """A fix is confirmed, or the unchanged request has passed."""


@dataclass
class Search:
    """Fills in the explanation as it goes, so that an interrupted search keeps its findings."""

    _experiments: Experiments
    _found: Explanation
    _say: Callable[[str], None]
    _replay_failure: Result | None = None
    _failure: Result = field(init=False)
    """The latest trial of the unchanged request."""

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
            await self._try_pairs(await self._try_singles(symptom), symptom)
        except _SearchFinished:
            found.stopped = None
        except Stopped as stop:
            found.stopped = str(stop)

    async def _try_singles(self, symptom: Symptom) -> list[tuple[Remedy, Symptom]]:
        """Tries each remedy alone. Returns the remedies that were judged, with their symptoms."""
        singles = []
        for remedy in remedies(self._experiments.unchanged, symptom):
            try:
                after = _symptom_after(await self._try(Candidate.of(remedy)), symptom)
            except OverBudget as stop:
                if remedy.change != "larger-cap":  # cheaper remedies may still fit after this one
                    raise
                self._found.stopped = str(stop)
                self._found.notes.append("The cost cap left no room to try larger-cap.")
                continue
            singles += [(remedy, after)] if after else []
        return singles

    async def _try_pairs(self, singles: list[tuple[Remedy, Symptom]], symptom: Symptom) -> None:
        """Tries pairs. If many changes at once have no effect, their pairs are all skipped."""
        ineffective = [remedy for remedy, after in singles if after == symptom]
        no_effect: dict[frozenset[str], bool] = {}
        passed = None
        for candidate, changed_symptom in pairs(self._experiments.unchanged, singles, symptom):
            if not self._can_confirm(_REQUESTS_PER_PASS):
                self._found.notes.append("The bound on requests left some pairs untried.")
                return
            wide = candidate.widened(ineffective)
            if not changed_symptom and len(wide.remedies) > 2:
                if wide.advice not in no_effect:
                    result = await self._trial(wide, "several")
                    no_effect[wide.advice] = _symptom_after(result, symptom) == symptom
                    self._record(wide, [result])
                    passed = passed or (wide.label if result.passed else None)
                if no_effect[wide.advice]:
                    continue
            await self._try(candidate)
        if passed:
            self._found.notes.append(f"No two changes were enough. These passed once: {passed}.")

    async def _try(self, candidate: Candidate) -> Result:
        """Raises _SearchFinished if the candidate is a fix. Otherwise returns its last trial."""
        results = [await self._trial(candidate)]
        if results[0].passed:
            self._say(f"{candidate.label}: passed once, checking")
            # One of a pair may be enough, and have failed its one trial alone by chance.
            for remedy in candidate.remedies if len(candidate.remedies) > 1 else ():
                await self._try(Candidate.of(remedy))
            self._found.unconfirmed = candidate.detail
            narrow, minimal = await self._narrow(candidate, len(results[0].bodies))
            # A pass by luck can make bisection drop a part that was needed.
            if narrow.advice != candidate.advice:
                self._record(narrow, await self._confirm(narrow, minimal=minimal))
                minimal = False
            results += await self._confirm(candidate, minimal=minimal)
            self._found.unconfirmed = None
        self._record(candidate, results)
        return results[-1]

    async def _narrow(self, candidate: Candidate, requests: int) -> tuple[Candidate, bool]:
        """Returns the candidate with only the parts that matter, and whether that is minimal."""

        async def works(parts: Sequence[Part]) -> bool | None:
            if not self._can_confirm(requests):
                return None
            return (await self._trial(candidate.narrowed(number, parts))).passed

        if any(len(remedy.parts) > 1 for remedy in candidate.remedies):
            await self._control()  # on a route that has recovered, every half would pass
        minimal = True
        for number in reversed(range(len(candidate.remedies))):
            parts, finished = await bisect(candidate.remedies[number].parts, works)
            candidate, minimal = candidate.narrowed(number, parts), minimal and finished
        return candidate, minimal

    async def _confirm(self, candidate: Candidate, *, minimal: bool) -> list[Result]:
        """Repeats the candidate, alternating with the unchanged request to rule out luck.

        A change that needs the stricter retry in some trials but not in others is not a fix.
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
        if not minimal:
            notes.append("Bisection was not conclusive, so a part of this may be enough.")
        diff = request_diff(
            self._failure, self._replay_failure, last, candidate.change, self._experiments.redact
        )
        folder = f"{found.artifacts}/{last.trial.folder}"
        fix = Fix(candidate.change, detail, CONFIRMATIONS, CONFIRMATIONS, diff, folder, notes)
        found.fixes.append(fix)
        found.unconfirmed = None
        raise _SearchFinished

    def _can_confirm(self, requests: int) -> bool:
        """Says whether enough requests are left for one more trial and a confirmation."""
        per_round = requests + len(self._failure.bodies)
        return self._experiments.requests_left >= (CONFIRMATIONS + 1) * per_round

    async def _control(self) -> None:
        result = await self._experiments.control()
        if result.passed:
            self._found.flaky, self._found.unconfirmed = True, None
            raise _SearchFinished
        self._found.repeated += 1
        self._failure = self._remember_replay_failure(result)

    async def _trial(self, candidate: Candidate, label: str = "") -> Result:
        """Runs the candidate, and repeats it after an outage if a control run shows no outage."""
        variant, label = candidate.applied(self._experiments.unchanged), label or candidate.change
        for _ in range(2):
            result = await self._experiments.trial(variant, label)
            if not result.disturbed:
                break
            await self._control()
        if result.trial.cause == Cause.RATE_LIMITED:
            raise Stopped(f"{candidate.label} could not be judged. {result.trial.detail}")
        return self._remember_replay_failure(result)

    def _remember_replay_failure(self, result: Result) -> Result:
        if not self._replay_failure and result.symptom and result.symptom.after_result:
            self._replay_failure = result
        return result

    def _record(self, candidate: Candidate, results: list[Result]) -> None:
        passed, cause = sum(each.passed for each in results), results[-1].trial.cause
        label = candidate.label
        tried = Tried(candidate.change, label, candidate.detail, passed, len(results), cause)
        self._found.tried.append(tried)
        many = len(candidate.remedies)
        self._say(f"{f'{many} changes at once' if many > 2 else label}: {tried.result}")


def _symptom_after(result: Result, symptom: Symptom) -> Symptom | None:
    """Returns the trial's symptom. Prose under a forced choice still counts as prose."""
    after = result.symptom
    if after and after.cause == Cause.CHOICE_IGNORED and symptom.cause == Cause.PROSE:
        return replace(after, cause=Cause.PROSE)
    return after
