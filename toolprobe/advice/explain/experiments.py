"""Runs trials of changed requests, within a bound, and apart from the stored run's verdicts."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from pathlib import Path

from toolprobe.advice.explain.setup import Setup, Symptom
from toolprobe.engine.budget import Budget
from toolprobe.engine.client import Client
from toolprobe.engine.habits import Habits
from toolprobe.engine.line import Decided, Line
from toolprobe.engine.talk import Visit
from toolprobe.engine.traffic import Halted, Traffic
from toolprobe.engine.trial import run_trial
from toolprobe.errors import ToolprobeError
from toolprobe.judge.causes import Finding
from toolprobe.store.artifacts import Artifacts
from toolprobe.store.layout import safe_name
from toolprobe.store.records import Spending, Trial
from toolprobe.store.writer import Writer

MOST_REQUESTS = 250
_OUTAGES = ("rate-limited", "unavailable", "timeout")


class Stopped(Exception):
    """No more experiments can be run. The message says why."""


@dataclass(frozen=True)
class Result:
    trial: Trial
    bodies: list[bytes] = field(repr=False)

    @property
    def passed(self) -> bool:
        return self.trial.outcome == "pass"

    @property
    def symptom(self) -> Symptom | None:
        """None for a pass, and for a trial that shows nothing about the request."""
        if not self.trial.cause or not explainable(self.trial.outcome, self.trial.cause):
            return None
        return Symptom(self.trial.cause, any(who == "tool" for who, _ in self.trial.transcript))


def explainable(outcome: str, cause: str | None) -> bool:
    return outcome == "fail" or cause == "request-rejected"


class _Counted(Artifacts):
    """Keeps each request for the diff, and refuses one past the bound."""

    room = 0
    bodies: list[bytes]

    def request(self, body: bytes) -> None:
        if len(self.bodies) >= self.room:
            raise Decided(Finding("budget", f"The bound of {MOST_REQUESTS} requests was reached."))
        self.bodies.append(body)
        super().request(body)


class Experiments:
    def __init__(
        self, client: Client, folder: Path, cap: float, say: Callable[[str], None], *, called: bool
    ) -> None:
        """`called` says whether the route made any call in the stored run."""
        self.spending = Spending()
        self.writer = Writer()
        self._folder, self._called, self._trials = folder, called, 0
        budget = Budget(cap, self.spending, lambda _: None)
        self._traffic = Traffic(client, budget, self.writer, 1, say)
        self._line: Line | None = None

    async def trials(self, setup: Setup, label: str, most: int, *, expect: bool) -> list[Result]:
        """Up to `most`, ending at the first that does not go as expected. An outage is retried."""
        self._line = self._line or Line(self._traffic, setup.route)
        habits = replace(Habits.of(setup.route, setup.mode), has_called=self._called)
        habits = replace(habits, effort="none") if setup.reasoning_off else habits
        visit = Visit(self._line, setup.mode, habits)
        results = []
        for _ in range(most):
            result = await self._trial(visit, setup, label)
            if result.trial.cause in _OUTAGES and label != "other-dialect":
                result = await self._trial(visit, setup, label)
            results.append(result)
            if not (result.passed if expect else result.symptom):
                break
        return results

    async def _trial(self, visit: Visit, setup: Setup, label: str) -> Result:
        traffic = self._traffic
        self._trials += 1
        name = f"{self._trials:03}-{safe_name(label.replace('+', '-and-'))}"
        artifacts = _Counted(self._folder, name, self.writer, traffic.client.redact)
        artifacts.room, artifacts.bodies = MOST_REQUESTS - self.spending.requests, []
        try:
            trial, _ = await run_trial(visit, setup.case, artifacts)
            traffic.check()
        except Halted:
            if isinstance(traffic.halt, ToolprobeError):
                raise traffic.halt from None
            raise Stopped(traffic.halt.detail if traffic.halt else "") from None
        if trial.cause == "budget" or (trial.cause in _OUTAGES and not trial.requests):
            raise Stopped(trial.detail)
        return Result(trial, artifacts.bodies)
