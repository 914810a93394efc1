"""Judges a reply that someone logged, with the decoders and judges of `run`."""

import os
import re
import sys
from contextlib import suppress

from toolprobe.dialects import DIALECTS
from toolprobe.dialects.base import Choice, Dialect, Tool, text_in
from toolprobe.dialects.decoder import MAX_REPLY, decode
from toolprobe.dialects.reply import Reply
from toolprobe.dialects.sse import EventParser
from toolprobe.errors import ToolprobeError
from toolprobe.files import read_text
from toolprobe.jsondata import Json, as_count, as_dict, as_dicts, as_text, dumps, loads_envelope
from toolprobe.judge.calls import odd_ids
from toolprobe.judge.verdict import Expectation, judge
from toolprobe.store.redact import Redactor

_HEAD = re.compile(r"\s*HTTP/[\d.]+ (\d{3})[^\n]*\n(?:[\w-]+:[^\n]*(?:\n|\Z))*")
_CHOICES: dict[str, Choice] = {"required": "required", "any": "required", "none": "none"}


def inspect_files(response: str, request: str | None, status: int | None) -> Json:
    """The document that `inspect --json` prints."""
    if response == "-" and (request == "-" or sys.stdin.isatty()):
        raise ToolprobeError("Give the file that holds the reply, or pipe the reply in.")
    if status is not None and not 100 <= status <= 599:
        raise ToolprobeError(f"--status takes an HTTP status, not {status}.")
    text, seen = read_text(response, MAX_REPLY), None
    while head := _HEAD.match(text):  # `curl -i` prints a block for each 100 and each proxy
        text, seen = text[head.end() :], int(head[1])
    asked = _read_request(request) if request else None
    dialect = _detect(text, asked or {})
    reply = decode(dialect or DIALECTS["chat"], text.encode(), status or seen or 200)
    kind = reply.error and reply.error.kind
    if reply.error and (kind == "too-large" or not (dialect or kind == "error" or status or seen)):
        name = "Standard input" if response == "-" else response
        problem = Redactor().excerpt(reply.error.message, 160)
        raise ToolprobeError(f"{name} is not a reply that can be judged. {problem}")
    return _document(dialect or DIALECTS["chat"], reply, asked, text)


def _document(dialect: Dialect, reply: Reply, asked: Json | None, raw: str) -> Json:
    finding = judge(reply, _expectation(asked) if asked is not None else Expectation())
    redact = Redactor(value for name, value in os.environ.items() if name.endswith("_API_KEY"))
    redact.learn(raw if reply.error else "")
    notes = [*reply.notes, *filter(None, [odd_ids(reply.calls)])]
    if asked is None and reply.calls:
        notes.append("Names and arguments were not checked against schemas; give --request.")
    calls = [{"id": c.id, "name": c.name, "arguments": c.arguments} for c in reply.calls]
    return {
        "dialect": dialect.name,
        "stream": reply.streamed,
        "calls": loads_envelope(redact.known(dumps(calls)))
        if redact.finds(dumps(calls))
        else calls,
        "finish": reply.finish,
        "error": reply.error and redact.excerpt(reply.error.message, 2000),
        "outcome": finding.outcome if finding else "pass",
        "cause": finding and finding.cause,
        "detail": redact.excerpt(finding.detail, 500) if finding else "",
        "notes": [redact.excerpt(note, 300) for note in notes],
    }


def _detect(text: str, request: Json) -> Dialect | None:
    """By the reply's shape. An error has little, so then the request may tell."""
    parser = EventParser()
    events = [*parser.feed(text.lstrip().encode()[:200_000]), *parser.close()]
    payloads = []
    for name, data in events or [("", text)]:
        with suppress(ValueError):
            payloads.append({"type": name} | as_dict(loads_envelope(data)))
    for payload in payloads:
        for dialect in DIALECTS.values():
            if dialect.recognises(payload):
                return dialect
    if not any(payload.get("error") or payload["type"] == "error" for payload in payloads):
        return None
    if "input" in request:
        return DIALECTS["responses"]
    return DIALECTS["messages" if payloads[-1]["type"] == "error" else "chat"]


def _read_request(path: str) -> Json:
    try:
        body = loads_envelope(read_text(path, MAX_REPLY))
    except ValueError as error:
        raise ToolprobeError(f"{path} is not JSON: {error}.") from None
    if not as_dict(body).keys() & {"messages", "input", "tools", "model"}:
        raise ToolprobeError(f"{path} is not a request's body: it has no messages, input or tools.")
    return as_dict(body)


def _expectation(request: Json) -> Expectation:
    """What a request in any dialect asks of its reply."""
    tools = {}
    for entry in as_dicts(request.get("tools")):
        tool = as_dict(entry.get("function")) or entry
        if name := as_text(tool.get("name")):
            tools[name] = Tool(name, "", as_dict(tool.get("parameters", tool.get("input_schema"))))
    given = request.get("tool_choice")
    named = as_text(as_dict(as_dict(given).get("function") or given).get("name"))
    choice = "named" if named else _CHOICES.get(as_text(as_dict(given).get("type", given)))
    history = as_dicts(request.get("messages", request.get("input")))
    asked = [text_in(entry.get("content")) for entry in history if entry.get("role") == "user"]
    caps = ("max_tokens", "max_completion_tokens", "max_output_tokens")
    serial = as_dict(given).get("disable_parallel_tool_use") is True
    return Expectation(
        tools=tools,
        needs_call=choice in ("required", "named"),
        choice=choice,
        named=named,
        one_at_a_time=serial or request.get("parallel_tool_calls") is False,
        cap=next(filter(None, (as_count(request.get(key)) for key in caps)), None),
        prompt="\n".join([*asked, as_text(request.get("input"))]),
    )
