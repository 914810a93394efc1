"""Works out what the calls in a conversation may have done, from their tools' names."""

import re
from collections.abc import Iterable, Iterator
from enum import Flag, auto
from typing import Any

from toolprobe.jsondata import Json, as_dict, as_dicts, as_list, as_text, loads


class Effect(Flag):
    READ = auto()
    CHANGE = auto()
    RUN = auto()
    SEND = auto()
    """Any other action outside the conversation, such as sending, booking or paying."""
    ANY = READ | CHANGE | RUN | SEND


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


_READS = _words(
    "read get list ls cat view show grep glob find search lookup look fetch webfetch websearch"
    " codesearch describe inspect stat tree retrieve"
)
_EDITS = _words("edit editor multiedit write patch replace insert append create delete remove")
_FILES = _words("file files apply str notebook text directory")
_ACTS = _EDITS | _words(
    "and or then run exec execute shell bash terminal send post set update save add make move"
    " rename cancel mark submit upload"
)
_PLANNING_TOOLS = _words("todowrite todo_write todoread think plan_update")
"""Tools that only keep the agent's own notes, with the words of each name in sorted order."""
_READING_COMMAND = re.compile(
    r"\s*(?:cat|ls|head|tail|grep|rg|wc|nl|pwd|cd|sed -n '?[\d,]+p'?|git (?:status|diff|log|show))"
    r"(?:\s[^>`$(]*)?"
)


def calls_in(entries: Iterable[Json]) -> Iterator[tuple[str, Any]]:
    """Yields the name and arguments of each call, including those that the server ran itself."""
    for entry in entries:
        for call in [*as_dicts(entry.get("tool_calls")), *as_dicts([entry.get("function_call")])]:
            function = as_dict(call.get("function")) or call
            yield as_text(function.get("name")), function.get("arguments")
        for item in [entry, *as_dicts(entry.get("content"))]:
            if (kind := as_text(item.get("type"))).endswith(("_call", "tool_use")):
                yield as_text(item.get("name")) or kind, item.get("arguments", item.get("input"))


def effect_of(name: str, arguments: Any = None) -> Effect:
    """Returns all that a call might have done. A tool with an unknown name might do anything."""
    words = set(re.findall(r"[a-z]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).lower()))
    command = _command_in(arguments)
    if (words & _READS and not words & _ACTS) or "_".join(sorted(words)) in _PLANNING_TOOLS:
        return Effect.READ
    if words & _EDITS and words <= _EDITS | _FILES | {"to", "in", "based", "tool", "multi"}:
        return Effect.READ if command == "view" else Effect.READ | Effect.CHANGE
    if command and all(map(_READING_COMMAND.fullmatch, re.split(r"&&?|\|\|?|[;\n]", command))):
        return Effect.READ | Effect.RUN
    return Effect.ANY


def _command_in(arguments: Any) -> str:
    try:
        fields = as_dict(loads(arguments) if isinstance(arguments, str) else arguments)
    except ValueError:
        return ""
    command = fields.get("command", fields.get("cmd"))
    words = [as_text(word) for word in as_list(command)]
    return as_text(command) or " ".join(words[2:] if words[1:2] in (["-c"], ["-lc"]) else words)
