"""Turns a reply's bytes, fed in any pieces, into a `Reply`."""

import re
from dataclasses import replace
from json import JSONDecodeError
from typing import Any

from toolprobe.dialects import DIALECTS
from toolprobe.dialects.base import Dialect
from toolprobe.dialects.foreign import first_object, foreign_api
from toolprobe.dialects.reply import Failure, Reply, error_in
from toolprobe.jsondata import (
    MAX_DEPTH,
    Json,
    TooDeepError,
    as_amount,
    as_dict,
    as_dicts,
    as_text,
    dumps,
    loads_envelope,
)

_WEB_PAGE = re.compile(r"\s*<(!doctype|html|head|body|\?xml)", re.I)
MAX_REPLY = 8_000_000
MAX_EVENTS = 100_000
MAX_CALLS = 1_000
MAX_NODES = 500_000
"""The most objects and arrays in a reply. Each takes far more memory than its text does."""
_PADDING = b" \t\r\n\xef\xbb\xbf"  # keep-alive whitespace, and a byte-order mark


class Decoder:
    """Decides from the bytes themselves whether they are JSON or an event stream."""

    def __init__(self, dialect: Dialect) -> None:
        self._dialect = dialect
        self._size = 0
        self._head = b""
        self._streamed: bool | None = None
        self._whole: list[bytes] = []
        self._parser = dialect.framing()
        self._assembler = dialect.assembler()
        self._routing: Json = {}
        self._error: Failure | None = None
        self._events = self._nodes = 0
        self._passed_limit = ""
        self._recognised = False
        self._first_event = ""

    @property
    def ended(self) -> bool:
        """Returns whether the stream's last event has come, or a size limit has been passed."""
        return self._assembler.ended or bool(self._passed_limit)

    def feed(self, chunk: bytes) -> None:
        if self.ended:
            return
        room = max(0, MAX_REPLY - self._size)
        self._size += len(chunk)
        chunk = chunk[:room]
        if self._streamed is None:
            self._head = (self._head + chunk).lstrip(_PADDING)
            self._streamed = self._parser.is_stream(self._head)
            if self._streamed is None:
                return
            chunk, self._head = self._head, b""
        if self._streamed:
            for name, data in self._parser.feed(chunk):
                self._event(name, data, last=False)
        else:
            self._whole.append(chunk)

    def close(self, status: int = 200) -> Reply:
        if self._size > MAX_REPLY and not self.ended:
            self._passed_limit = f"{MAX_REPLY // 1_000_000} MB"
        if not self._passed_limit:
            reply = self._close_stream() if self._streamed else self._close_whole(status)
            if len(reply.calls) > MAX_CALLS:
                self._passed_limit = f"{MAX_CALLS:,} calls"
        if self._passed_limit:
            message = f"The reply passed the limit of {self._passed_limit}."
            return Reply(error=Failure("too-large", message))
        if status >= 300:
            error = reply.error or Failure("error", "No error message came with it.")
            reply.error = replace(error, kind="error", status=status)
        if reply.error and reply.error.wrote:
            reply.text = reply.text or reply.error.wrote
        said = reply.text.strip() or reply.reasoning or reply.calls or reply.actions
        if not (reply.error or said or reply.stream_faults or reply.finish or reply.usage.output):
            reply.error = Failure("blank", "The reply has no content, finish reason or tokens.")
        return reply

    def _load(self, text: str) -> Any:
        """Parses a body or an event, or gives None once the reply has passed a limit."""
        self._events += 1
        self._nodes += text.count("{") + text.count("[")
        if self._events > MAX_EVENTS:
            self._passed_limit = f"{MAX_EVENTS:,} events"
        elif self._nodes > MAX_NODES:
            self._passed_limit = f"{MAX_NODES:,} objects and arrays"
        else:
            try:
                return loads_envelope(text)
            except TooDeepError:
                self._passed_limit = f"{MAX_DEPTH} levels of nesting"
        return None

    def _event(self, name: str, data: str, *, last: bool) -> None:
        if self.ended:
            return
        if data.strip() == "[DONE]":
            self._assembler.done_marker()
            return
        self._first_event = self._first_event or data
        try:
            event = as_dict(self._load(data))
        except ValueError:
            if name == "error":
                self._error = self._error or Failure("error", data)
            elif last:
                self._error = self._error or Failure("reset", "The stream ends inside an event.")
            elif name != "ping":
                self._assembler.faults.append(f"An event's data is not JSON: {data}")
            return
        if event.get("error") or "error" in (name, event.get("type")):
            self._error = self._error or error_in(event, 200)
        for key in ("provider", "openrouter_metadata", "service_tier"):
            if event.get(key):
                self._routing[key] = event[key]
        event = ({"type": name} if name else {}) | event
        if self._dialect.recognises(event):
            self._recognised = True
            if not name:
                self._assembler.unnamed_event()
        self._assembler.add(event)

    def _close_stream(self) -> Reply:
        between_events = self._parser.between_events
        for name, data in self._parser.close():
            self._event(name, data, last=True)
        assembler = self._assembler
        whole = assembler.ended or (between_events and assembler.may_end())
        reply = self._read(assembler.body() | self._routing)
        reply.streamed = True
        reply.stream_faults = list(dict.fromkeys(assembler.faults))
        reply.notes += dict.fromkeys(assembler.notes)
        reply.error = self._error or reply.error
        if not (self._recognised or reply.error):
            reply.error = self._foreign(self._first_event)
        if not whole and not reply.error:
            reply.error = Failure("reset", "The stream ends before its last event.")
        elif not self._recognised and not reply.error:
            problem = f"The stream holds no reply in the {self._dialect.name} dialect."
            reply.error = Failure("garbled", problem)
        return reply

    def _close_whole(self, status: int) -> Reply:
        text = b"".join([self._head, *self._whole]).decode(errors="replace").strip()
        place = ""
        try:
            body = self._load(text)
        except ValueError as error:
            body = None
            if isinstance(error, JSONDecodeError) and error.pos:
                place = f" from line {error.lineno}, column {error.colno}"
        if isinstance(body, list) and len(body) == 1 and "error" in as_dict(body[0]):
            body = body[0]
        if self._dialect.streams_as_array and as_dicts(body) and status < 300:
            for event in as_dicts(body):
                self._event("", dumps(event), last=False)
            return replace(self._close_stream(), streamed=False)
        if not isinstance(body, dict):
            is_page, said = bool(_WEB_PAGE.match(text)), describe_body(text)
            if status >= 300:
                return Reply(error=Failure("error", said, status, is_web_page=is_page))
            problem = f"The reply is not JSON{place}: {said}"
            garbled = Failure("garbled", problem, is_web_page=is_page)
            return Reply(error=self._foreign(text) or garbled)
        reply = self._read(body)
        reply.is_one_event = self._parser.needs_no_frame and "\n" not in text
        if status >= 300 or body.get("error") or body.get("object") == "error":
            reply.error = error_in(body, status)
        elif not self._dialect.is_reply(body):
            problem = f"The body is not a whole reply in the {self._dialect.name} dialect: {text}"
            reply.error = self._foreign(text) or Failure("garbled", problem)
        return reply

    def _read(self, body: Json) -> Reply:
        """Reads a body in the dialect, and adds the fields that gateways put in every dialect."""
        reply = self._dialect.read(body)
        metadata = as_dict(body.get("openrouter_metadata"))
        endpoints = as_dicts(as_dict(metadata.get("endpoints")).get("available"))
        selected = [as_text(e.get("provider")) for e in endpoints if e.get("selected")]
        reply.provider = as_text(body.get("provider")) or next(iter(selected), "")
        usage = as_dict(body.get("usage"))
        reply.tier = as_text(body.get("service_tier") or usage.get("service_tier"))
        steps = as_dicts(metadata.get("pipeline"))
        reply.plugins = [as_text(step.get("name")) or as_text(step.get("type")) for step in steps]
        reply.usage = reply.usage._replace(cost=_cost(usage))
        return reply

    def _foreign(self, text: str) -> Failure | None:
        first = first_object(text)
        others = (d for d in DIALECTS.values() if d.own_api and d is not self._dialect)
        hints = (f"{d.own_api}, so try --dialect {d.name}" for d in others if d.recognises(first))
        api = next(hints, None) or foreign_api(text)
        return Failure("foreign", f"The reply is in {api}.") if api else None


def _cost(usage: dict[str, Any]) -> float | None:
    cost = as_amount(usage.get("cost"))
    if cost is not None and usage.get("is_byok"):
        cost += as_amount(as_dict(usage.get("cost_details")).get("upstream_inference_cost")) or 0
    return cost


def describe_body(text: str) -> str:
    """Describes a body that is not JSON, for use in an error message."""
    if _WEB_PAGE.match(text):
        title = re.search(r"<(?:title|h1)>([^<]{1,200})", text, re.I)
        return f'an HTML page titled "{title[1].strip()}"' if title else "an HTML page"
    return text.strip() or "an empty body"


def decode(dialect: Dialect, data: bytes, status: int = 200) -> Reply:
    decoder = Decoder(dialect)
    decoder.feed(data)
    return decoder.close(status)
