"""Decides which route starts next, and when."""

import asyncio
from collections import defaultdict, deque
from collections.abc import Awaitable, Callable, Mapping, Sequence

from toolprobe.engine.estimate import Estimate
from toolprobe.engine.line import Line
from toolprobe.engine.traffic import Traffic
from toolprobe.services.route import Route


class Scheduler:
    """Keeps as many routes at work as there are slots, so that started routes finish first.

    While the money is ample, the next route comes from the provider with the fewest at work,
    so a slow one cannot take every slot. Otherwise the cheapest goes next.
    """

    def __init__(self, traffic: Traffic, estimates: Mapping[str, Estimate]) -> None:
        self._traffic, self._estimates = traffic, estimates
        self._queues: defaultdict[str, deque[Route]] = defaultdict(deque)
        self._running: set[Line] = set()
        self._unstarted, self._waiting = 0.0, 0

    async def run(self, routes: Sequence[Route], work: Callable[[Line], Awaitable[None]]) -> None:
        traffic = self._traffic
        for each in sorted(routes, key=self._cost):
            self._queues[each.host].append(each)
        self._unstarted, self._waiting = sum(map(self._cost, routes)), len(routes)
        async with asyncio.TaskGroup() as tasks:
            while self._queues and not traffic.halt:
                route = self._next()
                if route and self._affordable(route):
                    self._take(route)
                    line = Line(traffic, route)
                    self._running.add(line)
                    traffic.awake[route.host] += 1
                    tasks.create_task(self._work(line, work))
                elif self._running:
                    traffic.changed.clear()
                    await traffic.changed.wait()
                elif route:
                    self._take(route)
                    traffic.budget.exhausted = True

    def _cost(self, route: Route) -> float:
        return self._estimates[route.id].expected

    def _take(self, route: Route) -> None:
        self._unstarted -= self._cost(route)
        self._waiting -= 1
        self._queues[route.host].popleft()
        if not self._queues[route.host]:
            del self._queues[route.host]

    async def _work(self, line: Line, work: Callable[[Line], Awaitable[None]]) -> None:
        try:
            await work(line)
        finally:
            self._running.remove(line)
            self._traffic.awake[line.route.host] -= 1
            self._traffic.changed.set()

    def _next(self) -> Route | None:
        traffic = self._traffic
        ample = 2 * self._unstarted <= traffic.budget.left
        awake, slots = traffic.awake.total(), traffic.overall.size
        # The last few share the slots with those before them, or they would run alone at the end.
        last = ample and slots > 1 and self._waiting <= slots / 2
        if awake + 1 > slots and not last:
            return None
        ready = [
            queue[0]
            for host, queue in self._queues.items()
            if traffic.awake[host] + 1 <= traffic.hosts[host].size
        ]
        return min(
            ready, key=lambda r: (traffic.awake[r.host] * ample, self._cost(r)), default=None
        )

    def _affordable(self, route: Route) -> bool:
        """Whether the route fits, and leaves the ones under way enough to finish."""
        left, estimate = self._traffic.budget.left, self._estimates[route.id]
        if not estimate.largest:
            return True
        # A route whose reservation can never fit is started all the same, to record why.
        if not self._running or estimate.largest > self._traffic.budget.cap:
            return estimate.expected <= left
        running = [(self._estimates[line.route.id], line.held) for line in self._running]
        # An estimate can be short by half, and the last request still needs its reservation.
        owed = sum(max(0, 2 * other.expected - held) for other, held in running)
        reserve = max(estimate.largest, *(min(other.largest, left / 2) for other, _ in running))
        return owed + 2 * estimate.expected + reserve <= left
