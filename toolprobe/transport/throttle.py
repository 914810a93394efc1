"""What all the routes of a run share: the client, the limits, the budget, and when to stop."""

import asyncio
from collections import Counter, defaultdict
from collections.abc import Callable
from contextlib import suppress

from toolprobe.errors import ToolprobeError
from toolprobe.judge.causes import Finding
from toolprobe.store.writer import Writer
from toolprobe.transport import retries
from toolprobe.transport.budget import Budget
from toolprobe.transport.client import Client
from toolprobe.transport.limits import Limit, RateLimit

FREE_PER_MINUTE = 20
FIRST_AT_ONCE = 2
"""The requests that a provider gets before it has shown how it bills."""


class RunStopped(Exception):
    """The whole run is stopping, so the trial is dropped."""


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
        self.overall = Limit(concurrency)
        self.hosts: defaultdict[str, Limit] = defaultdict(lambda: Limit(concurrency, FIRST_AT_ONCE))
        self.free = RateLimit(FREE_PER_MINUTE, 61)
        self.barred: dict[str, Finding] = {}
        """The hosts, or `:free`, that are sent nothing further."""
        self.awake: Counter[str] = Counter()
        """By host, the routes under way that are not backing off."""
        self.given_up: Counter[str] = Counter()
        """By host, the requests that ran out of attempts since it last answered."""
        self.changed = asyncio.Event()
        """Set when another route may be able to start."""
        self.stop_reason: Finding | ToolprobeError | None = None
        self._stopped = asyncio.Event()

    def is_dead(self, host: str) -> bool:
        return self.given_up[host] >= retries.DEAD_HOST

    def stop(self, why: Finding | ToolprobeError) -> None:
        self.stop_reason = self.stop_reason or why
        self._stopped.set()
        self.changed.set()

    def check(self) -> None:
        if self.writer.error:
            self.stop(self.writer.error)
        if self.stop_reason:
            raise RunStopped

    async def back_off(self, host: str, seconds: float) -> None:
        """Sleeps, and lets another route work meanwhile."""
        self.awake[host] -= 1
        self.changed.set()
        try:
            with suppress(TimeoutError):
                await asyncio.wait_for(self._stopped.wait(), seconds)
        finally:
            self.awake[host] += 1
