"""Proposes changes to a tool's parameters that keep their meaning: names, order and spelling."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

from toolprobe.jsondata import Json, as_dict, as_list, as_text, dumps, loads
from toolprobe.jsonedits import Edits
from toolprobe.judge.causes import Cause
from toolprobe.schema.validator import violation
from toolprobe.schema.walk import has_type, subschemas
from toolprobe.suite.models import CallSpec
from toolprobe.text import some
from toolprobe.variations.variation import FailingRequest, Part, Variant, Variation, naming


def rename_parameter(failing: FailingRequest) -> Iterator[Variation]:
    """Proposes new names for top-level parameters. Each part is (tool, old name, new name)."""

    def apply(variant: Variant, parts: Sequence[Part]) -> Variant:
        # Shrinking, or the other change of a pair, may have dropped a tool.
        tools = [tool for tool, _, _ in parts if tool in variant.tools]
        names = {tool: {key: key for key in _properties(variant, tool)} for tool in tools}
        for tool, old, new in parts:
            if old in names.get(tool, ()):
                names[tool][old] = new
        return _with_names(variant, names)

    if not failing.tools_may_change or failing.symptom.history_refused:
        return
    variant, parts = failing.variant, []
    for name in failing.suspects:
        taken = set(_properties(variant, name))
        for old in _properties(variant, name):
            new = f"{re.sub(r'[^A-Za-z0-9]+', '_', old)[:40].strip('_0123456789') or 'the'}_value"
            while new in taken:
                new += "2"
            taken.add(new)
            # Another keyword, such as a union at the root, may still need the old name.
            if name not in variant.called or _is_valid(apply(variant, [(name, old, new)])):
                parts.append((name, old, new))
    describe = naming("Rename the parameter {}, and map it back in your tool.", "{1} to {2} in {0}")
    yield Variation("rename-parameter", apply, describe, parts)


def required_first(failing: FailingRequest) -> Iterator[Variation]:
    def ordered(name: str, keys: Json) -> list[str]:
        required = as_list(failing.variant.tools[name].parameters.get("required"))
        return sorted(keys, key=lambda key: key not in required)

    def apply(variant: Variant, parts: Sequence[Part]) -> Variant:
        tools = [tool for (tool,) in parts if tool in variant.tools]
        names = {tool: {k: k for k in ordered(tool, _properties(variant, tool))} for tool in tools}
        return _with_names(variant, names)

    if failing.tools_may_change and not failing.symptom.history_refused:
        variant = failing.variant
        orders = [(name, _properties(variant, name)) for name in failing.suspects]
        orders += [(call.tool, call.arguments or {}) for call in variant.calls]
        parts = [(name,) for name, keys in orders if ordered(name, keys) != list(keys)]
        advice = "Put the required parameters first in {}, in the schema and in any example."
        yield Variation("required-first", apply, naming(advice), list(dict.fromkeys(parts)))


def _at_each_node(
    failing: FailingRequest, name: str, advice: str, added: Callable[[Json], Json]
) -> Iterator[Variation]:
    """Proposes to set keywords below the root of each schema. Each part is (tool, place)."""

    def apply(variant: Variant, parts: Sequence[Part]) -> Variant:
        tools = dict(variant.tools)
        for tool in {tool for tool, _ in parts} & tools.keys():
            schema = loads(dumps(tools[tool].parameters))
            for place, node in list(subschemas(schema)):
                node |= added(node) if (tool, place) in parts else {}
            tools[tool] = replace(tools[tool], parameters=schema)
        return variant.with_tools(tools.values())

    def describe(parts: Sequence[Part]) -> str:
        each = [f"{tool} at {'.'.join(map(str, place))}" for tool, place in parts]
        return f"{advice} in {some(each)}."

    if not failing.symptom.history_refused:
        parts = [
            (tool, place)
            for tool in failing.suspects
            for place, node in subschemas(failing.variant.tools[tool].parameters)
            if place and added(node)
        ]
        yield Variation(name, apply, describe, parts)


def open_object(failing: FailingRequest) -> Iterator[Variation]:
    """Proposes to say that a free-form object takes any key."""
    return _at_each_node(failing, "open-object", 'Add "additionalProperties": true', _opened)


def anchor_pattern(failing: FailingRequest) -> Iterator[Variation]:
    """Proposes to keep each pattern, in the form that a server's grammar can take."""
    return _at_each_node(failing, "anchor-pattern", "Anchor the pattern with ^ and $", _anchored)


def describe_schema(failing: FailingRequest) -> Iterator[Variation]:
    """Proposes to repeat a schema in the description, which reaches the model on any server."""

    def apply(variant: Variant, parts: Sequence[Part]) -> Variant:
        tools = (variant.tools[name] for (name,) in parts if name in variant.tools)
        return variant.with_tools(
            replace(tool, description=f"{tool.description}\nSchema: {dumps(tool.parameters)}")
            for tool in tools
        )

    describe = naming("Repeat the schema in the description of {}.")
    is_dictated = failing.tools_may_change and not failing.probe.logged
    if failing.symptom.cause in (Cause.SCHEMA_MISMATCH, Cause.WRONG_ARGUMENTS) and not is_dictated:
        yield Variation("describe-schema", apply, describe, [(name,) for name in failing.suspects])


def _anchored(node: Json) -> Json:
    pattern = as_text(node.get("pattern"))
    starts, ends = pattern.startswith("^"), pattern.endswith("$")
    # An anchor inside one branch of a choice cannot be moved out of it.
    if not pattern or (starts and ends) or ("|" in pattern and (starts or ends)):
        return {}
    pattern = f"({pattern})" if "|" in pattern else pattern
    return {"pattern": f"{'' if starts else '^.*'}{pattern}{'' if ends else '.*$'}"}


def _opened(node: Json) -> Json:
    is_free = not node.get("properties") and node.get("additionalProperties", {}) == {}
    return {"additionalProperties": True} if has_type(node, "object") and is_free else {}


def _properties(variant: Variant, name: str) -> Json:
    return as_dict(variant.tools[name].parameters.get("properties"))


def _is_valid(variant: Variant) -> bool:
    calls = [call for call in variant.calls if call.arguments is not None]
    return not any(violation(c.arguments, variant.tools[c.tool].parameters) for c in calls)


def _with_names(variant: Variant, names: dict[str, dict[str, str]]) -> Variant:
    """Gives each tool's parameters their new names, in this order, in its schema and its calls."""

    def renamed(tool: str, fields: Json) -> Json:
        known = {new: fields[old] for old, new in names[tool].items() if old in fields}
        return known | {key: value for key, value in fields.items() if key not in names[tool]}

    tools = []
    for name, new_names in names.items():
        tool = variant.tools[name]
        schema = tool.parameters | {"properties": renamed(name, _properties(variant, name))}
        if required := as_list(schema.get("required")):
            schema["required"] = [new_names.get(str(key), key) for key in required]
        tools.append(replace(tool, parameters=schema))
    calls = [
        CallSpec(tool=call.tool, arguments=renamed(call.tool, call.arguments))
        if call.tool in names and call.arguments
        else call
        for call in variant.calls
    ]
    past: Edits = {}
    for call in variant.request.calls:
        if call.tool in names and isinstance(call.parsed, dict):
            new = renamed(call.tool, call.parsed)
            past[call.arguments.place] = dumps(new) if call.arguments.text else new
    return variant.with_tools(tools, calls).edited(past)
