"""Finds which parts of a change that works are the ones that matter."""

from collections.abc import Awaitable, Callable, Sequence

from toolprobe.explain.variant import Part

_MAX_FAILED_DROPS = 16
"""After this many in a row, nearly every part is needed, so further trials would waste money."""


async def bisect(
    parts: Sequence[Part], works: Callable[[Sequence[Part]], Awaitable[bool | None]]
) -> tuple[Sequence[Part], bool]:
    """Returns the fewest parts that were seen to work, and whether the search finished.

    Later parts are dropped first. `works` gives None when it can make no more trials.
    """
    failed_drops = 0
    for depth in range(len(parts[0])):
        for prefix in dict.fromkeys(part[:depth] for part in reversed(parts)):
            groups = list(dict.fromkeys(p[: depth + 1] for p in parts if p[:depth] == prefix))
            halves = _halves(groups)
            while halves:
                half = halves.pop(0)
                rest = [part for part in parts if part[: depth + 1] not in half]
                # Dropping every part with this prefix was already tried at the level above.
                if any(part[:depth] == prefix for part in rest):
                    if failed_drops == _MAX_FAILED_DROPS or (worked := await works(rest)) is None:
                        return parts, False
                    if worked:
                        parts, failed_drops = rest, 0
                        continue
                    failed_drops += 1
                halves += _halves(half)
    return parts, True


def _halves(groups: list[Part]) -> list[list[Part]]:
    middle = len(groups) // 2
    return [groups[middle:], groups[:middle]] if middle else []
