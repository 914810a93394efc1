"""Derives a run's results from its journal."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import replace

from toolprobe.judge import gate, tally
from toolprobe.judge.causes import Cause
from toolprobe.judge.peers import FURTHER_TEMPERATURE
from toolprobe.results import shortlist
from toolprobe.results.blame import compare_modes, with_culprits
from toolprobe.results.comparison import group_routes, label_probe
from toolprobe.results.due_calls import has_unchecked_text, missed_calls
from toolprobe.results.gating import against_baseline, blocks, earlier, gates, guards
from toolprobe.results.models import ProbeResult, ProviderResult, RouteResult, Run
from toolprobe.services.route import Route
from toolprobe.store.journal import Journal
from toolprobe.store.records import Ending, Plan, Target, Trial
from toolprobe.suite import builtin
from toolprobe.suite.models import Probe
from toolprobe.text import count, some, timestamp


def summarise(journal: Journal) -> Run:
    plan, spending = journal.plan, journal.spending
    ending = journal.ending or Ending(0, stopped=Cause.UNFINISHED)
    shown = [t for t in journal.targets if not plan.shortlist or journal.trials_on(t)]
    routes = [summarise_target(journal, target) for target in shown]
    if plan.shortlist:
        routes = [shortlist.with_shortlist_outcome(journal, route) for route in routes]
    routes, mode_differences = compare_modes(with_culprits(routes))
    if plan.search and _exit_code(plan, routes) == 0:
        routes = [route for route in routes if any(probe.trials for probe in route.probes)]
    comparison = group_routes(plan.baseline, routes) if plan.baseline else None
    if comparison:
        code = 1 if comparison.regressions else 3 if comparison.unjudged else 0
    elif plan.shortlist:
        code = tally.exit_code(plan.require, [shortlist.outcome(journal, t) for t in plan.targets])
    else:
        counted = [route for route in routes if not _is_ruled_out(plan, route)] or routes
        code = _exit_code(plan, counted)
    notes = [*plan.notes, *ending.notes, *(shortlist.notes(journal) if plan.shortlist else ())]
    notes += [
        f"Skipped {dialect}, because the server does not have that API. {said}"
        for dialect, said in journal.missing_apis.items()
    ]
    ruled_out = [route for route in routes if _is_ruled_out(plan, route)]
    for reason in dict.fromkeys(route.probes[0].detail for route in ruled_out):
        names = [route.target.id for route in ruled_out if route.probes[0].detail == reason]
        notes.append(f"Not tested, and no failure: {some(names)}. {reason}")
    if unchecked := [target.id for target in shown if has_unchecked_text(journal, target)]:
        notes.append(
            f"{some(unchecked)} passed with text and no call, and no other provider of the model"
            " answered that request. A false claim would pass too, so read the reply with"
            " `toolprobe show`, or require the call with --expect TOOL."
        )
    if any(trial.varied for trial in journal.all_trials):
        notes.append(
            f"Some further trials had no seed, or temperature {FURTHER_TEMPERATURE} in place of one"
            " near 0, since identical repeats prove nothing."
        )
    if lost := journal.damaged_lines:
        notes.append(f"{count(lost, 'damaged line')} of the journal could not be read.")
    missing = any(probe.cause == Cause.UNFINISHED for route in routes for probe in route.probes)
    return Run(
        run=journal.folder.name,
        suite=_suite_name(plan),
        complete=not (ending.stopped or (missing and not plan.shortlist)),
        accepted=code == 0,
        exit_code=code,
        simulated=plan.connection.demo,
        base_url=plan.connection.base_url,
        dialect=plan.mode.dialect,
        stream=plan.mode.stream,
        reasoning=plan.mode.reasoning,
        temperature=plan.mode.temperature,
        extra_body=plan.mode.extra or None,
        started=timestamp(journal.started),
        seconds=round(journal.seconds, 2),
        requests=spending.requests,
        cost_usd=spending.cost,
        unconfirmed_usd=max(0, round(spending.held - spending.billed, 8)),
        notes=notes,
        changes=ending.changes,
        baseline=comparison,
        routes=routes,
        providers=_by_provider(routes),
        plan=plan,
        folder=journal.folder.as_posix(),
        first_verdicts=ending.first_verdicts,
        shortlist=shortlist.found(journal) if plan.shortlist else None,
        mode_differences=mode_differences,
        capped=ending.stopped == Cause.BUDGET,
        is_trusted=plan.connection.demo or journal.is_own,
    )


def _exit_code(plan: Plan, routes: list[RouteResult]) -> int:
    return tally.exit_code(plan.require, tally.in_every_mode((r.route, r.outcome) for r in routes))


def _by_provider(routes: list[RouteResult]) -> list[ProviderResult]:
    """Returns a row for each provider, with the one that has the most failed routes first."""
    causes: defaultdict[str, dict[str, str | None]] = defaultdict(dict)
    for route in (route for route in routes if route.provider):
        own = causes[route.target.route.host]
        failure = route.cause if route.outcome == "fail" else None
        own[route.route] = own.get(route.route) or failure
    rows = []
    for provider, own in causes.items():
        failures = Counter(filter(None, own.values()))
        commonest = max(failures, key=failures.__getitem__, default=None)
        rows.append(ProviderResult(provider, len(own), failures.total(), commonest))
    return sorted(rows, key=lambda row: (-row.failed, row.provider))


def _is_ruled_out(plan: Plan, route: RouteResult) -> bool:
    """Returns whether this route could be given none of the logged requests."""
    return plan.suite.is_traffic and all(p.cause == Cause.NOT_APPLICABLE for p in route.probes)


def _suite_name(plan: Plan) -> str:
    """Returns the suite's name, or its path if it is a file that reuses a built-in name."""
    return (
        plan.origin[0]
        if plan.origin and plan.suite.name in (*builtin.NAMES, builtin.FUZZ)
        else plan.suite.name
    )


def summarise_route(journal: Journal, route: Route) -> RouteResult:
    """Returns a route's result in the plan's first mode."""
    return summarise_target(journal, journal.plan.target(route, journal.plan.mode))


def summarise_target(journal: Journal, target: Target) -> RouteResult:
    plan, route = journal.plan, target.route
    probes: list[ProbeResult] = []
    all_trials: list[Trial] = []
    blocker: Probe | None = None
    for probe in sorted(plan.suite.probes, key=lambda probe: probe.stage):
        trials = journal.trials_of(target, probe.id)
        outcomes = [trial.outcome for trial in trials]
        gating = gates(plan, route, probe)
        if trials:
            result = _from_trials(probe.id, gating, trials, journal.folder.as_posix())
        elif blocker and blocker.stage < probe.stage:
            detail = f"{blocker.id} did not pass."
            result = ProbeResult(probe.id, gating, "skipped", Cause.EARLIER_STAGE.value, detail)
        else:
            ending = journal.ending or Ending(0)
            cause = ending.stopped or Cause.UNFINISHED
            result = ProbeResult(probe.id, gating, "inconclusive", cause.value, ending.detail)
        if plan.baseline:
            regressed = any(each.baseline == "regression" for each in probes)
            standing = None
            if guards(plan, target, probe):
                standing = gate.standing(against_baseline(plan, target, trials), plan.trials)
            label = label_probe(earlier(plan, target, probe), result, standing, regressed)
            result = replace(result, baseline=label)
        if blocker is None and blocks(plan, target, probe, outcomes):
            blocker = probe
        probes.append(result)
        all_trials += trials
    outcome = tally.route_outcome(
        (p.outcome for p in probes if p.gating), (p.outcome for p in probes if not p.gating)
    )
    deciding = sorted((p for p in probes if p.outcome == outcome), key=lambda p: not p.gating)
    return RouteResult(
        route=route.id,
        model=route.model,
        provider=route.provider,
        dialect=target.mode.dialect,
        stream=target.mode.stream,
        outcome=outcome,
        cause=deciding[0].cause if deciding else None,
        cost_usd=_cost(all_trials),
        latency=_latency(all_trials),
        probes=probes,
        target=target,
        missed_calls=bool(missed_calls(journal, target)),
    )


def _from_trials(probe: str, gating: bool, trials: list[Trial], folder: str) -> ProbeResult:
    outcome = tally.probe_outcome([trial.outcome for trial in trials])
    deciding = next(trial for trial in trials if trial.outcome == outcome)
    conclusive = [trial for trial in trials if trial.outcome in ("pass", "fail")]
    has_folder = deciding.folder and deciding.packed is None
    passed = sum(trial.outcome == "pass" for trial in trials)
    answered = any(trial.called is not None for trial in trials)
    notes = list(dict.fromkeys(note for trial in trials for note in trial.notes))
    if conclusive and len(conclusive) < len(trials):
        notes.append(f"Not counted: {count(len(trials) - len(conclusive), 'inconclusive trial')}.")
    found = deciding.triggers[-1] if deciding.triggers and outcome == "fail" else None
    return ProbeResult(
        probe=probe,
        gating=gating and not (found and found.informational),
        trigger=found.says if found else None,
        repro=f"{folder}/{deciding.folder}/{deciding.evidence}" if found else None,
        outcome=outcome,
        cause=deciding.cause.value if deciding.cause else None,
        detail=deciding.detail,
        notes=notes,
        retried=any(trial.retried for trial in trials),
        trials=0 if outcome == "skipped" else len(conclusive or trials),
        passed=passed,
        flaky=0 < passed < len(conclusive),
        interval=tally.wilson(passed, len(conclusive)) if conclusive else None,
        artifacts=f"{folder}/{deciding.folder}" if has_folder else None,
        cost_usd=_cost(trials),
        latency=_latency(trials),
        sdk_breaks=list(dict.fromkeys(code for trial in trials for code in trial.sdk_breaks)),
        all_trials=trials,
        deciding=deciding,
        calls=sum(bool(trial.called) for trial in trials) if answered else None,
        first_try=sum(trial.first_try for trial in trials),
        help=list(dict.fromkeys(code for trial in trials for code in _help(trial))),
    )


def _help(trial: Trial) -> list[str]:
    """Returns the help that a trial passed with. The first release stored only the retry."""
    return trial.help or (["retry"] if trial.outcome == "pass" and trial.retried else [])


def _cost(trials: Sequence[Trial]) -> float | None:
    costs = [trial.cost for trial in trials if trial.requests]
    known = [cost for cost in costs if cost is not None]
    return round(sum(known), 10) if any(known) or len(known) == len(costs) else None


def _latency(trials: Sequence[Trial]) -> float | None:
    requests = sum(trial.requests for trial in trials)
    return round(sum(trial.seconds for trial in trials) / requests, 3) if requests else None
