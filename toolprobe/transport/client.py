"""Sends HTTP requests. Every connection to a server is made here."""

import asyncio
import os
import re
import ssl
import time
import zlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from email.utils import parsedate_to_datetime
from functools import cached_property, lru_cache
from typing import Self
from urllib.parse import urlsplit
from urllib.request import getproxies, proxy_bypass

import httpx
import sniffio

from toolprobe.dialects.decoder import MAX_REPLY, Decoder
from toolprobe.dialects.reply import Failure, Reply
from toolprobe.dialects.view import View
from toolprobe.errors import ToolprobeError
from toolprobe.files import MEGABYTE
from toolprobe.jsondata import as_amount, encode
from toolprobe.judge.refusals import in_reply_to
from toolprobe.privacy.redact import Redactor
from toolprobe.services import SERVICES
from toolprobe.services.connection import FALLBACK_KEY, Credentials, url_of
from toolprobe.unpacking import TooLargeError, Unpacker
from toolprobe.version import __version__

CLOSE_WAIT = 0.25
"""Seconds to wait, after a stream's last event, for the close that frees its connection."""
_MAX_LISTING = 8 * MAX_REPLY
_CONNECT_TIMEOUT = 15.0
"""Connecting has its own deadline, because a request that never left cannot have been billed."""
_RETRY_DELAY = re.compile(rb'"retryDelay\\*"\s*:\s*\\*"(\d{1,9}(?:\.\d+)?)s')
"""Gemini gives its wait in the error's body, which may be inside a list or a gateway's string."""


class PreparedRequest:
    """A request that is ready to send."""

    def __init__(self, request: View, purpose: str) -> None:
        self.request, self.purpose = request, purpose
        self.path, body = request.dialect.to_wire(request.body)
        self.body = encode(body)


@dataclass(frozen=True)
class Response:
    status: int
    """The HTTP status, or zero if no response arrived."""
    headers: Mapping[str, str]
    """The names are in lower case."""
    body: bytes
    seconds: float
    failure: Failure | None
    """How the exchange broke off, if it did."""

    @property
    def timed_out(self) -> bool:
        return self.failure is not None and self.failure.kind == "timeout"

    @property
    def retry_after(self) -> float | None:
        if (milliseconds := as_amount(self.headers.get("retry-after-ms"))) is not None:
            return milliseconds / 1000
        value = self.headers.get("retry-after", "")
        if (seconds := as_amount(value)) is not None:
            return seconds
        if self.status >= 400 and (delay := _RETRY_DELAY.search(self.body)):
            return float(delay[1])
        try:
            return max(0, parsedate_to_datetime(value).timestamp() - time.time())
        except (ValueError, OverflowError):
            return None


class Client:
    """Keeps one httpx transport for each request in flight, since one shared pool scales badly.

    A transport follows no redirect, so a key goes nowhere but the base URL.
    """

    def __init__(self, credentials: Credentials, timeout: float) -> None:
        self.credentials = credentials
        self.connection = credentials.connection
        self.service = SERVICES[self.connection.service]
        self.redact = Redactor(credentials.secrets)
        self.timeout = timeout
        self._idle: list[httpx.AsyncBaseTransport] = []
        self._url = lru_cache(8)(httpx.URL)
        self._headers = lru_cache(8)(self._with_common_headers)

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        for transport in self._idle:
            await transport.aclose()

    async def get(self, path: str) -> Response:
        url = url_of(self.credentials.url, self.service.name, None, path)
        return await self._exchange("GET", url, None, self.service.headers(None), None)

    async def post(self, prepared: PreparedRequest) -> tuple[Response, Reply]:
        request, dialect = prepared.request, prepared.request.dialect
        strict = b'"strict"' in prepared.body and any(tool.strict for tool in request.tools)
        headers = self.service.headers(dialect.name, strict=strict)
        headers["Content-Type"] = "application/json"
        decoder = Decoder(dialect)
        url = url_of(self.credentials.url, self.service.name, dialect.name, prepared.path)
        # httpx pauses often. In a task of its own, it resumes without waking all of our callers.
        exchange = self._exchange("POST", url, prepared.body, headers, decoder)
        response = await asyncio.create_task(exchange)
        reply = decoder.close(response.status)
        if response.failure and not (reply.error and reply.error.kind == "error"):
            reply.error = response.failure
        if reply.error:
            reply.error = in_reply_to(reply.error, request.body)
        return response, reply

    @contextmanager
    def borrow_transport(self) -> Iterator[httpx.AsyncBaseTransport]:
        """Lends a transport for one request that the caller builds. It adds no header or key."""
        transport = self._idle.pop() if self._idle else self._new_transport()
        try:
            yield transport
        finally:
            self._idle.append(transport)

    async def _exchange(
        self,
        method: str,
        url: str,
        body: bytes | None,
        headers: dict[str, str],
        decoder: Decoder | None,
    ) -> Response:
        # httpx would otherwise work out which event loop this is, about 20 times for each request.
        sniffio.current_async_library_cvar.set("asyncio")
        started = time.monotonic()
        chunks: list[bytes] = []
        reply: httpx.Response | None = None
        failure, limit = None, MAX_REPLY if decoder else _MAX_LISTING
        transport = self._idle.pop() if self._idle else self._new_transport()
        try:
            merged = self._headers(*headers.items())
            request = httpx.Request(method, self._url(url), content=body, headers=merged)
            request.extensions["timeout"] = {"connect": _CONNECT_TIMEOUT}
            async with asyncio.timeout(self.timeout) as deadline:
                reply = await transport.handle_async_request(request)
                await _read(reply, limit, chunks, decoder, deadline)
        except TooLargeError:
            failure = Failure("too-large", f"The reply is larger than {limit // MEGABYTE} MB.")
        except TimeoutError:
            failure = Failure("timeout", f"The reply did not finish within {self.timeout:g} s.")
        except (
            httpx.ConnectError,
            httpx.ConnectTimeout,
            httpx.ProxyError,
            httpx.InvalidURL,
        ) as error:
            failure = Failure("unreachable", f"Cannot connect: {root_cause(error)}.")
        except (httpx.HTTPError, ssl.SSLError, zlib.error) as error:
            failure = Failure("reset", f"The connection broke: {root_cause(error)}.")
        finally:
            if reply is not None:
                with suppress(httpx.HTTPError):
                    await reply.aclose()
            self._idle.append(transport)
        return Response(
            status=reply.status_code if reply else 0,
            headers=dict(reply.headers.items()) if reply else {},
            body=b"".join(chunks),
            seconds=time.monotonic() - started,
            failure=None if decoder and decoder.ended else failure,
        )

    def _with_common_headers(self, *own: tuple[str, str]) -> httpx.Headers:
        key, headers = self.credentials.key, httpx.Headers(own)
        headers.update({"User-Agent": f"toolprobe/{__version__}"})
        headers.update({"Accept": "*/*", "Accept-Encoding": "identity"})
        headers.update(self.service.authorization(key) if key else {})
        headers.update(self.credentials.headers)
        return headers

    def _new_transport(self) -> httpx.AsyncBaseTransport:
        if self.connection.demo:
            return self._demo
        try:
            return httpx.AsyncHTTPTransport(verify=self._tls, proxy=self._proxy)
        except (ImportError, ValueError, OSError, httpx.InvalidURL) as error:
            reason = self.redact(str(error))
            raise ToolprobeError(f"Check the proxy and certificate settings: {reason}") from None

    @cached_property
    def _proxy(self) -> str | None:
        parts = urlsplit(self.connection.base_url)
        host = parts.hostname or ""
        if host in ("localhost", "::1") or host.startswith("127.") or proxy_bypass(parts.netloc):
            return None
        proxy = getproxies().get(parts.scheme) or getproxies().get("all")
        return proxy if not proxy or "://" in proxy else f"http://{proxy}"

    @cached_property
    def _tls(self) -> ssl.SSLContext:
        # Loading the certificates is slow, and plain HTTP needs none.
        plain = self.connection.base_url.startswith("http:") and not self._proxy
        return ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT) if plain else httpx.create_ssl_context()

    @cached_property
    def _demo(self) -> httpx.AsyncBaseTransport:
        from toolprobe.demo.transport import DemoTransport

        return DemoTransport()


class KeyRefusedError(ToolprobeError):
    def __init__(self, client: Client, detail: str, status: int | None = None) -> None:
        self.detail, self.status = detail, status
        variable, header = client.connection.key_variable, client.credentials.key_header
        remedy = f"Check {variable}." if variable else f"Set {FALLBACK_KEY}, or use --api-key-env."
        remedy = f"Check your {header} header." if header else remedy
        what = "refused the key" if client.credentials.key or header else "wants a key"
        super().__init__(f"{client.connection.base_url} {what} ({detail}). {remedy}")


async def _read(
    reply: httpx.Response,
    limit: int,
    chunks: list[bytes],
    decoder: Decoder | None,
    deadline: asyncio.Timeout,
) -> None:
    room, ended = limit, False
    assert isinstance(reply.stream, httpx.AsyncByteStream)
    unpacker = Unpacker(reply.headers.get("content-encoding", ""), limit)
    async for data in reply.stream:
        for chunk in unpacker.feed(data):
            chunks.append(chunk[:room])
            room -= len(chunk)
            if decoder:
                decoder.feed(chunk)
        if decoder and decoder.ended and not ended:
            ended = True
            deadline.reschedule(asyncio.get_running_loop().time() + CLOSE_WAIT)


def root_cause(error: BaseException) -> str:
    """Returns the message of the innermost error, which comes from the operating system."""
    reason = ""
    current: BaseException | None = error
    while current:
        if isinstance(current, BaseExceptionGroup):  # one error for each address of the host
            current = current.exceptions[0]
        code = current.errno if isinstance(current, ConnectionError) else None
        reason = os.strerror(code) if code else str(current) or reason
        current = current.__cause__ or current.__context__
    return (reason or type(error).__name__).rstrip(".")
