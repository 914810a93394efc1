"""What a dialect must provide, and the request that every dialect can encode."""

import json
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, ClassVar, Literal

from toolprobe.dialects.reply import Reply
from toolprobe.jsondata import Json, as_dicts, as_text, encode, loads

Choice = Literal["auto", "required", "named", "none"]


@dataclass(frozen=True)
class Tool:
    name: str
    description: str = ""
    parameters: Json = field(default_factory=lambda: {"type": "object", "properties": {}})
    strict: bool = False

    @cached_property
    def size(self) -> int:
        """Roughly, in bytes, as a request carries it."""
        return len(encode([self.name, self.description, self.parameters])) + 55


@dataclass(frozen=True)
class Result:
    """What a tool returned. Several parts are sent as a list of text blocks."""

    call_id: Any
    parts: Sequence[str]
    error: bool = False


@dataclass(frozen=True)
class Request:
    """One request. A field that is None is left out."""

    model: str = ""
    system: str = ""
    history: Sequence[Json] = ()
    tools: Sequence[Tool] = ()
    choice: Choice | None = None
    named: str = ""
    cap: int | None = None
    temperature: float | None = None
    effort: str | None = None
    stream: bool = False
    one_at_a_time: bool = False
    response_schema: Json | None = None


class Assembler(ABC):
    """Folds a stream's events into the body that an unstreamed reply would have had."""

    def __init__(self) -> None:
        self.ended = False
        """The terminal event has come."""
        self.faults: list[str] = []
        self.notes: list[str] = []

    @abstractmethod
    def add(self, event: Json) -> None: ...

    @abstractmethod
    def body(self) -> Json: ...

    def unnamed_event(self) -> None:  # noqa: B027
        """Called for an event with no `event:` line, which some dialects need."""

    def done_marker(self) -> None:  # noqa: B027
        """Called for `data: [DONE]`, which ends a stream in some dialects only."""

    def may_end(self) -> bool:
        """Whether a stream that closes here, between two events, is whole."""
        return self.ended


class Dialect(ABC):
    """One wire format. `__init__.py` registers each."""

    name: str
    path: str
    """Under the base URL."""
    history_key: str
    """The key of a request that holds the conversation."""
    cap_keys: tuple[str, ...]
    """The key that `encode` gives the token cap, then any that some servers want in its place."""
    headers: ClassVar[Mapping[str, str]] = {}

    @abstractmethod
    def encode(self, request: Request) -> Json: ...

    @abstractmethod
    def results(self, results: Sequence[Result]) -> list[Json]:
        """The history entries that answer a turn's calls."""

    @abstractmethod
    def recognises(self, payload: Json) -> bool:
        """Whether a body or a stream's event is in this dialect."""

    @abstractmethod
    def is_reply(self, body: Json) -> bool:
        """Whether a body is a whole reply in this dialect, and not just one event of a stream."""

    @abstractmethod
    def read(self, body: Json) -> Reply: ...

    @abstractmethod
    def assembler(self) -> Assembler: ...

    @abstractmethod
    def call_entries(self, turn: list[Json]) -> list[tuple[Json, str]]:
        """Each call in a turn, with the key that holds its id."""

    def say(self, role: str, text: str) -> Json:
        return {"role": role, "content": text}


def present(**fields: Any) -> Json:
    return {key: value for key, value in fields.items() if value is not None}


def content_of(result: Result, kind: str) -> str | list[Json]:
    if len(result.parts) == 1:
        return result.parts[0]
    return [{"type": kind, "text": part} for part in result.parts]


def text_in(content: Any) -> str:
    """The text of a string, or of a list of text blocks."""
    return as_text(content) or "".join(as_text(part.get("text")) for part in as_dicts(content))


def parses(text: str) -> bool:
    try:
        loads(text)
    except ValueError:
        return False
    return True


def _is_unfinished(text: str) -> bool:
    """Whether the text is sound JSON as far as it goes."""
    try:
        loads(text)
    except json.JSONDecodeError as error:
        return error.pos == len(text) or error.msg.startswith("Unterminated")
    except ValueError:
        pass
    return False


def fragment_fault(fragments: Sequence[str]) -> str | None:
    """How argument fragments went wrong, where the fragments themselves show it."""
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
