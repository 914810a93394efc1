"""Makes strings that are likely to match a schema's regular expressions."""

import re
import string
from collections.abc import Iterator, Sequence
from importlib import import_module
from itertools import islice, permutations
from random import Random
from typing import Any

from toolprobe.schema.patterns import PARSER, REPEATS, parse

_COMPILER = import_module("re._compiler")
_TRIES = 300
_PLAIN_TRIES = 4
_MAX_NODES = 100_000
_POOLS = (
    string.ascii_lowercase + string.digits + string.ascii_uppercase + "_-./ !#$%*+:=?@^~",
    string.punctuation + "é\t\n",
)


def matching(patterns: Sequence[str], shortest: int, longest: int, filler: str) -> Iterator[str]:
    """Yields the same candidates every time, plainest first, with letters from `filler`."""
    trees = [parse(pattern) for pattern in patterns]
    if any(tree.getwidth()[0] > longest for tree in trees):
        return
    generator = _Generator(filler)
    for attempt in range(_TRIES):
        generator.plain = attempt < _PLAIN_TRIES
        extra = (4, 0, 1, 8)[attempt % 4]
        try:
            whole = [generator.text(tree, shortest, longest, extra) for tree in trees]
            pieces = [generator.text(tree, 0, longest, extra) for tree in trees]
        except OverflowError:
            return
        yield from whole
        # Unanchored patterns can each take a piece of the string.
        for order in islice(permutations(pieces), 24):
            missing = shortest - len("".join(order))
            for padding in dict.fromkeys([filler[: max(0, missing)], filler[: max(5, missing)]]):
                for place in dict.fromkeys([len(order), 1, 0]):
                    yield "".join([*order[:place], padding, *order[place:]])


class _Generator:
    """Takes the first of each choice if `plain`. Random choices may satisfy a look-ahead."""

    def __init__(self, filler: str) -> None:
        self.plain = True
        self._filler, self._random = filler, Random(filler[:20])
        self._groups: dict[int, str] = {}
        self._allowed: dict[int, str] = {}
        self._spare = self._written = self._nodes = 0

    def text(self, tree: Any, shortest: int, longest: int, extra: int) -> str:
        least = tree.getwidth()[0]
        self._spare, self._written = min(longest, max(shortest, least + extra)) - least, 0
        return self._write(tree)

    def _write(self, tree: Any) -> str:
        self._nodes += 1 + len(tree.data)
        if self._nodes > _MAX_NODES:
            raise OverflowError
        return "".join(map(self._node, tree.data))

    def _node(self, node: Any) -> str:
        kind, value = str(node[0]), node[1]
        if kind in ("LITERAL", "NOT_LITERAL", "ANY", "IN"):
            return chr(value) if kind == "LITERAL" else self._character(node)
        if kind in REPEATS:
            least, most, inner = value
            width = max(1, inner.getwidth()[0])
            more = max(0, min(most - least, self._spare // width))
            if not self.plain and self._random.random() < 0.5:
                more = self._random.randint(0, more)
            self._spare -= more * width
            return "".join(self._write(inner) for _ in range(least + more))
        match kind:
            case "BRANCH":
                return self._write(value[1][0] if self.plain else self._random.choice(value[1]))
            case "SUBPATTERN":
                self._groups[value[0]] = self._write(value[3])
                return self._groups[value[0]]
            case "ATOMIC_GROUP":
                return self._write(value)
            case "GROUPREF":
                return self._groups.get(value, "")
        return ""

    def _character(self, node: Any) -> str:
        """Picks a character, avoiding the runs and cycles that models miscount."""
        if id(node) not in self._allowed:
            self._allowed[id(node)] = _allowed(node)
        allowed = self._allowed[id(node)]
        if not self.plain:
            return self._random.choice(allowed)
        letter = self._filler[self._written % len(self._filler)]
        self._written += 1
        fallback = self._random.choice([c for c in allowed if c.isalnum()] or allowed)
        return next((c for c in (letter, letter.upper()) if c in allowed), fallback)


def _allowed(node: Any) -> str:
    """Returns the characters that a node accepts, from the first pool that has any."""
    accepts = _COMPILER.compile(PARSER.SubPattern(PARSER.State(), [node]), re.ASCII)
    items = [(str(k), v) for k, v in node[1]] if str(node[0]) == "IN" else []
    named = [chr(v[0] if k == "RANGE" else v) for k, v in items if k in ("RANGE", "LITERAL")]
    found = ("".join(accepts.findall(pool)) for pool in (*_POOLS, "".join(named)))
    return next(filter(None, found), "a")
