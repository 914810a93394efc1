"""One request from a log, with its reply if the log has it, and the verdict on that reply."""

from dataclasses import dataclass
from functools import cached_property
from urllib.parse import urlsplit

from toolprobe.dialects import DIALECTS, dialect_of_request
from toolprobe.dialects.base import Dialect
from toolprobe.dialects.decoder import decode
from toolprobe.dialects.reply import Reply
from toolprobe.dialects.request import Request
from toolprobe.jsondata import Json
from toolprobe.judge.causes import Finding
from toolprobe.judge.exchange import judge_exchange
from toolprobe.judge.suspect import is_suspect


@dataclass(frozen=True)
class LoggedExchange:
    number: int
    """Its place among the log's exchanges, counted from 1."""
    body: Json
    url: str = ""
    """Where the request went, without any secret."""
    status: int | None = None
    response: bytes | None = None

    @cached_property
    def dialect(self) -> Dialect:
        path = urlsplit(self.url).path
        by_url = next((each for each in DIALECTS.values() if path.endswith(each.path)), None)
        return by_url or dialect_of_request(self.body) or DIALECTS["chat"]

    @cached_property
    def request(self) -> Request:
        return self.dialect.parse_request(self.body)

    @cached_property
    def reply(self) -> Reply | None:
        if self.response is None:
            return None
        return decode(self.dialect, self.response, self.status or 200)

    @cached_property
    def finding(self) -> Finding | None:
        return judge_exchange(self.request, self.reply) if self.reply else None

    @cached_property
    def suspect(self) -> bool:
        return self.reply is not None and is_suspect(self.request, self.reply)
