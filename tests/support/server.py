"""Serves the simulated service on loopback, with the faults that only a socket can have."""

import asyncio
import json
import socket
import struct
import threading
from contextlib import suppress
from dataclasses import dataclass, field
from urllib.parse import unquote

from toolprobe.demo.service import DemoService
from toolprobe.demo.turn import RawReply


@dataclass
class Reset(RawReply):
    """Breaks the connection with no reply."""

    status: int = 0
    body: str = ""


@dataclass
class Endless(RawReply):
    """Sends `body` again and again, `pause` seconds apart. With no body, it only stalls."""

    status: int = 200
    body: str = ""
    pause: float = 0.02


@dataclass
class SeenRequest:
    method: str
    target: str
    headers: dict
    data: bytes = field(repr=False)

    @property
    def body(self):
        return json.loads(self.data)


class Server:
    """`with Server(endpoints) as server:` serves `server.url`.

    `intercept(seen)` may return a `RawReply` to send in place of the service's own reply.
    """

    def __init__(self, endpoints, latency=0.0, intercept=None, remember=True):
        self.service = DemoService(endpoints)
        self.latency, self.intercept, self.remember = latency, intercept, remember
        self.seen = []
        self.connections = self.in_flight = self.most_in_flight = 0

    def posts(self, tag=None):
        """The bodies of the paid requests, or of those pinned to one tag."""
        bodies = [seen.body for seen in self.seen if seen.method == "POST"]
        return [body for body in bodies if tag is None or body["provider"]["only"] == [tag]]

    def __enter__(self):
        listener = socket.create_server(("127.0.0.1", 0), backlog=1024)
        self.url = f"http://127.0.0.1:{listener.getsockname()[1]}/api/v1"
        self._loop, self._stop = asyncio.new_event_loop(), asyncio.Event()
        self._thread = threading.Thread(target=self._run, args=[listener], daemon=True)
        self._thread.start()
        return self

    def __exit__(self, *_):
        self._loop.call_soon_threadsafe(self._stop.set)
        self._thread.join()

    def _run(self, listener):
        async def serve():
            server = await asyncio.start_server(self._serve_connection, sock=listener, backlog=1024)
            await self._stop.wait()
            server.close()

        with asyncio.Runner(loop_factory=lambda: self._loop) as runner:
            runner.run(serve())

    async def _serve_connection(self, reader, writer):
        self.connections += 1
        ended = (asyncio.IncompleteReadError, ConnectionError, asyncio.CancelledError)
        try:
            with suppress(*ended):
                while await self._answer(await _read(reader), reader, writer):
                    pass
        finally:
            writer.close()

    async def _answer(self, seen, reader, writer):
        """Returns whether the connection can take another request."""
        if self.remember:
            self.seen.append(seen)
        path = unquote(seen.target.partition("?")[0])
        raw = self.intercept(seen) if self.intercept else None
        raw = raw or self.service.handle(seen.method, path, seen.data)
        if seen.method == "POST":
            self.in_flight += 1
            self.most_in_flight = max(self.most_in_flight, self.in_flight)
            await asyncio.sleep(self.latency)
            self.in_flight -= 1
        if isinstance(raw, Reset):
            linger = struct.pack("ii", 1, 0)
            writer.get_extra_info("socket").setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, linger)
            return False
        body = raw.body.encode(errors="backslashreplace")
        endless = isinstance(raw, Endless)
        headers = {"content-type": "application/json"}
        headers |= {"content-length": 10**12 if endless else len(body)} | raw.headers
        head = "".join(f"{name}: {value}\r\n" for name, value in headers.items())
        writer.write(f"HTTP/1.1 {raw.status} Status\r\n{head}\r\n".encode() + body)
        await writer.drain()
        while endless and not reader.at_eof():
            await asyncio.sleep(raw.pause)
            writer.write(body)
            await writer.drain()
        return not endless


async def _read(reader):
    first, *lines = (await reader.readuntil(b"\r\n\r\n")).decode().strip().split("\r\n")
    headers = {k.lower(): v.strip() for k, _, v in (line.partition(":") for line in lines)}
    method, target, _ = first.split(" ")
    data = await reader.readexactly(int(headers.get("content-length", 0)))
    return SeenRequest(method, target, headers, data)
