"""Turns a reply's bytes, fed in any pieces, into a `Reply`."""

import re
from dataclasses import replace
from typing import Any

from toolprobe.dialects.base import Dialect
from toolprobe.dialects.reply import Failure, Reply, error_in
from toolprobe.dialects.sse import EventParser
from toolprobe.jsondata import (
    Json,
    TooDeepError,
    as_amount,
    as_dict,
    as_dicts,
    as_text,
    loads_envelope,
)

MAX_REPLY = 8_000_000
_STREAM_STARTS = (b"data:", b"event:", b"id:", b"retry:", b":")
_PADDING = b" \t\r\n\xef\xbb\xbf"  # keep-alive whitespace, and a byte-order mark


class Decoder:
    """Decides from the bytes themselves whether they are JSON or an event stream."""

    def __init__(self, dialect: Dialect) -> None:
        self._dialect = dialect
        self._size = 0
        self._head = b""
        self._streamed: bool | None = None
        self._whole: list[bytes] = []
        self._parser = EventParser()
        self._assembler = dialect.assembler()
        self._routing: Json = {}
        self._error: Failure | None = None

    @property
    def ended(self) -> bool:
        """The stream's terminal event has come, so nothing more need be read."""
        return self._assembler.ended

    def feed(self, chunk: bytes) -> None:
        room = max(0, MAX_REPLY - self._size)
        self._size += len(chunk)
        chunk = chunk[:room]
        if self._streamed is None:
            self._head = (self._head + chunk).lstrip(_PADDING)
            if len(self._head) < 6:
                return
            self._streamed = self._head.startswith(_STREAM_STARTS)
            chunk, self._head = self._head, b""
        if self._streamed:
            for name, data in self._parser.feed(chunk):
                self._event(name, data, last=False)
        else:
            self._whole.append(chunk)

    def close(self, status: int = 200) -> Reply:
        if self._size > MAX_REPLY and not self.ended:
            limit = f"The reply passed the limit of {MAX_REPLY // 1_000_000} MB."
            return Reply(error=Failure("too-large", limit))
        reply = self._close_stream() if self._streamed else self._close_whole(status)
        if status >= 300:
            error = reply.error or Failure("error", "No error message came with it.")
            reply.error = replace(error, kind="error", status=status)
        return reply

    def _event(self, name: str, data: str, *, last: bool) -> None:
        if self.ended:
            return
        if data.strip() == "[DONE]":
            self._assembler.done_marker()
            return
        try:
            event = as_dict(loads_envelope(data))
        except TooDeepError as error:
            self._error = self._error or Failure("too-large", f"The reply is {error}.")
            return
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
        self._assembler.add(event if "type" in event or not name else event | {"type": name})

    def _close_stream(self) -> Reply:
        for name, data in self._parser.close():
            self._event(name, data, last=True)
        assembler = self._assembler
        whole = assembler.may_end()
        reply = self._read(assembler.body() | self._routing)
        reply.streamed = True
        reply.stream_faults = list(dict.fromkeys(assembler.faults))
        reply.notes += dict.fromkeys(assembler.notes)
        reply.error = self._error or reply.error
        if not whole and not reply.error:
            reply.error = Failure("reset", "The stream ends before its last event.")
        return reply

    def _close_whole(self, status: int) -> Reply:
        text = b"".join([self._head, *self._whole]).decode(errors="replace").strip()
        try:
            body = loads_envelope(text)
        except TooDeepError as error:
            return Reply(error=Failure("too-large", f"The reply is {error}."))
        except ValueError:
            body = None
        if isinstance(body, list) and len(body) == 1 and "error" in as_dict(body[0]):
            body = body[0]
        if not isinstance(body, dict):
            if status >= 300:
                return Reply(error=Failure("error", describe(text), status))
            return Reply(error=Failure("garbled", f"The reply is not JSON: {describe(text)}"))
        reply = self._read(body)
        if status >= 300 or body.get("error") or body.get("object") == "error":
            reply.error = error_in(body, status)
        elif not self._dialect.recognises(body):
            problem = f"The reply is not in the {self._dialect.name} dialect: {text}"
            reply.error = Failure("garbled", problem)
        return reply

    def _read(self, body: Json) -> Reply:
        """The dialect's reading, with what gateways add to every dialect."""
        reply = self._dialect.read(body)
        metadata = as_dict(body.get("openrouter_metadata"))
        endpoints = as_dicts(as_dict(metadata.get("endpoints")).get("available"))
        selected = [as_text(e.get("provider")) for e in endpoints if e.get("selected")]
        reply.provider = as_text(body.get("provider")) or next(iter(selected), "")
        reply.tier = as_text(body.get("service_tier"))
        steps = as_dicts(metadata.get("pipeline"))
        reply.plugins = [as_text(step.get("name")) or as_text(step.get("type")) for step in steps]
        reply.usage = replace(reply.usage, cost=_cost(as_dict(body.get("usage"))))
        return reply


def _cost(usage: dict[str, Any]) -> float | None:
    cost = as_amount(usage.get("cost"))
    if cost is not None and usage.get("is_byok"):
        cost += as_amount(as_dict(usage.get("cost_details")).get("upstream_inference_cost")) or 0
    return cost


def describe(text: str) -> str:
    """Stands in for a body that is not JSON."""
    if re.match(r"\s*<(!doctype|html|head|body|\?xml)", text, re.I):
        title = re.search(r"<(?:title|h1)>([^<]{1,200})", text, re.I)
        return f'an HTML page titled "{title[1].strip()}"' if title else "an HTML page"
    return text.strip() or "an empty body"


def decode(dialect: Dialect, data: bytes, status: int = 200) -> Reply:
    decoder = Decoder(dialect)
    decoder.feed(data)
    return decoder.close(status)
