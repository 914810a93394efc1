"""Changes to the tools on offer, and to the call that is asked for."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from copy import deepcopy
from dataclasses import replace
from functools import partial
from typing import Any

from toolprobe.advice.explain.setup import Part, Remedy, Setup, Symptom
from toolprobe.dialects.base import Tool
from toolprobe.jsondata import Json, dumps
from toolprobe.judge.schemas import Place, violation
from toolprobe.suite.own.dictation import NoValueError, dictate
from toolprobe.suite.own.lint import is_portable
from toolprobe.suite.schema import CODE, CallSpec
from toolprobe.text import clip, some

_TYPES = {str: "string", bool: "boolean", int: "integer", float: "number"}


def _leaves(value: Any, place: Place = (), *, lists: bool = True) -> Iterator[tuple[Place, Any]]:
    """Without `lists`, a list of plain values is one leaf."""
    if isinstance(value, dict):
        for key, item in value.items():
            yield from _leaves(item, (*place, key), lists=lists)
    elif isinstance(value, list) and (lists or any(isinstance(x, dict | list) for x in value)):
        for number, item in enumerate(value):
            yield from _leaves(item, (*place, number), lists=lists)
    else:
        yield place, value


def neutral_arguments(setup: Setup, symptom: Symptom) -> Iterator[Remedy]:
    def apply(setup: Setup, parts: Sequence[Part]) -> Setup:
        calls = deepcopy(setup.probe.calls)
        for number, place, old, new in parts:
            if (place, old) in _leaves(calls[number].arguments):
                _put(calls[number].arguments, place, new)
        return setup.with_probe(calls=calls)

    def describe(parts: Sequence[Part]) -> str:
        each = [
            f"{'.'.join(map(str, place))} as {dumps(new)}, not {clip(dumps(old), 60)}"
            for _, place, old, new in parts
        ]
        return f"Ask for a milder value, and map it back in your tool: {some(each, '; ')}."

    parts: list[Part] = []
    for number, call in enumerate(setup.probe.calls if setup.dictates else []):
        for place, old in _leaves(call.arguments):
            new = _milder(old, len(parts)) if isinstance(old, str) and CODE not in old else None
            changed = deepcopy(call.arguments)
            _put(changed, place, new)
            if new and not violation(changed, setup.tools[call.tool].parameters):
                parts.append((number, place, old, new))
    yield Remedy("neutral-arguments", apply, describe, parts)


def _milder(text: str, number: int) -> str | None:
    stem = f"example{number or ''}"
    if re.fullmatch(r"[a-z]+://\S+", text):
        return None if "example." in text else f"https://{stem}.com"
    if re.fullmatch(r"\S*[/\\]\S*|\.\w+", text):
        return f"{stem}.txt" if text.startswith("/tmp/") else f"/tmp/{stem}.txt"
    return stem if text != stem else None


def _put(value: Any, place: Place, new: Any) -> None:
    for step in place[:-1]:
        value = value[step]
    value[place[-1]] = new


def neutral_name(setup: Setup, symptom: Symptom) -> Iterator[Remedy]:
    def apply(setup: Setup, parts: Sequence[Part]) -> Setup:
        names = {part[0]: part[1] for part in parts}
        tools = [replace(t, name=names.get(t.name, t.name)) for t in setup.tools.values()]
        calls = [
            CallSpec(tool=names.get(call.tool, call.tool), arguments=call.arguments)
            for call in setup.probe.calls
        ]
        return setup.with_tools(tools, calls)

    def describe(parts: Sequence[Part]) -> str:
        return f"Rename {some([f'{clip(old, 80)} to {new}' for old, new in parts])}."

    if not setup.dictates:
        return
    taken = set(setup.tools)

    def unused(name: str) -> str:
        name = next(n for n in (name, *(f"{name}_{i}" for i in range(2, 2000))) if n not in taken)
        taken.add(name)
        return name

    odd = [name for name in setup.tools if not (is_portable(name) and re.match("[a-zA-Z]", name))]
    tidy = [re.sub(r"[^A-Za-z0-9]+", "_", name).strip("_0123456789")[:48] for name in odd]
    portable = [(old, unused(new or "tool")) for old, new in zip(odd, tidy, strict=True)]
    yield Remedy("neutral-name", apply, describe, portable)
    suspects = setup.tools if symptom.refused else setup.called
    yield Remedy("neutral-name", apply, describe, [(n, unused("process_item")) for n in suspects])


def flat_schema(setup: Setup, symptom: Symptom) -> Iterator[Remedy]:
    suspects = setup.tools if symptom.refused else setup.called
    earlier: dict[str, Json] = {}
    for lists in (False, True) if setup.dictates else ():
        flat = {name: _flat_example(setup, name, lists=lists) for name in suspects}
        flat = {name: example for name, example in flat.items() if example}
        if flat != earlier:
            parts = [(name, tuple(example)) for name, example in flat.items()]
            yield Remedy("flat-schema", partial(_flatten, lists=lists), _describe_flat, parts)
        earlier = flat


def _describe_flat(parts: Sequence[Part]) -> str:
    each = [f"{name}({clip(', '.join(keys), 120)})" for name, keys in parts]
    return f"Take flat parameters, one item for each call: {some(each)}."


def _flat(arguments: Json, *, lists: bool) -> Json:
    """`edits[0].line` becomes `edits_line`, and `edits[1].line` becomes `edits_2_line`."""
    return {
        "_".join(s if isinstance(s, str) else str(s + 1) for s in place if s != 0): value
        for place, value in _leaves(arguments, lists=lists)
        if value is not None and value != []
    }


def _flat_example(setup: Setup, name: str, *, lists: bool) -> Json:
    """Flat arguments for a tool, or none if it has no nesting to lose."""
    examples = [call.arguments or {} for call in setup.probe.calls if call.tool == name]
    with suppress(NoValueError):
        examples = examples or [dictate(setup.tools[name].parameters)]
    if all(len(place) == 1 for each in examples for place, _ in _leaves(each, lists=lists)):
        return {}
    return {k: v for each in examples for k, v in _flat(each, lists=lists).items()}


def _flatten(setup: Setup, parts: Sequence[Part], *, lists: bool) -> Setup:
    def typed(value: Any) -> Json:
        if isinstance(value, list):
            return {"type": "array", "items": typed(value[0])}
        return {"type": _TYPES.get(type(value), "string")}

    def flattened(tool: Tool) -> Tool:
        properties = {k: typed(v) for k, v in _flat_example(setup, tool.name, lists=lists).items()}
        schema: Json = {"type": "object", "properties": properties, "required": list(properties)}
        closed = {"additionalProperties": False} if tool.strict else {}
        return replace(tool, parameters=schema | closed)

    names = {name for name, _ in parts}
    calls = [
        CallSpec(tool=call.tool, arguments=_flat(call.arguments or {}, lists=lists))
        if call.tool in names
        else call
        for call in setup.probe.calls
    ]
    tools = [flattened(tool) if tool.name in names else tool for tool in setup.tools.values()]
    return setup.with_tools(tools, calls)


def drop_tool(setup: Setup, symptom: Symptom) -> Iterator[Remedy]:
    def apply(setup: Setup, parts: Sequence[Part]) -> Setup:
        return setup.with_tools(
            [tool for tool in setup.tools.values() if (tool.name,) not in parts]
        )

    def describe(parts: Sequence[Part]) -> str:
        return f"Do not offer {some([name for (name,) in parts])} on this route."

    others = [(name,) for name in setup.tools if name not in setup.called]
    # Taking away the tool that a probe tempts the model with would leave nothing to test.
    if setup.called and (setup.dictates or symptom.refused):
        yield Remedy("drop-tool", apply, describe, others)
