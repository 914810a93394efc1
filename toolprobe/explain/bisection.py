"""Finds which parts of a change that works are the ones that matter."""

from collections.abc import Awaitable, Callable, Sequence

from toolprobe.explain.variant import Part

_MOST_MISSES = 16
"""After so many in a row, nearly every part is needed, and halving further would only spend."""


async def bisect(
    parts: Sequence[Part], works: Callable[[Sequence[Part]], Awaitable[bool | None]]
) -> tuple[Sequence[Part], bool]:
    """The parts that are left, which have been seen to work, and whether each is needed.

    Later parts are dropped first. `works` gives None when it can make no more trials.
    """
    misses = 0
    for depth in range(len(parts[0])):
        for family in dict.fromkeys(part[:depth] for part in reversed(parts)):
            groups = list(dict.fromkeys(p[: depth + 1] for p in parts if p[:depth] == family))
            halves = _halves(groups)
            while halves:
                half = halves.pop(0)
                rest = [part for part in parts if part[: depth + 1] not in half]
                # Dropping the whole family was tried one level up.
                if any(part[:depth] == family for part in rest):
                    if misses == _MOST_MISSES or (worked := await works(rest)) is None:
                        return parts, False
                    if worked:
                        parts, misses = rest, 0
                        continue
                    misses += 1
                halves += _halves(half)
    return parts, True


def _halves(groups: list[Part]) -> list[list[Part]]:
    middle = len(groups) // 2
    return [groups[middle:], groups[:middle]] if middle else []
