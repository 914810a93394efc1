"""Decides which routes `run --shortlist` keeps, and reports on the ones that it tried."""

from dataclasses import replace
from typing import Literal

from toolprobe.judge import tally
from toolprobe.judge.causes import Cause, Outcome
from toolprobe.results.due_calls import missed_calls
from toolprobe.results.gating import gates
from toolprobe.results.models import RouteResult
from toolprobe.store.journal import Journal
from toolprobe.store.records import Target

TRIALS = 20
"""A route is reliable once it has passed this many trials of each gating probe."""
_MOST_INCONCLUSIVE = 2

Standing = Literal["reliable", "dropped", "inconclusive", "open"]


def passes_so_far(journal: Journal, target: Target) -> dict[str, int]:
    """Counts the passes of each gating probe that applies to the route."""
    passes = {}
    for probe in journal.plan.suite.probes:
        outcomes = [trial.outcome for trial in journal.trials_of(target, probe.id)]
        if gates(journal.plan, target.route, probe) and "skipped" not in outcomes:
            passes[probe.id] = outcomes.count("pass")
    return passes


def standing(journal: Journal, target: Target) -> Standing:
    """Returns where the route stands. It is `open` for as long as it needs more trials."""
    trials, passes = journal.trials_on(target), passes_so_far(journal, target)
    if any(trial.outcome in ("pass", "fail") and not trial.first_try for trial in trials):
        return "dropped"
    if not passes or _doubt(journal, target):
        return "dropped"
    if min(passes.values()) >= journal.plan.trials:
        return "reliable"
    inconclusive = sum(trial.outcome == "inconclusive" for trial in trials)
    return "inconclusive" if inconclusive >= _MOST_INCONCLUSIVE else "open"


def _doubt(journal: Journal, target: Target) -> str:
    """Returns why a route's text answers to logged requests rule it out, if they do."""
    trials = journal.trials_on(target)
    if any(trial.suspected and trial.called is not None for trial in trials):
        return "a suspect reply"  # Only runs stored by release 0.2 hold such a trial.
    if missed_calls(journal, target):
        return "text where a call was due"
    # A shortlist may try no other provider, and then only the log can show that text is right.
    unlogged = any(p.logged and not p.logged.accepted for p in journal.plan.suite.probes)
    answered = {trial.probe for trial in trials if trial.answer or trial.outcome == "skipped"}
    silent = len(answered) == len(journal.plan.suite.probes) and not any(t.called for t in trials)
    return "making no call at all" if unlogged and silent else ""


def outcome(journal: Journal, target: Target) -> Outcome:
    """Returns what the route counts as in the run's acceptance."""
    now = standing(journal, target)
    return "pass" if now == "reliable" else "fail" if now == "dropped" else "inconclusive"


def found(journal: Journal) -> list[str]:
    """Returns the ids of the reliable routes, cheapest first."""
    return [target.id for target in journal.plan.targets if standing(journal, target) == "reliable"]


def with_shortlist_outcome(journal: Journal, result: RouteResult) -> RouteResult:
    """Marks the probes that the route did not need as skipped, and too few passes as undecided."""
    target = result.target
    now, probes = standing(journal, target), []
    for probe in result.probes:
        if not probe.gating:
            cause, detail = Cause.NOT_APPLICABLE, "A shortlist runs only the required probes."
        elif now == "dropped" and not journal.trials_of(target, probe.probe):
            cause, detail = Cause.EARLIER_STAGE, "The route had been dropped from the shortlist."
        else:
            probes.append(probe)
            continue
        probes.append(replace(probe, outcome="skipped", cause=cause.value, detail=detail))
    result = replace(result, probes=probes)
    if now in ("inconclusive", "open"):
        causes = [t.cause for t in journal.trials_on(target) if t.outcome == "inconclusive"]
        stop = (causes and causes[-1]) or (journal.ending and journal.ending.stopped)
        return replace(result, outcome="inconclusive", cause=(stop or Cause.UNFINISHED).value)
    verdict = tally.route_outcome((probe.outcome for probe in probes), ())
    cause_code = next((probe.cause for probe in probes if probe.outcome == verdict), None)
    result = replace(result, outcome=verdict, cause=cause_code)
    if now == "dropped" and verdict == "pass":
        retried = any(probe.retried for probe in probes)
        why = "needing the retry" if retried else _doubt(journal, target)
        return replace(result, dropped_for=why)
    return result


def notes(journal: Journal) -> list[str]:
    """Says why routes that did not fail are missing from the shortlist."""
    said = []
    for target in journal.plan.targets:
        trials = journal.trials_on(target)
        if retried := [t.probe for t in trials if t.outcome == "pass" and t.retried]:
            said.append(f"Dropped {target.id}: it passed {retried[0]} only on the stricter retry.")
        elif doubt := _doubt(journal, target):
            said.append(f"Dropped {target.id} for {doubt}.")
        elif standing(journal, target) == "inconclusive":
            last = [trial for trial in trials if trial.outcome == "inconclusive"][-1]
            said.append(f"Passed over {target.id}: its trials were inconclusive ({last.cause}).")
    return said
