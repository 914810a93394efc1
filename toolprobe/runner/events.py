"""What the engine tells whoever is watching."""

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
    """Those with work left."""
    estimate: Estimate
    cap: float


@dataclass(frozen=True)
class Progress:
    """A trial has finished, and with it perhaps a route."""

    share: float
    """Of the requests that were expected or of the money that was left, whichever goes faster."""
    cost: float | None
    route_outcome: Outcome | None = None


Event = Notice | Started | Progress
Watcher = Callable[[Event], None]


def ignore(event: Event) -> None:
    """The watcher of a run that nobody watches."""
