"""Loads a suite by name or path, and reports a mistake with its file, line and reason."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from fnmatch import fnmatchcase
from pathlib import Path, PurePosixPath

from pydantic import ValidationError

from toolprobe.dialects import DIALECTS
from toolprobe.errors import ToolprobeError, nearest
from toolprobe.files import read_text
from toolprobe.jsondata import Json, as_dict, as_list, dumps
from toolprobe.jsonedits import Place
from toolprobe.schema.validator import violation
from toolprobe.schema.walk import schema_problem
from toolprobe.suite import builtin
from toolprobe.suite.document import Document, parse_yaml
from toolprobe.suite.models import (
    CODE,
    WORKSPACE_TOOLS,
    CallSpec,
    Probe,
    ScriptedCall,
    Step,
    Suite,
    ToolSpec,
    Workspace,
)
from toolprobe.suite.tool_files import TOOL_PREFIX
from toolprobe.suite.tool_files.definitions import merge_tools
from toolprobe.suite.tool_files.lint import warnings
from toolprobe.suite.tool_files.parsing import read_document

Problems = Iterator[tuple[Place, str]]

_PARTS: Json = {"probes": Probe, "tools": ToolSpec, "calls": CallSpec, "workspace": Workspace}
_PARTS |= {"history": Step, "define": ToolSpec}
_REASONS = {
    "model_type": "must be a mapping",
    "dict_type": "must be a mapping",
    "list_type": "must be a list",
    "string_type": "must be text; put quotes around a number",
    "int_type": "must be a whole number, without quotes",
    "bool_type": "must be true or false",
    "too_short": "must not be empty",
    "string_too_short": "must not be empty",
}


def load_suite(name: str, notes: list[str] | None = None) -> Suite:
    """Returns the suite, and adds to `notes` what the user should know about its tool files."""
    if name in builtin.NAMES:
        return Suite.model_validate(builtin.read(name))
    if not Path(name).exists():
        hint = nearest(name, [*builtin.NAMES, builtin.FUZZ])
        if not name.endswith((".yaml", ".yml", ".json")):
            hint += " To name a model, use --model."
        raise ToolprobeError(f"There is no suite file {name!r}, and no such built-in suite.{hint}")
    document = parse_yaml(read_text(name), name)
    return parse_suite(_with_tool_files(document, [] if notes is None else notes))


def _with_tool_files(document: Document, notes: list[str]) -> Document:
    """Returns the document with the tools themselves, where `tools` names files."""
    given = as_dict(document.value).get("tools")
    paths = as_list(given) or [given]
    if not all(isinstance(path, str) for path in paths):
        return document
    try:
        found = merge_tools([read_document(str(Path(document.path).parent / p)) for p in paths])
    except ToolprobeError as error:
        raise document.error(("tools",), str(error)) from None
    notes += [*warnings(found.tools), *found.notes()]
    tools = [tool.model_dump(exclude_unset=True) for tool in found.tools]
    return replace(document, value=document.value | {"tools": tools})


def parse_suite(document: Document) -> Suite:
    # Tool definitions, in a list or a logged request, are the likeliest file that is not a suite.
    hint = " For a file of tool definitions, use --tools."
    if not isinstance(document.value, dict):
        shape = "a suite is a mapping with the keys name, tools and probes."
        raise document.error((), shape + (hint if isinstance(document.value, list) else ""))
    if document.path.endswith(".json") and "probes" not in document.value:
        raise document.error((), f"a suite needs the key 'probes'.{hint}")
    try:
        suite = Suite.model_validate({"name": Path(document.path).stem} | document.value)
    except ValidationError as error:
        raise document.error(*_describe_error(error)) from None
    for place, reason in _problems(suite):
        raise document.error(place, reason)
    return suite


def select_probes(suite: Suite, patterns: Sequence[str]) -> Suite:
    ids = [probe.id for probe in suite.probes]
    chosen: set[str] = set()
    for pattern in patterns:
        found = [pattern] if pattern in ids else [i for i in ids if fnmatchcase(i, pattern)]
        if not found:
            raise ToolprobeError(f"No probe matches {pattern!r}.{nearest(pattern, ids)}")
        chosen.update(found)
    probes = [probe for probe in suite.probes if probe.id in chosen or not patterns]
    return suite.model_copy(update={"probes": probes})


def make_gating(suite: Suite, ids: Sequence[str]) -> Suite:
    """Makes the probes with these ids gate. They join the last stage, so they block no other."""
    update = {"gating": True, "stage": max(probe.stage for probe in suite.probes)}
    promoted = {p.id for p in suite.probes if p.id in ids and p.gating in (False, "known-good")}
    probes = [p.model_copy(update=update) if p.id in promoted else p for p in suite.probes]
    return suite.model_copy(update={"probes": probes})


def make_informational(suite: Suite, patterns: Sequence[str], gating: str = "never") -> Suite:
    """Sets `gating` on the probes whose id, or a tool that they call, matches a pattern."""
    chosen: set[str] = set()
    for pattern in patterns:
        names = [(probe.id, name) for probe in suite.probes for name in _names(probe, pattern)]
        found = [probe for probe, name in names if name == pattern or fnmatchcase(name, pattern)]
        if not found:
            hint = nearest(pattern, dict.fromkeys(name for _, name in names))
            raise ToolprobeError(f"--informational {pattern!r} matches no tool or probe.{hint}")
        chosen.update(found)
    probes = [
        p.model_copy(update={"gating": gating}) if p.id in chosen else p for p in suite.probes
    ]
    return suite.model_copy(update={"probes": probes})


def _names(probe: Probe, pattern: str) -> list[str]:
    """Returns what to match a pattern against, so that `t*` does not match every `tool/` id."""
    own = probe.id if pattern.startswith(TOOL_PREFIX) else probe.id.removeprefix(TOOL_PREFIX)
    return [own, *(call.tool for call in probe.calls)]


def _describe_error(error: ValidationError) -> tuple[Place, str]:
    # A mistyped key also leaves the right one missing, and the typo is the better clue.
    first = min(error.errors(), key=lambda each: each["type"] != "extra_forbidden")
    if first["type"] == "extra_forbidden":
        *parents, key = map(str, first["loc"])
        known = next((_PARTS[step] for step in reversed(parents) if step in _PARTS), Suite)
        known = ScriptedCall if known is CallSpec and "history" in parents else known
        return first["loc"], f"unknown key {key!r}.{nearest(key, known.model_fields)}"
    place = tuple(step for step in first["loc"] if "[" not in str(step))  # Omit union branch names.
    key = next(step for step in reversed(place) if isinstance(step, str))
    if first["type"] == "missing":
        return place, f"the key {key!r} is missing."
    subject = f"each of `{key}`" if isinstance(place[-1], int) else f"`{key}`"
    if first["input"] is None:
        return place, f"{subject} needs a value."
    if first["type"] == "literal_error":
        branches = (each for each in error.errors() if each["loc"][: len(place)] == place)
        allowed = " or ".join(each["ctx"]["expected"] for each in branches)
        allowed = allowed.lower().replace(" or ", ", ", allowed.count(" or ") - 1)
        return place, f"{subject} must be {allowed}."
    reason = _REASONS.get(first["type"]) or re.sub(r"^\w+ should", "must", first["msg"])
    return place, f"{subject} {reason}."


def _problems(suite: Suite) -> Problems:
    tools: dict[str, ToolSpec] = {}
    for number, tool in enumerate(suite.tools):
        if tools.setdefault(tool.name, tool) is not tool:
            yield ("tools", number, "name"), f"the tool {tool.name!r} is defined twice."
        if found := schema_problem(tool.parameters):
            yield ("tools", number, "parameters", *found[0]), f"{tool.name}: {found[1]}"
    probes: dict[str, Probe] = {}
    for number, probe in enumerate(suite.probes):
        if probes.setdefault(probe.id, probe) is not probe:
            yield ("probes", number, "id"), f"the id {probe.id!r} is used twice."
        for place, reason in _probe_problems(probe, tools):
            yield ("probes", number, *place), f"{probe.id}: {reason}"


def _probe_problems(probe: Probe, tools: dict[str, ToolSpec]) -> Problems:
    tools = tools | {tool.name: tool for tool in probe.define}
    for number, tool in enumerate(probe.define):
        if found := schema_problem(tool.parameters):
            yield ("define", number, "parameters", *found[0]), f"{tool.name}: {found[1]}"
    if probe.recipe is not None:
        yield ("recipe",), "only the probes that `run fuzz` generates have a recipe."
    if probe.logged:
        yield ("logged",), "a suite cannot hold a logged request. Use --traffic."
    offered = builtin.offered(probe.model_dump(), tools)
    for number, call in enumerate(probe.calls):
        here = ("calls", number)
        if call.result is not None and CODE not in call.result:
            yield (*here, "result"), f"a call's result must hold {CODE}, for the answer to give."
        if call.tool not in tools:
            yield (*here, "tool"), f"unknown tool {call.tool!r}.{nearest(call.tool, tools)}"
        elif call.tool not in offered:
            yield (*here, "tool"), f"it calls {call.tool} but does not offer it under `tools`."
        elif call.arguments is None:
            if probe.prompt is None:
                yield (
                    here,
                    "a call needs `arguments` for the model to copy, or the probe needs a"
                    " `prompt`.",
                )
        elif number == 0 and CODE in dumps(call.arguments):
            yield (*here, "arguments"), f"the first call has no earlier result to take {CODE} from."
        elif problem := violation(call.arguments, tools[call.tool].parameters):
            yield (*here, "arguments"), f"the arguments break the tool's schema ({problem})."
    for name in offered:
        if name not in tools:
            yield ("tools",), f"unknown tool {name!r}.{nearest(name, tools)}"
    for name in set(probe.dialects) - DIALECTS.keys():
        yield ("dialects",), f"there is no dialect {name!r}.{nearest(name, DIALECTS)}"
    if probe.history:
        yield from _history_problems(probe)
    elif not probe.calls and (probe.prompt is None or not offered):
        yield (), "a probe needs `calls`, or else both `prompt` and `tools`."
    if probe.tool_choice == "named" and not probe.calls:
        yield ("tool_choice",), "`named` forces the first of `calls`, and there is none."
    if probe.tool_choice == "none" and (probe.calls or probe.workspace):
        yield ("tool_choice",), "`none` forbids the calls that this probe expects."
    if probe.workspace:
        yield from _workspace_problems(probe, probe.workspace, offered)


def _history_problems(probe: Probe) -> Problems:
    for number, step in enumerate(probe.history):
        is_assistant = step.assistant is not None or bool(step.calls)
        if (step.system is not None) + (step.user is not None) + is_assistant != 1:
            yield (
                ("history", number),
                "a step has one of three forms: `system`, `user`, or `assistant` with"
                " optional `calls`.",
            )
        if step.image and step.user is None:
            yield ("history", number, "image"), "an image belongs to a `user` step or to a call."
    script = dumps([step.model_dump() for step in probe.history])
    checks_calls = probe.calls or probe.tool_choice == "none"
    if not (checks_calls or CODE in script or any(step.has_image for step in probe.history)):
        yield ("history",), f"nothing would be checked. Put {CODE} in a result, or give `calls`."
    if probe.workspace:
        yield ("history",), "a workspace cannot start from a scripted history."


def _workspace_problems(probe: Probe, workspace: Workspace, offered: list[str]) -> Problems:
    if probe.calls:
        yield ("calls",), "a workspace is judged by its files, so it takes no `calls`."
    for name in set(offered) - set(WORKSPACE_TOOLS):
        yield ("tools",), f"a workspace runs only {', '.join(WORKSPACE_TOOLS)}, not {name}."
    for key, names in (("files", workspace.files), ("expect", workspace.expect)):
        for name in names:
            path = PurePosixPath(name)
            odd = not path.parts or ".." in path.parts or set(name) & set("\\:\0")
            if odd or path.is_absolute() or str(path) != name:
                yield ("workspace", key, name), f"{name!r} is not a plain relative path."
            elif any(str(parent) in names for parent in path.parents):
                yield ("workspace", key, name), f"{name!r} lies inside another file."
