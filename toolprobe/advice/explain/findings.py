"""What `explain` found. `explain --json` prints these fields."""

from dataclasses import dataclass, field

from toolprobe.store.records import Plan


@dataclass(frozen=True)
class Fix:
    change: str
    """Two changes that work only together are joined by `+`."""
    detail: str
    passed: int
    trials: int
    diff: str
    artifacts: str


@dataclass(frozen=True)
class Tried:
    change: str
    detail: str
    passed: int
    trials: int
    cause: str | None
    _unsettled: bool


@dataclass
class Explanation:
    run: str
    route: str
    probe: str
    cause: str
    detail: str
    simulated: bool
    artifacts: str
    _plan: Plan
    repeated: int = 0
    """How often the unchanged request failed again."""
    flaky: bool = False
    evidence: str | None = None
    """The file of a request that failed."""
    fixes: list[Fix] = field(default_factory=list)
    tried: list[Tried] = field(default_factory=list)
    passing_routes: list[str] = field(default_factory=list)
    stopped: str | None = None
    """Why the search ended before it had an answer."""
    notes: list[str] = field(default_factory=list)
    requests: int = 0
    cost_usd: float | None = None

    @property
    def exit_code(self) -> int:
        return 0 if self.fixes else 3 if self.stopped else 1
