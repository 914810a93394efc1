"""Compares earlier verdicts with later ones. Nothing here reads or writes a file."""

from collections.abc import Iterable, Mapping, Sequence

from toolprobe.judge import gate
from toolprobe.judge.causes import Cause, Outcome
from toolprobe.results.models import BaselineStatus, Comparison, ProbeResult, RouteResult
from toolprobe.store.records import Baseline, Change
from toolprobe.store.rows import Verdict
from toolprobe.suite.builtin import ROUND_TRIPS


def compare(before: Iterable[Verdict], after: Iterable[Verdict]) -> tuple[list[Change], int]:
    """Returns the verdicts that changed, and the number that had no earlier verdict."""
    was, now = (
        {(v.route, v.probe): str(v.cause or "pass") for v in run} for run in (before, after)
    )
    changed = [key for key in now if key in was and was[key] != now[key]]
    return [Change(*key, was[key], now[key]) for key in changed], len(now.keys() - was.keys())


def deciding_verdict(verdicts: Mapping[str, Verdict], probes: Iterable[str]) -> Verdict | None:
    """Returns the first failure among the probes, or the oldest pass if all of them passed."""
    found = [verdicts.get(probe) for probe in probes]
    known = list(filter(None, found))
    oldest = min(known, key=lambda verdict: verdict.at) if known and all(found) else None
    return next((verdict for verdict in known if verdict.outcome == "fail"), oldest)


def basic_verdict(verdicts: Mapping[str, Verdict]) -> Verdict | None:
    """Returns the latest basic round trip, or a basic call that failed in that run or since."""
    trips = [verdicts[probe] for probe in ROUND_TRIPS if probe in verdicts]
    trip = max(trips, key=lambda verdict: verdict.at, default=None)
    since = [v for v in verdicts.values() if not trip or v.at >= trip.at or v.run == trip.run]
    failures = [verdict for verdict in since if verdict.cause]
    return min(failures, key=lambda verdict: verdict.at, default=trip)


def label_probe(
    was: Outcome | None, now: ProbeResult, trials: Sequence[Outcome], wanted: int, regressed: bool
) -> BaselineStatus | None:
    """Labels a probe against the baseline. `regressed` says whether an earlier probe regressed."""
    if was == "pass" and now.gating:
        standing = gate.standing(trials, wanted)
        explained = regressed and now.cause == Cause.EARLIER_STAGE
        return None if standing == "held" or explained else standing
    if was == "pass" or now.outcome not in ("pass", "fail"):
        return None
    return "new" if was != "fail" else "fixed" if now.outcome == "pass" else "known"


def group_routes(baseline: Baseline, routes: list[RouteResult]) -> Comparison:
    """Groups the routes by the labels of their probes."""

    def having(label: BaselineStatus) -> list[str]:
        return [r.route for r in routes if any(probe.baseline == label for probe in r.probes)]

    return Comparison(
        run=baseline.run,
        regressions=having("regression"),
        flaky=having("flaky"),
        unjudged=having("unjudged"),
        fixed=having("fixed"),
        new=[route.route for route in routes if route.route not in baseline.outcomes],
        vanished=baseline.vanished,
    )
