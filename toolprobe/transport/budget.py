"""Keeps the cost cap by reserving each request's worst-case cost before it is sent."""

import asyncio
from collections.abc import Callable

from toolprobe.dialects.reply import Reply
from toolprobe.services.route import Route
from toolprobe.services.service import reported_cost
from toolprobe.store.records import Spending
from toolprobe.text import dollars
from toolprobe.transport.client import Response
from toolprobe.transport.reservations import Reservation

_GATEWAY_TIMEOUTS = (408, 504, 524)
"""With these statuses a gateway gave up waiting, and the model may still have run."""


def reported(response: Response, reply: Reply) -> float | None:
    """Returns what the server says that a request cost, if it says."""
    return reported_cost(response.headers) if reply.usage.cost is None else reply.usage.cost


def bill(route: Route, response: Response, reply: Reply, worst: float | None) -> Spending:
    """Returns what one request cost. Without a bill, its worst case counts against the cap."""
    usage, kind = reply.usage, reply.error and reply.error.kind
    cost = reported(response, reply)
    statuses = response.status, reply.error and reply.error.status
    if worst is not None and not cost and any(each in _GATEWAY_TIMEOUTS for each in statuses):
        return Spending(1, held=worst)
    if cost is None and usage.prompt is not None and usage.output is not None:
        if route.prices:
            cost = route.prices.of(usage.prompt, usage.generated)
        elif route.top_prices:
            return Spending(1, held=route.top_prices.of(usage.prompt, usage.generated))
    generated = reply.text or reply.calls or reply.reasoning
    if cost is None and kind in ("error", "unreachable", "blank") and not generated:
        cost = None if worst is None else 0
    if cost is not None:
        return Spending(1, cost, cost)
    if worst is None:
        return Spending(1, unpriced=1)
    return Spending(1, worst if kind in ("timeout", "too-large") and route.prices else 0, worst)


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

    @property
    def overrun(self) -> str:
        """Returns a sentence that says by how much the cap was exceeded, or an empty string."""
        if self.left >= -1e-9:
            return ""
        return (
            f"A request cost more than could be foreseen, and the cost cap of {dollars(self.cap)}"
            f" was exceeded by {dollars(-self.left)}. Nothing further was sent."
        )

    async def reserve(self, needed: Callable[[], Reservation]) -> Reservation | None:
        """Reserves a cost, waiting for other requests to settle. Returns None if it cannot.

        A request for whose headroom there is no money is still sent, but only on its own. `needed`
        is asked again after each wait, because a bill that came in may have changed the worst case.
        """
        while (wanted := needed()).amount != 0:  # A free request always fits.
            # One that only counts as free fits until the cap is reached.
            total = self.spending.held + (wanted.amount or 1e-12)
            if total + (self._headroom + wanted.headroom if self._in_flight else 0) <= self.cap:
                break
            if not self._in_flight:
                self.exhausted = True
                return None
            self._settled.clear()
            await self._settled.wait()
        self._in_flight += 1
        self._reserved += wanted.amount or 0
        self._headroom += wanted.headroom
        self._change(Spending(1, held=wanted.amount or 0))
        return wanted

    def settle(self, reserved: Reservation, actual: Spending) -> None:
        self._in_flight -= 1
        self._headroom -= reserved.headroom
        self._reserved -= reserved.amount or 0
        held = actual.held - (reserved.amount or 0)
        self._change(Spending(actual.requests - 1, actual.billed, held, actual.unpriced))
        self._settled.set()

    def _change(self, change: Spending) -> None:
        self.spending.add(change)
        self._log(change)
