"""Reads a schema's regular expression, and matches it in bounded time.

`re` backtracks, so `^(a+)+$` would never finish on a near miss. This follows every path at once,
with the positions reached so far as the bits of one integer.
"""

import re
import unicodedata
import warnings
from contextlib import suppress
from functools import cache, lru_cache
from importlib import import_module
from typing import Any

REPEATS = ("MAX_REPEAT", "MIN_REPEAT", "POSSESSIVE_REPEAT")
CHARACTERS = ("LITERAL", "NOT_LITERAL", "ANY", "IN")

_PARSER = import_module("re._parser")  # the standard library has no public one
_MOST_STEPS = 100_000
_CATEGORIES = {"DIGIT": r"\d", "SPACE": r"\s", "WORD": r"\w"}
_ANCHORS = {"BEGINNING": r"\A", "END": r"\Z", "NON_BOUNDARY": r"\B", "BOUNDARY": r"\b"}
_ALIASES = {"Letter": "L", "Alphabetic": "L", "Number": "N", "Punctuation": "P"}
_TOKEN = re.compile(r"\\[pu]\{[^}]*\}|\\p\w|\\k<\w+>|\\.|\[\^\]|\(\?<(?=\w+>)|.", re.S)


@cache
def parsed(pattern: str) -> Any:
    """The syntax tree, or None. Reads JavaScript's and Rust's spellings too."""
    with suppress(re.error, ValueError, RecursionError, OverflowError), warnings.catch_warnings():
        warnings.simplefilter("ignore")
        return _PARSER.parse(_respelled(pattern))
    return None


def _respelled(pattern: str) -> str:
    spelled, in_class, after_set = [], False, False
    for token in _TOKEN.findall(pattern):
        new = {r"\z": r"\Z", "(?<": "(?P<", "[^]": r"[\s\S]"}.get(token, token)
        if token.startswith(r"\p"):
            members = _members(token[2:].strip("{}"))
            new = members if in_class else f"[{members}]"
        elif token.startswith(r"\u{"):
            new = re.escape(chr(int(token[3:-1], 16)))
        elif token.startswith(r"\k<"):
            new = f"(?P={token[3:-1]})"
        elif token == "-" and in_class and after_set:
            new = r"\-"
        in_class = token == "[" or (in_class and token != "]")
        after_set = token[:2] in (r"\w", r"\d", r"\s", r"\p")
        spelled.append(new)
    return "".join(spelled)


@cache
def _members(name: str) -> str:
    """A Unicode property, as far as the European alphabets go."""
    if name.startswith(("Emoji", "Extended_Pictographic", "Regional_Indicator")):
        return "🇦-🇿" if name.startswith("R") else "🙂"
    name = _ALIASES.get(name, name).rpartition("=")[2]
    found = "".join(
        character
        for character in map(chr, range(0x500))
        if unicodedata.category(character).startswith(name)
        or unicodedata.name(character, "").startswith(f"{name.upper()} ")
    )
    if not found:
        raise ValueError(name)
    return re.escape(found)


def admits(kind: str, value: Any, character: str) -> bool:
    """Whether a node that stands for one character takes this one."""
    match kind:
        case "IN":
            negated = str(value[0][0]) == "NEGATE"
            return any(admits(str(k), v, character) for k, v in value[negated:]) != negated
        case "CATEGORY":
            found = re.match(_CATEGORIES[str(value).rpartition("_")[2]], character, re.A)
            return bool(found) != ("NOT" in str(value))
        case "RANGE":
            return bool(value[0] <= ord(character) <= value[1])
        case "ANY":
            return character != "\n"
    return bool(ord(character) == value) == (kind == "LITERAL")


@lru_cache(maxsize=4096)
def search(pattern: str, text: str) -> bool:
    """A pattern that cannot be read matches anything. Raises ValueError if it takes too long."""
    if (tree := parsed(pattern)) is None:
        return True
    walk = _Walk(text, fold=bool(tree.state.flags & re.I))
    found = bool(walk.ends(tree, (2 << len(text)) - 1))
    return found and (not walk.unsure or bool(re.search(_respelled(pattern), text)))


class _Walk:
    def __init__(self, text: str, *, fold: bool) -> None:
        self._text, self._fold = text, fold
        self._steps = 0
        self._masks: dict[int, int] = {}
        self._places: dict[str, int] = {}
        for place, character in enumerate(text):
            self._places[character] = self._places.get(character, 0) | 1 << place
        self.unsure = False
        """Whether it let anything pass for a node that only `re` can decide."""

    def ends(self, tree: Any, starts: int) -> int:
        for node in tree.data:
            if not starts:
                break
            self._steps += 1
            if self._steps > _MOST_STEPS:
                raise ValueError("the pattern takes too long to match")
            starts = self._after(node, starts)
        return starts

    def _after(self, node: Any, starts: int) -> int:
        kind, value = str(node[0]), node[1]
        if kind in (*CHARACTERS, "AT"):
            if id(node) not in self._masks:
                self._masks[id(node)] = self._mask(kind, value)
            return (starts & self._masks[id(node)]) << (kind != "AT")
        if kind in REPEATS:
            self.unsure |= kind == "POSSESSIVE_REPEAT"
            return self._repeated(value, starts)
        if kind == "SUBPATTERN":
            return self.ends(value[3], starts)
        if kind == "BRANCH":
            reached = 0
            for branch in value[1]:
                reached |= self.ends(branch, starts)
            return reached
        everywhere = (2 << len(self._text)) - 1
        if kind in ("ASSERT", "ASSERT_NOT"):
            if value[0] < 0:
                held = self.ends(value[1], everywhere)
            else:
                each = (1 << n for n in range(starts.bit_length()) if starts >> n & 1)
                held = sum(start for start in each if self.ends(value[1], start))
            return starts & (held if kind == "ASSERT" else ~held)
        self.unsure = True
        return everywhere & -(starts & -starts)

    def _repeated(self, repeat: Any, starts: int) -> int:
        least, most, inner = repeat
        for _ in range(min(least, len(self._text) + 1)):
            starts = self.ends(inner, starts)
        reached = starts
        for _ in range(most - least):
            if not (starts := self.ends(inner, starts) & ~reached):
                break
            reached |= starts
        return reached

    def _mask(self, kind: str, value: Any) -> int:
        if kind == "AT":
            anchor = next(each for name, each in _ANCHORS.items() if name in str(value))
            return sum(1 << found.start() for found in re.finditer(anchor, self._text))
        negated = kind == "NOT_LITERAL" or (kind == "IN" and str(value[0][0]) == "NEGATE")
        return sum(
            places
            for character, places in self._places.items()
            if (all if negated else any)(
                admits(kind, value, c) for c in character + character.swapcase()[0] * self._fold
            )
        )
