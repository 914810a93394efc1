"""The wire formats: pure encoders, and decoders that give one kind of `Reply`."""

from toolprobe.dialects.base import Dialect
from toolprobe.dialects.chat import Chat
from toolprobe.dialects.messages import Messages
from toolprobe.dialects.responses import Responses

DIALECTS: dict[str, Dialect] = {d.name: d for d in (Chat(), Messages(), Responses())}
