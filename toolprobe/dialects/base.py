"""Defines the interface that each dialect implements, and the helpers that they share."""

import json
from abc import ABC, abstractmethod
from base64 import b64encode
from collections.abc import Collection, Mapping, Sequence
from typing import Any, ClassVar

from toolprobe.dialects.reply import Call, Reply
from toolprobe.dialects.request import Request, Result, parse_choice, parse_tools
from toolprobe.jsondata import Json, as_count, as_dict, as_dicts, as_text, loads

# Servers accept other dialects' names for the token cap, so logged requests mix them.
_ANY_CAP_KEY = ("max_tokens", "max_completion_tokens", "max_output_tokens")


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
    path: str
    history_key: str
    text_type = "text"
    cap_keys: tuple[str, ...]
    """The usual key for the token cap, followed by any that some servers want in its place."""
    optional_keys: tuple[str, ...] = ("temperature",)
    """Keys that `encode` adds and that a request works without."""
    privacy_keys: tuple[str, ...] = ()
    """Optional keys that protect the user, so they are dropped only if an error names them."""
    headers: ClassVar[Mapping[str, str]] = {}

    @abstractmethod
    def encode(self, request: Request) -> Json: ...

    def adapt(self, body: Json, cap_key: str, omitted: Collection[str]) -> Json:
        """Drops the omitted keys, and respells the token cap if this dialect knows `cap_key`."""
        respelled = {self.cap_keys[0]: cap_key} if cap_key in self.cap_keys else {}
        return {respelled.get(k, k): v for k, v in body.items() if k not in omitted}

    @abstractmethod
    def recognises_request(self, body: Json) -> bool: ...

    def parse_request(self, body: Json) -> Request:
        """Reads the parts of a request's body that decide whether a reply is right."""
        history = body.get(self.history_key)
        # An entry of the history can offer tools too, as the result of a tool search does.
        offers = [
            body.get("tools"),
            body.get("functions"),
            *(e.get("tools") for e in as_dicts(history)),
        ]
        tools = [tool for offer in offers for tool in as_dicts(offer)]
        choice, named = parse_choice(body.get("tool_choice") or body.get("function_call"), tools)
        serial = as_dict(body.get("tool_choice")).get("disable_parallel_tool_use") is True
        return Request(
            model=as_text(body.get("model")),
            history=[self.say("user", history)] if isinstance(history, str) else as_dicts(history),
            tools=parse_tools(tools),
            choice=choice,
            named=named,
            cap=next(filter(None, (as_count(body.get(key)) for key in _ANY_CAP_KEY)), None),
            stream=body.get("stream") is True,
            one_at_a_time=serial or body.get("parallel_tool_calls") is False,
            source=body,
        )

    @abstractmethod
    def results(self, results: Sequence[Result]) -> list[Json]:
        """Returns the history entries that answer a turn's calls."""

    @abstractmethod
    def recognises(self, payload: Json) -> bool:
        """Returns whether a reply's body, or an event of its stream, is in this dialect."""

    @abstractmethod
    def is_reply(self, body: Json) -> bool:
        """Returns whether a body is a whole reply, as opposed to one event of a stream."""

    @abstractmethod
    def read(self, body: Json) -> Reply: ...

    @abstractmethod
    def assembler(self) -> Assembler: ...

    @abstractmethod
    def call_entries(self, turn: list[Json]) -> list[tuple[Json, str]]:
        """Returns each call in a turn, with the key that holds its id."""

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


def parses(text: str) -> bool:
    try:
        loads(text)
    except ValueError:
        return False
    return True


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
