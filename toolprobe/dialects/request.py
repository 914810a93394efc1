"""Defines a request that toolprobe writes, in a form that every dialect can encode."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from functools import cached_property
from typing import Any, Literal, NamedTuple

from toolprobe.jsondata import Json, as_dicts, as_text, encode

Choice = Literal["auto", "required", "named", "none"]
Setting = Literal[
    "cap", "temperature", "effort", "stream", "choice", "one_at_a_time", "response_schema"
]
"""The fields of `Request` that can be changed in a body that is already written."""


class Capability(StrEnum):
    """Something that a probe may test, and that some dialects cannot express."""

    CHOICE = "a forced or forbidden call"
    ONE_AT_A_TIME = "a limit of one call at a time"
    STRICT = "a strict tool"
    SYSTEM_MESSAGE = "a system message inside the history"
    USER_PARTS = "a message in several parts"
    RESULT_PARTS = "a result in several parts"
    ANY_ORDER = "results in another order than their calls"


@dataclass(frozen=True)
class Tool:
    name: str
    description: str = ""
    parameters: Json = field(default_factory=lambda: {"type": "object", "properties": {}})
    strict: bool = False
    namespace: Json | None = None
    """The name and description of the tool's group. Only Responses can send it."""

    @cached_property
    def size(self) -> int:
        """Returns roughly how many bytes the tool adds to a request."""
        return len(encode([self.name, self.description, self.parameters])) + 55


class Result(NamedTuple):
    """What a tool returned. Several parts are sent as a list of text blocks."""

    call_id: Any
    parts: Sequence[str]
    error: bool = False
    image: bytes | None = None
    """A PNG that follows the text."""
    name: str = ""
    """The tool's name, which a dialect needs if its calls may have no id."""


class Request(NamedTuple):
    """One request. A field that is None is left out of the body."""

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


def text_in(content: Any) -> str:
    """Returns the text of a string, or of a list of text blocks."""
    return as_text(content) or "".join(as_text(part.get("text")) for part in as_dicts(content))
