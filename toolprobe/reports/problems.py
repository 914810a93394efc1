"""Groups the results that went wrong in the same way, and puts the most urgent first."""

from collections.abc import Sequence
from dataclasses import dataclass

from toolprobe.judge.attribution import STRICTER_HELPS
from toolprobe.judge.causes import OUTCOMES, Cause
from toolprobe.reports.wording import unsuccessful
from toolprobe.results.models import ProbeResult, RouteResult


@dataclass(frozen=True)
class Problem:
    """Probes of one route that went wrong in the same way."""

    route: RouteResult
    probes: list[ProbeResult]

    @property
    def cause(self) -> str:
        return self.probes[0].cause or Cause.UNFINISHED

    @property
    def urgency(self) -> tuple[int, int, bool]:
        """Ranks regressions first, then failures before inconclusive results, then gating ones."""
        first = self.probes[0]
        rank = {"regression": 0, "unjudged": 1, "known": 3}.get(first.baseline or "", 2)
        return rank, OUTCOMES.index(first.outcome), not first.gating


def problems_of(routes: list[RouteResult]) -> list[Problem]:
    """Groups each route's similar results, and puts the most urgent first."""
    grouped: dict[object, Problem] = {}
    for route in routes:
        for probe in unsuccessful(route):
            key = (route.route, probe.cause, _detail_key(probe), probe.gating, probe.baseline)
            grouped.setdefault(key, Problem(route, [])).probes.append(probe)
    return sorted(grouped.values(), key=lambda problem: problem.urgency)


def _detail_key(probe: ProbeResult) -> str:
    """Returns the part of the detail to group by, since the rest may hold a request id."""
    if probe.outcome == "inconclusive":
        return ""
    return probe.detail[:60] if probe.cause == Cause.SCHEMA_REJECTED else probe.detail


def by_cause(problems: Sequence[Problem]) -> list[list[Problem]]:
    """Groups problems by cause, keeping apart regressions and those that a retry helped."""
    groups: dict[tuple[str, bool, bool], list[Problem]] = {}
    for problem in problems:
        first = problem.probes[0]
        key = problem.cause, first.baseline == "regression", first.detail.startswith(STRICTER_HELPS)
        groups.setdefault(key, []).append(problem)
    return sorted(groups.values(), key=lambda group: (group[0].urgency, -len(group)))
