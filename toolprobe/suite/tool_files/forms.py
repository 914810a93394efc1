"""Finds the tools in a document, in whichever API's form it holds them."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from toolprobe.jsondata import Json, as_dict, as_list, as_text
from toolprobe.schema.walk import Place, schema_problem, subschemas
from toolprobe.suite.document import Document
from toolprobe.suite.models import ToolSpec
from toolprobe.text import clip, printable

MAX_TOOLS = 1000
_LONGEST_NAME = 256

_GEMINI = ("functionDeclarations", "function_declarations")
_LISTS = ("tools", "functions", *_GEMINI)
_WRAPPERS = ("function", "toolSpec", "toolConfig", "result", "request", "body", "config", "tools")
_SCHEMAS = (
    "parameters",
    "input_schema",
    "inputSchema",
    "parametersJsonSchema",
    "parameters_json_schema",
)


@dataclass(frozen=True)
class FoundTools:
    tools: list[ToolSpec]
    examples: dict[str, list[Any]]
    """Whole arguments that a definition gives beside its schema."""
    converted: list[str]
    """The tools whose schemas were in Gemini's spelling."""
    hosted: list[str]
    """Entries that are not functions, such as a provider's own web search."""
    renamed: list[str]
    """The new names of namespaced tools that shared a name with another tool."""


def find_tools(document: Document) -> FoundTools:
    found = FoundTools([], {}, [], [], [])
    entries = list(_entries(document.value, (), None))
    groups: defaultdict[str, set[str]] = defaultdict(set)
    for _, entry, namespace in entries:
        groups[as_text(as_dict(entry).get("name"))].add(as_text(as_dict(namespace).get("name")))
    for place, entry, namespace in entries:
        if namespace is not None and not as_text(namespace.get("name")):
            raise document.error(place[:-2], "a namespace needs a `name`, as text.")
        if not isinstance(entry, dict):
            raise document.error(place, f"expected a tool, not {clip(repr(entry), 40)}.")
        if kind := _hosted_tool_name(place, entry):
            found.hosted.append(kind)
        elif place or entry.keys() & {"name", *_SCHEMAS}:
            name, prefix = as_text(entry.get("name")), {}
            if namespace and name and len(groups[name]) > 1:
                prefix = {"name": f"{namespace['name'].rstrip('_')}__{name}"}
                found.renamed.append(prefix["name"])
            _add(found, document, place, entry | prefix, namespace)
    if not found.tools:
        raise document.error(
            (),
            "it holds no function tools. Give a list of tool definitions, an MCP tools/list reply,"
            " or a request body with `tools`.",
        )
    return found


def _entries(
    value: Any, place: Place, namespace: Json | None
) -> Iterator[tuple[Place, Any, Json | None]]:
    """Yields each entry that may be a tool, with its place and the namespace that holds it."""
    if isinstance(value, list):
        for number, item in enumerate(value):
            yield from _entries(item, (*place, number), namespace)
        return
    fields = as_dict(value)
    inner = [key for key in _LISTS if isinstance(fields.get(key), list)]
    inner = inner or [key for key in _WRAPPERS if isinstance(fields.get(key), dict)][:1]
    if inner and not fields.keys() & set(_SCHEMAS):
        if fields.get("type") == "namespace":
            namespace = {k: v for k, v in fields.items() if k not in ("type", *inner)}
        for key in inner:
            yield from _entries(fields[key], (*place, key), namespace)
    elif "jsonrpc" not in fields and "result" not in place[-1:]:  # other replies in an MCP log
        yield place, value, namespace


def _hosted_tool_name(place: Place, entry: Json) -> str | None:
    if any(entry.get(key) is not None for key in _SCHEMAS) or not place:
        return None
    if entry.get("type", "function") != "function":
        return as_text(entry.get("name")) or str(entry["type"])
    if len(entry) != 1:
        return None
    ((key, settings),) = entry.items()  # Gemini's {"googleSearch": {}}
    is_tool = not isinstance(settings, dict) or settings.keys() & {"description", *_SCHEMAS}
    return None if is_tool else key


def _add(
    found: FoundTools, document: Document, place: Place, entry: Json, namespace: Json | None
) -> None:
    name = entry.get("name")
    if not isinstance(name, str) or not name.strip():
        raise document.error(place, "a tool needs a `name`, as text.")
    if len(name) > _LONGEST_NAME or printable(name) != name or "\n" in name:
        reason = f"a name is one line of plain text, of {_LONGEST_NAME} characters at most."
        raise document.error((*place, "name"), reason)
    if name in found.examples:
        raise document.error((*place, "name"), f"duplicate name: {name!r} is defined twice.")
    if len(found.tools) == MAX_TOOLS:
        raise document.error(place, f"more tools than the limit of {MAX_TOOLS:,}.")
    description = entry.get("description") or ""
    if not isinstance(description, str):
        raise document.error((*place, "description"), f"{name}: the description must be text.")
    place, schema = _schema(document, place, entry)
    if _convert_gemini(schema, declared=bool(set(place) & set(_GEMINI))):
        found.converted.append(name)
    if problem := schema_problem(schema):
        raise document.error((*place, *problem[0]), f"{name}: {problem[1]}")
    strict = entry.get("strict") is True
    description = description.encode(errors="replace").decode()
    tool = ToolSpec(name=name, description=description, parameters=schema, strict=strict)
    # A field that is left unset stays out of the tool's fingerprint.
    found.tools.append(tool.model_copy(update={"namespace": namespace}) if namespace else tool)
    found.examples[name] = as_list(entry.get("input_examples"))


def _schema(document: Document, place: Place, entry: Json) -> tuple[Place, Json]:
    name = entry["name"]
    for key in _SCHEMAS:
        schema = entry.get(key)
        if isinstance(schema, dict) and schema.keys() == {"json"}:  # Bedrock's wrapping
            return (*place, key, "json"), as_dict(schema["json"])
        if isinstance(schema, dict):
            return (*place, key), schema
        if schema is not None:
            raise document.error((*place, key), f"{name}: `{key}` must be a JSON Schema object.")
    for key, value in entry.items():
        if "properties" in as_dict(value) and not key.startswith(("output", "response")):
            reason = f"{name}: `{key}` looks like its schema. Rename that key to `parameters`."
            raise document.error((*place, key), reason)
    return place, {"type": "object", "properties": {}}


def _convert_gemini(schema: Json, *, declared: bool) -> bool:
    """Converts upper-case types and `nullable` in place, and says whether there were any."""
    nodes = [node for _, node in subschemas(schema)]
    upper = [node for node in nodes if as_text(node.get("type")).isupper()]
    nullable = [node for node in nodes if "nullable" in node] if upper or declared else []
    for node in upper:
        node["type"] = node["type"].lower()
    for node in nullable:
        if node.pop("nullable", None) is not True:
            continue
        if isinstance(node.get("type"), str):
            node["type"] = [node["type"], "null"]
        for key, null in (("enum", None), ("anyOf", {"type": "null"})):
            if isinstance(node.get(key), list):
                node[key] = [*node[key], null]
    return bool(upper or nullable)
