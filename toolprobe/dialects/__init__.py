"""Encodes and parses requests, and decodes replies, in the three wire formats, without I/O."""

from typing import Any

from toolprobe.dialects.base import Dialect
from toolprobe.dialects.chat import Chat
from toolprobe.dialects.messages import Messages
from toolprobe.dialects.responses import Responses
from toolprobe.jsondata import Json

DIALECTS: dict[str, Dialect] = {d.name: d for d in (Chat(), Messages(), Responses())}


def history_in(request: Json) -> Any:
    """Returns the conversation in a request's body, whatever its dialect."""
    keys = (dialect.history_key for dialect in DIALECTS.values())
    return next((request[key] for key in keys if key in request), None)


def dialect_of_request(body: Json) -> Dialect | None:
    """Returns the dialect that a request's body is written in, where the body shows it."""
    return next((d for d in reversed(DIALECTS.values()) if d.recognises_request(body)), None)
