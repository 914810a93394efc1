"""Shrinks a request by delta debugging. It knows nothing about how a candidate is tested."""

from collections.abc import Awaitable, Callable

from toolprobe.dialects.base import Dialect
from toolprobe.explain.shrinking import reductions
from toolprobe.explain.shrinking.edits import Edits, edited
from toolprobe.explain.shrinking.structure import flaws
from toolprobe.jsondata import Json, dumps
from toolprobe.schema.walk import Place

_MOST_MISSES = 16
"""After so many failed removals in a row, nearly every part of that kind is needed."""
_STRUCTURE = (reductions.rounds, reductions.calls, reductions.parameters)
_ALL = (
    reductions.rounds,
    reductions.calls,
    reductions.tools,
    reductions.messages,
    reductions.parameters,
    reductions.texts,
    reductions.message_parts,
    reductions.schema_keywords,
)


class Shrinker:
    """Keeps the smallest request so far in `best`, so that it survives an interruption."""

    def __init__(
        self, body: Json, dialect: Dialect, reproduces: Callable[[Json], Awaitable[bool]]
    ) -> None:
        self.best, self._dialect, self._reproduces = body, dialect, reproduces
        self._allowed = flaws(body, dialect)
        self._tried = {hash(dumps(body))}
        self._misses = 0

    async def run(self, *, keep_task: bool = False) -> None:
        """Shrinks until nothing more can go. `keep_task` spares the tools and the prompts."""
        before = None
        while before is not self.best:
            before = self.best
            for reduction in _STRUCTURE if keep_task else _ALL:
                await self._reduce(list(reduction(self.best, self._dialect)))
        for place, text in [] if keep_task else list(reductions.long_texts(self.best)):
            await self._halve(place, text)

    async def _reduce(self, parts: list[Edits]) -> None:
        """Tries all the edits at once, and then each half of any group that cannot all be made."""
        start, groups, self._misses = self.best, [parts], 0
        made: Edits = {}
        while groups and self._misses < _MOST_MISSES:
            group = groups.pop(0)
            edits = made | {place: value for part in group for place, value in part.items()}
            if await self._accept(edited(start, edits)):
                made = edits
            elif middle := len(group) // 2:
                groups += [group[middle:], group[:middle]]

    async def _halve(self, place: Place, text: str) -> None:
        """Narrows a text to the half that matters, which may lie across its middle."""
        while len(text) > reductions.LONG:
            half = len(text) // 2
            for piece in (text[:half], text[half:], text[half // 2 :][:half]):
                if piece.strip() and await self._accept(edited(self.best, {place: piece})):
                    text = piece
                    break
            else:
                return

    async def _accept(self, candidate: Json) -> bool:
        """Makes a candidate the best if it is new, is valid, and still shows the fault."""
        if candidate == self.best:
            return True
        digest = hash(dumps(candidate))
        if digest in self._tried or not flaws(candidate, self._dialect) <= self._allowed:
            return False
        self._tried.add(digest)
        if not await self._reproduces(candidate):
            self._misses += 1
            return False
        self.best, self._misses = candidate, 0
        return True
