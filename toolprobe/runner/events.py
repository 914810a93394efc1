"""Defines the events through which a run reports its progress."""

from collections.abc import Callable
from dataclasses import dataclass

from toolprobe.judge.causes import Outcome
from toolprobe.planning.estimate import Estimate
from toolprobe.store.records import Plan


@dataclass(frozen=True)
class Notice:
    text: str


@dataclass(frozen=True)
class Started:
    run: str
    plan: Plan
    routes: int
    """The number of routes with work left."""
    estimate: Estimate
    cap: float


@dataclass(frozen=True)
class Progress:
    """Reports that a trial has finished, or a whole route if `route_outcome` is set."""

    share: float
    """The fraction used of the expected requests or of the budget, whichever is larger."""
    cost: float | None
    route_outcome: Outcome | None = None


@dataclass(frozen=True)
class Paused:
    """Reports that the whole run is waiting. It is repeated as a long wait runs down."""

    reason: str
    seconds: float
    """The time that is left."""


Event = Notice | Started | Progress | Paused
Watcher = Callable[[Event], None]


def ignore(event: Event) -> None:
    """Discards the event."""
