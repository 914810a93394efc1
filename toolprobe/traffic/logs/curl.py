"""Reads pasted `curl` commands. Nothing is run, and no variable or file in them is read."""

import re
from collections.abc import Iterator
from itertools import pairwise

from toolprobe.errors import ToolprobeError
from toolprobe.jsondata import Json

STARTS_CURL = re.compile(r"(?:\s*(?:#|```|export ).*\n)*\s*(?:[$%>] )?curl(?:\.exe)?\s")
_PIECE = re.compile(
    r"""(?P<space>(?:[ \t\xa0]|[\\`][ \t]*\n)+)|(?P<end>[\n;|]|&&|(?<!\S)\#[^\n]*)
    |<<-?[ ]*['"]?(?P<mark>\w+)['"]?[^\n]*\n(?P<heredoc>.*?)\n\s*(?P=mark)\b
    |'(?P<single>[^']*)'|\$'(?P<ansi>(?:[^'\\]|\\.)*+)'|"(?P<double>(?:[^"\\]|\\.)*+)"
    |\\(?P<escaped>.)|(?P<plain>\w+|[^'"])|(?P<unclosed>.)""",
    re.S | re.X,
)
_ANSI_ESCAPE = re.compile(r"\\(u[0-9a-fA-F]{4}|x[0-9a-fA-F]{2}|.)", re.S)
_CONTROLS = {"n": "\n", "r": "\r", "t": "\t"}
_DATA = ("-d", "--data", "--data-raw", "--data-binary", "--data-ascii", "--json")
_HEADER = ("-H", "--header")
_OPTION = re.compile(r"(-[dH]|--[\w-]+(?==))=?(.+)", re.S)


def read_curl(text: str, name: str) -> Iterator[Json]:
    """Yields the request of each command, as the `request` of a pair."""
    if '^"' in text[:200]:  # A browser's "Copy as cURL (cmd)" puts ^ before special characters.
        text = re.sub(r"\^(\n\n?|.)", lambda found: found[1].strip("\n"), text)
    for words in _commands(re.sub(r"^```.*", "", text, flags=re.M), name):
        if not {"curl", "curl.exe"} & set(words[:2]):
            continue
        options = list(pairwise(words))
        options += [(found[1], found[2]) for word in words if (found := _OPTION.fullmatch(word))]
        data = next((value for flag, value in options if flag in _DATA), "")
        if data == "@-":
            data = next((value for flag, value in options if flag == "<<"), data)
        if data.startswith("@"):
            raise ToolprobeError(
                f"{name}: curl reads its body from a file. Give that file instead."
            )
        headers = [value.partition(":") for flag, value in options if flag in _HEADER]
        urls = [word for word in words if re.fullmatch(r"(?:https?://|\$|localhost)\S+", word)]
        url = max(urls, key=lambda each: each.count("/"), default="")
        yield {"request": {"url": url, "body": data, "headers": {n: v for n, _, v in headers}}}


def _commands(text: str, name: str) -> Iterator[list[str]]:
    """Yields the words of each command. Unlike `shlex`, this reads the $'...' that browsers use."""
    words: list[str] = []
    pieces: list[str] = []
    for found in _PIECE.finditer(text + "\n"):
        kind = found.lastgroup or ""
        if kind == "unclosed":
            line = text.count("\n", 0, found.start()) + 1
            raise ToolprobeError(f"{name}, line {line}: the curl command has an unclosed quote.")
        if kind not in ("space", "end", "heredoc"):
            pieces.append(_unquoted(kind, found[kind]))
            continue
        words += ["".join(pieces)] if pieces else []
        pieces = []
        if kind == "heredoc":
            words += ["<<", found[kind]]
        elif kind == "end":
            yield words
            words = []


def _unquoted(kind: str, text: str) -> str:
    if kind == "double":
        return re.sub(r'\\(?:(["\\$`])|\n)', r"\1", text)
    if kind == "ansi":
        return _ANSI_ESCAPE.sub(lambda found: _character(found[1]), text)
    return text


def _character(escape: str) -> str:
    return chr(int(escape[1:], 16)) if len(escape) > 1 else _CONTROLS.get(escape, escape)
