"""Measures the failure rate, tries single changes and pairs, and narrows and confirms a fix."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial

from toolprobe.explain.bisection import bisect
from toolprobe.explain.candidates import Candidate, pairs
from toolprobe.explain.changes import remedies
from toolprobe.explain.diff import request_diff
from toolprobe.explain.experiments import Experiments, OverBudget, Result, Stopped
from toolprobe.explain.findings import Explanation, Fix, Tried
from toolprobe.explain.statistics import FailureRate, confirm, measure, still_fails
from toolprobe.explain.variant import Part, Remedy, Symptom
from toolprobe.judge.causes import Cause

_REQUESTS_PER_PASS = 4
"""A generous estimate of the number of requests in a trial that passes."""


class _SearchFinished(Exception):
    """A fix is confirmed, or the unchanged request no longer fails."""


@dataclass
class Search:
    """Fills in the explanation as it goes, so that an interrupted search keeps its findings."""

    _experiments: Experiments
    _found: Explanation
    _say: Callable[[str], None]
    _stored: FailureRate
    """The stored run's trials. They hint at how many controls to run, and are never evidence."""
    _rate: FailureRate = field(default_factory=FailureRate)
    _failures: list[Result] = field(default_factory=list)
    """The trials of the unchanged request that failed."""
    _replay_failure: Result | None = None
    _requests_per_pass: int = _REQUESTS_PER_PASS
    _confirmations: int = 0
    _singles_left: int = 0

    async def run(self) -> None:
        found = self._found
        try:
            symptom = await self._measure()
            await self._try_pairs(await self._try_singles(symptom), symptom)
        except _SearchFinished:
            found.stopped = None
        except Stopped as stop:
            found.stopped = str(stop)
            if isinstance(stop, OverBudget):
                found.requests_needed = self._requests_needed()

    async def _measure(self) -> Symptom:
        """Runs the unchanged request until its failure rate is known, and returns its symptom."""
        found, rate = self._found, self._rate
        affordable = self._experiments.requests_left // 10  # That is about a fifth of the bound.
        await measure(self._control, rate, self._stored, affordable)
        if not rate.failed:
            found.recovered = True
            raise _SearchFinished
        shown = self._failures[-1]
        symptom = shown.symptom
        if shown.trial.cause == Cause.REQUEST_REJECTED:
            shown = self._failures[0]  # Only the first refusal gets the requests that explain it.
        assert symptom
        assert shown.symptom
        cause, trial = shown.symptom.cause, shown.trial
        self._say(f"unchanged: {cause}, {rate.failed} of {rate.trials} times")
        if cause != found.cause:
            found.notes.append(f"The stored run failed in another way: {found.cause}.")
        found.cause, found.detail = cause, trial.detail or "It needed the stricter retry."
        if trial.folder:
            found.evidence = f"{found.artifacts}/{trial.folder}/{trial.evidence}"
        return replace(symptom, retry_called=any(each.retry_called for each in self._failures))

    async def _try_singles(self, symptom: Symptom) -> list[tuple[Remedy, Symptom]]:
        """Tries each remedy alone. Returns the remedies that were judged, with their symptoms."""
        singles = []
        proposed = remedies(self._experiments.unchanged, symptom)
        self._singles_left = len(proposed)
        if self._rate.flaky and not self._can_confirm(self._requests_per_pass):
            raise OverBudget("The fault is too rare to tell a fix from luck within --max-requests.")
        for remedy in proposed:
            try:
                after = _symptom_after(await self._try(Candidate.of(remedy)), symptom)
            except OverBudget as stop:
                if remedy.change != "larger-cap":  # cheaper remedies may still fit after this one
                    raise
                self._found.stopped = str(stop)
                self._found.notes.append(
                    "The cost cap left no room to try a larger token cap (larger-cap)."
                )
                continue
            singles += [(remedy, after)] if after else []
            self._singles_left -= 1
        return singles

    async def _try_pairs(self, singles: list[tuple[Remedy, Symptom]], symptom: Symptom) -> None:
        """Tries pairs. If many changes at once have no effect, their pairs are all skipped."""
        ineffective = [remedy for remedy, after in singles if after == symptom]
        no_effect: dict[frozenset[str], bool] = {}
        passed = None
        for candidate, changed_symptom in pairs(self._experiments.unchanged, singles, symptom):
            if not self._can_confirm(self._requests_per_pass):
                self._found.requests_needed = self._requests_needed()
                self._found.notes.append(
                    "The --max-requests limit left some pairs of changes untried."
                )
                self._found.notes += (
                    [f"This passed, but is not confirmed: {passed}."] if passed else []
                )
                return
            wide = candidate.widened(ineffective)
            if not changed_symptom and len(wide.remedies) > 2:
                if wide.advice not in no_effect:
                    results = await self._screen(wide, "several")
                    result = results[-1]
                    no_effect[wide.advice] = _symptom_after(result, symptom) == symptom
                    self._record(wide, results)
                    passed = passed or (wide.label if result.passed else None)
                if no_effect[wide.advice]:
                    continue
            await self._try(candidate)
        if passed:
            self._found.notes.append(
                f"No two changes were enough. This passed, but is not confirmed: {passed}."
            )

    async def _try(self, candidate: Candidate) -> Result:
        """Raises _SearchFinished if the candidate is a fix. Otherwise returns its last trial."""
        results = await self._screen(candidate)
        if results[-1].passed:
            self._say(f"{candidate.label}: passed {len(results)}/{len(results)}, checking")
            # One of a pair may be enough, and have failed alone by chance.
            for remedy in candidate.remedies if len(candidate.remedies) > 1 else ():
                await self._try(Candidate.of(remedy))
            self._found.unconfirmed = candidate.detail
            results += await self._narrow_and_confirm(candidate, len(results[-1].bodies))
            self._found.unconfirmed = None
        self._record(candidate, results)
        return results[-1]

    async def _screen(self, candidate: Candidate, label: str = "") -> list[Result]:
        """Runs the candidate until it fails, or has passed often enough for the failure rate."""
        results: list[Result] = []
        await still_fails(partial(self._fails, candidate, results, label), self._rate)
        return results

    async def _narrow_and_confirm(self, candidate: Candidate, requests: int) -> list[Result]:
        """Confirms the smallest part of the candidate that works. Returns the trials if none do."""
        while True:
            if any(len(remedy.parts) > 1 for remedy in candidate.remedies):
                await self._control()  # On a route that has recovered, every half would pass.
            was_flaky = self._rate.flaky
            narrow, minimal = await self._narrow(candidate, requests)
            if narrow.advice == candidate.advice:
                return await self._confirm(candidate, minimal=minimal)
            self._record(narrow, await self._confirm(narrow, minimal=minimal))
            # A pass by luck made bisection drop a part that was needed. It starts again only if
            # the fault has since turned out to be flaky, so that each step now gets repeats.
            if was_flaky == self._rate.flaky:
                return await self._confirm(candidate, minimal=False)

    async def _narrow(self, candidate: Candidate, requests: int) -> tuple[Candidate, bool]:
        """Returns the candidate with only the parts that matter, and whether that is minimal."""

        async def works(parts: Sequence[Part]) -> bool | None:
            if not self._can_confirm(requests):
                return None
            return (await self._screen(candidate.narrowed(number, parts)))[-1].passed

        minimal = True
        for number in reversed(range(len(candidate.remedies))):
            parts, finished = await bisect(candidate.remedies[number].parts, works)
            candidate, minimal = candidate.narrowed(number, parts), minimal and finished
        return candidate, minimal

    async def _confirm(self, candidate: Candidate, *, minimal: bool) -> list[Result]:
        """Raises _SearchFinished if fresh trials confirm the candidate, or else returns them."""
        found = self._found
        results: list[Result] = []
        self._confirmations += 1
        trial = partial(self._fails, candidate, results)
        if not await confirm(trial, self._control, self._rate, self._confirmations):
            if self._rate.recovered:
                found.recovered, found.unconfirmed = True, None
                raise _SearchFinished
            return results
        last, failure = results[-1], self._failures[-1]
        notes = [note for note in last.trial.notes if note not in failure.trial.notes]
        if not minimal:
            notes.append(
                "This fix could not be narrowed down reliably, so a part of it may be enough."
            )
        # The unchanged request adapts as it fails, such as by no longer forcing the call. So the
        # fix is compared with whichever form of it is closer.
        redact = self._experiments.redact
        diffs = [
            request_diff(each, self._replay_failure, last, candidate.change, redact)
            for each in (failure, self._failures[0])
        ]
        diff = min(filter(None, diffs), key=len, default="")
        folder = f"{found.artifacts}/{last.trial.folder}"
        fix = Fix(
            candidate.change, candidate.detail, len(results), len(results), diff, folder, notes
        )
        found.fixes.append(fix)
        found.unconfirmed = None
        raise _SearchFinished

    def _can_confirm(self, requests: int) -> bool:
        """Says whether enough requests are left to screen one more candidate and confirm it."""
        return self._experiments.requests_left >= self._requests_to_confirm(requests)

    def _requests_to_confirm(self, requests: int) -> int:
        rounds = self._rate.repeats + self._rate.rounds_to_confirm(self._confirmations + 1)
        return rounds * (requests + len(self._failures[-1].bodies))

    def _requests_needed(self) -> int:
        """Estimates the requests that a new search would need, with half as many again to spare."""
        rate, each = self._rate, self._requests_per_pass
        needed: float = self._experiments.spending.requests
        if rate.failed:
            needed += each * self._singles_left * rate.trials / rate.failed
            needed += self._requests_to_confirm(each)
        return 50 * math.ceil(1.5 * max(needed, 1) / 50)

    async def _control(self) -> bool:
        """Runs and counts a trial of the unchanged request, and returns whether it failed."""
        found, rate = self._found, self._rate
        result = await self._experiments.control()
        rate.add(failed=not result.passed)
        found.repeated, found.trials, found.flaky = rate.failed, rate.trials, rate.flaky
        if result.passed:
            self._requests_per_pass = len(result.bodies)
        else:
            self._failures.append(self._remember_replay_failure(result))
        return not result.passed

    async def _fails(self, candidate: Candidate, results: list[Result], label: str = "") -> bool:
        """Adds a trial of the candidate to `results`, and returns whether it failed."""
        results.append(await self._trial(candidate, label))
        return not results[-1].passed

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
        name = f"{many} changes together, to rule out their pairs" if many > 2 else label
        self._say(f"{name}: {tried.result}")


def _symptom_after(result: Result, symptom: Symptom) -> Symptom | None:
    """Returns the trial's symptom. Prose under a forced choice still counts as prose."""
    after = result.symptom
    if after and after.cause == Cause.CHOICE_IGNORED and symptom.cause == Cause.PROSE:
        return replace(after, cause=Cause.PROSE)
    return after
