"""Plans a run against a baseline: the routes that they share, and what is left uncovered."""

from dataclasses import replace

from toolprobe.errors import ToolprobeError
from toolprobe.planning.catalogue import Listing
from toolprobe.services.base import Catalogue
from toolprobe.services.route import Route
from toolprobe.services.selection import without_free
from toolprobe.settings import Options
from toolprobe.store.baseline import BaselineFile
from toolprobe.store.records import Baseline, Plan
from toolprobe.text import some
from toolprobe.transport.client import Client


async def plan_against(earlier: BaselineFile, plan: Plan, options: Options, client: Client) -> Plan:
    listing, selection = Listing(client), options.selection
    chosen = bool(selection) or options.all_routes
    models = {route.model for route in earlier.routes}
    free_tier = await listing.free_tier()
    catalogue = await listing.catalogue(
        selection.wants if chosen else models.__contains__, selection
    )
    # Where a model's endpoints could not be listed, its routes are unjudged, not gone.
    problems = {route.model: route.problem for route in catalogue.routes if route.problem}
    unlisted = [
        Route(route.model, route.provider, problem=problems[route.model])
        for route in earlier.routes
        if route.model in problems
    ]
    listed = [r for r in catalogue.routes if not (r.problem and r.model in models)] + unlisted
    outcomes = {r.route: {p.probe: p.standing for p in r.probes} for r in earlier.routes}
    if chosen:
        routes = selection.apply(Catalogue(listed, catalogue.models, catalogue.unusable))
        routes = without_free(routes, selection, plan.notes, free_tier=free_tier)
    else:
        routes = [route for route in listed if route.id in outcomes]
    probes = {probe.id for probe in plan.suite.probes}
    if not any(probes & outcomes.get(route.id, {}).keys() for route in routes):
        what = "probe" if any(route.id in outcomes for route in routes) else "route"
        elsewhere = earlier.base_url not in ("", plan.connection.base_url)
        hint = f" It was made at {earlier.base_url}: check --base-url." if elsewhere else ""
        raise ToolprobeError(
            f"The baseline {options.baseline} shares no {what} with this run.{hint}"
        )
    # A model's id alone stood in for endpoints that the baseline could not list.
    present = {name for route in listed for name in (route.id, route.model)}
    vanished = [
        r.route for r in earlier.routes if r.route not in present and selection.wants(r.model)
    ]
    plan = replace(plan, routes=routes, baseline=Baseline(earlier.run, outcomes, vanished))
    plan = replace(plan, known_good=plan.known_good or _known_good(earlier, plan))
    plan.notes.extend(_gaps(earlier, plan, narrowed=bool(options.probes)))
    return plan


def _known_good(earlier: BaselineFile, plan: Plan) -> list[str]:
    """The routes that were --known-good when the baseline was made."""
    optional = {probe.id for probe in plan.suite.probes if probe.gating == "known-good"}
    was = {r.route for r in earlier.routes for p in r.probes if p.gating and p.probe in optional}
    still = [route.id for route in plan.routes if route.id in was]
    return ["*"] if len(still) == len(plan.routes) else still


def _gaps(earlier: BaselineFile, plan: Plan, *, narrowed: bool) -> list[str]:
    """Says what a green build does not cover."""
    if not any(plan.guards(route, probe) for route in plan.routes for probe in plan.suite.probes):
        return ["None of these gating probes passed in the baseline, so nothing can regress."]
    gating = [(route.route, p) for route in earlier.routes for p in route.probes if p.gating]
    probes = {probe.id for probe in plan.suite.probes}
    unsettled = dict.fromkeys(route for route, p in gating if p.standing == "inconclusive")
    dropped = dict.fromkeys(p.probe for _, p in gating if p.probe not in probes)
    notes = []
    if unsettled:
        notes.append(
            f"The baseline is inconclusive on {some(list(unsettled))}, so a failure there may not"
            " count as a regression. Make the baseline again."
        )
    if dropped and not narrowed:
        notes.append(f"In the baseline, but no longer in the suite: {some(list(dropped))}.")
    return notes
