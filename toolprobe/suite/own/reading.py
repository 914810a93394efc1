"""Reads a tools file: YAML, or JSON as editors and logs leave it."""

import json
import math
import re
from contextlib import suppress
from pathlib import Path
from typing import Any

from toolprobe.errors import ToolprobeError
from toolprobe.files import read_text
from toolprobe.jsondata import Json
from toolprobe.suite.document import MAX_DEPTH, Document, Place, parse_yaml

_STRING = r'"(?:[^"\\\n]|\\.)*+"?'
_COMMENT = re.compile(rf"({_STRING})|//[^\n]*|/\*(?s:.*?)(?:\*/|\Z)|^event:.*|^data:", re.M)
_TRAILING_COMMA = re.compile(rf"({_STRING})|,(?=\s*+[\]}}])")
_BRACKET = re.compile(rf"{_STRING}|[\[\]{{}}]")
_SPACE = re.compile(r"\s*")
_MOST_LOCATED = 300_000


class _JsonDocument(Document):
    def __init__(self, path: str, value: Any, text: str) -> None:
        super().__init__(path, value)
        self._text = text

    def error(self, place: Place, reason: str) -> ToolprobeError:
        """JSON's parser keeps no lines, and YAML's slower one reads JSON too."""
        located = Document(self.path, None)
        if len(self._text) <= _MOST_LOCATED:
            with suppress(ToolprobeError):
                located = parse_yaml(self._text.replace("\t", " "), self.path)
        return located.error(place, reason)


def read_document(path: str) -> Document:
    text = read_text(path).replace("\r\n", "\n").replace("\r", "\n")
    if not text.strip():
        raise ToolprobeError(f"{path} is empty.")
    suffix = Path(path).suffix.lower()
    if suffix.startswith(".json") or re.match(r"\s*(?:[\[{]|/[/*]|event:|data: ?\{)", text):
        try:
            return _parse_json(text, path)
        except ToolprobeError:
            if suffix not in (".yaml", ".yml"):
                raise
    return parse_yaml(text, path)


def _parse_json(text: str, path: str) -> Document:
    for pattern in (_COMMENT, _TRAILING_COMMA):  # blanked, so that every line keeps its number
        text = pattern.sub(lambda found: found[1] or re.sub(r".", " ", found[0]), text)

    def refusal(position: int, reason: str) -> ToolprobeError:
        line = text.count("\n", 0, position) + 1
        return ToolprobeError(f"{path}, line {line}: {reason}.")

    depth = 0
    for found in _BRACKET.finditer(text):
        depth += (found[0] in "[{") - (found[0] in "]}")
        if depth > MAX_DEPTH:
            raise refusal(found.start(), f"nested more than {MAX_DEPTH} levels deep")

    def number(word: str) -> float:
        if not math.isfinite(float(word)):
            raise refusal(text.find(word), f"{word} is not a number that JSON can hold")
        return float(word)

    def mapping(pairs: list[tuple[str, Any]]) -> Json:
        value: Json = {}
        for key, item in pairs:
            if value.setdefault(key, item) != item:
                reason = f"the key {key!r} appears twice in one object, with different values."
                if len(text) <= _MOST_LOCATED:
                    parse_yaml(text.replace("\t", " "), path)  # raises the same, with the line
                raise ToolprobeError(f"{path}: {reason}")
        return value

    decoder = json.JSONDecoder(object_pairs_hook=mapping, parse_float=number, parse_constant=number)
    values, position = [], 0
    try:
        # A log of an MCP server holds one reply on each line.
        while (space := _SPACE.match(text, position)) and space.end() < len(text):
            value, position = decoder.raw_decode(text, space.end())
            values.append(value)
    except json.JSONDecodeError as error:
        raise refusal(error.pos, f"not valid JSON ({error.msg.removesuffix(' at')})") from None
    except ValueError:
        raise ToolprobeError(f"{path}: a number has too many digits.") from None
    return _JsonDocument(path, values[0] if len(values) == 1 else values, text)
