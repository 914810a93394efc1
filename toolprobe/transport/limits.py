"""How many requests may be in flight, and how often."""

import asyncio
import time
from collections import deque


class Limit:
    """A semaphore that halves when its owner is overloaded, and creeps back as requests succeed."""

    def __init__(self, most: int, first: int | None = None) -> None:
        """From a size of `first`, it doubles with each round of requests until it is overloaded."""
        self.size = float(min(most, first or most))
        self._most = most
        self._overloaded = False
        self._held = 0
        self._waiting: deque[asyncio.Future[None]] = deque()

    def shrink(self) -> None:
        """Called while the refused request still holds its place."""
        self.size = max(1, min(self.size, self._held / 2))
        self._overloaded = True

    def grow(self) -> None:
        self.size = min(self._most, self.size + (1 / self.size if self._overloaded else 1))

    async def __aenter__(self) -> None:
        turn = asyncio.get_running_loop().create_future()
        self._waiting.append(turn)
        self._admit()
        try:
            await turn
        except asyncio.CancelledError:
            if not turn.cancelled():
                await self.__aexit__()
            raise

    async def __aexit__(self, *_: object) -> None:
        self._held -= 1
        self._admit()

    def _admit(self) -> None:
        while self._waiting and self._held + 1 <= self.size:
            if not (turn := self._waiting.popleft()).cancelled():
                self._held += 1
                turn.set_result(None)


class RateLimit:
    """At most `most` requests in any `seconds`."""

    def __init__(self, most: int, seconds: float) -> None:
        self._seconds = seconds
        self._booked: deque[float] = deque(maxlen=most)

    def book(self) -> float:
        """Takes the next free moment, and returns the seconds until it."""
        now = time.monotonic()
        full = len(self._booked) == self._booked.maxlen
        self._booked.append(max(now, self._booked[0] + self._seconds) if full else now)
        return self._booked[-1] - now
