"""Makes strings that match a schema's regular expression."""

import re
import string
import warnings
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from importlib import import_module
from random import Random
from typing import Any

_PARSER = import_module("re._parser")  # the standard library has no public one
_TRIES = 400
_PLAIN = string.ascii_lowercase + "123456789" + string.ascii_uppercase + "0_-./ " + "!#$%*+:=?@^~"
_PROPERTIES = {"Lu": "A-Z", "L": "a-zA-Z", "Al": "a-zA-Z", "N": "0-9", "Z": " ", "E": "🙂"}
_CATEGORIES = {"DIGIT": r"\d", "SPACE": r"\s", "WORD": r"\w"}


@cache
def compiled(pattern: str) -> re.Pattern[str] | None:
    """Reads JavaScript's and Rust's spellings too. A Unicode class shrinks to a sample of it."""

    def respelled(found: re.Match[str]) -> str:
        if found[1] is None:
            return r"\Z" if found[0] == r"\z" else found[0]
        sample = next((v for k, v in _PROPERTIES.items() if found[1].startswith(k)), "\U0010ffff")
        sample = "a-z" if found[1] == "Ll" else sample
        before = re.sub(r"\\.", "", pattern[: found.start()])
        return sample if before.rfind("[") > before.rfind("]") else f"[{sample}]"

    spelled = re.sub(r"\\p\{(\w+)\}|\\.", respelled, pattern)
    spelled = re.sub(r"(?<!\\)\(\?<(?=\w+>)", "(?P<", spelled)
    with suppress(re.error, RecursionError, OverflowError), warnings.catch_warnings():
        warnings.simplefilter("ignore")
        return re.compile(spelled)
    return None


def matching(pattern: str, shortest: int, longest: int) -> Iterator[str]:
    """The tidiest first, and always the same ones."""
    if (regex := compiled(pattern)) is None:
        return
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        tree = _PARSER.parse(regex.pattern)
    if (least := tree.getwidth()[0]) > longest:
        return
    random = Random(0)
    for attempt in range(_TRIES):
        length = min(longest, max(shortest, least + (4, 0, 1, 8)[attempt % 4]))
        text = _Writer(random if attempt > 3 else None, length - least).write(tree)
        for each in dict.fromkeys([text, text.ljust(shortest, "a"), text.rjust(shortest, "a")]):
            if shortest <= len(each) <= longest and regex.search(each):
                yield each


class _Writer:
    """Takes the first of each choice, or with `random` any, which may satisfy a look-ahead."""

    def __init__(self, random: Random | None, spare: int) -> None:
        self._random, self._spare = random, spare
        self._groups: dict[int, str] = {}
        self._written = 0

    def write(self, tree: Any) -> str:
        return "".join(self._node(str(kind), value) for kind, value in tree)

    def _node(self, kind: str, value: Any) -> str:
        match kind:
            case "LITERAL":
                return chr(value)
            case "NOT_LITERAL":
                return self._character([("NEGATE", None), ("LITERAL", value)])
            case "ANY" | "IN":
                return self._character(value or [("NEGATE", None)])
            case "BRANCH":
                return self.write(self._random.choice(value[1]) if self._random else value[1][0])
            case "SUBPATTERN":
                self._groups[value[0]] = self.write(value[3])
                return self._groups[value[0]]
            case "ATOMIC_GROUP":
                return self.write(value)
            case "GROUPREF":
                return self._groups.get(value, "")
            case "MAX_REPEAT" | "MIN_REPEAT" | "POSSESSIVE_REPEAT":
                least, most, inner = value
                width = max(1, inner.getwidth()[0])
                more = max(0, min(most - least, self._spare // width))
                if self._random and self._random.random() < 0.5:
                    more = self._random.randint(0, more)
                self._spare -= more * width
                return "".join(self.write(inner) for _ in range(min(least + more, 10_000)))
        return ""

    def _character(self, items: list[tuple[Any, Any]]) -> str:
        allowed = _allowed(tuple((str(kind), value) for kind, value in items))
        self._written += 1
        if self._random:
            return self._random.choice(allowed)
        return allowed[(self._written - 1) % min(6, len(allowed))]


@cache
def _allowed(items: tuple[tuple[str, Any], ...]) -> str:
    def holds(kind: str, value: Any, character: str) -> bool:
        if kind == "CATEGORY":
            found = re.match(_CATEGORIES[str(value).rpartition("_")[2]], character)
            return bool(found) != ("NOT" in str(value))
        low, high = value if kind == "RANGE" else (value, value)
        return kind != "NEGATE" and bool(low <= ord(character) <= high)

    named = [chr(v[0] if k == "RANGE" else v) for k, v in items if k in ("RANGE", "LITERAL")]
    negated = items[0][0] == "NEGATE"
    for pool in (_PLAIN, "".join(named) + string.punctuation + "é\t\n"):
        if found := [c for c in pool if any(holds(*item, c) for item in items) != negated]:
            return "".join(found)
    return "a"
