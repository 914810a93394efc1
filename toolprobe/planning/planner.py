"""Turns settings into a plan: which probes, on which routes, and what counts as accepted."""

from dataclasses import replace
from os import fspath

from toolprobe.dialects.mode import MODES, Mode
from toolprobe.errors import OutageError, ToolprobeError, nearest
from toolprobe.judge.tally import needed
from toolprobe.planning.against_baseline import plan_against
from toolprobe.planning.catalogue import CatalogueClient, UnreachableError
from toolprobe.planning.estimate import Estimator
from toolprobe.planning.route_choice import candidates, check_exclusions, within_routing
from toolprobe.planning.suites import Announce, load_probes
from toolprobe.results import shortlist
from toolprobe.results.gating import gates
from toolprobe.services.route import Route
from toolprobe.services.selection import matches, without_free
from toolprobe.settings import RunSettings
from toolprobe.store import lookups
from toolprobe.store.baseline import read_baseline
from toolprobe.store.cache import open_cache
from toolprobe.store.records import Plan
from toolprobe.suite import builtin
from toolprobe.text import count, some
from toolprobe.transport.client import Client

_NEEDS_NAMING = "service tiers, stealth models and expiring models are tried only if you name them."


async def make_plan(settings: RunSettings, client: Client, announce: Announce) -> Plan:
    """Returns a validated plan, without sending any paid request."""
    baseline = read_baseline(fspath(settings.baseline)) if settings.baseline else None
    suite, origin, notes = await load_probes(settings, baseline, client.connection, announce)
    default_mode = Mode(client.service.dialect)
    if logged := [probe.logged for probe in suite.probes if probe.logged]:
        # Each request has a mode of its own. The first one's stands for the run in reports.
        default_mode = Mode(logged[0].dialect, logged[0].request.stream, "default")
        settings = replace(settings, extra_body=None)  # It is already part of each request.
        models = list(dict.fromkeys(each.model for each in logged if each.model))
        if models and not baseline:
            settings = replace(settings, model=models)
            notes.append(f"The log names {some(models)}. To try another model, give --model.")
    defaults = baseline.modes if baseline else [default_mode]
    modes = settings.modes(defaults, client.service.dialects)
    settings.require_extra_body(modes[0])
    for each in logged or modes:
        client.connection.require_dialect(each.dialect)
    # An API that the user names, or that the baseline saw, has to be there.
    expected = [MODES[name] for name in settings.mode or () if name != "all"]
    expected += baseline.modes if baseline else []
    optional = client.service.dialects if "all" in (settings.mode or ()) else ()
    given = {name: getattr(settings, name) for name in ("max_cost", "concurrency", "timeout")}
    plan = Plan(
        connection=client.connection,
        suite=suite,
        routes=[],
        modes=modes,
        optional_dialects=[d for d in optional if all(d != m.dialect for m in expected)],
        origin=origin,
        known_good=list(settings.known_good or ()),
        trials=settings.trials,
        notes=notes,
        **{name: value for name, value in given.items() if value is not None},
    )
    if baseline is None:
        return _validated(await _with_routes(plan, settings, client))
    if set(plan.modes).isdisjoint(baseline.modes) or baseline.simulated != client.connection.demo:
        theirs = f"{defaults[0]}, simulated" if baseline.simulated else defaults[0]
        ours = f"{plan.mode}, simulated" if client.connection.demo else plan.mode
        raise ToolprobeError(f"The baseline ({theirs}) shares nothing with this run ({ours}).")
    try:
        return _validated(await plan_against(baseline, plan, settings, client))
    except UnreachableError as error:  # the baseline shows that the server was there
        raise OutageError(str(error)) from None


async def _with_routes(plan: Plan, settings: RunSettings, client: Client) -> Plan:
    with open_cache(settings.folder) as cache:
        digests = builtin.digests(plan.suite.written())
        known = lookups.latest(cache, client.connection.base_url, plan.mode, digests)
        had_tools = lookups.routes_that_had_tools(cache, client.connection.base_url)
    lister = CatalogueClient(client, settings.folder, had_tools, zdr=settings.zdr)
    selection = settings.selection
    free_tier = await lister.free_tier()
    catalogue = await lister.catalogue(selection.wants, selection.named_models)
    routes = without_free(selection.apply(catalogue), selection, plan.notes, free_tier=free_tier)
    check_exclusions(plan, selection.idle_exclusions(catalogue.routes, catalogue.models))
    plan = within_routing(plan, routes)
    routes = plan.routes
    chosen = bool(selection) or settings.all
    default = "all" if chosen else "any"
    plan = replace(plan, require=default if settings.require is None else str(settings.require))
    if (chosen or client.connection.demo) and not settings.shortlist:
        return replace(plan, routes=routes)
    if unlisted := [route for route in routes if route.problem]:
        if unlisted == routes:
            raise OutageError(f"No model's endpoints could be listed. {routes[0].problem}")
        plan.notes.append(f"The endpoints of {count(len(unlisted), 'model')} could not be listed.")
    routes = [route for route in routes if not route.problem]
    if settings.shortlist:
        allowed = list(filter(selection.may_choose, routes))
        if left_out := len(routes) - len(allowed):
            plan.notes.append(f"Left out {count(left_out, 'route')}: {_NEEDS_NAMING}")
        return _as_shortlist(plan, allowed, settings.shortlist)
    return replace(plan, routes=candidates(routes, plan.suite, known), search=True)


def _as_shortlist(plan: Plan, routes: list[Route], wanted: int) -> Plan:
    """Keeps only the probes that gate, and orders the routes by what those cost on each."""
    if wanted > len(routes):
        problem = f"--shortlist {wanted} cannot be met by {count(len(routes), 'route')}."
        raise ToolprobeError(" ".join([problem, *plan.notes]))
    probes = [p for p in plan.suite.probes if any(gates(plan, route, p) for route in routes)]
    if not probes:
        raise ToolprobeError(
            "--shortlist needs a required probe, and all of these probes are informational."
        )
    plan = replace(plan, suite=plan.suite.model_copy(update={"probes": probes}))
    estimator = Estimator(plan)
    cost = {r.id: estimator.remaining(plan.target(r, plan.mode)).expected for r in routes}
    routes = sorted(routes, key=lambda r: (r.prices is None, cost[r.id]))
    return replace(
        plan, routes=routes, shortlist=wanted, require=str(wanted), trials=shortlist.TRIALS
    )


def _validated(plan: Plan) -> Plan:
    routes = plan.routes
    if needed(plan.require, len(routes)) > len(routes):
        raise ToolprobeError(
            f"--require {plan.require} cannot be met by {count(len(routes), 'route')}."
        )
    for pattern in plan.known_good if not plan.search else []:
        if not any(matches(pattern, route.model, route.provider) for route in routes):
            hint = nearest(pattern, [route.id for route in routes])
            raise ToolprobeError(f"--known-good {pattern!r} matches no selected route.{hint}")
    plan.notes.extend(
        f"{route.unlisted} {route.model} is requested anyway, but some servers answer with"
        " another model."
        for route in routes
        if route.unlisted
    )
    if not any(gates(plan, route, probe) for route in routes for probe in plan.suite.probes):
        plan.notes.append(
            "All of these probes are informational, so no route can fail. Read each probe's result."
        )
    return plan
