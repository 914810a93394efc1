"""Explains one failure of a stored run, from choosing it to storing the experiments."""

import asyncio
from collections.abc import Callable
from dataclasses import replace
from functools import partial

from toolprobe.errors import ToolprobeError
from toolprobe.explain.findings import Explanation
from toolprobe.explain.fix_search import FixSearch
from toolprobe.explain.repro import Repro
from toolprobe.explain.subjects import LoggedSubject, ProbeSubject, Subject
from toolprobe.judge.causes import Cause
from toolprobe.results.blame import with_culprits
from toolprobe.results.lookup import matching_probes, matching_routes
from toolprobe.results.models import ProbeResult
from toolprobe.results.summary import summarise_route
from toolprobe.search.experiments import MOST_REQUESTS, Experiments, explainable
from toolprobe.search.statistics import FailureRate
from toolprobe.services.connection import Credentials
from toolprobe.services.pricing import with_prices
from toolprobe.services.route import Route
from toolprobe.settings import RunSettings
from toolprobe.store import lookups
from toolprobe.store.cache import open_cache
from toolprobe.store.journal import Journal, explaining
from toolprobe.store.layout import EXPLANATIONS, REPRO, new_folder
from toolprobe.store.records import Plan
from toolprobe.suite import builtin
from toolprobe.text import dollars, some
from toolprobe.transport.client import Client
from toolprobe.trial.script import prompt_size


def choose(journal: Journal, pattern: str | None, probe: str | None) -> tuple[Route, ProbeResult]:
    """Returns the only matching route that failed, and its first failure, gating probes first.

    Among the failures of logged requests, it returns the most telling one.
    """
    plan, run = journal.plan, journal.folder.name
    routes, wanted = matching_routes(journal, pattern), matching_probes(journal, probe)
    failures, others = [], []
    cases, logged = plan.suite.cases(), []
    for route in routes:
        results = [p for p in _results(journal, route) if p.probe in wanted]
        failed = [p for p in results if explainable(p.outcome, p.cause, p.culprit)]
        failures += [(route, min(failed, key=lambda p: not p.gating))] if failed else []
        logged += [(route, p) for p in failed if cases[p.probe].probe.logged]
        others += [p.cause or "pass" for p in results]
    if not failures:
        raise ToolprobeError(
            f"Nothing to explain: run {run} gave only {some(list(dict.fromkeys(others)))}."
            " explain needs a probe that failed, or whose cause is request-rejected."
        )
    if logged:
        verdicts = [(r.model, p) for r in plan.routes for p in summarise_route(journal, r).probes]
        passing = {(model, p.probe) for model, p in verdicts if p.outcome == "pass"}

        def rank(failure: tuple[Route, ProbeResult]) -> tuple[bool, bool, float, int]:
            """Prefers a sure failure that another provider passes, steady and cheap to repeat."""
            route, result = failure
            alone = (route.model, result.probe) not in passing
            rate = result.passed / max(result.trials, 1)
            return result.outcome != "fail", alone, rate, prompt_size(cases[result.probe])

        return min(logged, key=rank)
    if len(failures) > 1:
        names = ", ".join(r.id for r, _ in failures[:12]) + (", ..." if failures[12:] else "")
        raise ToolprobeError(f"{len(failures)} routes failed. Name one with --model: {names}.")
    return failures[0]


async def explain(
    journal: Journal,
    route: Route,
    failed: ProbeResult,
    credentials: Credentials,
    options: RunSettings,
    say: Callable[[str], None],
    most_requests: int | None = None,
) -> Explanation:
    options.require_extra_body(journal.plan.mode)
    credentials.require_key()
    plan, most_requests = journal.plan, most_requests or MOST_REQUESTS
    cap = Plan.max_cost if options.max_cost is None else options.max_cost
    price = partial(
        with_prices, base_url=plan.connection.base_url, capped=options.max_cost is not None
    )
    route = price(route)
    found = Explanation(
        run=journal.folder.name,
        route=route.id,
        probe=failed.probe,
        cause=failed.cause or "",
        detail=failed.detail,
        simulated=plan.connection.demo,
        artifacts=(folder := new_folder(journal.folder / EXPLANATIONS)).as_posix(),
        plan=replace(plan, connection=credentials.connection),  # The user has agreed to this one.
        most_requests=most_requests,
        max_cost=cap,
        is_clients_fault=failed.culprit == "client",
        passing_routes=_other_passing_routes(journal, route, failed.probe),
    )
    limits = f"{most_requests} requests and {dollars(cap)}"
    say(f"Explaining {failed.probe} on {route.id}, within {limits}.")
    probes = _results(journal, route)
    case, repro = plan.suite.cases()[failed.probe], None
    async with Client(credentials, options.timeout or plan.timeout) as client:
        stored = FailureRate(failed.trials - failed.first_try, failed.trials)
        experiments = Experiments(client, folder, cap, most_requests, say)
        subject: Subject
        if case.probe.logged:
            folder.chmod(0o700)
            subject = logged = LoggedSubject(experiments, route, case, plan.mode, found)
            peers = list(map(price, _healthy_peers(journal, route, failed.probe)))
            # The client's own fault has a known place, and is no bug to report to a provider.
            repro = None if found.is_clients_fault else Repro(logged, peers, found, say)
        else:
            called = any(each.outcome == "pass" for each in probes)
            subject = ProbeSubject(experiments, route, case, plan.mode, called=called)
        try:
            with explaining(folder):
                await FixSearch(subject, found, say, stored, repro).run()
        except asyncio.CancelledError:
            found.stopped, found.interrupted = "Interrupted. What finished is stored.", True
        finally:
            experiments.writer.close()
    if experiments.writer.error:
        raise experiments.writer.error
    if repro:
        if repro.sent:
            found.repro = experiments.save(REPRO, repro.sent)
        rest = (each for each in plan.routes if each.id != route.id)
        if failing := [r.id for r in rest if summarise_route(journal, r).outcome == "fail"]:
            found.notes.append(
                f"Other routes failed too: {some(failing)}. To explain one, give --model."
            )
    found.requests, found.cost_usd = experiments.spending.requests, experiments.spending.cost
    if (unconfirmed := experiments.spending.held - experiments.spending.billed) > 1e-9:
        found.notes.append(f"Requests with no known bill may have cost {dollars(unconfirmed)}.")
    alone = [each.cause for each in found.tried if each.change == "drop-tool"]
    refused = alone in ([Cause.SCHEMA_REJECTED], [Cause.REQUEST_REJECTED])
    if (
        not (found.fixes or found.repro)
        and refused
        and Cause.SCHEMA_REJECTED in (found.cause, *alone)
    ):
        found.notes.append(
            f"The route refuses {some(subject.variant.called)} even when no other tool is offered."
        )
    failures = (p.probe for p in probes if explainable(p.outcome, p.cause, p.culprit))
    if others := [probe for probe in failures if probe != found.probe]:
        found.notes.append(
            f"These probes also failed on this route: {some(others)}. To explain one, give --probe."
        )
    return found


def _results(journal: Journal, route: Route) -> list[ProbeResult]:
    """Returns a route's results, with the culprits that its own trials show."""
    return with_culprits([summarise_route(journal, route)])[0].probes


def _healthy_peers(journal: Journal, route: Route, probe: str) -> list[Route]:
    """Returns the model's other routes that passed here, those that called first."""
    ranked = [
        ((not result.calls, peer.prices.prompt if peer.prices else 0), peer)
        for peer in journal.plan.routes
        if peer.model == route.model and peer.id != route.id
        for result in summarise_route(journal, peer).probes
        if result.probe == probe and result.outcome == "pass"
    ]
    return [peer for _, peer in sorted(ranked, key=lambda each: each[0])]


def _other_passing_routes(journal: Journal, route: Route, probe: str) -> list[str]:
    """Returns the model's other routes whose latest verdict on this probe is a pass."""
    plan = journal.plan
    digest = {probe: builtin.digests(plan.suite.written())[probe]}
    with open_cache(journal.results) as cache:
        known = lookups.latest(cache, plan.connection.base_url, plan.mode, digest)
    passed = [each[probe] for each in known.values() if each[probe].outcome == "pass"]
    return sorted(v.route for v in passed if v.model == route.model and v.route != route.id)
