"""Encodes and decodes OpenAI's Responses format."""

import json
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from toolprobe.dialects.base import Assembler, Dialect, fragment_fault, present
from toolprobe.dialects.reply import Action, Call, Failure, Reply, Usage, error_in
from toolprobe.dialects.request import Request, Result, text_in
from toolprobe.jsondata import Json, as_count, as_dict, as_dicts, as_text, loads

_PLAIN_ITEMS = (None, "message", "reasoning", "function_call")
_ENDINGS = ("response.completed", "response.incomplete", "response.failed", "response.done")


class Responses(Dialect):
    name = "responses"
    path = "/responses"
    history_key = "input"
    text_type = "input_text"
    cap_keys = ("max_output_tokens",)
    optional_keys = ("temperature", "include")
    privacy_keys = ("store",)

    def encode(self, request: Request) -> Json:
        # Unlike Chat, this dialect is strict unless told otherwise.
        tools = [
            present(
                type="function",
                name=tool.name,
                description=tool.description or None,
                parameters=tool.parameters,
                strict=tool.strict,
            )
            for tool in request.tools
        ]
        named = {"type": "function", "name": request.named}
        schema = {"type": "json_schema", "name": "answer", "schema": request.response_schema}
        return present(
            model=request.model,
            instructions=request.system or None,
            input=list(request.history),
            tools=tools or None,
            tool_choice=named if request.choice == "named" else request.choice,
            parallel_tool_calls=False if request.one_at_a_time else None,
            text=request.response_schema and {"format": schema},
            max_output_tokens=request.cap,
            temperature=request.temperature,
            reasoning=request.effort and {"effort": request.effort},
            store=False,
            # Nothing is stored, so reasoning can be sent back only with its encrypted content.
            include=["reasoning.encrypted_content"],
            stream=request.stream or None,
        )

    def results(self, results: Sequence[Result]) -> list[Json]:
        return [
            {
                "type": "function_call_output",
                "call_id": result.call_id,
                "output": self.content(result.parts, result.image),
            }
            for result in results
        ]

    def assistant_turn(self, text: str | None, calls: Sequence[Call]) -> list[Json]:
        items = [
            {"type": "function_call", "call_id": c.id, "name": c.name, "arguments": c.text}
            for c in calls
        ]
        return items if text is None else [self.say("assistant", text), *items]

    def image_part(self, encoded_png: str) -> Json:
        url = f"data:image/png;base64,{encoded_png}"
        return {"type": "input_image", "image_url": url, "detail": "auto"}

    def recognises_request(self, body: Json) -> bool:
        return body.get("input") is not None

    def recognises(self, payload: Json) -> bool:
        return self.is_reply(payload) or as_text(payload.get("type")).startswith("response.")

    def is_reply(self, body: Json) -> bool:
        return body.get("object") == "response" or isinstance(body.get("output"), list)

    def read(self, body: Json) -> Reply:
        items = as_dicts(body.get("output"))
        messages = [item for item in items if item.get("type") == "message"]
        parts = [part for item in messages for part in as_dicts(item.get("content"))]
        thoughts = [item for item in items if item.get("type") == "reasoning"]
        usage = as_dict(body.get("usage"))
        reply = Reply(
            text="".join(as_text(part.get("text") or part.get("refusal")) for part in parts),
            reasoning="".join(text_in(t.get("content") or t.get("summary")) for t in thoughts),
            calls=[
                Call(item.get("call_id"), as_text(item.get("name")), item.get("arguments"))
                for item, _ in self.call_entries(items)
            ],
            actions=[_action(item) for item in items if item.get("type") not in _PLAIN_ITEMS],
            finish=as_text(body.get("status")) or None,
            turn=items,
            usage=Usage(
                as_count(usage.get("input_tokens")),
                as_count(usage.get("output_tokens")),
                as_count(as_dict(usage.get("output_tokens_details")).get("reasoning_tokens")),
            ),
        )
        if reply.finish == "incomplete":
            reason = as_dict(body.get("incomplete_details")).get("reason")
            reply.stop = "filtered" if reason == "content_filter" else "length"
        if body.get("error"):
            reply.error = error_in(body, 200)
        elif reply.finish in ("failed", "cancelled"):
            reply.error = Failure("error", f'The response has the status "{reply.finish}".')
        elif reply.finish in ("queued", "in_progress") and not items:
            reply.error = Failure("reset", "The reply ends before the response is finished.")
        return reply

    def assembler(self) -> Assembler:
        return _Assembler()

    def call_entries(self, turn: list[Json]) -> list[tuple[Json, str]]:
        return [(item, "call_id") for item in turn if item.get("type") == "function_call"]


def _action(item: Json) -> Action:
    kind = as_text(item.get("type"))
    # An item that the client must answer has a `call_id` to answer it under.
    awaited = (
        bool(item.get("call_id")) and kind.endswith("_call") and item.get("execution") != "server"
    )
    name = as_text(item.get("name")) or kind.removesuffix("_call")
    return Action(kind, name, for_client=awaited or kind == "mcp_approval_request")


class _Assembler(Assembler):
    """Takes each item from its `done` event, and checks that the deltas add up to it."""

    def __init__(self) -> None:
        super().__init__()
        self._response: Json = {}
        self._items: list[Json] = []
        self._finished: set[int] = set()
        self._places: dict[object, int] = {}
        self._deltas: defaultdict[int, list[str]] = defaultdict(list)

    def add(self, event: Json) -> None:
        kind, item = as_text(event.get("type")), as_dict(event.get("item"))
        self.ended = kind in _ENDINGS
        self._response |= present(**as_dict(event.get("response")))
        if kind in ("response.incomplete", "response.failed"):
            self._response["status"] = kind.removeprefix("response.")
        # Servers reuse ids or indexes, so the two together come first. Some give only a call's id.
        name = as_text(item.get("id") or event.get("item_id") or item.get("call_id")) or None
        index = as_count(event.get("output_index"))
        keys = [key for key in ((name, index), name, index) if key is not None]
        place = next((self._places[key] for key in keys if key in self._places), None)
        if kind.startswith("response.output_item."):
            done = kind.endswith(".done")
            if place is None or not done or not self._finishes(place, item):
                place = len(self._items)
                self._items.append(item)
                self._places |= dict.fromkeys(keys, place)
            if done:
                if self._items[place].get("call_id") != item.get("call_id"):
                    self.notes.append("A call's id changes midway, which breaks the SDK's helper.")
                self._items[place] = item
                self._finished.add(place)
        elif kind == "response.function_call_arguments.delta" and place is None:
            self.notes.append("Argument deltas arrive for an item that was never added.")
        elif place is not None and kind.endswith(("arguments.delta", "output_text.delta")):
            self._deltas[place].append(as_text(event.get("delta")))
        elif place is not None and kind == "response.function_call_arguments.done":
            self._items[place] = self._items[place] | present(arguments=event.get("arguments"))

    def _finishes(self, place: int, item: Json) -> bool:
        """Returns whether a `done` item completes this open item. Two items may share an id."""
        keys = ("type", "call_id") if place in self._finished else ("type",)
        return all(self._items[place].get(key) == item.get(key) for key in keys)

    def body(self) -> Json:
        items = [self._close_item(place, item) for place, item in enumerate(self._items)]
        final = as_dicts(self._response.get("output"))
        streamed, listed = (Responses().read({"output": each}).calls for each in (items, final))
        if self.ended and len(streamed) > len(listed):
            self.notes.append("The final response omits calls that the stream delivered.")
        elif final and (len(self._finished) < len(items) or len(items) < len(final)):
            items = final
        elif self._response.get("status") == "completed" and not _same_calls(streamed, listed):
            self.faults.append("The final response holds other calls than the stream delivered.")
        return self._response | {"output": items}

    def _close_item(self, place: int, item: Json) -> Json:
        joined = "".join(self._deltas[place])
        if not joined:
            return item
        if item.get("type") != "function_call":
            text = [{"type": "output_text", "text": joined}]
            return item if text_in(item.get("content")) else item | {"content": text}
        if place not in self._finished and not item.get("arguments"):
            item = item | {"arguments": joined}
        same = _canonical(joined) == _canonical(item.get("arguments"))
        if fault := fragment_fault(self._deltas[place]):
            self.faults.append(fault)
        elif not same and self._response.get("status") != "incomplete":
            self.faults.append("The argument deltas do not add up to the finished call.")
        return item


def _same_calls(*lists: list[Call]) -> bool:
    first, second = (sorted((c.name, _canonical(c.arguments)) for c in calls) for calls in lists)
    return first == second


def _canonical(arguments: Any) -> str:
    """Normalises the spacing, escapes and key order of arguments, for comparing them."""
    with suppress(ValueError):
        arguments = loads(as_text(arguments))
    return json.dumps(arguments, sort_keys=True)
