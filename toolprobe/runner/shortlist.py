"""Tries routes from the cheapest up, until enough of them have proved reliable."""

import asyncio
from collections import deque

from toolprobe.planning.estimate import Estimator
from toolprobe.results import shortlist
from toolprobe.runner.scheduler import Work
from toolprobe.services.route import Route
from toolprobe.store.journal import Journal
from toolprobe.transport.throttle import Throttle


class ShortlistScheduler:
    """Runs only as many routes as are still wanted, and replaces each one that drops out."""

    def __init__(self, throttle: Throttle, journal: Journal) -> None:
        self._throttle, self._journal = throttle, journal
        self._estimator = Estimator(journal.plan)
        self._wanted = journal.plan.shortlist - len(shortlist.found(journal))
        self._running: list[Route] = []
        self._route_ended = asyncio.Event()

    async def run(self, routes: list[Route], work: Work) -> None:
        throttle, queue = self._throttle, deque(routes)
        async with asyncio.TaskGroup() as tasks:
            while queue and self._wanted > 0 and not throttle.stop_reason:
                needed = sum(map(self._cost_to_finish, [queue[0], *self._running]))
                if len(self._running) < self._wanted and needed <= max(0, throttle.budget.left):
                    self._running.append(queue[0])
                    tasks.create_task(self._run_route(queue.popleft(), work))
                elif self._running:
                    self._route_ended.clear()
                    await self._route_ended.wait()
                else:
                    throttle.budget.exhausted = True
                    break

    def _cost_to_finish(self, route: Route) -> float:
        return self._estimator.route(route, shortlist.passes_so_far(self._journal, route)).expected

    async def _run_route(self, route: Route, work: Work) -> None:
        await work(route)
        self._wanted -= shortlist.standing(self._journal, route) == "reliable"
        self._running.remove(route)
        self._route_ended.set()
