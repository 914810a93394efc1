"""Limits how many requests are in flight, and how often they are sent."""

import asyncio
import time
from collections import deque


class Limit:
    """A semaphore whose size halves on overload, and grows back slowly as requests succeed."""

    def __init__(self, maximum: int, initial: int, growth: int = 2) -> None:
        """Starts the size at `initial`. Until an overload, each round multiplies it by `growth`."""
        self.size = float(min(maximum, initial))
        self._maximum, self._growth = maximum, growth
        self._overloaded = False
        self._in_flight = 0
        self._waiting: deque[asyncio.Future[None]] = deque()

    def shrink(self) -> None:
        """Halves the size. Call it while the refused request still counts as in flight."""
        self.size = max(1, min(self.size, self._in_flight / 2))
        self._overloaded = True

    @property
    def is_shared(self) -> bool:
        """Returns whether more than one request is in flight."""
        return self._in_flight > 1

    def serialize(self) -> None:
        """Allows only one request at a time from now on."""
        self.size = self._maximum = 1

    def grow(self) -> None:
        step = 1 / self.size if self._overloaded else self._growth - 1
        self.size = min(self._maximum, self.size + step)

    async def __aenter__(self) -> None:
        waiter = asyncio.get_running_loop().create_future()
        self._waiting.append(waiter)
        self._admit()
        try:
            await waiter
        except asyncio.CancelledError:
            if not waiter.cancelled():
                await self.__aexit__()
            raise

    async def __aexit__(self, *_: object) -> None:
        self._in_flight -= 1
        self._admit()

    def _admit(self) -> None:
        while self._waiting and self._in_flight + 1 <= self.size:
            if not (waiter := self._waiting.popleft()).cancelled():
                self._in_flight += 1
                waiter.set_result(None)


class RateLimit:
    """Allows at most `maximum` requests in any `seconds`."""

    def __init__(self, maximum: int, seconds: float) -> None:
        self._seconds = seconds
        self._times: deque[float] = deque(maxlen=maximum)

    def reserve(self) -> float:
        """Reserves the earliest allowed time for a request, and returns the seconds until then."""
        now = time.monotonic()
        full = len(self._times) == self._times.maxlen
        self._times.append(max(now, self._times[0] + self._seconds) if full else now)
        return self._times[-1] - now
