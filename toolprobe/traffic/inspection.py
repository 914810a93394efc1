"""Judges a reply that someone logged, with the decoders and judges of `run`."""

import os
import re
import sys
from contextlib import suppress
from pathlib import Path
from typing import Any

from toolprobe.dialects import DIALECTS, history_in
from toolprobe.dialects.base import Choice, Dialect, Tool, text_in
from toolprobe.dialects.decoder import MAX_NODES, MAX_REPLY, decode
from toolprobe.dialects.reply import Reply
from toolprobe.dialects.sse import EventParser
from toolprobe.errors import ToolprobeError
from toolprobe.files import read_text
from toolprobe.jsondata import Json, as_count, as_dict, as_dicts, as_text, loads_envelope
from toolprobe.judge.calls import odd_ids
from toolprobe.judge.exchange import Expectation, judge
from toolprobe.store.redact import Redactor

_HEAD = re.compile(r"\s*HTTP/[\d.]+ (\d{3})[^\n]*\n(?:[\w-]+:[^\n]*(?:\n|\Z))*")
_CHOICES: dict[str, Choice] = {"required": "required", "any": "required", "none": "none"}


def inspect_files(response: str, request: str | None, status: int | None) -> Json:
    """The document that `inspect --json` prints."""
    if response == "-" and (request == "-" or sys.stdin.isatty()):
        raise ToolprobeError("Give the file that holds the reply, or pipe the reply in.")
    if status is not None and not 100 <= status <= 599:
        raise ToolprobeError(f"--status takes an HTTP status, not {status}.")
    if Path(response).is_dir():
        raise ToolprobeError(_in_folder(Path(response)))
    text, seen = read_text(response, MAX_REPLY, whole=False), None
    while head := _HEAD.match(text):  # `curl -i` prints a block for each 100 and each proxy
        text, seen = text[head.end() :], int(head[1])
    asked = _read_request(request) if request else None
    payloads = _payloads(text)
    known = next((d for p in payloads for d in DIALECTS.values() if d.recognises(p)), None)
    dialect = known or DIALECTS[_guess(payloads[-1] if payloads else {}, asked or {})]
    reply = decode(dialect, text.encode(), status or seen or 200)
    kind = reply.error and reply.error.kind
    # A status shows that a server sent this, however little it looks like a reply.
    from_a_server = status or seen or kind == "error" or (known and kind == "reset")
    if reply.error and (kind == "too-large" or not from_a_server):
        name = "Standard input" if response == "-" else response
        problem = _redactor(text).excerpt(reply.error.message, 160)
        if payloads and {"model", "messages"} <= payloads[0].keys():
            problem = "It is a request: give it as --request, beside its reply."
        raise ToolprobeError(f"{name} is not a reply that can be judged. {problem}")
    return _document(dialect, reply, asked, _redactor(text if reply.error else ""))


def _in_folder(folder: Path) -> str:
    """A report's evidence is a folder, which holds a request and a reply for each leg."""
    for reply in sorted(folder.glob("*-response.*"), reverse=True):
        request = reply.with_name(reply.name.rpartition("-response")[0] + "-request.json")
        if request.is_file():
            return f"{folder} is a folder. Give its {reply.name}, and --request its {request.name}."
    return f"{folder} is a folder. Give the file that holds the reply."


def _redactor(error_body: str) -> Redactor:
    redact = Redactor(value for name, value in os.environ.items() if name.endswith("_API_KEY"))
    redact.learn(error_body)
    return redact


def _without_secrets(value: Any, redact: Redactor) -> Any:
    if isinstance(value, dict):
        return {redact.known(key): _without_secrets(item, redact) for key, item in value.items()}
    if isinstance(value, list):
        return [_without_secrets(item, redact) for item in value]
    return redact.known(value) if isinstance(value, str) else value


def _document(dialect: Dialect, reply: Reply, asked: Json | None, redact: Redactor) -> Json:
    finding = judge(reply, _expectation(asked) if asked is not None else Expectation())
    notes = [*reply.notes, *filter(None, [odd_ids(reply.calls)])]
    if asked is None and reply.calls:
        notes.append("Names and arguments were not checked against schemas; give --request.")
    calls = [{"id": c.id, "name": c.name, "arguments": c.arguments} for c in reply.calls]
    return {
        "dialect": dialect.name,
        "stream": reply.streamed,
        "calls": _without_secrets(calls, redact),
        "finish": reply.finish,
        "error": reply.error and redact.excerpt(reply.error.message, 2000),
        "outcome": finding.outcome if finding else "pass",
        "cause": finding and finding.cause,
        "detail": redact.excerpt(finding.detail, 500) if finding else "",
        "notes": [redact.excerpt(note, 300) for note in notes],
    }


def _payloads(text: str) -> list[Json]:
    """The body, or the first events of a stream, whose shape tells the dialect."""
    parser = EventParser()
    events = [*parser.feed(text.lstrip().encode()[:MAX_NODES]), *parser.close()]
    if not events and text.count("{") + text.count("[") <= MAX_NODES:
        events = [("", text)]
    payloads = []
    for name, data in events:
        payloads.append({"type": name})
        with suppress(ValueError):
            payloads[-1] |= as_dict(loads_envelope(data))
    return payloads


def _guess(error: Json, request: Json) -> str:
    """The dialect of a reply that is only an error, which the request tells best."""
    if "input" in request:
        return "responses"
    if "system" in request or any("input_schema" in t for t in as_dicts(request.get("tools"))):
        return "messages"
    if error.get("type") == "error":
        return "responses" if "sequence_number" in error or "code" in error else "messages"
    return "chat"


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
    entries = as_dicts(request.get("tools"))
    entries += [inner for entry in entries for inner in as_dicts(entry.get("tools"))]  # namespaces
    tools = {}
    for entry in entries:
        tool = as_dict(entry.get("function")) or entry
        if name := as_text(tool.get("name")):
            tools[name] = Tool(name, "", as_dict(tool.get("parameters", tool.get("input_schema"))))
    given = request.get("tool_choice")
    named = as_text(as_dict(as_dict(given).get("function") or given).get("name"))
    choice = "named" if named else _CHOICES.get(as_text(as_dict(given).get("type", given)))
    # A tool that the server runs satisfies forcing too, and leaves no call for the client.
    hosted = [e for e in entries if e.get("type") not in (None, "function", "custom", "namespace")]
    if choice != "none" and any(not named or e.get("name") == named for e in hosted):
        choice = None
    history = as_dicts(history_in(request))
    asked = [text_in(entry.get("content")) for entry in history if entry.get("role") == "user"]
    caps = [key for dialect in DIALECTS.values() for key in dialect.cap_keys]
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
