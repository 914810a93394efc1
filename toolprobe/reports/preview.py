"""Shows what a run would cost, as JSON and for a terminal."""

import json
import math
from collections.abc import Mapping

from toolprobe.dialects.extra_body import read, stored_form
from toolprobe.jsondata import Json
from toolprobe.planning.estimate import Estimate, total
from toolprobe.reports import wording
from toolprobe.reports.page import Page, Piece
from toolprobe.services.urls import masked
from toolprobe.store.records import Plan
from toolprobe.text import count, dollars
from toolprobe.traffic.probes import CHOICES
from toolprobe.transport.reservations import UNBOUNDED_REASONING


def cost_sentence(estimate: Estimate, routes: int, cap: float, modes: int = 1) -> str:
    def distinct(results: int) -> str:
        return count(math.ceil(results / modes), "route")

    work = distinct(routes) + (f" in {modes} modes" if modes > 1 else "")
    work += f", {count(estimate.requests, 'request')} if none is refused or fails"
    work += f", about {estimate.prompt_tokens:,} prompt tokens."
    if estimate.uncapped >= routes:
        return (
            f"{work} This server is local, so it counts as free until it reports a cost."
            " If it is not free, give --max-cost."
        )
    expected = f"{dollars(estimate.expected)} ({dollars(estimate.low)} to {dollars(estimate.high)})"
    text = f"{work} Expected cost {expected if estimate.unpriced < routes else 'unknown'}."
    text += f" At most {dollars(cap)} may be spent."
    if assumed := estimate.unpriced - estimate.uncapped:
        text += (
            f" The price of {distinct(assumed)} is not listed, so the cap counts the"
            " vendor's price, the reported costs or a high assumed price."
        )
    if estimate.beyond_cap:
        text += (
            " The token cap does not bound reasoning on"
            f" {distinct(estimate.beyond_cap)}. toolprobe sets money aside for it"
            f" ({UNBOUNDED_REASONING:,} tokens a request, unless another limit applies)."
        )
    if estimate.uncapped:
        text += f" The cap leaves out {distinct(estimate.uncapped)} with no cost so far."
    if estimate.expected > cap:
        text += (
            " The expected cost is over the cap, so the most expensive routes will not be"
            " tried. Raise --max-cost."
        )
    return text


def before_sending(plan: Plan, estimate: Estimate, cap: float) -> list[str]:
    """Returns sentences on a shortlist, and on every route that a conversation may go to."""
    sentences = []
    if plan.shortlist:
        sentences.append(
            f"Looking for the {plan.shortlist} cheapest reliable of"
            f" {count(len(plan.routes), 'route')}. The estimate assumes that the cheapest"
            " routes pass. Each one that fails adds to the cost."
        )
    if requests := sum(bool(probe.logged) for probe in plan.suite.probes):
        routes = ", ".join(route.id for route in plan.routes)
        sentences.append(f"Your conversation ({count(requests, 'request')}) goes to: {routes}.")
    if estimate.expected > cap and requests > 1:
        sentences.append(
            f"Sending all of it would exceed the cost cap. Choose some with {CHOICES}."
        )
    return sentences


def _costs(estimate: Estimate, routes: int = 1) -> dict[str, float | None]:
    """Returns the costs by their JSON keys. They are unknown if no route has a price."""
    likely = {"expected_usd": estimate.expected, "low_usd": estimate.low, "high_usd": estimate.high}
    costs = {
        key: round(usd, 8) if estimate.unpriced < routes else None for key, usd in likely.items()
    }
    # The high estimate includes retries with a larger token cap, so it can exceed the worst case.
    worst = round(max(estimate.worst, estimate.high), 8)
    return costs | {"worst_usd": worst if estimate.uncapped < routes else None}


def add_config(page: Page, path: str | None, values: Json) -> None:
    """Lists the settings that came from the config file, without their secrets."""
    if values:
        page.gap()
        page.text(f"These settings came from {path}:")
    for name, value in values.items():
        if name == "base_url":
            value = masked(value)
        elif name == "extra_body" and not str(value).startswith("@"):
            value = json.loads(stored_form(read(value)) or "{}")
        shown = "(not shown)" if name in ("headers", "mcp") else json.dumps(value)
        page.line(f"  {name} = {shown}")


def preview_json(
    plan: Plan, estimates: Mapping[str, Estimate], config_path: str | None, from_config: Json
) -> Json:
    def costs(estimate: Estimate, routes: int = 1) -> Json:
        work = {"requests": estimate.requests, "prompt_tokens": estimate.prompt_tokens}
        return work | _costs(estimate, routes)

    return {
        "dry_run": True,
        "simulated": plan.connection.demo,
        "suite": plan.suite.name,
        **costs(total(estimates.values()), len(estimates)),
        "max_cost": plan.max_cost,
        "notes": plan.notes,
        "config": {"file": config_path, "settings": list(from_config)},
        "routes": [
            {"route": t.route.id, "dialect": t.mode.dialect, "stream": t.mode.stream} | costs(e)
            for t in plan.targets
            if (e := estimates.get(t.id))
        ],
    }


def add_preview(page: Page, plan: Plan, estimates: Mapping[str, Estimate]) -> None:
    def row(name: str, estimate: Estimate, routes: int = 1) -> list[Piece]:
        return [name, f"{estimate.requests:,}", *map(dollars, _costs(estimate, routes).values())]

    whole = total(estimates.values())
    rows = [*(row(*each) for each in estimates.items()), row("Total", whole, len(estimates))]
    page.table(
        [["ROUTE", "REQUESTS", "EXPECTED", "LOW", "HIGH", "WORST"], *rows], right=[1, 2, 3, 4, 5]
    )
    page.gap()
    for note in plan.notes:
        page.text(note, lead="  - ")
    for sentence in before_sending(plan, whole, plan.max_cost):
        page.text(sentence)
    page.text(cost_sentence(whole, len(estimates), plan.max_cost, len(plan.modes)))
    if whole.learned:
        page.text(
            f"The costs of {count(whole.learned, 'route')} are estimated from earlier runs' bills."
        )
    search = " A search stops at the first route that passes." if plan.search else ""
    extra = "Retries"
    if plan.suite.is_traffic and not plan.shortlist:
        extra = "Where providers differ on whether to call, further trials follow. They and retries"
    page.text(
        "LOW to HIGH is the likely bill if every probe passes. WORST assumes that each"
        f" request uses all the tokens that it may. {extra} cost extra, and only"
        f" --max-cost limits them.{search} No paid request was sent.",
        "dim",
    )
    if plan.connection.demo:
        page.text(wording.SIMULATED, "inconclusive")
