"""Holds a reply back from the agent, and keeps the agent's stream open in the meantime."""

import asyncio
from contextlib import suppress
from urllib.parse import quote

from toolprobe.dialects.decoder import MAX_REPLY, Decoder
from toolprobe.dialects.reply import Reply
from toolprobe.dialects.view import View
from toolprobe.jsondata import as_dict, loads_envelope
from toolprobe.proxy.capture import body_text
from toolprobe.proxy.forwarding import Message, Send
from toolprobe.transport.client import CLOSE_WAIT

KEEP_ALIVE_SECONDS = 0.5
STATUS_WAIT = 1.5
"""How long a stream waits for the server's status. Once it has begun, its status is 200."""
MAX_SILENCE = 600.0
"""Keep-alives stop the agent from timing out, so a server that is silent this long has failed."""


class Held:
    """Receives one route's reply in the agent's place. A reply too large to judge is let go."""

    def __init__(self, agent: "Agent", route: str) -> None:
        self.agent, self.route = agent, route
        self.status, self.body, self.is_released = 0, bytearray(), False
        self.headers: list[tuple[bytes, bytes]] = []
        self.decoder = Decoder(agent.request.dialect)
        self.deadline = asyncio.timeout(MAX_SILENCE if agent.holds else None)

    @property
    def unpacked(self) -> bytes:
        """Returns the body, which a server may compress although it was asked not to."""
        encoding = dict(self.headers).get(b"content-encoding")
        return body_text(self.body, encoding.decode()).encode() if encoding else bytes(self.body)

    async def send(self, message: Message) -> None:
        chunk = message.get("body", b"")
        if "status" in message:
            self.status, self.headers = message["status"], message["headers"]
            self.agent.may_begin |= self.status == 200
        if len(self.body) <= MAX_REPLY:
            self.body += chunk
            self.decoder.feed(chunk)
        if self.is_released:
            await self.agent.write(chunk)
        elif not self.agent.holds or len(self.body) > MAX_REPLY:
            self.deadline.reschedule(None)
            await self.agent.release(self, None)
        elif not self.deadline.expired():
            wait = CLOSE_WAIT if self.decoder.ended else MAX_SILENCE
            self.deadline.reschedule(asyncio.get_running_loop().time() + wait)


class Agent:
    """The connection to the agent, which gets keep-alives and then exactly one reply."""

    def __init__(self, request: View, send: Send, *, holds: bool) -> None:
        self.request, self._send, self.holds = request, send, holds
        self.may_begin = False
        """Whether the stream may begin, because a route has sent a 200 or has failed."""
        self._has_begun = self._has_reply = False

    async def keep_alive(self) -> None:
        dialect, waited = self.request.dialect, 0.0
        while self.holds and self.request.stream:
            await asyncio.sleep(KEEP_ALIVE_SECONDS)
            waited += KEEP_ALIVE_SECONDS
            if self._has_reply:
                return
            if self.may_begin or waited >= STATUS_WAIT:
                await self._begin(200, [(b"content-type", dialect.stream_type.encode())])
                await self.write(dialect.keep_alive)

    async def release(self, held: Held, reply: Reply | None) -> None:
        """Sends what has arrived of a reply. In a stream that has begun, an error is an event."""
        held.is_released = self._has_reply = True
        if not self._has_begun:
            route = quote(held.route, safe="/@:~", errors="replace").encode()
            await self._begin(held.status, [*held.headers, (b"x-toolprobe-route", route)])
            await self.write(bytes(held.body))
        elif reply and reply.error and not reply.streamed:
            error = {"message": reply.error.message, "code": reply.error.status or 502}
            with suppress(ValueError):
                error |= as_dict(as_dict(loads_envelope(held.unpacked.decode())).get("error"))
            await self.write(self.request.dialect.error_event(error))
        else:
            await self.write(held.unpacked)

    async def write(self, chunk: bytes) -> None:
        await self._send({"type": "http.response.body", "body": chunk, "more_body": True})

    async def _begin(self, status: int, headers: list[tuple[bytes, bytes]]) -> None:
        if not self._has_begun:
            self._has_begun = True
            await self._send({"type": "http.response.start", "status": status, "headers": headers})
