"""Encodes and decodes Ollama's own chat format, which streams one JSON object on each line."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import ClassVar

from toolprobe.dialects.base import Assembler, Dialect, function_of, present
from toolprobe.dialects.parts import Node
from toolprobe.dialects.reply import Call, Reply, Usage
from toolprobe.dialects.request import Capability, Choice, Request, Result, Setting, text_in
from toolprobe.dialects.sse import Event, EventParser
from toolprobe.jsondata import Json, as_count, as_dict, as_dicts, as_text, encode
from toolprobe.jsonedits import Place

_OWN_KEYS = {"options", "think", "keep_alive"}
_CHAT_KEYS = {"max_tokens", "max_completion_tokens", "tool_choice", "stream_options", "temperature"}


class _JsonLines(EventParser):
    """Takes each line for an event. That includes a blank one, on which the SDK raises."""

    needs_no_frame = True

    @staticmethod
    def is_stream(head: bytes) -> bool | None:
        first, newline, rest = head.replace(b"\r", b"\n").partition(b"\n")
        if newline and not (first.startswith(b"{") and first.rstrip().endswith(b"}")):
            return False
        return True if rest.strip() or (newline and re.search(rb'"done": ?false', first)) else None

    def read_line(self, line: bytes) -> Event | None:
        return "", line.decode(errors="replace")

    def close(self) -> list[Event]:
        return [] if self.between_events else self.feed(b"\n")


class Ollama(Dialect):
    name = "ollama"
    own_api = "Ollama's own API (/api/chat)"
    path = "/api/chat"
    history_key = "messages"
    guide = reasoning_guide = "Ollama's tool calling guide"
    tool_keys = ("tools",)
    cap_keys = ("num_predict",)
    optional_keys = ()
    settings: ClassVar[Mapping[Setting, Sequence[Place]]] = {
        "cap": [("options", "num_predict")],
        "temperature": [("options", "temperature")],
        "effort": [("think",)],
        "stream": [("stream",)],
        "choice": [],
        "one_at_a_time": [],
        "response_schema": [("format",)],
    }
    stop_places = (("options", "stop"),)
    streams_by_default = True
    needs_call_ids = False
    object_arguments = True
    framing = _JsonLines
    stream_type = "application/x-ndjson"
    keep_alive = b" "
    lacks = frozenset(Capability) - {Capability.SYSTEM_MESSAGE}

    def encode(self, request: Request) -> Json:
        system = [self.say("system", request.system)] if request.system else []
        functions = [function_of(replace(tool, strict=False)) for tool in request.tools]
        return present(
            model=request.model,
            messages=[*system, *request.history],
            tools=[{"type": "function", "function": each} for each in functions] or None,
            format=request.response_schema,
            options=present(num_predict=request.cap, temperature=request.temperature) or None,
            think=False if request.effort == "none" else request.effort,
            stream=request.stream,
        )

    def say(self, role: str, text: str | list[Json]) -> Json:
        images = [part["image"] for part in as_dicts(text) if "image" in part]
        return present(role=role, content=text_in(text), images=images or None)

    def image_part(self, encoded_png: str) -> Json:
        return {"image": encoded_png}

    def results(self, results: Sequence[Result]) -> list[Json]:
        return [
            self.say("tool", self.content(result.parts, result.image))
            | present(tool_name=result.name or None, tool_call_id=result.call_id)
            for result in results
        ]

    def assistant_turn(self, text: str | None, calls: Sequence[Call]) -> list[Json]:
        entries = [
            present(id=c.id, function={"name": c.name, "arguments": c.arguments}) for c in calls
        ]
        return [self.say("assistant", text or "") | present(tool_calls=entries or None)]

    def read_choice(self, body: Node) -> Choice | None:
        return None  # The server ignores a `tool_choice`, so it binds nothing.

    def recognises_request(self, body: Json) -> bool:
        """Some clients send Ollama's options to its Chat endpoint too, beside Chat's own keys."""
        return "messages" in body and bool(body.keys() & _OWN_KEYS) and not body.keys() & _CHAT_KEYS

    def recognises(self, payload: Json) -> bool:
        return "done" in payload and "message" in payload

    def is_reply(self, body: Json) -> bool:
        return self.recognises(body) and body["done"] is True

    def read(self, body: Json) -> Reply:
        message, finish = as_dict(body.get("message")), as_text(body.get("done_reason"))
        return Reply(
            text=as_text(message.get("content")),
            reasoning=as_text(message.get("thinking")),
            calls=[_call(entry) for entry in as_dicts(message.get("tool_calls"))],
            finish=finish or None,
            stop="length" if finish == "length" else None,
            turn=[message | {"role": "assistant"}],
            usage=Usage(as_count(body.get("prompt_eval_count")), as_count(body.get("eval_count"))),
        )

    def framed(self, event: Json) -> bytes:
        return encode(event) + b"\n"

    def error_event(self, error: Json) -> bytes:
        return self.framed({"error": error.get("message")})

    def assembler(self) -> Assembler:
        return _Assembler()


def _call(entry: Json) -> Call:
    function = as_dict(entry.get("function"))
    name, arguments = as_text(function.get("name")), function.get("arguments")
    return Call(entry.get("id") or None, name, arguments, encoded=False, needs_id=False)


class _Assembler(Assembler):
    def __init__(self) -> None:
        super().__init__()
        self._last: Json = {}
        self._messages: list[Json] = []

    def add(self, event: Json) -> None:
        self._last, self.ended = event, event.get("done") is True
        self._messages.append(as_dict(event.get("message")))

    def body(self) -> Json:
        def joined(key: str) -> str:
            return "".join(as_text(message.get(key)) for message in self._messages)

        # Each call arrives whole, so two with the same index are still two calls.
        calls = [call for each in self._messages for call in as_dicts(each.get("tool_calls"))]
        rest = present(thinking=joined("thinking") or None, tool_calls=calls or None)
        return self._last | {"message": {"role": "assistant", "content": joined("content")} | rest}
