"""Lists a run's routes in a terminal, with the probes that each did not pass."""

from collections.abc import Hashable

from toolprobe.judge.causes import OUTCOMES
from toolprobe.reports import grouping, wording
from toolprobe.reports.grouping import families
from toolprobe.reports.page import Page, Piece
from toolprobe.results.models import ProbeResult, RouteResult, Run
from toolprobe.text import count, some

_MOST_ROWS = 20
_MOST_PROBE_ROWS = 12
_MOST_GROUPS = 3


def add_routes(page: Page, run: Run, routes: list[RouteResult], level: int) -> None:
    """Adds the causes, and from level 1 groups of routes, a row for each, or families of probes."""
    if len(routes) == 1 and level:
        _add_one_route(page, routes[0], level)
    elif level > 1 and len(rows := _rows(run, routes)) <= _MOST_ROWS:
        _add_row_for_each(page, rows, level)
    else:
        _add_groups(page, run, routes if level else [])
        causes = [f"{cause} ({number:,})" for cause, number in grouping.causes(routes)]
        page.text(f"Routes by cause: {page.listing(causes)}." if causes else "")


def _rows(run: Run, routes: list[RouteResult]) -> dict[str, RouteResult]:
    """Returns one result, by its name, for all the modes in which a route fared alike."""
    alike: dict[Hashable, list[RouteResult]] = {}
    for each in routes:
        failed = tuple(_with_cause(probe, probe.probe) for probe in grouping.unsuccessful(each))
        key = each.route, each.outcome, each.cause, wording.route_remark(each), failed
        alike.setdefault(key, []).append(each)
    return {wording.names(run, same)[0]: same[0] for same in alike.values()}


def _add_one_route(page: Page, route: RouteResult, level: int) -> None:
    by_family = len(route.probes) > _MOST_PROBE_ROWS
    remark = wording.route_remark(route) if by_family or route.dropped_for else ""
    page.line(
        (route.outcome.upper(), route.outcome), "  ", (route.target.id, "bold"), f"  {remark}"
    )
    if by_family:
        _add_families(page, route, passing_too=level > 2)
        return
    rows: list[list[Piece]] = [["PROBE", "OUTCOME", ""]]
    for probe in route.probes:
        facts = [probe.cause, "" if probe.gating else "informational", wording.trials(probe)]
        facts += [wording.help_given([probe]), wording.call_rate([probe])]
        rows.append([probe.probe, (probe.outcome, probe.outcome), ", ".join(filter(None, facts))])
    page.table(rows)


def _add_families(page: Page, route: RouteResult, *, passing_too: bool) -> None:
    for family in families(route.probes):
        if (failed := grouping.unsuccessful(family)) or passing_too:
            names = [_with_cause(probe, probe.probe.split("/", 1)[-1]) for probe in failed]
            if passing_too and 0 < family.skipped < len(family.probes):
                names.append(f"{family.skipped} skipped")
            lead = f"      {family.name:<9} {family.score:>7}  "
            if names:
                page.text(", ".join(names) if passing_too else some(names), lead=lead)
            else:
                page.line((lead, "dim"))


def _with_cause(probe: ProbeResult, name: str) -> str:
    remarks = [probe.cause, wording.score(probe), "" if probe.gating else "informational"]
    return f"{name} ({', '.join(filter(None, remarks))})"


def _add_row_for_each(page: Page, rows: dict[str, RouteResult], level: int) -> None:
    widest = max(len(route.outcome) for route in rows.values())
    # One long name must not push every other route's remark off the line.
    column = max((len(title) for title in rows if len(title) <= page.width // 2), default=0)
    for title, route in sorted(rows.items(), key=lambda row: OUTCOMES.index(row[1].outcome)):
        by_family = len(route.probes) > _MOST_PROBE_ROWS and level > 2
        failed = sorted(grouping.unsuccessful(route), key=lambda probe: not probe.gating)
        remarks = [wording.route_remark(route)]
        if failed and not by_family:
            more = f" and {len(failed) - 1} more" if len(failed) > 1 else ""
            remarks.append(_with_cause(failed[0], failed[0].probe) + more)
        elif not failed and route.cause:
            remarks.append(route.cause)
        word, name = route.outcome.upper().ljust(widest), f"  {title:<{column}}  "
        start: list[Piece] = [(word, route.outcome), name]
        for remark in [each for each in remarks if each] or [""]:
            # A remark that does not fit beside the route goes under it.
            if len(word + name + remark) > page.width:
                if start:
                    page.line(*start)
                page.text(remark, "dim", lead=" " * 8)
            else:
                page.line(*(start or [" " * len(word + name)]), (remark, "dim"))
            start = []
        if by_family:
            _add_families(page, route, passing_too=False)


def _add_groups(page: Page, run: Run, routes: list[RouteResult]) -> None:
    """Summarises the routes that passed by the help that they needed."""
    groups: dict[str, list[RouteResult]] = {}
    for route in routes:
        if route.outcome == "pass":
            groups.setdefault(wording.route_remark(route), []).append(route)
    named = ((remark, wording.names(run, group)) for remark, group in groups.items())
    largest = sorted(named, key=lambda group: -len(group[1]))
    for remark, names in largest[:_MOST_GROUPS]:
        page.line(("PASS", "pass"), f"  {count(len(names), 'route')} {remark}")
        page.text(page.listing(names), lead=" " * 6)
    if others := sum(len(names) for _, names in largest[_MOST_GROUPS:]):
        page.line(("PASS", "pass"), f"  {count(others, 'more route')}, with other help")
    if split := [model for model, _ in grouping.disagreements(routes)]:
        page.text(f"Providers disagree on {count(len(split), 'model')}: {page.listing(split)}.")
