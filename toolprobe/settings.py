"""What the user asked `run` to do."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from toolprobe.errors import ToolprobeError
from toolprobe.judge.tally import needed
from toolprobe.services.selection import Selection


@dataclass(frozen=True)
class Options:
    """A field that is None was not given, and takes its default from the plan or the baseline."""

    suite: str | None = None
    tools: str | None = None
    probes: Sequence[str] = ()
    selection: Selection = field(default_factory=Selection)
    all_routes: bool = False
    require: str | None = None
    known_good: Sequence[str] = ()
    baseline: str | None = None
    dialect: str | None = None
    stream: bool | None = None
    reasoning: str | None = None
    trials: int = 1
    max_cost: float | None = None
    concurrency: int | None = None
    timeout: float | None = None
    results: Path = Path("results")

    def __post_init__(self) -> None:
        for name, value, least, most in (
            ("--trials", self.trials, 1, 1000),
            ("--concurrency", self.concurrency, 1, 1024),
            ("--timeout", self.timeout, 0.001, 86_400),
            ("--max-cost", self.max_cost, 0, 1e9),
            ("--max-price", self.selection.max_price, 0, 1e9),
        ):
            if value is not None and (math.isnan(value) or not least <= value <= most):
                raise ToolprobeError(f"{name} must be from {least:g} to {most:,.0f}, not {value}.")
        if self.require is not None:
            needed(self.require, 1)
        if self.suite and self.tools:
            raise ToolprobeError("--tools makes a suite of its own. Give a suite or --tools.")
        if self.baseline and self.require:
            raise ToolprobeError("--baseline accepts a run by what changed, so omit --require.")
