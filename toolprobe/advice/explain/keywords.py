"""Takes keywords out of schemas, and leaves each a schema that the same arguments still fit."""

from collections.abc import Iterator, Sequence
from copy import deepcopy
from dataclasses import replace
from typing import Any

from toolprobe.advice.explain.setup import Part, Remedy, Setup, Symptom
from toolprobe.dialects.base import Tool
from toolprobe.jsondata import Json, as_dict, as_dicts, as_list, as_text
from toolprobe.judge.schemas import Place, resolve, subschemas
from toolprobe.suite.own.lint import lacks_items
from toolprobe.text import some

_BASIC = ("type", "properties", "required", "items", "description")
_DEFINITIONS = ("$defs", "definitions")
_LONG = 1024
_MOST_INLINED = 200

# What to do about each oddity. Any other is a keyword to remove.
_ADVICE = {
    "$ref": "Inline each $ref",
    "type list": "Give one type in place of a list of types",
    "tuple items": "Give one schema as items in place of a list",
    "no items": "Add items to the array",
    "no root type": 'Add "type": "object" and properties to the root',
    "long description": f"Shorten the description to {_LONG} characters",
} | {union: f"Replace {union} with one plain schema" for union in ("anyOf", "oneOf", "allOf")}


def drop_keyword(setup: Setup, symptom: Symptom) -> Iterator[Remedy]:
    suspects = setup.tools if symptom.refused or not setup.called else setup.called
    parts = [(kind, name, at) for name in suspects for kind, at in _oddities(setup.tools[name])]
    yield Remedy("drop-keyword", _apply, _describe, parts)


def _oddities(tool: Tool) -> Iterator[tuple[str, Place]]:
    """What some provider refuses, and where."""
    root = tool.parameters
    yield from [("strict", ())] * tool.strict
    yield from [("long description", ())] * (len(tool.description) > _LONG)
    yield from [("no root type", ())] * bool({"type", "properties"} - root.keys())
    for place, node in subschemas(root):
        yield from ((key, place) for key in node if key not in (*_BASIC, *_DEFINITIONS))
        yield from [("type list", place)] * isinstance(node.get("type"), list)
        yield from [("tuple items", place)] * isinstance(node.get("items"), list)
        yield from [("no items", place)] * lacks_items(node)


def _describe(parts: Sequence[Part]) -> str:
    places: dict[str, list[str]] = {}
    for kind, name, place in parts:
        path = ".".join(map(str, place)) or "the root"
        places.setdefault(kind, []).append(f"{name} at {path}")
    each = [f"{_ADVICE.get(kind, f'Remove {kind}')} in {some(at)}." for kind, at in places.items()]
    return " ".join(each[:4]) + f" Likewise {some(list(places)[4:])}." * (len(each) > 4)


def _apply(setup: Setup, parts: Sequence[Part]) -> Setup:
    edits: dict[str, list[tuple[str, Place]]] = {}
    for kind, name, place in parts:
        edits.setdefault(name, []).append((kind, place))
    tools = [_edited(t, edits[t.name]) if t.name in edits else t for t in setup.tools.values()]
    return setup.with_tools(tools)


def _edited(tool: Tool, edits: list[tuple[str, Place]]) -> Tool:
    root = deepcopy(tool.parameters)
    nodes = dict(subschemas(root))
    chosen = [(kind, nodes[place]) for kind, place in edits if place in nodes]
    for kind, node in reversed(chosen):  # from the inside out
        if kind != "$ref":
            _edit(kind, node)
    # Collapsing a union moves references, so these are known by their targets.
    targets = {node["$ref"] for kind, node in chosen if kind == "$ref"}
    _inline([node for _, node in subschemas(root) if as_text(node.get("$ref")) in targets], root)
    return replace(
        tool,
        parameters=root,
        strict=tool.strict and ("strict", ()) not in edits,
        description=tool.description[: _LONG if ("long description", ()) in edits else None],
    )


def _edit(kind: str, node: Json) -> None:
    match kind:
        case "type list":
            node["type"] = next((t for t in as_list(node["type"]) if t != "null"), "string")
        case "tuple items" | "no items":
            given = as_dicts(node.get("items")) or as_dicts(node.get("prefixItems"))
            node["items"] = next(iter(given), {"type": "string"})
        case "no root type":
            node |= {"type": "object", "properties": {}} | node
        case "anyOf" | "oneOf" | "allOf":
            _collapse(kind, node)
        case _:
            node.pop(kind, None)


def _collapse(union: str, node: Json) -> None:
    branches = [each for each in as_dicts(node.pop(union, None)) if each.get("type") != "null"]
    for branch in branches if union == "allOf" else branches[:1]:
        properties = as_dict(branch.get("properties")) | as_dict(node.get("properties"))
        node |= branch | node | ({"properties": properties} if properties else {})


def _inline(nodes: list[Json], root: Json) -> None:
    """A reference inside its own target is cut off, as a plain object."""
    original = deepcopy(root)
    budget = _MOST_INLINED

    def expanded(value: Any, followed: tuple[str, ...]) -> Any:
        nonlocal budget
        if isinstance(value, list):
            return [expanded(item, followed) for item in value]
        if not isinstance(value, dict):
            return value
        if not (reference := as_text(value.get("$ref"))):
            return {key: expanded(item, followed) for key, item in value.items()}
        budget -= 1
        target = resolve(reference, original) or {}
        target = {"type": "object"} if reference in followed or budget < 0 else target
        merged = {k: v for k, v in target.items() if k not in _DEFINITIONS}
        merged |= {k: v for k, v in value.items() if k != "$ref"}
        return expanded(merged, (*followed, reference))

    for node in nodes:
        node |= expanded({"$ref": node.pop("$ref")}, ()) | node
    if nodes and not any("$ref" in node for _, node in subschemas(root)):
        for key in _DEFINITIONS:
            root.pop(key, None)
