"""Matches a schema's ECMA-262 patterns with the `regex` package, in bounded time and memory."""

import re
import warnings
from contextlib import suppress
from functools import lru_cache
from importlib import import_module
from typing import Any

from toolprobe.jsondata import loads

PARSER = import_module("re._parser")  # The standard library has no public parser.
REPEATS = ("MAX_REPEAT", "MIN_REPEAT", "POSSESSIVE_REPEAT")
_TIMEOUT_SECONDS = 0.25
_MAX_SIZE = 50_000

_PROPERTY = r"\\[pP](?:\{[^}]*\}|\w)|\[:[a-z]+:\]"
_ESCAPE = r"\\u\{\w+\}|\\k<\w+>|\\."
_SET = rf"{_PROPERTY}|\\[dDwWsS]"
_CLASS = rf"\[\^\]|\[\]?(?:{_PROPERTY}|\\.|[^\]\\])*+\]"
_TOKEN = re.compile(rf"{_CLASS}|{_SET}|{_ESCAPE}|\(\?<(?=\w+>)|\{{(?!\d+,?\d*\}}|,\d+\}})|\$", re.S)
_CLASS_ITEM = re.compile(rf"(-?)({_SET})(-?)|{_ESCAPE}|\[", re.S)
_SPELLINGS = {"[^]": r"[\s\S]", "(?<": "(?P<", "{": r"\{", "[": r"\[", r"\z": r"\Z", "$": r"\Z"}
_SPELLINGS |= {r"\b": r"(?a:\b)", r"\B": r"(?a:\B)"}
# These sets are ASCII in ECMA-262. \W omits four letters whose other case is an ASCII letter.
_RANGES = {r"\d": "0-9", r"\D": r"\x00-/:-\U0010ffff", r"\w": "A-Za-z0-9_"}
_RANGES[r"\W"] = r"\x00-/:-@\[-\^`\{-\u012f\u0132-\u017e\u0180-\u2129\u212b-\U0010ffff"
_RANGES[r"\s"] = r"\t-\r \xa0\u1680\u2000-\u200a\u2028\u2029\u202f\u205f\u3000\ufeff"
_RANGES[r"\S"] = (
    r"\x00-\x08\x0e-\x1f!-\x9f\xa1-\u167f\u1681-\u1fff\u200b-\u2027\u202a-\u202e\u2030-\u205e"
    r"\u2060-\u2fff\u3001-\ufefe\uff00-\U0010ffff"
)
_SURROGATE_PAIR = re.compile(r"\\u[dD][89abAB]\w\w\\u[dD][c-fC-F]\w\w")
_SAMPLE_CHARACTERS = "".join(map(chr, range(0x500))) + "🇦中あア한אبकก"


@lru_cache(maxsize=4096)
def search(pattern: str, text: str) -> bool | None:
    """Returns whether the pattern occurs, or None if it is invalid, too large or too slow."""
    import regex  # It is slow to import, and most runs match no pattern.

    # `regex` unrolls repeats as it compiles, which no timeout covers.
    if (tree := parse(pattern)) is not None and _unrolled_size(tree) <= _MAX_SIZE:
        with suppress(regex.error, TimeoutError, RecursionError, MemoryError):
            return bool(regex.search(_translate(pattern), text, timeout=_TIMEOUT_SECONDS))
    return None


@lru_cache(maxsize=1024)
def parse(pattern: str) -> Any:
    """Returns the syntax tree, with samples in place of Unicode properties, or None if invalid."""
    import regex

    def sample(found: re.Match[str]) -> str:
        if not found[1]:
            return found[0]
        characters = "🙂" if re.search("Emoji|Pictographic", found[1]) else _SAMPLE_CHARACTERS
        return re.escape("".join(regex.findall(f"[{found[1]}]", characters)) or characters[-1])

    invalid = (re.error, regex.error, ValueError, RecursionError, OverflowError)
    with suppress(*invalid), warnings.catch_warnings(action="ignore"):
        return PARSER.parse(re.sub(rf"({_PROPERTY})|\\.", sample, _translate(pattern)))
    return None


def is_simple(pattern: str) -> bool:
    """Returns whether `re` can match a pattern quickly: it has no group and few repeats."""
    plain = not re.search(r"[({]|\\[pPuk]|\[[:^]?[]:]", pattern) and parse(pattern) is not None
    return plain and len(re.findall("[*+?]", pattern)) <= 2


def _translate(pattern: str) -> str:
    """Rewrites JavaScript's and Rust's syntax as Python's, keeping the ECMA-262 meaning."""
    multiline = re.search(r"\(\?[a-z]*m", pattern)

    def token(found: re.Match[str]) -> str:
        text = found[0]
        if text in _SPELLINGS:
            return text if text == "$" and multiline else _SPELLINGS[text]
        if text.startswith("["):
            return f"[{_CLASS_ITEM.sub(_class_item, text[1:])}"
        if text.startswith(r"\k<"):
            return f"(?P={text[3:-1]})"
        item = _CLASS_ITEM.sub(_class_item, text)
        return f"[{item}]" if re.fullmatch(_SET, text) else item

    return _TOKEN.sub(token, _SURROGATE_PAIR.sub(lambda pair: loads(f'"{pair[0]}"'), pattern))


def _class_item(found: re.Match[str]) -> str:
    if found[2]:  # A hyphen beside a set is a plain hyphen, as in [\w-.].
        return re.escape(found[1]) + _RANGES.get(found[2], found[2]) + re.escape(found[3])
    if found[0].startswith(r"\u{"):
        return re.escape(chr(int(found[0][3:-1], 16)))
    return r"\[" if found[0] == "[" else found[0]


def _unrolled_size(node: Any) -> int:
    """Counts a tree's nodes as they would be with each repeat written out."""
    if not isinstance(node, tuple | list | PARSER.SubPattern):
        return 0
    kind = str(node[0]) if isinstance(node, tuple) and isinstance(node[0], int) else ""
    if kind in REPEATS:
        return int(node[1][0] + 1) * (1 + _unrolled_size(node[1][2]))
    return 1 if kind == "IN" else bool(kind) + sum(map(_unrolled_size, node))
