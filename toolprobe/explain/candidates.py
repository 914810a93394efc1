"""Remedies that are tried together, and the pairs that are worth a trial."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

from toolprobe.explain.changes import CHANGES, remedies
from toolprobe.explain.variant import Part, Remedy, Symptom, Variant

# These can bring a fault of their own that looks like the one being explained.
_RIVALS = ("tool-choice", "replay-format", "call-id-format", "other-dialect")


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
        """Tells one candidate from another."""
        return frozenset(remedy.describe(remedy.parts) for remedy in self.remedies)

    @property
    def detail(self) -> str:
        return " ".join(remedy.describe(remedy.parts) for remedy in self.remedies)

    def applied(self, variant: Variant) -> Variant:
        """Renames last, since the other remedies know a tool by the user's name for it."""
        for remedy in sorted(self.remedies, key=lambda each: each.change == "neutral-name"):
            variant = remedy.apply(variant, remedy.parts)
        return variant

    def narrowed(self, number: int, parts: Sequence[Part]) -> "Candidate":
        each = [replace(r, parts=parts) if n == number else r for n, r in enumerate(self.remedies)]
        return Candidate(tuple(each))

    def widened(self, others: Iterable[Remedy]) -> "Candidate":
        """With each of the other changes that can only help."""
        each = {remedy.change: remedy for remedy in others if remedy.change not in _RIVALS}
        return Candidate.of(*(each | {remedy.change: remedy for remedy in self.remedies}).values())


def pairs(
    variant: Variant, singles: Sequence[tuple[Remedy, Symptom]], symptom: Symptom
) -> Iterator[tuple[Candidate, bool]]:
    """Each pair, and whether one of the two moved the failure, and so may have cleared a fault.

    `singles` holds what each remedy left when it was tried alone.
    """
    # A change that is itself refused is of no use beside another.
    usable = [(r, left) for r, left in singles if symptom.refused or not left.refused]
    useless = {remedy.label for remedy, _ in singles} - {remedy.label for remedy, _ in usable}
    seen = set()
    for first, left in sorted(usable, key=lambda single: single[1] == symptom):
        for second in _fullest(remedies(variant, left)):
            candidate = Candidate.of(first, second)
            fresh = second.change != first.change and candidate.advice not in seen
            if fresh and (left != symptom or second.label not in useless):
                seen.add(candidate.advice)
                yield candidate, left != symptom


def _fullest(found: list[Remedy]) -> Iterable[Remedy]:
    """Of the degrees of one change, only the last, which does the most."""
    return {each.label if each.change in _RIVALS else each.change: each for each in found}.values()
