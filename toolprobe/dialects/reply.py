"""Defines a decoded reply, in a form that is the same for every dialect."""

from dataclasses import dataclass, field
from typing import Any, Literal

from toolprobe.jsondata import Json, as_count, as_dict, as_text, dumps, loads_envelope


@dataclass(frozen=True)
class Call:
    """A tool call, with each part as the wire carried it."""

    id: Any
    name: str
    arguments: Any
    encoded: bool = True
    """Whether the arguments should be JSON text, as opposed to a value that is already parsed."""

    @property
    def text(self) -> str:
        return self.arguments if isinstance(self.arguments, str) else dumps(self.arguments)


@dataclass(frozen=True)
class Failure:
    """An error that the server sent (`error`), or the way in which its reply did not arrive."""

    kind: Literal["error", "unreachable", "reset", "timeout", "garbled", "blank", "too-large"]
    message: str
    status: int = 0
    """The error's own status where it gives one inside an HTTP 200."""
    codes: str = ""
    """The machine-readable words: code, type, parameter and the like."""
    metadata: Json = field(default_factory=dict)


@dataclass(frozen=True)
class Usage:
    prompt: int | None = None
    output: int | None = None
    reasoning: int | None = None
    cost: float | None = None


@dataclass
class Reply:
    text: str = ""
    reasoning: str = ""
    calls: list[Call] = field(default_factory=list)
    finish: str | None = None
    stop: Literal["calls", "length", "filtered", "malformed"] | None = None
    """What the finish reasons mean, where that is anything but an ordinary end."""
    turn: list[Json] = field(default_factory=list)
    """The assistant's turn, ready to be sent back."""
    usage: Usage = Usage()
    provider: str = ""
    tier: str = ""
    plugins: list[str] = field(default_factory=list)
    error: Failure | None = None
    streamed: bool = False
    stream_faults: list[str] = field(default_factory=list)
    """Deltas that give an ordinary client the wrong call."""
    notes: list[str] = field(default_factory=list)
    """Deviations that an ordinary client survives."""


def error_in(body: Json, status: int) -> Failure:
    """Reads any of the error shapes that servers use."""
    error = body.get("error")
    fields = error if isinstance(error, dict) else body
    metadata = as_dict(fields.get("metadata"))
    message = _message(body)
    if raw := metadata.get("raw"):
        message += f": {_message(raw)}"
    if status < 400:
        inner = (_status(fields.get(key)) for key in ("code", "status_code", "status"))
        status = next(filter(None, inner), 0)
    codes = [fields.get(key) for key in ("code", "type", "error_type", "param")]
    codes += [body.get("error_type"), metadata.get("error_type"), dumps(raw) if raw else None]
    codes += [as_dict(fields.get("details")).get("error_code")]
    return Failure("error", message, status, " ".join(map(as_text, codes)), metadata)


def _status(code: Any) -> int:
    number = int(code) if as_text(code).isdecimal() and len(code) == 3 else as_count(code) or 0
    return number if 400 <= number < 600 else 0


def _message(value: Any, depth: int = 0) -> str:
    """Finds the innermost message, since gateways wrap a provider's JSON error in a string."""
    if depth > 6:
        return dumps(value)
    if isinstance(value, str):
        try:
            parsed = loads_envelope(value)
        except ValueError:
            return value.strip()
        return _message(parsed, depth + 1) if isinstance(parsed, dict | list) else value
    if isinstance(value, list) and len(value) == 1:
        return _message(value[0], depth + 1)
    fields = as_dict(value)
    keys = ("message", "error") if isinstance(fields.get("error"), str) else ("error", "message")
    for key in (*keys, "detail", "msg"):
        if fields.get(key) and "loc" not in fields:
            return _message(fields[key], depth + 1)
    return dumps(value)
