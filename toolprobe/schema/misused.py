"""Finds schema keywords whose values are of the wrong type, such as `"required": true`."""

import re
from itertools import product
from typing import Any

from toolprobe.jsondata import Json, dumps, loads
from toolprobe.schema.walk import resolve, subschemas

CODE = "<code_word>"
"""In a call's arguments, this stands for the code word in the previous call's result."""

_COUNTS = map("".join, product(("min", "max"), ("Length", "Items", "Properties", "Contains")))
_TYPES: dict[str, tuple[type, ...]] = {
    **dict.fromkeys([*_COUNTS, "minimum", "maximum", "multipleOf"], (int, float)),
    **dict.fromkeys(["exclusiveMinimum", "exclusiveMaximum"], (int, float, bool)),
    **dict.fromkeys(["required", "enum", "anyOf", "oneOf", "allOf", "prefixItems"], (list,)),
    **dict.fromkeys(["properties", "patternProperties"], (dict,)),
    **dict.fromkeys(["additionalProperties", "not"], (dict, bool)),
    **dict.fromkeys(["pattern", "$ref"], (str,)),
    "items": (dict, list, bool),
}


def misused(node: Json) -> list[str]:
    keys = [key for key, value in node.items() if key in _TYPES and type(value) not in _TYPES[key]]
    if "properties" in node and "properties" not in keys and _shorthand(node):
        keys.append("properties")
    return keys


def _shorthand(node: Json) -> list[str]:
    """Returns the properties whose values are not schemas, as in `"city": "string"`."""
    return [name for name, rule in node["properties"].items() if type(rule) not in (dict, bool)]


def without_misused(schema: Json) -> Json:
    """Returns a copy without misused keywords, for validation only. It is never sent."""
    copy: Json = loads(dumps(schema))
    nodes = [node for _, node in subschemas(copy)]
    # Generated schemas write each `$ref` from the root, even below an `$id`.
    from_root = all(resolve(node["$ref"], copy) is not None for node in nodes if "$ref" in node)
    for node in nodes:
        if from_root:
            node.pop("$id", None)
        for key in misused(node):
            if key == "properties" and isinstance(node[key], dict):
                node[key] |= dict.fromkeys(_shorthand(node), True)
            elif (number := _quoted_number(node.pop(key))) is not None and int in _TYPES[key]:
                node[key] = number
    return copy


def _quoted_number(value: Any) -> int | None:
    """Reads a count that is written as text, as Gemini's API writes it."""
    return int(value) if isinstance(value, str) and re.fullmatch(r"-?\d{1,18}", value) else None
