"""Keeps the cost cap by reserving each request's worst-case cost before it is sent."""

import asyncio
from collections.abc import Callable

from toolprobe.dialects.reply import Reply
from toolprobe.services.headers import reported_cost
from toolprobe.services.route import Route
from toolprobe.store.records import Spending
from toolprobe.transport.client import Response


def bill(route: Route, response: Response, reply: Reply, worst: float | None) -> Spending:
    """Returns what one request cost. Without a bill, its worst case counts against the cap."""
    usage, kind = reply.usage, reply.error and reply.error.kind
    cost = reported_cost(response.headers) if usage.cost is None else usage.cost
    if cost is None and route.prices and usage.prompt is not None and usage.output is not None:
        cost = route.prices.of(usage.prompt, usage.generated)
    generated = reply.text or reply.calls or reply.reasoning
    if cost is None and kind in ("error", "unreachable", "blank") and not generated:
        cost = None if worst is None else 0
    if cost is not None:
        return Spending(1, cost, cost)
    if worst is None:
        return Spending(1, unpriced=1)
    return Spending(1, worst if kind in ("timeout", "too-large") else 0, worst)


class Budget:
    def __init__(self, cap: float, spending: Spending, log: Callable[[Spending], None]) -> None:
        """Starts a budget. `log` records each change to `spending`, so that it survives a crash."""
        self.cap = cap
        self.spending = spending
        self.exhausted = False
        self._log = log
        self._in_flight = 0
        self._reserved = self._headroom = 0.0
        self._settled = asyncio.Event()

    @property
    def left(self) -> float:
        """Returns the money left, without subtracting what is reserved for requests in flight."""
        return self.cap - self.spending.held + self._reserved

    async def reserve(self, worst: float | None, headroom: float = 0) -> bool:
        """Reserves the cost, waiting for other requests to settle. Returns False if it cannot.

        A request for whose `headroom` there is no money is still sent, but only on its own.
        """
        # A free request always fits. An unpriced one fits until the reported costs reach the cap.
        needed = worst or 1e-12
        while worst != 0 and self.spending.held + needed + self._headroom + headroom > self.cap:
            if not self._in_flight:
                if self.spending.held + needed <= self.cap:
                    break
                self.exhausted = True
                return False
            self._settled.clear()
            await self._settled.wait()
        self._in_flight += 1
        self._reserved += worst or 0
        self._headroom += headroom
        self._change(Spending(1, held=worst or 0))
        return True

    def settle(self, worst: float | None, actual: Spending, headroom: float = 0) -> None:
        self._in_flight -= 1
        self._headroom -= headroom
        self._reserved -= worst or 0
        held = actual.held - (worst or 0)
        self._change(Spending(actual.requests - 1, actual.billed, held, actual.unpriced))
        self._settled.set()

    def _change(self, change: Spending) -> None:
        self.spending.add(change)
        self._log(change)
