"""Defines the interface that each dialect implements, and the helpers that they share."""

import json
from abc import ABC, abstractmethod
from base64 import b64encode
from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import Any, ClassVar

from toolprobe.dialects import reading
from toolprobe.dialects.parts import Definition, Node, Turn
from toolprobe.dialects.reply import Call, Reply
from toolprobe.dialects.request import Capability, Choice, Request, Result, Setting, Tool
from toolprobe.dialects.sse import EventParser
from toolprobe.dialects.view import View
from toolprobe.jsondata import Json, as_dict, as_text, encode, loads, parses
from toolprobe.jsonedits import Place, edited, removal, walk

_CHOICES: dict[str, Choice] = {
    "auto": "auto",
    "required": "required",
    "any": "required",
    "none": "none",
}


class Assembler(ABC):
    """Folds a stream's events into the body that an unstreamed reply would have had."""

    def __init__(self) -> None:
        self.ended = False
        self.faults: list[str] = []
        self.notes: list[str] = []

    @abstractmethod
    def add(self, event: Json) -> None: ...

    @abstractmethod
    def body(self) -> Json: ...

    def unnamed_event(self) -> None:  # noqa: B027
        """Handles an event that has no `event:` line, which some dialects require."""

    def done_marker(self) -> None:  # noqa: B027
        """Handles `data: [DONE]`, which ends a stream in some dialects only."""

    def may_end(self) -> bool:
        """Returns whether a stream that closes here, between two events, is complete."""
        return self.ended


class Dialect(ABC):
    """Describes one wire format. Register each subclass in `DIALECTS`."""

    name: str
    own_api = ""
    """The name of the API, if it is one vendor's own, which gateways seldom translate."""
    path: str
    """The path under the base URL, as users know it. `to_wire` gives the path of one request."""
    history_key: str
    guide = "OpenAI's function calling guide"
    """The document that states the rules for calls and results."""
    reasoning_guide = "OpenRouter's guide to reasoning tokens"
    joins_entries = True
    """Whether consecutive entries from the model count as one turn."""
    tool_keys: tuple[str, ...] = ("tools", "functions")
    stored_history_keys: tuple[str, ...] = ("previous_response_id", "conversation")
    # Servers accept other dialects' spellings, so logged requests mix them.
    settings: ClassVar[Mapping[Setting, Sequence[Place]]] = {
        "cap": [("max_tokens",), ("max_completion_tokens",), ("max_output_tokens",)],
        "temperature": [("temperature",)],
        "effort": [("reasoning_effort",), ("reasoning",), ("thinking",)],
        "stream": [("stream",), ("stream_options",)],
        "choice": [("tool_choice",), ("function_call",)],
        "one_at_a_time": [("parallel_tool_calls",)],
        "response_schema": [("response_format",), ("text", "format"), ("output_config", "format")],
    }
    """Every place in a body at which each setting may be written."""
    stop_places: Sequence[Place] = (("stop",), ("stop_sequences",))
    streams_by_default = False
    needs_call_ids = True
    """Whether calls have ids. Without them, results answer the calls in order."""
    object_arguments = False
    """Whether a past call's arguments must be an object, and never JSON text."""
    strict_turns = False
    """Whether a call must follow a user's turn, and have all its turn's results in one entry."""
    framing: type[EventParser] = EventParser
    """The parser that splits a stream's bytes into events."""
    names_events = False
    """Whether each event's `type` is repeated on an `event:` line."""
    stream_type = "text/event-stream"
    keep_alive = b": keep-alive\n\n"
    """Bytes that this dialect's clients ignore at the start of a stream."""
    streams_as_array = False
    """Whether a stream may also come as one JSON array of its events."""
    lacks: frozenset[Capability] = frozenset()
    text_type = "text"
    cache_key = "cache_control"
    """The key that marks any part of a request for the prompt cache."""
    plain_reasoning_keys = ("reasoning", "reasoning_content")
    """The keys of a turn that hold reasoning as unsigned text."""
    cap_keys: tuple[str, ...]
    """The usual key for the token cap, followed by any that some servers want in its place."""
    optional_keys: tuple[str, ...] = ("temperature",)
    """Keys that `encode` adds and that a request works without."""
    privacy_keys: tuple[str, ...] = ()
    """Optional keys that protect the user, so they are dropped only if an error names them."""
    replay_keys: tuple[str, ...] = ()
    """Optional keys that some servers need to take a turn back, so they are dropped last."""
    named_as: ClassVar[Mapping[str, str]] = {}
    """How an error names an optional key whose own name is too common a word to go by."""
    demanded_by = ""
    """The pattern of an error which says that a model is served only in this dialect."""
    successor = ""
    """The dialect that a server is likely to speak, if it does not have this one's path."""
    headers: ClassVar[Mapping[str, str]] = {}

    @abstractmethod
    def encode(self, request: Request) -> Json: ...

    def adapt(self, body: Json, cap_key: str, omitted: Collection[str]) -> Json:
        """Drops the omitted keys, and respells the token cap if this dialect knows `cap_key`."""
        if omitted:
            places: Mapping[Any, Sequence[Place]] = self.settings
            body = edited(body, removal(at for key in omitted for at in places.get(key, [(key,)])))
        if cap_key not in self.cap_keys[1:]:
            return body
        return {cap_key if key == self.cap_keys[0] else key: value for key, value in body.items()}

    @abstractmethod
    def recognises_request(self, body: Json) -> bool: ...

    def view(self, body: Json) -> View:
        return View(self, body)

    def view_of(self, history: Sequence[Json]) -> View:
        """Returns the view of some entries of a history, such as the turn in a reply."""
        return View(self, {self.history_key: list(history)})

    def respelled(self, place: Place, body: Node) -> Place:
        """Returns a place in the spelling that this body already uses for its keys."""
        return place

    def read_turn(self, entry: Node) -> Turn:
        return reading.read_turn(entry)

    def read_system(self, body: Node) -> list[Node]:
        """Returns the texts of a system prompt that is kept outside the history."""
        return reading.texts_in(body.child("system", "instructions"))

    def read_tools(self, body: Node) -> Iterator[Definition]:
        # An entry of the history can offer tools too, as the result of a tool search does.
        entries = body.child(self.history_key).objects()
        offers = [entry.child("tools") for entry in entries if "tools" in entry.value]
        for offer in (*map(body.child, self.tool_keys), *offers):
            yield from reading.read_tools(offer)

    def json_schema(self, tool: Definition) -> Json:
        """Returns the JSON Schema that a call to this tool must satisfy."""
        return tool.parameters

    def read_choice(self, body: Node) -> Choice | None:
        """Returns how a request forces or forbids a call, if it does."""
        given = body.value.get("tool_choice") or body.value.get("function_call")
        kind = as_text(as_dict(given).get("type", given))
        names = self.chosen_names(body) if isinstance(given, dict) else []
        return "named" if names and "tools" not in names[0].place else _CHOICES.get(kind)

    def chosen_names(self, body: Node) -> list[Node]:
        """Returns each place in which the choice of tool names a tool."""
        choices = (body.child(key) for key in ("tool_choice", "function_call"))
        found = (pair for each in choices if each.value for pair in walk(each.value, each.place))
        return [Node(at, value) for at, value in found if at[-1] == "name" and as_text(value)]

    def to_wire(self, body: Json) -> tuple[str, Json]:
        """Returns the path to post a request to, and the body to post.

        Inside toolprobe, every body holds its `model` and `stream`. A dialect that puts them in
        the URL moves them there at this point, and `from_wire` moves them back.
        """
        return self.path, body

    def from_wire(self, url: str, body: Json) -> Json:
        return body

    def from_sdk(self, arguments: Json) -> Json:
        """Returns the body that the API's own SDK sends when it is called with these arguments."""
        return arguments

    def framed(self, event: Json) -> bytes:
        """Returns one event as a stream carries it."""
        name = f"event: {event.get('type')}\n" if self.names_events else ""
        return name.encode() + b"data: " + encode(event) + b"\n\n"

    def error_event(self, error: Json) -> bytes:
        """Returns the event by which a stream reports an error object, so that an SDK raises it."""
        return self.framed({"error": error})

    def base_of(self, url: str) -> str | None:
        """Returns the base URL, if a URL without its query is one of this dialect's."""
        url = url.rstrip("/")
        return url.removesuffix(self.path) if url.endswith(self.path) else None

    @abstractmethod
    def results(self, results: Sequence[Result]) -> list[Json]:
        """Returns the history entries that answer a turn's calls."""

    @abstractmethod
    def recognises(self, payload: Json) -> bool:
        """Returns whether a reply's body, or an event of its stream, is in this dialect."""

    def is_reply(self, body: Json) -> bool:
        """Returns whether a body is a whole reply, as opposed to one event of a stream."""
        return self.recognises(body)

    @abstractmethod
    def read(self, body: Json) -> Reply: ...

    @abstractmethod
    def assembler(self) -> Assembler: ...

    @abstractmethod
    def assistant_turn(self, text: str | None, calls: Sequence[Call]) -> list[Json]:
        """Returns the history entries of a turn that toolprobe scripted."""

    @abstractmethod
    def image_part(self, encoded_png: str) -> Json: ...

    def say(self, role: str, text: str | list[Json]) -> Json:
        return {"role": role, "content": text}

    def content(self, parts: Sequence[str], image: bytes | None = None) -> str | list[Json]:
        """Returns a lone text as a string, and anything more as a list of parts."""
        if len(parts) == 1 and not image:
            return parts[0]
        texts = [{"type": self.text_type, "text": part} for part in parts]
        return [*texts, self.image_part(b64encode(image).decode())] if image else texts


def present(**fields: Any) -> Json:
    return {key: value for key, value in fields.items() if value is not None}


def function_of(tool: Tool, schema_key: str = "parameters") -> Json:
    fields = {"name": tool.name, "description": tool.description or None}
    return present(**fields, **{schema_key: tool.parameters}, strict=tool.strict or None)


def _is_unfinished(text: str) -> bool:
    """Returns whether the text is valid JSON as far as it goes."""
    try:
        loads(text)
    except json.JSONDecodeError as error:
        return error.pos == len(text) or error.msg.startswith("Unterminated")
    except ValueError:
        pass
    return False


def fragment_fault(fragments: Sequence[str]) -> str | None:
    """Describes what is wrong with streamed argument fragments, if they show a known fault."""
    pieces = [piece for piece in fragments if piece]
    if len(pieces) < 2 or parses("".join(pieces)):
        return None
    before = "".join(pieces[:-1])
    if pieces[-1] == before:
        return "The arguments were sent again after their last fragment."
    if len(pieces[-2]) > 1 and pieces[-1].startswith(pieces[-2]) and pieces[-1].startswith("{"):
        return "Each argument fragment repeats the ones before it, instead of adding to them."
    if _is_unfinished("".join(pieces)):
        return None
    if parses(pieces[-1]) and pieces[-1].startswith("{") and before.startswith("{"):
        return "A whole arguments object follows earlier fragments of the same call."
    if parses(pieces[0]) and pieces[1].startswith("{"):
        return "Argument fragments follow a whole arguments object in the same call."
    return None
