"""Explains one failure of a stored run, from choosing it to storing the experiments."""

from collections.abc import Callable
from dataclasses import replace

from toolprobe.advice.explain.experiments import MOST_REQUESTS, Experiments, explainable
from toolprobe.advice.explain.findings import Explanation
from toolprobe.advice.explain.search import Search
from toolprobe.advice.explain.setup import Setup
from toolprobe.engine.client import Client
from toolprobe.engine.options import Options
from toolprobe.errors import ToolprobeError, nearest
from toolprobe.services.connection import Access
from toolprobe.services.route import Route
from toolprobe.services.selection import matches
from toolprobe.store import history
from toolprobe.store.cache import open_cache
from toolprobe.store.journal import Journal
from toolprobe.store.layout import new_folder
from toolprobe.store.records import Plan
from toolprobe.store.results import ProbeResult
from toolprobe.store.summary import summarise_route
from toolprobe.suite import builtin
from toolprobe.text import dollars, some


def choose(journal: Journal, pattern: str | None, probe: str | None) -> tuple[Route, ProbeResult]:
    """The one route that the pattern leaves with a failure, and its first, gating ones first."""
    plan, run = journal.plan, journal.folder.name
    routes = [r for r in plan.routes if not pattern or matches(pattern, r.model, r.provider)]
    if not routes:
        hint = nearest(pattern or "", [route.id for route in plan.routes])
        raise ToolprobeError(f"No route of run {run} matches {pattern!r}.{hint}")
    ids = [each.id for each in plan.suite.probes]
    wanted = [each for each in ids if probe in (None, each, each.removeprefix("tool/"))]
    if not wanted:
        raise ToolprobeError(f"Run {run} has no probe {probe!r}.{nearest(probe or '', ids)}")
    failures, others = [], []
    for route in routes:
        results = [p for p in summarise_route(journal, route).probes if p.probe in wanted]
        failed = [p for p in results if explainable(p.outcome, p.cause)]
        failures += [(route, min(failed, key=lambda p: not p.gating))] if failed else []
        others += [p.cause or "pass" for p in results]
    if not failures:
        raise ToolprobeError(
            f"Nothing to explain there: run {run} gave only {some(list(dict.fromkeys(others)))}."
            " explain takes a probe that failed or was request-rejected."
        )
    if len(failures) > 1:
        names = some([route.id for route, _ in failures])
        raise ToolprobeError(f"{len(failures)} routes failed. Name one with --model: {names}.")
    return failures[0]


async def explain(
    journal: Journal,
    route: Route,
    failed: ProbeResult,
    access: Access,
    options: Options,
    say: Callable[[str], None],
) -> Explanation:
    access.require_key()
    plan = journal.plan
    cap = Plan.max_cost if options.max_cost is None else options.max_cost
    found = Explanation(
        run=journal.folder.name,
        route=route.id,
        probe=failed.probe,
        cause=failed.cause or "",
        detail=failed.detail,
        simulated=plan.connection.demo,
        artifacts=(folder := new_folder(journal.folder / "_explain")).as_posix(),
        _plan=plan,
        passing_routes=_passing_siblings(journal, route, failed.probe),
    )
    limit = f"and {dollars(cap)}" if route.prices else "(with no prices, no cost cap is enforced)"
    say(f"Explaining {failed.probe} on {route.id}, within {MOST_REQUESTS} requests {limit}.")
    called = any(p.outcome == "pass" for p in summarise_route(journal, route).probes)
    async with Client(access, options.timeout or plan.timeout) as client:
        lab = Experiments(client, folder, cap, say, called=called)
        try:
            setup = Setup(route, plan.suite.cases()[failed.probe], plan.mode)
            await Search(setup, lab, found, say).run()
        finally:
            lab.writer.close()
    found.requests, found.cost_usd = lab.spending.requests, lab.spending.cost
    found.fixes = [replace(fix, diff=client.redact(fix.diff)) for fix in found.fixes]
    return found


def _passing_siblings(journal: Journal, route: Route, probe: str) -> list[str]:
    """The model's other routes whose latest verdict on this probe is a pass."""
    plan = journal.plan
    digest = {probe: builtin.digests(plan.suite.written())[probe]}
    with open_cache(journal.folder.parent.parent) as cache:
        known = history.latest(cache, plan.connection.base_url, plan.mode, digest)
    passed = [each[probe] for each in known.values() if each[probe].outcome == "pass"]
    return sorted(v.route for v in passed if v.model == route.model and v.route != route.id)
