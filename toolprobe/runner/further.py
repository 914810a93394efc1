"""Chooses the further trials that settle whether a route calls less often than its references."""

from dataclasses import replace

from toolprobe.jsonedits import REMOVE, value_at
from toolprobe.judge.peers import for_further_trials
from toolprobe.store.journal import Journal
from toolprobe.store.records import Trial
from toolprobe.store.references import ByRoute, differences
from toolprobe.suite.models import Case, Logged

_MOST_REFERENCES = 3
_MOST_UNUSABLE = 3


def next_round(journal: Journal, cases: list[Case]) -> dict[str, Case]:
    """Returns the request that each target should be sent once more, by the target's id.

    A model's requests are settled one at a time, so that a run which meets its cap has verdicts.
    """
    requests = [(case, case.probe.logged) for case in cases if case.probe.logged]
    if journal.plan.shortlist or not requests:
        return {}
    wanted: dict[str, Case] = {}
    for model, mode in dict.fromkeys((t.route.model, t.mode) for t in journal.plan.targets):
        for case, logged in requests:
            trials = journal.trials_by_provider(model, mode.name, case.probe.id)
            if tags := _providers_to_ask(trials, logged, len(cases)):
                wanted |= {journal.plan.target_id(trials[tag][0].route, mode): case for tag in tags}
                break
    return wanted


def _providers_to_ask(trials: ByRoute, logged: Logged, requests: int) -> set[str]:
    further = {tag: [trial for trial in each if trial.further] for tag, each in trials.items()}
    usable = {tag: sum(bool(t.called or t.answer) for t in each) for tag, each in further.items()}
    able = {tag for tag in trials if len(further[tag]) - usable[tag] < _MOST_UNUSABLE}
    tags: set[str] = set()
    for tag, difference in differences(trials, logged, requests):
        references = [name for name in difference.callers if name in able][:_MOST_REFERENCES]
        if difference.state == "open" and tag in able and (references or not difference.callers):
            tags |= {tag, *(name for name in references if usable[name] <= usable[tag])}
    return tags


def further_case(case: Case) -> Case:
    """Returns the case as a further trial sends it."""
    assert case.probe.logged
    request = case.probe.logged.request
    body = request.apply(for_further_trials(request)).body
    logged = case.probe.logged.model_copy(update={"body": body})
    return replace(case, probe=case.probe.model_copy(update={"logged": logged}))


def as_further(trial: Trial, case: Case) -> Trial:
    """Marks a further trial. If its request was changed, no other fault in it is a failure."""
    assert case.probe.logged
    request = case.probe.logged.request
    changes = [
        "had no seed"
        if new is REMOVE
        else f"used temperature {new} instead of {value_at(request.body, place)}"
        for place, new in for_further_trials(request).items()
    ]
    if not changes:
        return replace(trial, further=True)
    note = f"Further trials {' and '.join(changes)}, since identical repeats prove nothing."
    outcome = "inconclusive" if trial.outcome == "fail" else trial.outcome
    notes = [*trial.notes, note]
    return replace(trial, further=True, varied=True, outcome=outcome, suspected=None, notes=notes)
