"""Builds the sentences that the reports share."""

from collections import Counter
from collections.abc import Iterable

from toolprobe.judge.causes import AFTER_A_FINDING, OUTCOMES, Cause, Group
from toolprobe.reports import commands
from toolprobe.results.models import ModeDifference, ProbeResult, RouteResult, Run
from toolprobe.store.layout import FINDINGS, safe_name
from toolprobe.suite.builtin import TRAFFIC_PREFIX
from toolprobe.suite.models import Probe
from toolprobe.text import count, dollars, one_line, some

CURL_CANNOT_REACH = "This command is only an example: curl cannot reach the simulated service."
SIMULATED = "Simulated: these routes, replies and prices are invented."
SHORTLIST_TITLE = "Reliable routes, cheapest first"
REGRESSIONS, CHANGED = "Regressions", "Changed since the last run"
UNSTREAMED = "Agents stream, unlike this run. Try:"
BETWEEN_MODES = "Differences between modes"
_HELP = {"further-turn": "a further turn", "retry": "the stricter retry"}
_UNFORCED_PROBES = ("auto-call", "basic-call")
BASELINE_LABELS = {
    "regression": "regression",
    "flaky": "flaky, not confirmed",
    "unjudged": "passed before, not judged now",
    "known": "known failure",
    "fixed": "fixed",
    "new": "no verdict in the baseline",
}


def mode(run: Run) -> str:
    if run.plan.suite.is_traffic:
        return "your traffic, sent as it was logged"
    first, *others = run.modes
    if not others:
        return f"{run.suite} suite, {first}"
    return ", ".join([f"{run.suite} suite", count(len(run.modes), "mode"), *first.settings])


def names(run: Run, results: Iterable[RouteResult]) -> list[str]:
    """Names each route once, with its modes unless these results cover them all."""
    modes: dict[str, dict[str, None]] = {}
    for each in results:
        modes.setdefault(each.route, {})[each.target.mode.name] = None
    every = len(run.modes)
    return [r if len(own) == every else f"{r} ({', '.join(own)})" for r, own in modes.items()]


def partial(run: Run) -> str:
    return f"Partial run. Finish it with: {commands.resume(run)}"


def cost(amount: float | None) -> str:
    return "cost unknown" if amount is None else dollars(amount)


def totals(run: Run) -> str:
    """Counts the routes by outcome, and says what the run took."""
    outcomes = Counter(route.outcome for route in run.routes)
    parts = ", ".join(f"{outcomes[each]:,} {each}" for each in OUTCOMES if outcomes[each])
    if dropped := sum(bool(route.dropped_for) for route in run.routes):
        parts += f" ({dropped:,} passed, but dropped from the shortlist)"
    spent = cost(run.cost_usd)
    if unconfirmed := run.unconfirmed_usd:
        spent += f", and up to {dollars(unconfirmed)} more for replies that reported no cost"
    took = f"{count(run.requests, 'request')} in {run.seconds:.1f} s, {spent}"
    routes = count(len({route.route for route in run.routes}), "route")
    routes += f" in {len(run.modes)} modes" if run.modes[1:] else ""
    return f"{routes}: {parts or 'none tried'}. {took}."


def verdict(run: Run) -> str:
    if run.shortlist is not None:
        return _shortlist_verdict(run)
    if baseline := run.baseline:
        for routes, sentence in (
            (baseline.regressions, "Not accepted: {} regressed."),
            (baseline.unjudged, "Not accepted: no regression, but {} could not be judged."),
            (baseline.vanished, "Accepted: no regression, but {} vanished."),
        ):
            if routes:
                return sentence.format(count(len(routes), "result" if run.modes[1:] else "route"))
        return "Accepted: no regression."
    require = run.plan.require
    need = {"all": "every route", "any": "one route"}.get(require, f"{require} of the routes")
    everywhere = " in every mode" if run.modes[1:] else ""
    if run.accepted:
        probes = [probe for route in run.routes for probe in route.probes]
        if not any(p.gating for p in probes) and any(p.outcome == "fail" for p in probes):
            return "Accepted, but only because the probes that failed are informational."
        met = need if require == "all" else f"at least {need}"
        return f"Accepted: {met} passed{everywhere}{_with_skipped(run)}."
    if run.exit_code == 3:
        return (
            f"Not accepted: {need} must pass{everywhere}, and inconclusive results leave that open."
        )
    failed = len({route.route for route in run.routes if route.outcome == "fail"})
    which = count(failed, "route") if everywhere else f"{failed:,}"
    but = f", and {which} failed" if failed else ""
    return f"Not accepted: {need} must pass{everywhere}{but}."


def _with_skipped(run: Run) -> str:
    """Returns a clause that counts the required probes that a passing route did not run."""
    probes = (probe for route in run.routes if route.outcome == "pass" for probe in route.probes)
    skipped = {probe.probe for probe in probes if probe.gating and probe.outcome == "skipped"}
    return f", with {count(len(skipped), 'probe')} skipped" if skipped else ""


def _shortlist_verdict(run: Run) -> str:
    plan, found = run.plan, len(run.shortlist or ())
    trials = f"passed {plan.trials} trials of every required probe"
    if skipped := _with_skipped(run):
        trials += f" that ran{skipped}"
    if run.accepted:
        return f"Accepted: {count(found, 'route')} {trials}."
    why = "The rest are undecided." if run.exit_code == 3 else "Too few routes are left to try."
    why = "The cost cap ended the search." if run.capped else why
    return f"Not accepted: {found} of the {count(plan.shortlist, 'route')} wanted {trials}. {why}"


def no_changes(run: Run) -> str:
    """Says why no change is listed, or nothing if the run is compared in another place."""
    if run.changes or run.baseline:
        return ""
    conclusive = sum(p.outcome in ("pass", "fail") for route in run.routes for p in route.probes)
    if not conclusive:
        return "No verdict was reached, so earlier verdicts still apply."
    if run.first_verdicts == conclusive:
        return "First results for these routes and probes: nothing to compare yet."
    first = f" {count(run.first_verdicts, 'verdict')} new." if run.first_verdicts else ""
    return f"No verdict changed since the last run.{first}"


def differences(run: Run) -> dict[str, list[str]]:
    """Returns lines, by title, for each kind of difference from the baseline or the last run."""

    def probes(status: str, *outcomes: str) -> list[str]:
        return [
            f"{route.target.id} {probe.probe}"
            + (f" ({why})" if (why := probe.cause or sdk_breaks(probe)) else "")
            for route in run.routes
            for probe in route.probes
            if probe.baseline == status and probe.outcome in (outcomes or OUTCOMES)
        ]

    lists = {}
    if run.baseline:
        lists = {
            REGRESSIONS: probes("regression"),
            "Flaky, not confirmed": probes("flaky"),
            "Could not be judged": run.baseline.unjudged,
            "Failures with no verdict in the baseline": probes("new", "fail"),
            "Fixed": probes("fixed"),
            "Known failures": probes("known"),
            "New routes": run.baseline.new,
            "Vanished routes": run.baseline.vanished,
        }
    lists[BETWEEN_MODES] = _between_modes(run)
    lists[CHANGED] = [f"{c.route} {c.probe}: was {c.was}, now {c.now}" for c in run.changes]
    return {title: list(map(one_line, lines)) for title, lines in lists.items() if lines}


def _between_modes(run: Run) -> list[str]:
    """Says each difference once, with the routes and the probes that show it."""
    groups: dict[str, list[ModeDifference]] = {}
    for each in sorted(run.mode_differences, key=lambda each: not each.confirmed):
        doubt = "" if each.confirmed else " (may be the model's luck)"
        groups.setdefault(each.summary.capitalize() + doubt, []).append(each)
    return [
        f"{summary}: {some(list(dict.fromkeys(each.probe for each in group)))}"
        f" at {some(list(dict.fromkeys(each.route for each in group)))}"
        for summary, group in groups.items()
    ]


def sdk_breaks(probe: ProbeResult) -> str:
    return f"breaks the SDK: {', '.join(probe.sdk_breaks)}" if probe.sdk_breaks else ""


def score(probe: ProbeResult) -> str:
    """Returns a score such as "4/5", or nothing for a single trial."""
    return f"{probe.passed}/{probe.trials}" if probe.trials > 1 and probe.interval else ""


def seen_once(probe: ProbeResult) -> bool:
    """Returns whether a failure rests on a single trial, with no other evidence to back it."""
    confirmed = probe.culprit or probe.trigger
    return probe.outcome == "fail" and probe.trials - probe.passed == 1 and not confirmed


def trials(probe: ProbeResult) -> str:
    """Returns the score with its confidence interval, or nothing for a single trial."""
    if not (score(probe) and probe.interval):
        return ""
    low, high = probe.interval
    return (
        f"{score(probe)} passed (95% interval {low:.0%} to"
        f" {high:.0%}){', flaky' if probe.flaky else ''}"
    )


def cause(code: str) -> str:
    return f"{code}. {Cause(code).meaning}"


def fault(code: str, probe: ProbeResult | None = None) -> str:
    """Says whose fault a result is. Without evidence, it says only who is usually to blame."""
    if probe and probe.culprit:
        return f"The {probe.culprit}'s. {probe.culprit_basis}"
    if probe and probe.trigger:
        return "Not established: the model or the server. No other mode or provider passed it."
    usual = Cause(code).usual_culprit
    return "" if usual == "nobody" else f"Not established. Usually the {usual} is to blame."


def help_given(probes: Iterable[ProbeResult], *, unless: str = "") -> str:
    """Returns a phrase such as "with forcing, reasoning off" for the help that passes had."""
    codes = dict.fromkeys(code for probe in probes for code in probe.help if code != unless)
    phrases = [
        _HELP.get(code) or code.replace("without-", "no ").replace("-", " ") for code in codes
    ]
    return f"with {', '.join(phrases)}" if phrases else ""


def route_help(route: RouteResult) -> str:
    """Returns the help that a route's passes had, except forcing if it also calls unforced."""
    calls = (p for p in route.probes if p.probe in _UNFORCED_PROBES and p.outcome == "pass")
    return help_given(route.probes, unless="forcing" if any(calls) else "")


def call_rate(probes: list[ProbeResult]) -> str:
    """Returns a phrase such as "called in 3 of 15, 12 refused" for logged requests."""
    logged = (probe for probe in probes if probe.probe.startswith(TRAFFIC_PREFIX))
    sent = [trial for probe in logged for trial in probe.all_trials if trial.requests]
    causes = [trial.cause for trial in sent if trial.called is None]
    refusals = (Group.REFUSAL, Group.REFUSED_HISTORY, Group.CLIENT)
    refused = sum(any(cause in group for group in refusals) for cause in causes)
    rest = {"refused": refused, "unanswered": len(causes) - refused}
    parts = [f"called in {sum(bool(trial.called) for trial in sent)} of {len(sent)}"]
    parts += [f"{number} {word}" for word, number in rest.items() if number]
    return ", ".join(parts) if sent else ""


def route_remark(route: RouteResult) -> str:
    """Returns what is shown beside a route's verdict: its call rate, or the help that it had."""
    if route.dropped_for:
        return f"dropped for {route.dropped_for}"
    if route.missed_calls and route.outcome == "pass":
        return f"{call_rate(route.probes)}, and missed a due call"
    return call_rate(route.probes) or (route_help(route) if route.outcome == "pass" else "")


def _why_no_call_passes(asked: Probe, probe: ProbeResult) -> str:
    if probe.outcome != "pass" or probe.calls or asked.calls or asked.workspace:
        return ""
    if not asked.logged:
        return "This probe asks for no call, so an answer in text is right."
    return (
        "The request lets the model answer in text. That fails only if --expect names a tool, or"
        " if the model's other providers call clearly more often."
    )


def facts(run: Run, route: RouteResult, probe: ProbeResult) -> dict[str, str]:
    """Returns everything that a report says about one result, by label."""
    evidence = probe.artifacts and probe.deciding and probe.deciding.evidence
    request = evidence and f"{probe.artifacts}/{evidence}"
    asked = run.plan.suite.probe(probe.probe)
    texts = {
        "Cause": probe.cause and cause(probe.cause),
        "Trigger": probe.trigger,
        "Seen": probe.detail,
        "Trials": trials(probe),
        "Seen once": seen_once(probe) and "One trial failed. Repeat it before you rely on that.",
        "Help": probe.help and f"It passed {help_given([probe])}, which an agent may not give it.",
        "Request": asked.logged and (asked.title if asked.logged.exchange else asked.requirement),
        "Calls": call_rate([probe]),
        "No call": _why_no_call_passes(asked, probe),
        "Baseline": BASELINE_LABELS.get(probe.baseline or ""),
        "Required": not probe.gating and "No: this result is informational.",
        "Fault": probe.cause and fault(probe.cause, probe),
        "Next": AFTER_A_FINDING if probe.trigger else probe.cause and Cause(probe.cause).next_step,
        "Explain": commands.explain(run, route, probe),
        "Evidence": f"{probe.artifacts}/" if probe.artifacts else commands.show(run, route, probe),
        "Repro": probe.repro,
        "Suite": probe.trigger and f"{run.folder}/{safe_name(route.target.id)}/{FINDINGS}",
        "Repeat": run.is_trusted
        and request
        and commands.resend(run.plan, route.target.mode, route.model, probe.probe, request),
    }
    return {label: str(text) for label, text in texts.items() if text}
