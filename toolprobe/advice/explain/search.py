"""The order of the experiments: repeat, single changes, pairs; then bisect and confirm."""

from collections.abc import Awaitable, Callable, Iterator, Sequence
from dataclasses import dataclass, replace

from toolprobe.advice.explain.changes import remedies
from toolprobe.advice.explain.diff import request_diff
from toolprobe.advice.explain.experiments import MOST_REQUESTS, Experiments, Result, Stopped
from toolprobe.advice.explain.findings import Explanation, Fix, Tried
from toolprobe.advice.explain.setup import Part, Remedy, Setup, Symptom

REPEATS = 3
CONFIRMATIONS = 5
_KEPT_FOR_CONFIRMING = 70
_MOST_BISECTING = 24


@dataclass(frozen=True)
class _Idea:
    """One remedy, or two."""

    remedies: tuple[Remedy, ...]

    @property
    def change(self) -> str:
        return "+".join(remedy.change for remedy in self.remedies)

    @property
    def details(self) -> list[str]:
        return [remedy.describe(remedy.parts) for remedy in self.remedies]

    def applied(self, setup: Setup) -> Setup:
        for remedy in self.remedies:
            setup = remedy.apply(setup, remedy.parts)
        return setup

    def narrowed(self, number: int, parts: Sequence[Part]) -> "_Idea":
        each = [replace(r, parts=parts) if n == number else r for n, r in enumerate(self.remedies)]
        return _Idea(tuple(each))


class Search:
    def __init__(
        self, setup: Setup, lab: Experiments, found: Explanation, say: Callable[[str], None]
    ) -> None:
        self._setup, self._lab, self._found, self._say = setup, lab, found, say

    async def run(self) -> None:
        """Fills in the explanation as it goes, so that one cut short still holds what it found."""
        found = self._found
        try:
            failure = await self._repeat(REPEATS)
            if failure and failure.symptom:
                found.cause, found.detail = failure.symptom.cause, failure.trial.detail
                found.evidence = (
                    f"{found.artifacts}/{failure.trial.folder}/{failure.trial.evidence}"
                )
                await self._search(failure, failure.symptom)
        except Stopped as stop:
            found.stopped = str(stop)

    async def _repeat(self, times: int) -> Result | None:
        """The failure, if the unchanged request meets it every time."""
        results = await self._lab.trials(self._setup, "unchanged", times, expect=False)
        found, last = self._found, results[-1]
        found.repeated += sum(result.symptom is not None for result in results)
        if not last.passed and not last.symptom:
            raise Stopped(f"The unchanged request drew {last.trial.cause}. {last.trial.detail}")
        found.flaky = last.passed
        self._say(f"unchanged: {last.trial.cause or 'pass'}")
        return None if last.passed else last

    async def _search(self, failure: Result, symptom: Symptom) -> None:
        singles: list[tuple[Remedy, Symptom | None]] = []
        for remedy in remedies(self._setup, symptom):
            result = await self._try(_Idea((remedy,)), failure)
            if self._found.fixes or self._found.flaky:
                return
            singles.append((remedy, result.symptom))
        for idea in self._pairs(singles, symptom):
            if self._lab.spending.requests > MOST_REQUESTS - _KEPT_FOR_CONFIRMING:
                self._found.notes.append("The bound on requests left some pairs untried.")
                break
            await self._try(idea, failure)
            if self._found.fixes or self._found.flaky:
                return
        # Another dialect that is not served at all looks like an outage, and is none.
        for tried in self._found.tried:
            if tried._unsettled and "other-dialect" not in tried.change:
                raise Stopped(f"{tried.change} could not be judged ({tried.cause}).")

    def _pairs(
        self, singles: list[tuple[Remedy, Symptom | None]], symptom: Symptom
    ) -> Iterator[_Idea]:
        """First on top of a change that moved the failure, since it may have cleared one fault."""
        seen = set()
        usable = [(r, s) for r, s in singles if s and (symptom.refused or not _turned_away(s))]
        unmoved = (symptom, Symptom("choice-ignored", after_result=False))
        for first, then in sorted(usable, key=lambda single: single[1] in unmoved):
            for second in remedies(_Idea((first,)).applied(self._setup), then):
                idea = _Idea((first, second))
                key = frozenset(idea.details)
                if second.change != first.change and key not in seen:
                    seen.add(key)
                    yield idea

    async def _try(self, idea: _Idea, failure: Result) -> Result:
        (result,) = results = await self._trials(idea, 1)
        if result.passed:
            idea = await self._narrow(idea)
            results = await self._trials(idea, CONFIRMATIONS)
        passed, last = sum(each.passed for each in results), results[-1]
        detail = " ".join(idea.details)
        self._say(f"{idea.change}: {last.trial.cause or 'pass'}")
        if passed < CONFIRMATIONS:
            unsettled = last.trial.outcome == "inconclusive" and not last.symptom
            tried = Tried(idea.change, detail, passed, len(results), last.trial.cause, unsettled)
            self._found.tried.append(tried)
        elif await self._repeat(1):  # or else the route has recovered by itself
            if retried := sum(each.trial.retried for each in results):
                detail += f" In {retried} of these trials, it took the stricter retry too."
            diff = request_diff(failure, last, idea.change)
            folder = f"{self._found.artifacts}/{last.trial.folder}"
            self._found.fixes.append(Fix(idea.change, detail, passed, len(results), diff, folder))
        return last

    async def _trials(self, idea: _Idea, most: int) -> list[Result]:
        return await self._lab.trials(idea.applied(self._setup), idea.change, most, expect=True)

    async def _narrow(self, idea: _Idea) -> _Idea:
        left = _MOST_BISECTING

        async def works(parts: Sequence[Part]) -> bool:
            nonlocal left
            left -= 1
            room = self._lab.spending.requests < MOST_REQUESTS - _KEPT_FOR_CONFIRMING / 2
            if left < 0 or not room:
                return False
            return (await self._trials(idea.narrowed(number, parts), 1))[0].passed

        for number in reversed(range(len(idea.remedies))):
            idea = idea.narrowed(number, await bisect(idea.remedies[number].parts, works))
        return idea


def _turned_away(symptom: Symptom) -> bool:
    return symptom.refused or symptom.cause == "choice-rejected"


async def bisect(
    parts: Sequence[Part], works: Callable[[Sequence[Part]], Awaitable[bool]]
) -> Sequence[Part]:
    """Drops the parts that are not needed. What is left has always been seen to work."""
    for length in range(1, len(parts[0]) + 1):
        for family in dict.fromkeys(part[: length - 1] for part in parts):
            groups = list(dict.fromkeys(p[:length] for p in parts if p[: length - 1] == family))
            halves = _halves(groups)
            while halves:
                half = halves.pop(0)
                rest = [part for part in parts if part[:length] not in half]
                kin = any(part[: length - 1] == family for part in rest)
                if kin and await works(rest):
                    parts = rest
                else:
                    halves += _halves(half)
    return parts


def _halves(groups: list[Part]) -> list[list[Part]]:
    middle = len(groups) // 2
    return [groups[middle:], groups[:middle]] if middle else []
