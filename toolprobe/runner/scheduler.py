"""Decides which route starts next, and when."""

import asyncio
import math
from collections import defaultdict, deque
from collections.abc import Awaitable, Callable, Mapping, Sequence
from itertools import accumulate

from toolprobe.planning.estimate import Estimate
from toolprobe.services.route import Route
from toolprobe.store.records import Trial
from toolprobe.transport.throttle import Throttle

Work = Callable[[Route], Awaitable[list[Trial]]]


class Scheduler:
    """Starts a route whenever a slot is free and the money left is enough to finish it.

    Each provider has a queue, cheapest first. The next route comes from the provider with the
    fewest active routes, so that a slow provider cannot take every slot.
    """

    def __init__(self, throttle: Throttle, estimates: Mapping[str, Estimate]) -> None:
        self._throttle, self._estimates = throttle, estimates
        self._queues: defaultdict[str, deque[Route]] = defaultdict(deque)
        self._queued = 0
        self._running: dict[str, float] = {}
        """The money set aside for each running route, by its id."""
        self._overrun = 0.0
        """The most that a finished route's requests cost, as a multiple of their estimate."""

    async def run(self, routes: Sequence[Route], work: Work) -> None:
        throttle, routes = self._throttle, sorted(routes, key=self._cost)
        for each in routes:
            self._queues[each.host].append(each)
        self._queued = len(routes)
        totals = zip(routes, accumulate(map(self._cost, routes)), strict=True)
        affordable = {each.id for each, total in totals if total <= throttle.budget.left}
        async with asyncio.TaskGroup() as tasks:
            while self._queued and not throttle.stop_reason:
                if not (route := self._next(affordable)):
                    throttle.changed.clear()
                    await throttle.changed.wait()
                    continue
                self._queues[route.host].popleft()
                self._queued -= 1
                if self._cost(route) > max(0, throttle.budget.left):
                    throttle.budget.exhausted = True
                    continue
                self._running[route.id] = self._allowance(route)
                throttle.active_routes[route.host] += 1
                tasks.create_task(self._run_route(route, work))

    def _next(self, affordable: set[str]) -> Route | None:
        """Returns the route to take from its queue now, or None to wait for the running ones."""
        throttle, active = self._throttle, self._throttle.active_routes
        slots = throttle.overall_limit.size
        # The last routes share the slots with those before them. A round of their own would leave
        # most slots idle. The limit on requests in flight still holds.
        is_last_round = self._queued + 1 <= slots
        if active.total() + 1 > slots and not is_last_round:
            return None
        heads = [queue[0] for queue in self._queues.values() if queue]
        # Timeouts count as spent, so a provider that is down gets only what the others leave.
        heads = [route for route in heads if not throttle.is_down(route.host)] or heads
        cheapest = min(heads, key=self._cost)
        if not self._running:
            return cheapest
        spare = max(0, throttle.budget.left - sum(self._running.values()))
        ready = [
            route
            for route in heads
            if (route.id in affordable or route is cheapest)
            and active[route.host] + 1 <= throttle.host_limits[route.host].size
            and self._allowance(route) <= spare
        ]
        return min(ready, key=lambda route: (active[route.host], self._cost(route)), default=None)

    def _cost(self, route: Route) -> float:
        return self._estimates[route.id].expected

    def _allowance(self, route: Route) -> float:
        """Returns the money to set aside for a route. Before any bill, that is its worst case."""
        estimate = self._estimates[route.id]
        if not (self._overrun and estimate.expected):
            return estimate.worst
        one_reservation = estimate.worst / estimate.requests
        return min(estimate.worst, estimate.expected * self._overrun + one_reservation)

    def _note_overrun(self, estimate: Estimate, trials: list[Trial]) -> None:
        answered = [trial for trial in trials if trial.outcome in ("pass", "fail")]
        if estimate.expected and (requests := sum(trial.requests for trial in answered)):
            # A reply with no bill keeps its whole reservation.
            cost = sum(math.inf if trial.cost is None else trial.cost for trial in answered)
            expected = estimate.expected * requests / estimate.requests
            self._overrun = max(1, self._overrun, cost / expected)

    async def _run_route(self, route: Route, work: Work) -> None:
        try:
            self._note_overrun(self._estimates[route.id], await work(route))
        finally:
            del self._running[route.id]
            self._throttle.active_routes[route.host] -= 1
            self._throttle.changed.set()
