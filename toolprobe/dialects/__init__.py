"""The wire formats: pure encoders, and decoders that give one kind of `Reply`."""

from typing import Any

from toolprobe.dialects.base import Dialect
from toolprobe.dialects.chat import Chat
from toolprobe.dialects.messages import Messages
from toolprobe.dialects.responses import Responses
from toolprobe.jsondata import Json

DIALECTS: dict[str, Dialect] = {d.name: d for d in (Chat(), Messages(), Responses())}


def history_in(request: Json) -> Any:
    """The conversation in a request's body, whatever its dialect."""
    keys = (dialect.history_key for dialect in DIALECTS.values())
    return next((request[key] for key in keys if key in request), None)
