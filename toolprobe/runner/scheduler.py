"""Decides which route starts next, and when."""

import asyncio
from bisect import bisect_left
from collections import defaultdict, deque
from collections.abc import Awaitable, Callable, Mapping, Sequence

from toolprobe.planning.estimate import Estimate
from toolprobe.services.route import Route
from toolprobe.transport.sender import RouteSender
from toolprobe.transport.throttle import Throttle


class Scheduler:
    """Keeps as many routes at work as there are slots, so that started routes finish first.

    While the money is ample, the next route comes from the provider with the fewest at work,
    so a slow one cannot take every slot. Otherwise the cheapest goes next, unless its provider
    has a quarter of the slots and the money covers another provider's route as well.
    """

    def __init__(self, throttle: Throttle, estimates: Mapping[str, Estimate]) -> None:
        self._throttle, self._estimates = throttle, estimates
        self._queues: defaultdict[str, deque[Route]] = defaultdict(deque)
        self._running: set[RouteSender] = set()
        self._costs: list[float] = []
        """Of the routes that have not started, cheapest first."""
        self._unstarted = 0.0
        self._paid = self._foreseen = 0.0
        """What the finished routes cost, and how much of that their estimates covered."""

    async def run(
        self, routes: Sequence[Route], work: Callable[[RouteSender], Awaitable[None]]
    ) -> None:
        throttle = self._throttle
        for each in sorted(routes, key=self._cost):
            self._queues[each.host].append(each)
        self._costs = sorted(map(self._cost, routes))
        self._unstarted = sum(self._costs)
        async with asyncio.TaskGroup() as tasks:
            while self._queues and not throttle.stop_reason:
                route = self._next()
                if route and self._affordable(route):
                    self._take(route)
                    sender = RouteSender(throttle, route)
                    self._running.add(sender)
                    throttle.awake[route.host] += 1
                    tasks.create_task(self._work(sender, work))
                elif self._running:
                    throttle.changed.clear()
                    await throttle.changed.wait()
                elif route:
                    self._take(route)
                    throttle.budget.exhausted = True

    def _cost(self, route: Route) -> float:
        return self._estimates[route.id].expected

    def _take(self, route: Route) -> None:
        self._unstarted -= self._cost(route)
        del self._costs[bisect_left(self._costs, self._cost(route))]
        self._queues[route.host].popleft()
        if not self._queues[route.host]:
            del self._queues[route.host]

    async def _work(
        self, sender: RouteSender, work: Callable[[RouteSender], Awaitable[None]]
    ) -> None:
        try:
            await work(sender)
        finally:
            self._running.remove(sender)
            self._paid += sender.held
            self._foreseen += min(sender.held, self._cost(sender.route))
            self._throttle.awake[sender.route.host] -= 1
            self._throttle.changed.set()

    def _next(self) -> Route | None:
        throttle = self._throttle
        ample = 2 * self._unstarted <= throttle.budget.left
        awake, slots = throttle.awake.total(), throttle.overall.size
        # The last few share the slots with those before them, or they would run alone at the end.
        last = ample and slots > 1 and len(self._costs) <= slots / 2
        if awake + 1 > slots and not last:
            return None
        heads = [queue[0] for queue in self._queues.values()] if ample else self._covered()
        ready = [r for r in heads if throttle.awake[r.host] + 1 <= throttle.hosts[r.host].size]
        share = 1 if ample else max(1, slots // 4)
        return min(
            ready, key=lambda r: (throttle.awake[r.host] // share, self._cost(r)), default=None
        )

    def _covered(self) -> list[Route]:
        """Each provider's next route, unless it would take the money of a cheaper one."""
        queues = self._queues
        # Timeouts count as spent, so a dead provider gets only what the others leave.
        alive = {host for host in queues if not self._throttle.is_dead(host)} or set(queues)
        put_off = sum(self._cost(r) for host in queues.keys() - alive for r in queues[host])
        left = self._throttle.budget.left - self._owed(1) + put_off
        heads = [queue[0] for host, queue in queues.items() if host in alive]
        dearest = min(map(self._cost, heads))
        for cost in self._costs:
            if (left := left - cost) < 0:
                break
            dearest = max(dearest, cost)
        return [route for route in heads if self._cost(route) <= dearest]

    def _owed(self, margin: float) -> float:
        """What the routes under way need to finish, at `margin` times their estimates."""
        return sum(
            max(0, margin * self._cost(sender.route) - sender.held) for sender in self._running
        )

    def _margin(self) -> float:
        """An estimate can be short by half, or by as much as this run's have been."""
        paid = self._paid + sum(sender.held for sender in self._running)
        covered = self._foreseen + sum(min(x.held, self._cost(x.route)) for x in self._running)
        return 1 + (paid / covered if covered else 1)

    def _affordable(self, route: Route) -> bool:
        """Whether the route fits, and leaves the ones under way enough to finish."""
        left, estimate = self._throttle.budget.left, self._estimates[route.id]
        if not estimate.largest:
            return True
        if estimate.smallest > left:  # it can send nothing, and is started to record why
            return estimate.expected <= left
        if not self._running:  # once one has run out halfway, the next must have room to finish
            last = estimate.largest * self._throttle.budget.exhausted
            return max(estimate.expected, estimate.expected / 2 + last) <= left
        # The last request still needs its reservation.
        others = (self._estimates[sender.route.id].largest for sender in self._running)
        reserve, margin = max(estimate.largest, min(max(others), left / 2)), self._margin()
        return self._owed(margin) + margin * estimate.expected + reserve <= left
