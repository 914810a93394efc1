"""Walks a JSON Schema, and says what is wrong with it."""

import re
from collections.abc import Iterator
from typing import Any
from urllib.parse import unquote

from toolprobe.jsondata import Json, as_dict, as_list
from toolprobe.jsonedits import Place

_SCHEMA_MAPS = ("properties", "patternProperties", "dependentSchemas", "$defs", "definitions")
_SCHEMA_VALUES = (
    "items",
    "additionalProperties",
    "additionalItems",
    "propertyNames",
    "contains",
    "not",
    "if",
    "then",
    "else",
    "unevaluatedProperties",
    "unevaluatedItems",
)
_SCHEMA_LISTS = ("anyOf", "oneOf", "allOf", "prefixItems", "items")
_TYPES = ("object", "array", "string", "integer", "number", "boolean", "null")


def resolve(reference: Any, root: Json) -> Json | None:
    """Returns the schema that a local `$ref` such as `#/$defs/Item` points to."""
    if not isinstance(reference, str) or not re.match(r"#(/|$)", reference):
        return None
    node: Any = root
    for step in unquote(reference).split("/")[1:]:
        children = dict(enumerate(node)) if isinstance(node, list) else as_dict(node)
        key = step.replace("~1", "/").replace("~0", "~")
        node = next((child for name, child in children.items() if str(name) == key), None)
    return {} if node is True else node if isinstance(node, dict) else None


def has_type(node: Json, kind: str) -> bool:
    return kind in (node.get("type"), *as_list(node.get("type")))


def subschemas(schema: Json, place: Place = ()) -> Iterator[tuple[Place, Json]]:
    """Yields the schema and each one inside it, parents first, with the keys that lead there."""
    yield place, schema
    for key, value in schema.items():
        children: list[tuple[Place, Any]] = []
        if key in _SCHEMA_MAPS:
            children = [((key, name), child) for name, child in as_dict(value).items()]
        elif key in _SCHEMA_LISTS and isinstance(value, list):
            children = [((key, number), child) for number, child in enumerate(value)]
        elif key in _SCHEMA_VALUES:
            children = [((key,), value)]
        for steps, child in children:
            if isinstance(child, dict):
                yield from subschemas(child, (*place, *steps))


def schema_problem(schema: Json) -> tuple[Place, str] | None:
    """Returns the place and description of the first mistake that makes a schema unusable."""
    for place, node in subschemas(schema):
        reference, kinds = node.get("$ref"), node.get("type", [])
        if reference is not None and not str(reference).startswith("#"):
            reason = f"the $ref {reference!r} is remote, and is never fetched. Move it to $defs."
            return (*place, "$ref"), reason
        if reference is not None and resolve(reference, schema) is None:
            return (*place, "$ref"), f"the $ref {reference!r} points to nothing."
        if isinstance(node.get("required"), str):
            return (*place, "required"), f"`required` takes a list, as in [{node['required']}]."
        for kind in kinds if isinstance(kinds, list) else [kinds]:
            if kind not in _TYPES:
                return (*place, "type"), f"{kind!r} is not a type. Types: {', '.join(_TYPES)}."
    return None
