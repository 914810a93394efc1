"""Draws the matrix of routes by probes, for a terminal."""

from toolprobe.reports import wording
from toolprobe.reports.page import Page, Piece
from toolprobe.reports.traffic import call_rate
from toolprobe.results.models import ProbeResult, RouteResult

_WORDS = {"pass": "PASS", "fail": "FAIL", "inconclusive": "????", "skipped": "SKIP"}


def _symbols(page: Page) -> dict[str, str]:
    marks = "✓✗?·" if page.unicode else "+x?."
    return dict(zip(_WORDS, marks, strict=True))


def _cell(page: Page, probe: ProbeResult) -> Piece:
    return wording.score(probe) or _symbols(page)[probe.outcome], probe.outcome


def _name(probe: ProbeResult) -> str:
    return probe.probe + ("" if probe.gating else "*")


def _names(routes: list[RouteResult]) -> list[str]:
    informational = wording.informational(routes)
    return [f"{p.probe}*" if p.probe in informational else p.probe for p in routes[0].probes]


def add_matrix(page: Page, routes: list[RouteResult]) -> None:
    if len(routes) == 1:
        _add_single_route(page, routes[0])
    elif len(routes[0].probes) <= wording.MAX_PROBE_COLUMNS:
        _add_row_per_route(page, routes)
    else:
        _add_row_per_probe(page, routes)
    key = [f"{mark} {word}" for word, mark in _symbols(page).items()] if len(routes) > 1 else []
    if any(not probe.gating for route in routes for probe in route.probes):
        key.append("* informational")
    if key:
        page.line(("   ".join(key), "dim"))


def _add_single_route(page: Page, route: RouteResult) -> None:
    dropped = f"  {wording.route_remark(route)}" if route._dropped_for else ""
    page.line((route.outcome.upper(), route.outcome), "  ", (route.route, "bold"), dropped)
    rows: list[list[Piece]] = [["PROBE", "OUTCOME", ""]]
    for probe in route.probes:
        facts = [
            probe.cause,
            wording.trials(probe),
            wording.help_given([probe]),
            call_rate([probe]),
        ]
        rows.append([_name(probe), (probe.outcome, probe.outcome), ", ".join(filter(None, facts))])
    page.table(rows)


def _remark(route: RouteResult) -> Piece:
    if route.cause:
        flaky = any(probe.flaky and probe.gating for probe in route.probes)
        return f"{route.cause}, flaky" if flaky else route.cause, route.outcome
    if others := wording.unsuccessful(route):
        return f"{_name(others[0])} {others[0].cause}", "dim"
    return "", "dim"


def _add_routes(page: Page, rows: list[list[Piece]], routes: list[RouteResult]) -> None:
    """Adds a row for each route, and ends it with the route's cause and the help that it had."""
    table = [rows[0]]
    for row, route in zip(rows[1:], routes, strict=True):
        helped = wording.route_remark(route)
        remarks = [each for each in ((helped, "dim"), _remark(route)) if each[0]] or [("", "")]
        table.append([*row, remarks[0]])
        table += [[*[""] * len(row), remark] for remark in remarks[1:]]
    page.table(table)


def _add_row_per_route(page: Page, routes: list[RouteResult]) -> None:
    numbers = [str(number) for number in range(1, len(routes[0].probes) + 1)]
    rows: list[list[Piece]] = [["", "ROUTE", *numbers, ""]]
    for route in routes:
        cells = [_cell(page, probe) for probe in route.probes]
        rows.append([(_WORDS[route.outcome], route.outcome), route.route, *cells])
    _add_routes(page, rows, routes)
    names = (f"{n}={name}" for n, name in zip(numbers, _names(routes), strict=True))
    page.text(" ".join(names), "dim")


def _add_row_per_probe(page: Page, routes: list[RouteResult]) -> None:
    rows: list[list[Piece]] = [["", "", "ROUTE", ""]]
    for number, route in enumerate(routes, 1):
        word = (_WORDS[route.outcome], route.outcome)
        rows.append([str(number), word, route.route])
    _add_routes(page, rows, routes)
    names = _names(routes)
    widest = max(len(_cell(page, probe)[0]) for route in routes for probe in route.probes)
    across = max(1, (page.width - max(map(len, names)) - 2) // (max(2, widest) + 2))
    for first in range(0, len(routes), across):
        shown = routes[first : first + across]
        rows = [["PROBE", *(str(first + n + 1) for n in range(len(shown)))]]
        for number, name in enumerate(names):
            rows.append([name, *(_cell(page, route.probes[number]) for route in shown)])
        page.gap()
        page.table(rows)
