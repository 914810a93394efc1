"""Reads the tools that a prompt describes, and tells whether an agent runs text calls."""

import re
from collections.abc import Sequence
from itertools import islice, pairwise

from toolprobe.dialects.parts import Node
from toolprobe.dialects.reading import SCHEMA_KEYS
from toolprobe.dialects.request import Tool
from toolprobe.dialects.view import View
from toolprobe.jsondata import as_dict, as_text, json_at
from toolprobe.judge.leaks import asked_for, find_leak
from toolprobe.judge.prose import split_thinking

_OBJECT = re.compile(r'\{\s*"(?:name|description|parameters|input_schema)"')
_MOST_OBJECTS = 500
_INTRODUCTION = re.compile(
    r"(?<!not have )(?<!n't have )\b(?:these|following|available|your|you have|access to)"
    r"(?: (?!no\b)\w+){0,2} tools\b"
    r"|^[^\w\n]{0,9}tools(?: available)?(?:[:>]|\W{0,3}$)",
    re.I | re.M,
)
_PARAMETER = r"\w+(?: ?[:=][^,()\n]{1,40})?(?:, ?)?"
_SIGNATURE = re.compile(rf"\b([A-Za-z]\w{{1,63}})\((?!s\))((?:{_PARAMETER})*+)\)")
_NAME = re.compile(r"\b[a-z]+(?:_[a-z]+){1,5}\b|(?<=^[-*] )[a-z]\w+(?=: )", re.M)
_ACTS = re.compile(
    r"\b(?:I'll|I will|I'm|I am|I need|let me|let's)(?: (?!not|happy|glad|unable|able)\w+){0,3} "
    r"(?:writ|read(?!y)|edit|creat|run|check|look|search|call|us(?:e|ing)\b|fetch|open|sav|updat"
    r"|fix|send|list|get|execut|delet|add|appl|modif|mak|find|inspect|book)"
    r"|\b(?:I(?:'ve| have)?|ha(?:s|ve) been)(?: just| now| successfully)? (?:wrote|written|edited"
    r"|created|ran|checked|searched|called|saved|updated|fixed|sent|deleted|added|applied|booked)\b"
    r"|^\W*done\b",
    re.I,
)
_CALL_FORMAT = re.compile(r"<\w*(?:tool|function)_?(?:call|use)|^Action(?: Input)?:", re.M)
_RESULT = re.compile(
    r"<[\w:|]{0,20}(?:result|response|output|observation)"
    r"|\b(?:results?|output|observation|response|returned)\b[^\n:.?]{0,60}[:\]]",
    re.I,
)
_SHORT_SENTENCE = re.compile(
    r"(?!.*(?:\b(?:ok|saved|written)\b|success|error))[\w ,.'’?!。，？！-]{1,200}", re.I
)


def described_tools(request: View) -> dict[str, Tool]:
    """Returns the tools in the prompt of a request that has no others.

    A tool whose parameters cannot be read has an empty schema.
    """
    if request.involves_tools or request.may_have_other_tools:
        return {}
    prompt, tools = _prompt(request), {}
    for start in islice(_OBJECT.finditer(prompt), _MOST_OBJECTS):
        fields = as_dict(json_at(prompt, start.start()))
        name, schema = as_text(fields.get("name")), Node((), fields).child(*SCHEMA_KEYS).value
        if name and isinstance(schema, dict):
            readable = schema if "type" in schema or "properties" in schema else {}
            tools[name] = Tool(name, as_text(fields.get("description")), readable)
    if tools or not (introduction := _INTRODUCTION.search(prompt)):
        return tools
    listing = prompt[introduction.end() :][:4000]
    for name, given in _SIGNATURE.findall(listing):
        properties = {key: {"type": "string"} for key in re.findall(r"(?:^|, ?)(\w+)", given)}
        tools[name] = Tool(name, "", {"type": "object", "properties": properties})
    return tools or {name: Tool(name, "", {}) for name in _NAME.findall(listing[:1000])}


def _prompt(request: View) -> str:
    """Returns the system prompt, or the first message where there is none."""
    first: Sequence[Node] = next((turn.texts for turn in request.turns), ())
    return "\n".join(each.text for each in request.system or first)


def tries_to_call(text: str, request: View, tools: dict[str, Tool]) -> bool:
    """Returns whether a reply tries to use a tool, in a way that the prompt did not ask for."""
    text = split_thinking(text)[0]
    if leak := find_leak(text, tools):
        prompt = _prompt(request)
        return not (leak.quoted or asked_for(leak, prompt) or find_leak(prompt, tools))
    # A user who pastes a tool's definition may only want to talk about it.
    return bool(request.system) and bool(_ACTS.search(text[:4000].replace("’", "'")))


def shows_how_to_call(request: View) -> bool:
    """Returns whether the prompt shows calls as text, so that the agent may parse them itself."""
    prompt = _prompt(request)
    return bool(_CALL_FORMAT.search(prompt) or find_leak(prompt, described_tools(request)))


def reads_as_result(text: str) -> bool:
    """Returns whether a message is labelled as a tool's result."""
    return bool(_RESULT.search(text[:2000]))


def runs_text_calls(request: View, tools: dict[str, Tool]) -> bool:
    """Returns whether the history holds what may be the result of a call written as text."""
    return any(
        reads_as_result(after.text)
        or (find_leak(turn.text, tools) and not _SHORT_SENTENCE.fullmatch(after.text.strip()))
        for turn, after in pairwise(request.turns)
        if turn.role == "assistant"
    )
