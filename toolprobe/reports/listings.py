"""Lists routes for `discover` and `pick`, as JSON and for a terminal."""

import time
from collections.abc import Mapping
from itertools import groupby

from toolprobe.jsondata import Json
from toolprobe.reports.page import Page, Piece
from toolprobe.services.route import Route
from toolprobe.store.rows import Verdict
from toolprobe.text import age, count, timestamp


def verdict_json(verdict: Verdict) -> Json:
    return {
        "outcome": verdict.outcome,
        "cause": verdict.cause,
        "run": verdict.run,
        "at": timestamp(verdict.at),
    }


def _per_million(route: Route) -> tuple[float, float] | tuple[None, None]:
    if not route.prices:
        return None, None
    return round(route.prices.prompt * 1e6, 9), round(route.prices.output * 1e6, 9)


def routes_json(routes: list[Route], last: Mapping[str, Verdict], *, simulated: bool) -> Json:
    return {
        "routes": [
            {
                "route": route.id,
                "model": route.model,
                "provider": route.provider,
                "prompt_price": _per_million(route)[0],
                "output_price": _per_million(route)[1],
                "context": route.context,
                "quantization": route.quantization,
                "healthy": route.healthy,
                "uptime": route.uptime,
                "last": verdict_json(last[route.id]) if route.id in last else None,
            }
            for route in routes
            if not route.problem
        ],
        "unlisted": [route.model for route in routes if route.problem],
        "simulated": simulated,
    }


def add_routes(page: Page, routes: list[Route], last: Mapping[str, Verdict]) -> None:
    def verdict(route: Route) -> Piece:
        if known := last.get(route.id):
            return f"{known.cause or 'pass'} {age(time.time() - known.at)}", known.outcome
        return "-", "dim"

    def health(route: Route) -> Piece:
        if route.healthy is False:
            return "degraded", "inconclusive"
        return "-" if route.uptime is None else f"{int(route.uptime)}%"

    listed = [route for route in routes if not route.problem]
    if not any(route.provider for route in listed):
        page.table([["MODEL", "LAST VERDICT"], *([route.id, verdict(route)] for route in listed)])
        return
    rows: list[list[Piece]] = [["ROUTE", "$/M IN", "OUT", "CTX", "QUANT", "UP", "LAST VERDICT"]]
    headings = {}
    for model, group in groupby(listed, key=lambda route: route.model):
        headings[len(rows)] = model
        for route in group:
            prices = ["?" if price is None else f"{price:.3f}" for price in _per_million(route)]
            context = f"{route.context // 1000}k" if route.context else "?"
            quantization = "-" if route.quantization in (None, "unknown") else route.quantization
            facts = [*prices, context, str(quantization), health(route), verdict(route)]
            rows.append([f"@{route.provider}", *facts])
    page.table(rows, right=[1, 2, 3, 5], headings=headings)
    page.gap()
    page.line(
        f"{count(len(listed), 'route')} of {count(len({*headings.values()}), 'model')} take tools."
    )


def add_candidates(page: Page, candidates: list[Json]) -> None:
    """Adds a table of the routes that `pick` admits."""
    rows: list[list[Piece]] = [["ROUTE", "$/M IN+OUT", "CTX", "LATENCY", "PASSED"]]
    for each in candidates:
        price = "?" if each["price"] is None else f"{each['price']:.3f}"
        context = f"{each['context'] // 1000}k" if each["context"] else "?"
        latency = "?" if each["latency"] is None else f"{each['latency']:.2f}s"
        rows.append([each["route"], price, context, latency, f"{each['passes']}/{each['trials']}"])
    page.table(rows, right=[1, 2, 3, 4])
