"""Shows what a run would cost, as JSON and for a terminal."""

from collections.abc import Mapping

from toolprobe.jsondata import Json
from toolprobe.planning.estimate import Estimate, total
from toolprobe.reports import wording
from toolprobe.reports.page import Page, Piece
from toolprobe.reports.traffic import before_sending
from toolprobe.store.records import Plan
from toolprobe.text import count, dollars


def cost_sentence(estimate: Estimate, routes: int, cap: float) -> str:
    work = f"{count(routes, 'route')}, {count(estimate.requests, 'request')}"
    work += f", about {estimate.prompt_tokens:,} prompt tokens."
    if estimate.unpriced >= routes:
        return f"{work} Prices are unknown here, so the cost cap cannot be enforced."
    text = f"{work} Expected cost {dollars(estimate.expected)}; {dollars(cap)} may be spent."
    if estimate.unpriced:
        text += f" The cap cannot be enforced on {count(estimate.unpriced, 'route')} with no price."
    if estimate.expected > cap:
        text += " That is over the cap, so the dearest routes will be left. Raise --max-cost."
    return text


def shortlist_sentence(plan: Plan) -> str:
    return (
        f"Looking for the {plan.shortlist} cheapest reliable of {count(len(plan.routes), 'route')}."
        " The estimate holds if the first ones pass; each that drops out adds to it."
    )


def _costs(estimate: Estimate, routes: int = 1) -> list[float | None]:
    """Returns the expected and the worst cost, which are unknown if no route has a price."""
    return [estimate.expected, estimate.worst] if estimate.unpriced < routes else [None, None]


def preview_json(plan: Plan, estimates: Mapping[str, Estimate]) -> Json:
    def costs(estimate: Estimate, routes: int = 1) -> Json:
        expected, worst = (cost and round(cost, 8) for cost in _costs(estimate, routes))
        work = {"requests": estimate.requests, "prompt_tokens": estimate.prompt_tokens}
        return work | {"expected_usd": expected, "worst_usd": worst}

    return {
        "dry_run": True,
        "simulated": plan.connection.demo,
        "suite": plan.suite.name,
        **costs(total(estimates.values()), len(estimates)),
        "max_cost": plan.max_cost,
        "notes": plan.notes,
        "routes": [{"route": route} | costs(e) for route, e in estimates.items()],
    }


def add_preview(page: Page, plan: Plan, estimates: Mapping[str, Estimate]) -> None:
    def row(name: str, estimate: Estimate, routes: int = 1) -> list[Piece]:
        return [name, f"{estimate.requests:,}", *map(dollars, _costs(estimate, routes))]

    whole = total(estimates.values())
    rows = [*(row(*each) for each in estimates.items()), row("Total", whole, len(estimates))]
    page.table([["ROUTE", "REQUESTS", "EXPECTED", "WORST"], *rows], right=[1, 2, 3])
    page.gap()
    for note in plan.notes:
        page.text(note, lead="  - ")
    if plan.shortlist:
        page.text(shortlist_sentence(plan))
    for sentence in before_sending(plan, whole, plan.max_cost):
        page.text(sentence)
    page.text(cost_sentence(whole, len(estimates), plan.max_cost))
    search = " A search stops at the first route that passes." if plan.search else ""
    page.text(
        "Worst is each of these requests at its full token cap. Retries add to both, and only"
        f" --max-cost bounds those.{search} Nothing paid was sent.",
        "dim",
    )
    if plan.connection.demo:
        page.text(wording.SIMULATED, "inconclusive")
