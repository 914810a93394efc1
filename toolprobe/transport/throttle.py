"""Holds what all the routes of a run share: the client, limits, budget and reason to stop."""

import asyncio
from collections import Counter, defaultdict
from collections.abc import Callable
from contextlib import suppress

from toolprobe.errors import ToolprobeError
from toolprobe.judge.causes import Finding
from toolprobe.services.openrouter import FREE_PER_MINUTE
from toolprobe.store.writer import Writer
from toolprobe.transport import retries
from toolprobe.transport.budget import Budget
from toolprobe.transport.client import Client
from toolprobe.transport.limits import Limit, RateLimit
from toolprobe.transport.pauses import Countdown, Pauses, countdown_sentence
from toolprobe.transport.reservations import Reservations

# The run and each provider start with few requests at once, so that overbilling is caught early.
INITIAL_LIMIT = 4
INITIAL_HOST_LIMIT = 2


class RunStopped(Exception):
    """Drops the current trial, because the whole run is stopping."""


class Throttle:
    def __init__(
        self,
        client: Client,
        budget: Budget,
        writer: Writer,
        concurrency: int,
        notify: Callable[[str], None],
        countdown: Countdown | None = None,
        hosts: int = 1,
    ) -> None:
        """`hosts` is the run's number of providers. Without `countdown`, pauses are notices."""
        countdown = countdown or (lambda *pause: notify(countdown_sentence(*pause)))
        self.pauses = Pauses(hosts, self._pause, countdown)
        self.reservations = Reservations()
        self.client, self.budget, self.writer, self.notify = client, budget, writer, notify
        # The first bills rule out a fault of the whole service. Each provider has its own limit.
        self.overall_limit = Limit(concurrency, INITIAL_LIMIT, growth=4)
        self.host_limits = defaultdict[str, Limit](lambda: Limit(concurrency, INITIAL_HOST_LIMIT))
        self.free_rate = RateLimit(FREE_PER_MINUTE, 61)
        self.blocked: dict[str, Finding] = {}
        """Why a route or host is sent nothing further. The key `:free` means all free routes."""
        self.doubtful_apis: set[str] = set()
        """The dialects that the server may lack, and has not yet answered in."""
        self.active_routes: Counter[str] = Counter()
        """Counts each host's running routes, apart from those that are backing off."""
        self.failures: Counter[str] = Counter()
        """Counts each host's requests that ran out of attempts since it last answered."""
        self.changed = asyncio.Event()
        """Wakes the scheduler when another route may be able to start."""
        self.stop_reason: Finding | ToolprobeError | None = None
        self._stopped = asyncio.Event()

    def is_down(self, host: str) -> bool:
        return self.failures[host] >= retries.FAILURES_UNTIL_DOWN

    def stop(self, why: Finding | ToolprobeError) -> None:
        self.stop_reason = self.stop_reason or why
        self._stopped.set()
        self.changed.set()

    def check(self) -> None:
        """Raises `RunStopped` if the run is stopping."""
        if self.writer.error:
            self.stop(self.writer.error)
        if self.stop_reason:
            raise RunStopped

    async def back_off(self, host: str, seconds: float) -> None:
        """Sleeps, and frees the route's slot for another route meanwhile."""
        self.active_routes[host] -= 1
        self.changed.set()
        try:
            await self.sleep(seconds)
        finally:
            self.active_routes[host] += 1

    async def sleep(self, seconds: float) -> None:
        """Sleeps, but wakes early if the run stops."""
        with suppress(TimeoutError):
            await asyncio.wait_for(self._stopped.wait(), seconds)

    async def _pause(self, seconds: float) -> None:
        await self.sleep(seconds)
        self.check()
