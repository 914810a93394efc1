"""Turns options into a plan: which probes, on which routes, and what counts as accepted."""

from collections.abc import Sequence
from dataclasses import replace

from toolprobe.engine.client import Client
from toolprobe.engine.listing import Listing, UnreachableError
from toolprobe.engine.options import Options
from toolprobe.engine.search import candidates
from toolprobe.errors import OutageError, ToolprobeError, nearest
from toolprobe.judge.tally import needed
from toolprobe.services.base import Catalogue
from toolprobe.services.route import Route
from toolprobe.services.selection import Selection, matches
from toolprobe.store import history
from toolprobe.store.baseline import BaselineFile, read_baseline
from toolprobe.store.cache import open_cache
from toolprobe.store.mode import Mode
from toolprobe.store.records import Baseline, Plan
from toolprobe.suite import builtin
from toolprobe.suite.load import load_suite, select_probes
from toolprobe.suite.schema import Suite
from toolprobe.text import count, some


async def make_plan(options: Options, client: Client) -> Plan:
    """Checks all that it can, and sends nothing that is paid."""
    earlier = read_baseline(options.baseline) if options.baseline else None
    suite, origin, notes = _suite(options, earlier)
    usual = Mode(client.service.dialect)
    if earlier:
        usual = Mode(earlier.routes[0].dialect, earlier.stream, earlier.reasoning)
    mode = Mode(
        options.dialect or usual.dialect,
        usual.stream if options.stream is None else options.stream,
        options.reasoning or usual.reasoning,
    )
    given = {name: getattr(options, name) for name in ("max_cost", "concurrency", "timeout")}
    plan = Plan(
        connection=client.connection,
        suite=suite,
        routes=[],
        mode=mode,
        origin=origin,
        known_good=list(options.known_good),
        trials=options.trials,
        notes=notes,
        **{name: value for name, value in given.items() if value is not None},
    )
    with open_cache(options.results) as cache:
        digests = builtin.digests(suite.written())
        known = history.latest(cache, client.connection.base_url, mode, digests)
    if earlier is None:
        return _checked(await _with_routes(plan, options, client, known))
    if usual != mode or earlier.simulated != client.connection.demo:
        theirs = f"{usual}{', simulated' * earlier.simulated}"
        ours = f"{mode}{', simulated' * client.connection.demo}"
        raise ToolprobeError(f"The baseline ({theirs}) shares nothing with this run ({ours}).")
    try:
        return _checked(await _against(earlier, plan, options, client))
    except UnreachableError as error:  # the baseline shows that the server was there
        raise OutageError(str(error)) from None


def _suite(options: Options, earlier: BaselineFile | None) -> tuple[Suite, list[str], list[str]]:
    """The suite, the arguments that load it, and what the user should know before it runs."""
    if options.tools:
        from toolprobe.suite.own.probes import suite_from_tools

        suite, notes = suite_from_tools(options.tools, options.probes)
        return suite, ["--tools", options.tools, *_narrowing(options.probes)], notes
    name = options.suite or (earlier.suite if earlier else "smoke")
    if not options.suite and name not in builtin.NAMES:
        raise ToolprobeError(f"The baseline ran {name!r}. Give its suite file, or its --tools.")
    suite, patterns = load_suite(name), options.probes
    if earlier and not (options.suite or patterns):  # buy only what the baseline can judge
        held = {probe.probe for route in earlier.routes for probe in route.probes}
        patterns = [probe.id for probe in suite.probes if probe.id in held]
    return select_probes(suite, patterns), [name, *_narrowing(patterns)], []


def _narrowing(patterns: Sequence[str]) -> list[str]:
    return [word for pattern in patterns for word in ("--probe", pattern)]


async def _with_routes(plan: Plan, options: Options, client: Client, known: history.Latest) -> Plan:
    listing, selection = Listing(client), options.selection
    free_tier = bool(client.access.key) and await listing.free_tier()
    routes = _paid(await listing.routes(selection), selection, plan.notes, free_tier=free_tier)
    if selection or options.all_routes:
        return replace(plan, routes=routes, require=options.require or "all")
    if client.connection.demo:
        return replace(plan, routes=routes, require=options.require or "any")
    if unlisted := [route for route in routes if route.problem]:
        if unlisted == routes:
            raise OutageError(f"No model's endpoints could be listed. {routes[0].problem}")
        plan.notes.append(f"The endpoints of {count(len(unlisted), 'model')} could not be listed.")
    routes = candidates([route for route in routes if not route.problem], plan.suite, known)
    return replace(plan, routes=routes, require=options.require or "any", search=True)


def _paid(
    routes: list[Route], selection: Selection, notes: list[str], *, free_tier: bool
) -> list[Route]:
    """Free routes have a tiny daily quota, so they are probed only when wanted."""
    kept = [
        route
        for route in routes
        if free_tier or selection.names_free(route) or not (route.free or _unlisted_free(route))
    ]
    if not kept:
        free = " Only :free routes match; add :free to --model to probe those." * bool(routes)
        raise ToolprobeError(f"There is no route to probe.{free or ' The service lists none.'}")
    if selection and len(kept) < len(routes):
        left_out = count(len(routes) - len(kept), ":free route")
        notes.append(f"Left out {left_out}. To probe those, end a --model pattern in :free.")
    return kept


def _unlisted_free(route: Route) -> bool:
    return bool(route.problem) and route.model.endswith(":free")


async def _against(earlier: BaselineFile, plan: Plan, options: Options, client: Client) -> Plan:
    listing, selection = Listing(client), options.selection
    chosen = bool(selection) or options.all_routes
    models = {route.model for route in earlier.routes}
    free_tier = bool(client.access.key) and await listing.free_tier()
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
        routes = _paid(routes, selection, plan.notes, free_tier=free_tier)
    else:
        routes = [route for route in listed if route.id in outcomes]
    probes = {probe.id for probe in plan.suite.probes}
    if not any(probes & outcomes.get(route.id, {}).keys() for route in routes):
        what = "probe" if any(route.id in outcomes for route in routes) else "route"
        elsewhere = earlier.base_url not in ("", plan.connection.base_url)
        hint = f" It was made at {earlier.base_url}: check --base-url." * elsewhere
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


def _checked(plan: Plan) -> Plan:
    routes = plan.routes
    if needed(plan.require, len(routes)) > len(routes):
        raise ToolprobeError(
            f"--require {plan.require} cannot be met by {count(len(routes), 'route')}."
        )
    for pattern in plan.known_good if not plan.search else []:
        if not any(matches(pattern, route.model, route.provider) for route in routes):
            hint = nearest(pattern, [route.id for route in routes])
            raise ToolprobeError(f"--known-good {pattern!r} matches no selected route.{hint}")
    if not any(plan.gates(route, probe) for route in routes for probe in plan.suite.probes):
        plan.notes.append(
            "None of these probes gates, so no route can fail. Read each probe's result."
        )
    return plan
