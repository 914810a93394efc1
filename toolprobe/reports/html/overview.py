"""Gathers what the HTML report shows at first: the summary, and the table of routes."""

import math

from toolprobe.jsondata import Json
from toolprobe.judge.causes import Cause
from toolprobe.reports import commands, grouping, wording
from toolprobe.reports.grouping import family_of
from toolprobe.results.models import ProbeResult, RouteResult, Run
from toolprobe.suite.models import Probe
from toolprobe.text import count, printable, some

_MOST_RECOMMENDED = 5
_WHY_IT_MATTERS = {
    "basic": "If a route cannot do this, an agent on it cannot get its work done.",
    "choice": "Agents use tool_choice to force a call, or to get a final answer without one.",
    "select": "An agent runs whatever call comes back, so a wrong call is a wrong action.",
    "schema": "Real tools have such schemas, and one refused schema fails the whole request.",
    "string": "An edit whose text is changed no longer matches the file, or corrupts it.",
    "turns": "Most tasks take several calls, and each result must reach the model.",
    "result": "Real tools return results like this one, and a model that misses it will guess.",
    "replay": "Clients rebuild the assistant's turn in different ways before they send it back.",
    "context": "Real requests are longer, and have more settings, than a simple test.",
    "stream": "Most agents stream, and their SDK must be able to put each call back together.",
    "history": "Agents send conversations of this shape, and a refusal ends the whole session.",
    "name": "Real tools have names like these, and some servers' parsers stumble on them.",
    "value": "A changed value may still fit the schema, so validation does not catch it.",
    "fuzz": "A generated request mixes features of real tools, where parsers tend to break.",
    "tool": "This is one of the user's own tools, which their agent needs.",
    "traffic": "The user's agent really sent this request, so it needs a route to handle it.",
}
_PRIVATE = (
    "These probes are requests from a user's own agent. Their text, and the text of the replies,"
    " is left out of this page. To include it, make the report with --with-conversation."
)
_PUBLISHED = "This page holds a user's own conversation. Check it before you share it."


def overview_of(run: Run, earlier_changes: list[str], *, private: bool) -> Json:
    prices = {r.id: round(r.prices.output * 1e6, 6) for r in run.plan.routes if r.prices}
    informational = grouping.informational(run.routes)
    split = dict(grouping.disagreements(run.routes))
    uneven = {difference.route for difference in run.mode_differences}
    cells: dict[tuple[str, ...], int] = {}  # Most cells are alike, so each kind is stored once.
    routes = [
        {
            "id": printable(route.target.id),
            "route": printable(route.route),
            "mode": route.target.mode.name if len(run.plan.modes) > 1 else "",
            "host": printable(route.target.route.host if route.provider else ""),
            "model": printable(route.model),
            "provider": printable(route.provider or ""),
            "outcome": route.outcome,
            "cause": route.cause,
            "remark": wording.route_remark(route),
            "price": prices.get(route.route),
            "cost": route.cost_usd,
            "latency": route.latency,
            "split": route.model in split,
            "modes": route.route in uneven,
            "cells": [cells.setdefault(_cell(probe), len(cells)) for probe in route.probes],
        }
        for route in run.routes
    ]
    lists = wording.differences(run) | {
        "Earlier changes": earlier_changes,
        "Providers disagree": [_disagreement(*pair) for pair in split.items()],
        "Notes": run.notes,
    }
    patterns = grouping.patterns(run.routes)
    patterns |= {line: {"show": "modes"} for line in lists.pop(wording.BETWEEN_MODES, [])}
    return {
        "run": run.run,
        "unreachable": wording.CURL_CANNOT_REACH if run.simulated else "",
        "private": private,
        "about": _about(run),
        "verdict": wording.verdict(run),
        "banners": _banners(run, private=private),
        "totals": wording.totals(run),
        "patterns": [
            [printable(sentence), {key: printable(text) for key, text in view.items()}]
            for sentence, view in patterns.items()
        ],
        "providers": [[printable(p.provider), p.routes, p.failed, p.cause] for p in run.providers],
        "recommended": _recommended(run, prices),
        "lists": [[title, [*map(printable, lines)]] for title, lines in lists.items() if lines],
        "repeat": commands.repeat_failures(run, run.routes),
        "show": commands.show_prefix(run),
        "causes": [[code, n, Cause(code).outcome] for code, n in grouping.causes(run.routes)],
        "meanings": {cell[1]: Cause(cell[1]).meaning for cell in cells if cell[1]},
        "probes": [
            _probe(case.probe, gating=name not in informational)
            for name, case in run.plan.suite.cases().items()
        ],
        "cells": list(cells),
        "routes": routes,
    }


def _about(run: Run) -> str:
    server = "" if run.simulated else f" at {run.base_url}"
    started = run.started[:16].replace("T", " ")
    return printable(f"Run {run.run}, {started} UTC: {wording.mode(run)}{server}")


def _disagreement(model: str, routes: list[RouteResult]) -> str:
    passing, failing = (
        some([route.provider or "" for route in routes if route.outcome == outcome])
        for outcome in ("pass", "fail")
    )
    return f"{model} passes at {passing}, but fails at {failing}."


def _banners(run: Run, *, private: bool) -> list[str]:
    banners = {
        wording.partial(run): not run.complete,
        wording.SIMULATED: run.simulated,
        _PRIVATE if private else _PUBLISHED: run.plan.suite.is_traffic,
    }
    return [text for text, applies in banners.items() if applies]


def _cell(probe: ProbeResult) -> tuple[str, ...]:
    """Returns a cell's fields, in the order in which dom.js names them."""
    remark = "the agent's fault" if probe.culprit == "client" else "flaky" if probe.flaky else ""
    remark = probe.baseline if probe.baseline in ("known", "regression", "fixed") else remark
    remark = remark or ("seen once" if wording.seen_once(probe) else wording.call_rate([probe]))
    # A trial that sent nothing has a reason that cannot quote a conversation.
    unsent = probe.deciding if probe.deciding and not probe.deciding.requests else probe
    return (
        probe.outcome,
        probe.cause or "",
        wording.score(probe) and f"{probe.passed} of {probe.trials} trials",
        remark,
        wording.help_given([probe]),
        probe.baseline or "",
        "" if probe.gating else "*",
        probe.culprit or "",
        printable(unsent.detail) if probe.outcome == "skipped" else "",
    )


def _probe(probe: Probe, *, gating: bool) -> Json:
    """Says what a probe asks, and why that matters."""
    basis = _WHY_IT_MATTERS.get(family_of(probe.id), "")
    if probe.basis == "contract":
        basis += f" It is a documented rule ({probe.source or 'no source is given'})."
    elif probe.source:
        basis += f" No API promises it, but it is a common habit ({probe.source})."
    weight = "A route must pass it." if gating else "It is informational: a route may fail it."
    return {
        "id": printable(probe.id),
        "title": printable(probe.title),
        "family": printable(family_of(probe.id)),
        "gating": gating,
        "asks": printable(probe.requirement or "The route does what this probe's request asks."),
        "why": printable(f"{basis} {weight}".strip()),
    }


def _recommended(run: Run, prices: dict[str, float]) -> Json:
    """Lists the routes to use: a shortlist's, or else the best of those that passed."""

    def rank(route: RouteResult) -> tuple[bool, int, float]:
        needed_retry = any(probe.first_try < probe.passed for probe in route.probes)
        not_passed = sum(probe.outcome != "pass" for probe in route.probes)
        return needed_retry, not_passed, prices.get(route.route, math.inf)

    usable = {route.id for route in run.plan.routes if run.plan.selection.may_choose(route)}
    passing = sorted((r for r in commands.working_routes(run) if r.route in usable), key=rank)
    unproven = {route.route for route in run.routes if route.outcome != "pass"}  # in any mode
    passing = list({r.route: r for r in passing if r.route not in unproven}.values())
    names = [route.route for route in passing[:_MOST_RECOMMENDED]]
    title = (
        "Routes to use" if len(names) == len(passing) else f"The best {len(names)} routes to use"
    )
    trials = count(run.plan.trials, "trial")
    if run.shortlist is not None:
        title, names = wording.SHORTLIST_TITLE, run.shortlist
    note = f"These passed every required probe, in {trials} of each."
    if any(p.outcome == "skipped" for r in run.routes if r.route in names for p in r.probes):
        note = (
            f"These passed the required probes that ran, in {trials} of each. Some probes were"
            " skipped, so nothing is known about what those test."
        )
    return {
        "title": title,
        "routes": list(map(printable, names)),
        "note": note if names else "This run has no route to recommend.",
        "command": commands.pick(run),
    }
