"""Decides which probes gate a route, how many trials they get, and when later stages run."""

from collections.abc import Sequence

from toolprobe.judge import gate
from toolprobe.judge.causes import Outcome
from toolprobe.services.route import Route
from toolprobe.services.selection import matches_any
from toolprobe.store.records import Plan
from toolprobe.suite.models import Probe


def gates(plan: Plan, route: Route, probe: Probe) -> bool:
    """Returns whether the route must pass this probe."""
    if probe.gating == "known-good":
        return matches_any(plan.known_good, route.model, route.provider)
    return probe.gating


def earlier(plan: Plan, route: Route, probe: Probe) -> Outcome | None:
    """Returns the probe's outcome in the baseline, if it has one."""
    return plan.baseline.outcomes.get(route.id, {}).get(probe.id) if plan.baseline else None


def guards(plan: Plan, route: Route, probe: Probe) -> bool:
    """Returns whether a failure here would be a regression."""
    return earlier(plan, route, probe) == "pass" and gates(plan, route, probe)


def wants_trial(plan: Plan, route: Route, probe: Probe, trials: Sequence[Outcome]) -> bool:
    if guards(plan, route, probe):
        return gate.wants_trial(trials, plan.trials)
    return len(trials) < plan.trials and "skipped" not in trials


def blocks(plan: Plan, route: Route, probe: Probe, trials: Sequence[Outcome]) -> bool:
    """Returns whether these trials keep the route out of later stages."""
    mostly_passed = trials.count("pass") > trials.count("fail")
    if mostly_passed or "skipped" in trials or not gates(plan, route, probe):
        return False
    return not (guards(plan, route, probe) and gate.standing(trials, plan.trials) == "flaky")
