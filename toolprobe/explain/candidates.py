"""Combines remedies into candidate fixes, and chooses the pairs that are worth a trial."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

from toolprobe.explain.changes import CHANGES, remedies
from toolprobe.explain.variant import Part, Remedy, Symptom, Variant

# These changes can cause a failure of their own, which looks like the one being explained.
_RISKY = ("tool-choice", "replay-format", "call-id-format", "reasoning-on", "other-dialect")
# The other changes use the original names, so these are applied last, in this order.
_RENAMING = {"rename-parameter": 1, "neutral-name": 2}


@dataclass(frozen=True)
class Candidate:
    remedies: tuple[Remedy, ...]

    @classmethod
    def of(cls, *remedies: Remedy) -> "Candidate":
        return cls(tuple(sorted(remedies, key=lambda each: list(CHANGES).index(each.change))))

    @property
    def change(self) -> str:
        return "+".join(remedy.change for remedy in self.remedies)

    @property
    def label(self) -> str:
        return " + ".join(remedy.label for remedy in self.remedies)

    @property
    def advice(self) -> frozenset[str]:
        """Identifies the candidate: two with the same advice are the same."""
        return frozenset(remedy.describe(remedy.parts) for remedy in self.remedies)

    @property
    def detail(self) -> str:
        return " ".join(remedy.describe(remedy.parts) for remedy in self.remedies)

    def applied(self, variant: Variant) -> Variant:
        """Returns the variant with every remedy applied."""
        for remedy in sorted(self.remedies, key=lambda each: _RENAMING.get(each.change, 0)):
            variant = remedy.apply(variant, remedy.parts)
        return variant

    def narrowed(self, number: int, parts: Sequence[Part]) -> "Candidate":
        each = [replace(r, parts=parts) if n == number else r for n, r in enumerate(self.remedies)]
        return Candidate(tuple(each))

    def widened(self, others: Iterable[Remedy]) -> "Candidate":
        """Returns the candidate together with each of the other changes that is not risky."""
        each = {remedy.change: remedy for remedy in others if remedy.change not in _RISKY}
        return Candidate.of(*(each | {remedy.change: remedy for remedy in self.remedies}).values())


def pairs(
    variant: Variant, singles: Sequence[tuple[Remedy, Symptom]], symptom: Symptom
) -> Iterator[tuple[Candidate, bool]]:
    """Yields each pair, and whether one of its remedies changed the symptom when tried alone."""
    # A change that makes the server refuse the request is of no use in a pair.
    usable = [(r, after) for r, after in singles if symptom.refused or not after.refused]
    useless = {remedy.label for remedy, _ in singles} - {remedy.label for remedy, _ in usable}
    seen = set()
    proposals: dict[tuple[Symptom, bool], Iterable[Remedy]] = {}
    for first, after in sorted(usable, key=lambda single: single[1] == symptom):
        if (key := (after, after.retry_called)) not in proposals:
            proposals[key] = _strongest(remedies(variant, after))
        for second in proposals[key]:
            candidate = Candidate.of(first, second)
            fresh = second.change != first.change and candidate.advice not in seen
            if fresh and (after != symptom or second.label not in useless):
                seen.add(candidate.advice)
                yield candidate, after != symptom


def _strongest(found: list[Remedy]) -> Iterable[Remedy]:
    """Keeps only the last, strongest option of each change, but every option of a risky one."""
    return {each.label if each.change in _RISKY else each.change: each for each in found}.values()
