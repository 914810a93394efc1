"""Warns of what providers are known to refuse in a tool's definition."""

import re
from collections.abc import Iterator, Sequence

from toolprobe.jsondata import Json, as_dict, as_list
from toolprobe.schema.misused import misused
from toolprobe.schema.walk import has_type, subschemas
from toolprobe.suite.models import ToolSpec
from toolprobe.text import some

_MAX_TOOLS = 128


def is_portable(name: str) -> bool:
    return bool(re.fullmatch(r"[A-Za-z0-9_-]{1,64}", name))


def lacks_items(node: Json) -> bool:
    return has_type(node, "array") and "items" not in node


def warnings(tools: Sequence[ToolSpec]) -> list[str]:
    """Returns a sentence for each kind of risk. One refused tool fails every request."""
    names: dict[str, list[str]] = {}
    for tool in tools:
        for risk in _risks(tool):
            names.setdefault(risk, []).append(tool.name)
    notes = [f"Providers may refuse {risk}: {some(found)}." for risk, found in names.items()]
    if len(tools) > _MAX_TOOLS:
        notes.append(f"Providers may refuse more than {_MAX_TOOLS} tools in one request.")
    return notes


def _risks(tool: ToolSpec) -> Iterator[str]:
    root = tool.parameters
    nodes = [node for _, node in subschemas(root)]
    if not is_portable(tool.name):
        yield "a name that is not 1 to 64 letters, digits, _ or -"
    if root.get("type") != "object":
        yield "a schema whose root is not of type object"
    elif root.keys() & {"anyOf", "oneOf", "allOf"}:
        yield "anyOf, oneOf or allOf at a schema's root"
    if any(map(lacks_items, nodes)):
        yield "an array without `items`"
    for key in dict.fromkeys(key for node in nodes for key in misused(node)):
        yield f"a value of the wrong type for `{key}`"
    if tool.strict and any(has_type(node, "object") and not _is_closed(node) for node in nodes):
        yield "a strict tool with optional or additional properties"


def _is_closed(node: Json) -> bool:
    required = as_list(node.get("required"))
    complete = all(name in required for name in as_dict(node.get("properties")))
    return complete and node.get("additionalProperties") is False
