"""Describes a run of logged requests: which routes receive them, and how often each calls."""

from toolprobe.planning.estimate import Estimate
from toolprobe.results.models import ProbeResult
from toolprobe.store.records import Plan
from toolprobe.text import count
from toolprobe.traffic.probes import CHOICES


def before_sending(plan: Plan, estimate: Estimate, cap: float) -> list[str]:
    """Returns sentences that name every route that the user's conversation may go to."""
    if not (requests := sum(bool(probe.logged) for probe in plan.suite.probes)):
        return []
    routes = ", ".join(route.id for route in plan.routes)
    sentences = [f"Your conversation ({count(requests, 'request')}) goes to: {routes}."]
    if estimate.expected > cap and requests > 1:
        sentences.append(
            f"Sending all of it would exceed the cost cap. Choose some with {CHOICES}."
        )
    return sentences


def call_rate(probes: list[ProbeResult]) -> str:
    """Returns a phrase such as "called in 4/5" for logged requests, or else nothing."""
    answered = [probe for probe in probes if probe.calls is not None]
    calls, trials = sum(p.calls or 0 for p in answered), sum(p.trials for p in answered)
    return f"called in {calls}/{trials}" if answered else ""
