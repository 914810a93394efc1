"""Chooses which routes to try, and in what order, when the user selects none."""

import math
from collections import Counter

from toolprobe.results.comparison import deciding_verdict
from toolprobe.services.route import Route
from toolprobe.store import history
from toolprobe.suite.models import Suite

MOST_ROUTES = 10


def candidates(routes: list[Route], suite: Suite, known: history.Latest) -> list[Route]:
    """Ranks proven routes first, then cheap untested ones from varied providers, then the rest."""
    gating = [probe.id for probe in suite.probes if probe.gating is True]
    per_host: Counter[str] = Counter()

    def rank(route: Route) -> tuple[int, int]:
        verdicts = known.get(route.id, {})
        verdict = deciding_verdict(verdicts, gating)
        if verdict and verdict.outcome == "pass":
            return 0, -sum(each.outcome == "pass" for each in verdicts.values())
        if verdict or route.healthy is False:
            return 3 if verdict else 2, 0
        per_host[route.host] += 1
        return 1, per_host[route.host]

    by_price = sorted(routes, key=lambda r: r.prices.of(5, 1) if r.prices else math.inf)
    return sorted(by_price, key=rank)[:MOST_ROUTES]
