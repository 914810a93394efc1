"""Ranks the routes when the user selects none, and keeps logged requests to their own routing."""

import math
import shlex
from collections import Counter
from dataclasses import replace

from toolprobe.errors import ToolprobeError
from toolprobe.results.comparison import deciding_verdict
from toolprobe.services.route import Route
from toolprobe.services.selection import Selection
from toolprobe.store import lookups
from toolprobe.store.records import Plan
from toolprobe.store.rows import Verdict
from toolprobe.suite.builtin import AUTO_CALL
from toolprobe.suite.models import Suite
from toolprobe.text import repeated, some
from toolprobe.trial.data_policy import barring_field

MOST_ROUTES = 10


def candidates(routes: list[Route], suite: Suite, known: lookups.Latest) -> list[Route]:
    """Ranks proven routes first, then cheap untested ones from varied providers, then the rest.

    A route that has just stopped listing tools comes before them all, since it costs nothing to
    record that.
    """
    gating = [probe.id for probe in suite.probes if probe.gating is True]
    per_host: Counter[str] = Counter()

    def last_verdict(route: Route) -> Verdict | None:
        verdicts = known.get(route.id, {})
        # Runs that were stored before smoke had its unforced call still count.
        return deciding_verdict(verdicts, [p for p in gating if p in verdicts or p != AUTO_CALL])

    def rank(route: Route) -> tuple[int, int]:
        verdict = last_verdict(route)
        if verdict and verdict.outcome == "pass":
            return 0, -sum(each.outcome == "pass" for each in known[route.id].values())
        if verdict or route.healthy is False:
            return 3 if verdict else 2, 0
        per_host[route.host] += 1
        return 1, per_host[route.host]

    usable = [route for route in routes if route.lists_tools and Selection().may_choose(route)]
    if routes and not usable:
        why = f"{routes[0].id} {routes[0].needs_naming or 'no longer lists tools'}"
        raise ToolprobeError(f"No route can be chosen automatically: {why}. Name one with --model.")
    without_tools = [route for route in routes if not route.lists_tools]
    withdrawn = [r for r in without_tools if (last := last_verdict(r)) and last.outcome == "pass"]
    by_price = sorted(usable, key=lambda r: r.prices.of(5, 1) if r.prices else math.inf)
    return withdrawn + sorted(by_price, key=rank)[:MOST_ROUTES]


def check_exclusions(plan: Plan, problems: list[str]) -> None:
    """Notes each `--exclude` that matches nothing, or raises if a conversation is at stake."""
    if problems and plan.suite.is_traffic:
        raise ToolprobeError(" ".join([*problems, "Your conversation was not sent."]))
    plan.notes.extend(problems)


def within_routing(plan: Plan, routes: list[Route]) -> Plan:
    """Returns the plan with the routes that some request may go to, and notes on the others."""
    logged = [probe.logged for probe in plan.suite.probes if probe.logged]
    if not (logged and routes):
        return replace(plan, routes=routes)
    ignored: list[Route] = []
    others: list[Route] = []
    kept, notes = [], []
    for route in routes:
        fields = {barring_field(each, route) for each in logged if each.may_go_to(route.model)}
        if None in fields:
            kept.append(route)
        else:
            (ignored if fields == {"ignore"} else others).append(route)
    models = list(dict.fromkeys(route.model for route in others))
    if others:
        notes.append(
            f"The log's own routing rules out {some([route.id for route in others])}. To send your"
            f" conversation there too, add {shlex.join(repeated('--model', models))}"
        )
    if ignored:
        notes.append(
            f"The log's `ignore` list rules out {some([route.id for route in ignored])}."
            f" To test such a route, name it, as in --model {shlex.quote(ignored[0].id)}"
        )
    if not kept:
        raise ToolprobeError(" ".join(["No route may receive these requests.", *notes]))
    return replace(plan, routes=kept, partly_reached=models, notes=[*plan.notes, *notes])
