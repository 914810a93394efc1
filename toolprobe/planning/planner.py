"""Turns options into a plan: which probes, on which routes, and what counts as accepted."""

from dataclasses import replace

from toolprobe.errors import OutageError, ToolprobeError, nearest
from toolprobe.judge.tally import needed
from toolprobe.planning.baseline import plan_against
from toolprobe.planning.catalogue import Listing, UnreachableError
from toolprobe.planning.ranking import candidates
from toolprobe.services.selection import matches, without_free
from toolprobe.settings import Options
from toolprobe.store import history
from toolprobe.store.baseline import BaselineFile, read_baseline
from toolprobe.store.cache import open_cache
from toolprobe.store.mode import Mode
from toolprobe.store.records import Plan
from toolprobe.suite import builtin
from toolprobe.suite.load import load_suite, select_probes
from toolprobe.suite.models import Suite
from toolprobe.text import count, repeated
from toolprobe.transport.client import Client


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
        theirs = f"{usual}, simulated" if earlier.simulated else usual
        ours = f"{mode}, simulated" if client.connection.demo else mode
        raise ToolprobeError(f"The baseline ({theirs}) shares nothing with this run ({ours}).")
    try:
        return _checked(await plan_against(earlier, plan, options, client))
    except UnreachableError as error:  # the baseline shows that the server was there
        raise OutageError(str(error)) from None


def _suite(options: Options, earlier: BaselineFile | None) -> tuple[Suite, list[str], list[str]]:
    """The suite, the arguments that load it, and what the user should know before it runs."""
    if options.tools:
        from toolprobe.suite.tool_files.probes import suite_from_tools

        suite, notes = suite_from_tools(options.tools, options.probes)
        return suite, ["--tools", options.tools, *repeated("--probe", options.probes)], notes
    name = options.suite or (earlier.suite if earlier else "smoke")
    if not options.suite and name not in builtin.NAMES:
        if name == "tools":
            raise ToolprobeError("The baseline probed your own tools. Give --tools FILE again.")
        raise ToolprobeError(f"The baseline ran the suite {name!r}. Give its file again.")
    suite, patterns = load_suite(name), options.probes
    if earlier and not (options.suite or patterns):  # buy only what the baseline can judge
        held = {probe.probe for route in earlier.routes for probe in route.probes}
        patterns = [probe.id for probe in suite.probes if probe.id in held]
    return select_probes(suite, patterns), [name, *repeated("--probe", patterns)], []


async def _with_routes(plan: Plan, options: Options, client: Client, known: history.Latest) -> Plan:
    listing, selection = Listing(client), options.selection
    free_tier = await listing.free_tier()
    routes = without_free(
        await listing.routes(selection), selection, plan.notes, free_tier=free_tier
    )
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
