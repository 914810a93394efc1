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

INITIAL_HOST_LIMIT = 2
"""A provider starts with few requests at once, so that overbilling is caught early."""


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
    ) -> None:
        self.client, self.budget, self.writer, self.notify = client, budget, writer, notify
        self.overall_limit = Limit(concurrency)
        self.host_limits = defaultdict[str, Limit](lambda: Limit(concurrency, INITIAL_HOST_LIMIT))
        self.free_rate = RateLimit(FREE_PER_MINUTE, 61)
        self.blocked: dict[str, Finding] = {}
        """Why a host is sent nothing further. The key `:free` stands for all the free routes."""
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
            with suppress(TimeoutError):
                await asyncio.wait_for(self._stopped.wait(), seconds)
        finally:
            self.active_routes[host] += 1
