"""Judges the calls in a reply: their names, their arguments and their ids."""

import json
import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from itertools import takewhile
from operator import eq
from typing import Any

from toolprobe.dialects.reply import Call
from toolprobe.dialects.request import Tool
from toolprobe.jsondata import Json, as_dict, as_dicts, as_text, dumps, loads
from toolprobe.judge.causes import Cause, Finding
from toolprobe.schema.guesses import is_another_choice
from toolprobe.schema.validator import violation
from toolprobe.schema.walk import resolve
from toolprobe.text import clip

# What templates and parsers leave around a tool's name.
_BEFORE = r".*[^\w-]|(?:functions?|tools?|default_api)_{0,2}"
_AFTER = r"[^\w-].*|_\d+|(?:commentary|analysis|json){1,2}"
_SPARE_CHARACTERS, _SPARE_CALLS = 500, 2


@dataclass(frozen=True)
class Wanted:
    """A call that was asked for. With no arguments, any that fit the schema will do."""

    tool: str
    arguments: Json | None = None
    guesses: frozenset[str] = frozenset()
    """The values that toolprobe made up, as JSON text. The model may choose others for them."""
    result: str | None = None
    """What the tool will return, if the probe says."""


def judge_name(name: str, offered: Collection[str] | None) -> Finding | None:
    if offered is None:
        if re.fullmatch(r"[\w./:-]+", name) and not name.startswith("functions."):
            return None
        return Finding(Cause.BAD_NAME, f"The name came as {dumps(name)}.")
    if name in offered:
        return None
    for tool in sorted(offered, key=len, reverse=True):
        respelled = "[_-]?".join(map(re.escape, re.split("(?<=[^_-])[_-](?=[^_-])", tool)))
        wrapped = rf"(?:{_BEFORE})?(?:{respelled})+(?:{_AFTER})?"
        if not name.strip() or re.fullmatch(wrapped, name[:500], re.I | re.S):
            return Finding(Cause.BAD_NAME, f"The name came as {dumps(name)}, not {dumps(tool)}.")
    return Finding(Cause.WRONG_TOOL, f"Called {dumps(name)}, which was not offered.")


def arguments_of(call: Call) -> Json | Finding:
    """Returns the arguments as a client would parse them, or the reason that it could not."""
    value = call.arguments
    if call.encoded:
        if value is None or value == "":
            state = "missing" if value is None else "an empty string"
            detail = f"The arguments are {state}, but must be at least {{}}."
            return Finding(Cause.INVALID_JSON, detail)
        if not isinstance(value, str):
            detail = f"The arguments came unquoted, not as text: {call.text}"
            return Finding(Cause.INVALID_JSON, detail)
        try:
            value = loads(value)
        except ValueError as error:
            return Finding(Cause.INVALID_JSON, f"{error}, in {call.text}")
    if isinstance(value, dict):
        return value
    twice = " (encoded twice)" if isinstance(value, str) and value.startswith("{") else ""
    return Finding(Cause.SCHEMA_MISMATCH, f"The arguments are not an object{twice}: {call.text}")


def judge_arguments(call: Call, tool: Tool | None, wanted: Sequence[Wanted]) -> Finding | None:
    """Checks that the arguments fit the tool's schema and match one of the wanted calls."""
    given = arguments_of(call)
    if isinstance(given, Finding):
        return given
    if tool is None or any(w.arguments is not None and _same(w.arguments, given) for w in wanted):
        return None
    if problem := violation(given, tool.parameters):
        return Finding(Cause.SCHEMA_MISMATCH, f"{clip(problem, 200)}, in {call.text}")
    accepted = (_accepted(each.arguments, given, each.guesses) for each in wanted)
    differences = [_difference(each, given, tool.parameters, tool.parameters) for each in accepted]
    if all(differences) and differences:
        return Finding(Cause.WRONG_ARGUMENTS, str(differences[0]))
    return None


def endless(calls: Sequence[Call], wanted: Sequence[Wanted]) -> Finding | None:
    """Detects far more calls than were dictated, so a larger token cap would not help."""
    is_dictated = wanted and all(each.arguments is not None for each in wanted)
    if not is_dictated or len(calls) <= 2 * len(wanted) + _SPARE_CALLS:
        return None
    made = f"The model made {len(calls)} calls, up to the token cap"
    return Finding(Cause.LOOP, f"{made}, and was asked for {len(wanted)}.")


def overlong(calls: Sequence[Call], wanted: Sequence[Wanted]) -> Finding | None:
    """Detects a call that far outgrew the dictated ones, so a larger token cap would not help."""
    if not wanted or any(each.arguments is None or each.guesses for each in wanted):
        return None
    # Escapes make this the longest usual spelling. Spaces are not counted, since JSON allows any.
    most = 2 * max(len(json.dumps(each.arguments)) for each in wanted) + _SPARE_CHARACTERS
    asked = (call for call in calls if any(call.name == each.tool for each in wanted))
    if not (call := next((c for c in asked if len("".join(c.text.split())) > most), None)):
        return None
    detail = f"The arguments ran on for {len(call.text):,} characters, up to the token cap"
    return Finding(Cause.WRONG_ARGUMENTS, f"{detail}: {call.text}")


def matches(call: Call, tool: Tool, wanted: Wanted) -> bool:
    return call.name == wanted.tool and judge_arguments(call, tool, [wanted]) is None


def replaced_guess(call: Call, tool: Tool, wanted: Wanted) -> str | None:
    """Describes the first guess that a matching call replaced with a value of its own."""
    if not wanted.guesses:
        return None
    found = _difference(wanted.arguments, arguments_of(call), tool.parameters, tool.parameters)
    return (
        found and f"The model chose another valid value where toolprobe's was only a guess: {found}"
    )


def _accepted(wanted: Any, given: Any, guesses: frozenset[str]) -> Any:
    """Returns the wanted value, with the model's own choice wherever it may replace a guess."""
    if isinstance(wanted, dict) and isinstance(given, dict):
        # The keys of a free-form object are guesses too, but it must not arrive empty.
        free_form = wanted and all(dumps(key) in guesses for key in wanted)
        if free_form and given and all(is_another_choice(a, b) for a in wanted for b in given):
            return given
        return {key: _accepted(item, given.get(key), guesses) for key, item in wanted.items()}
    if isinstance(wanted, list) and isinstance(given, list) and len(wanted) == len(given):
        return [_accepted(*pair, guesses) for pair in zip(wanted, given, strict=True)]
    if isinstance(given, str) and dumps(given) in guesses:
        return wanted  # A string that was dictated for another parameter is a mix-up, not a choice.
    return given if dumps(wanted) in guesses and is_another_choice(wanted, given) else wanted


def _same(wanted: Any, given: Any) -> bool:
    """Compares two values as JSON does: 1 equals 1.0, but not true."""
    if isinstance(wanted, dict) and isinstance(given, dict):
        return wanted.keys() == given.keys() and all(_same(v, given[k]) for k, v in wanted.items())
    if isinstance(wanted, list) and isinstance(given, list):
        return len(wanted) == len(given) and all(map(_same, wanted, given))
    return bool(wanted == given) and isinstance(wanted, bool) == isinstance(given, bool)


def _difference(wanted: Any, given: Any, schema: Json, root: Json, path: str = "") -> str | None:
    """Describes the first difference. Leaving out a null or a default value is not one."""
    if (wanted is None and not path) or _same(wanted, given):
        return None
    if isinstance(wanted, dict) and isinstance(given, dict):
        for key in wanted | given:
            rule = as_dict(_keyword(schema, root, "properties", key))
            name = key or '""'
            place = f"{path}.{name}" if path else name
            if key in wanted and key in given:
                if found := _difference(wanted[key], given[key], rule, root, place):
                    return found
                continue
            value = (wanted | given)[key]
            if value is not None and not _same(value, rule.get("default")):
                what = "is missing; asked for" if key in wanted else "was not asked for, and is"
                return f"{place} {what} {_show(value)}."
        return None
    if isinstance(wanted, list) and isinstance(given, list) and len(wanted) == len(given):
        rule = as_dict(_keyword(schema, root, "items"))
        pairs = enumerate(zip(wanted, given, strict=True))
        each = (_difference(w, g, rule, root, f"{path}[{n}]") for n, (w, g) in pairs)
        return next(filter(None, each), None)
    if isinstance(wanted, str) and isinstance(given, str):
        agreeing = sum(takewhile(bool, map(eq, wanted, given)))
        start = agreeing - 30
        if start > 0:
            wanted, given = f"...{wanted[start:]}", f"...{given[start:]}"
    return f"{path} is {_show(given)}; asked for {_show(wanted)}."


def _keyword(schema: Json, root: Json, *keys: str, depth: int = 4) -> Any:
    """Finds a nested keyword's value, looking behind local references and into unions too."""
    found: Any = schema
    for key in keys:
        found = as_dict(found).get(key)
    if found is not None or not depth:
        return found
    others = [b for k in ("anyOf", "oneOf", "allOf") for b in as_dicts(schema.get(k))]
    if "$ref" in schema:
        others.append(resolve(schema["$ref"], root) or {})
    each = (_keyword(other, root, *keys, depth=depth - 1) for other in others)
    return next(filter(None, each), None)


def _show(value: Any) -> str:
    return clip(dumps(value), 100)


def _with_ids(calls: Sequence[Call]) -> list[Call]:
    """Leaves out the calls that have no id and need none."""
    return [call for call in calls if call.needs_id or call.id is not None]


def odd_ids(calls: Sequence[Call], earlier: Collection[Any] = ()) -> str | None:
    """Describes a missing or reused id, which a round trip may still survive."""
    ids = [call.id for call in _with_ids(calls) if not call.legacy]
    if not all(as_text(each).strip() for each in ids):
        return "A call's id is missing, blank or not text."
    if any(call.id in earlier for call in _with_ids(calls)):
        return "A call reuses the id of an earlier turn's call."
    return None


def shared_id(calls: Sequence[Call]) -> Finding | None:
    """Detects different calls under one id, whose results no client can tell apart."""
    seen: dict[str, Call] = {}
    for call in _with_ids(calls):
        if seen.setdefault(dumps(call.id), call) != call:
            return Finding(Cause.BAD_CALL_ID, f"Different calls share the id {dumps(call.id)}.")
    return None
