"""Defines a decoded reply, in a form that is the same for every dialect."""

import re
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

from toolprobe.jsondata import (
    Json,
    as_count,
    as_dict,
    as_dicts,
    as_document,
    as_list,
    as_text,
    dumps,
)

_RAW_CODE = re.compile(r'"(?:code|type|error_type|status)\\*": ?\\*"(\w+)')
_NO_CALL = re.compile(r"(?:^|: )tool choice is required, but (?:the )?model did not call", re.I)
LEGACY_CALL = "The call came in the old `function_call` field, and `tool_calls` is empty."


class Call(NamedTuple):
    """A tool call, with each part as the wire carried it."""

    id: Any
    name: str
    arguments: Any
    encoded: bool = True
    """Whether the arguments should be JSON text, as opposed to a value that is already parsed."""
    legacy: bool = False
    """Whether the call came in Chat's old `function_call` field."""
    needs_id: bool = True
    """False in a dialect whose results can answer the calls by their order."""

    @property
    def text(self) -> str:
        return self.arguments if isinstance(self.arguments, str) else dumps(self.arguments)


class Action(NamedTuple):
    """Output that is neither text nor a function call, such as a shell call or a web search."""

    type: str
    name: str = ""
    for_client: bool = False
    """Whether the client must act on it. Otherwise the server has already carried it out."""


@dataclass(frozen=True)
class Failure:
    """An error that the server sent (`error`), or the way in which its reply did not arrive."""

    kind: Literal[
        "error", "unreachable", "reset", "timeout", "garbled", "foreign", "blank", "too-large"
    ]
    message: str
    status: int = 0
    """The error's own status where it gives one inside an HTTP 200."""
    codes: str = ""
    """The machine-readable words, such as the code and the type."""
    metadata: Json = field(default_factory=dict)
    param: str = ""
    """The part of the request that the error points to, such as `tools.0.function`."""
    unquoted: str | None = None
    """The error's text without what it quotes from the request, once the request is known."""
    wrote: str | None = None
    """The model's text, where the error says that it wrote this in place of a required call."""
    is_web_page: bool = False
    """Whether the body was an HTML page, which comes from a proxy or firewall and not the API."""


class Usage(NamedTuple):
    prompt: int | None = None
    output: int | None = None
    reasoning: int | None = None
    cost: float | None = None

    @property
    def generated(self) -> int:
        """Returns the output tokens with the reasoning, which some servers count apart."""
        output, reasoning = self.output or 0, self.reasoning or 0
        return output + reasoning if reasoning > output else output


@dataclass
class Reply:
    text: str = ""
    reasoning: str = ""
    calls: list[Call] = field(default_factory=list)
    actions: list[Action] = field(default_factory=list)
    finish: str | None = None
    stop: Literal["calls", "length", "sequence", "filtered", "malformed", "abandoned"] | None = None
    """What the finish reasons mean, where that is anything but an ordinary end.

    `abandoned` means that the reason makes the official SDK stop without running the calls.
    """
    turn: list[Json] = field(default_factory=list)
    """The assistant's turn, ready to be sent back."""
    usage: Usage = field(default_factory=Usage)
    provider: str = ""
    tier: str = ""
    plugins: list[str] = field(default_factory=list)
    error: Failure | None = None
    streamed: bool = False
    is_one_event: bool = False
    """Whether the body is valid both as a whole reply and as a stream."""
    stream_faults: list[str] = field(default_factory=list)
    """Deltas that give an ordinary client the wrong call."""
    notes: list[str] = field(default_factory=list)
    """Deviations that an ordinary client survives."""

    @property
    def called(self) -> list[str]:
        """Returns the name of each tool, of any kind, that the client is asked to run."""
        others = [action.name or action.type for action in self.actions if action.for_client]
        return [call.name for call in self.calls] + others


def error_in(body: Json, status: int) -> Failure:
    """Reads any of the error shapes that servers use."""
    error = body.get("error")
    fields = error if isinstance(error, dict) else body
    # On /messages, OpenRouter puts its metadata beside the error and not inside it.
    metadata = as_dict(fields.get("metadata")) or as_dict(body.get("metadata"))
    message = _message(body)
    if raw := metadata.get("raw"):
        message += f": {_message(raw)}"
    if status < 400:
        inner = (_status(fields.get(key)) for key in ("code", "status_code", "status"))
        status = next(filter(None, inner), 0)
    codes = [fields.get(key) for key in ("code", "type", "error_type")]
    codes += [body.get("error_type"), metadata.get("error_type")]
    codes += _RAW_CODE.findall(dumps(raw))
    codes += [as_dict(fields.get("details")).get("error_code")]
    param = re.sub(r"\[(\d+)\]", r".\1", _field(body, "param") or _field(raw, "param"))
    words = " ".join(map(as_text, codes))
    # Groq turns a reply without a required call into an error, with the code of a malformed call.
    no_call = "tool_use_failed" in words and _NO_CALL.search(message)
    wrote = _field(body, "failed_generation") or _field(raw, "failed_generation")
    return Failure(
        "error", message, status, words, metadata, param, wrote=wrote if no_call else None
    )


def _field(value: Any, name: str, depth: int = 0) -> str:
    """Finds a field in an error or in the errors that it wraps. FastAPI's `param` is `loc`."""
    value = as_document(value)
    fields = next(iter(as_dicts(value)), as_dict(value))
    steps = [str(step) for step in as_list(fields.get("loc")) if step != "body" and name == "param"]
    if found := as_text(fields.get(name)) or ".".join(steps):
        return found
    inner = (fields[key] for key in ("error", "detail", "message") if key in fields and depth < 4)
    return next(filter(None, (_field(each, name, depth + 1) for each in inner)), "")


def _status(code: Any) -> int:
    number = int(code) if as_text(code).isdecimal() and len(code) == 3 else as_count(code) or 0
    return number if 400 <= number < 600 else 0


def _message(value: Any, depth: int = 0) -> str:
    """Finds the innermost message, since gateways wrap a provider's JSON error in a string."""
    if depth > 6:
        return dumps(value)
    if isinstance(value := as_document(value), str):
        return value.strip()
    if isinstance(value, list) and len(value) == 1:
        return _message(value[0], depth + 1)
    fields = as_dict(value)
    keys = ("message", "error") if isinstance(fields.get("error"), str) else ("error", "message")
    for key in (*keys, "detail", "msg"):
        if fields.get(key) and "loc" not in fields:
            return _message(fields[key], depth + 1)
    return dumps(value)
