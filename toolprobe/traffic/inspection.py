"""Judges a reply that someone logged, with the decoders and judges of `run`."""

import os
import re
import sys
from contextlib import suppress
from pathlib import Path
from typing import Any

from toolprobe.dialects import DIALECTS, dialect_of_request
from toolprobe.dialects.base import Dialect
from toolprobe.dialects.decoder import MAX_NODES, MAX_REPLY, decode
from toolprobe.dialects.reply import Reply
from toolprobe.dialects.sse import EventParser
from toolprobe.errors import ToolprobeError
from toolprobe.files import read_text
from toolprobe.jsondata import Json, as_dict, loads_envelope
from toolprobe.judge.calls import odd_ids
from toolprobe.judge.exchange import judge_exchange
from toolprobe.store.redact import Redactor

_HEAD = re.compile(r"\s*HTTP/[\d.]+ (\d{3})[^\n]*\n(?:[\w-]+:[^\n]*(?:\n|\Z))*")


def inspect_files(response: str, request: str | None, status: int | None) -> Json:
    """Judges a saved reply, and returns the document that `inspect --json` prints."""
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
    dialect = known or dialect_of_request(asked or {}) or _dialect_of_error(payloads)
    reply = decode(dialect, text.encode(), status or seen or 200)
    kind = reply.error and reply.error.kind
    # A status shows that a server sent this, however little it looks like a reply.
    from_a_server = status or seen or kind == "error" or (known and kind in ("reset", "blank"))
    if reply.error and (kind == "too-large" or not from_a_server):
        name = "Standard input" if response == "-" else response
        problem = _redactor(text).excerpt(reply.error.message, 160)
        if payloads and {"model", "messages"} <= payloads[0].keys():
            problem = "It is a request: give it as --request, beside its reply."
        raise ToolprobeError(f"{name} is not a reply that can be judged. {problem}")
    return _document(dialect, reply, asked, _redactor(text if reply.error else ""))


def _in_folder(folder: Path) -> str:
    """Returns the error for a folder, naming the two files to give if it is a trial's folder."""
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
    request = (dialect_of_request(asked) or dialect).parse_request(asked) if asked else None
    finding = judge_exchange(request, reply)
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
    """Returns the body, or the first events of a stream, whose shape shows the dialect."""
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


def _dialect_of_error(payloads: list[Json]) -> Dialect:
    """Guesses the dialect of a reply that holds only an error."""
    error = payloads[-1] if payloads else {}
    if error.get("type") != "error":
        return DIALECTS["chat"]
    return DIALECTS["responses" if error.keys() & {"sequence_number", "code"} else "messages"]


def _read_request(path: str) -> Json:
    try:
        body = loads_envelope(read_text(path, MAX_REPLY))
    except ValueError as error:
        raise ToolprobeError(f"{path} is not JSON: {error}.") from None
    if not as_dict(body).keys() & {"messages", "input", "tools", "model"}:
        raise ToolprobeError(f"{path} is not a request's body: it has no messages, input or tools.")
    return as_dict(body)
