"""Finds the stored trial that a route's pattern, a probe's id and a trial's number name."""

from dataclasses import dataclass

from toolprobe.errors import ToolprobeError, nearest
from toolprobe.judge import tally
from toolprobe.services.selection import matches
from toolprobe.store.artifacts import probe_folder
from toolprobe.store.exchanges import Files, plain_files, trial_files, trial_number
from toolprobe.store.journal import Journal
from toolprobe.suite.tool_files import TOOL_PREFIX
from toolprobe.text import some


@dataclass(frozen=True)
class StoredTrial:
    route: str
    probe: str
    number: int
    files: Files


def find_trial(
    journal: Journal, pattern: str | None, probe: str | None, number: int | None
) -> StoredTrial:
    """Returns the trial of this number, by default the one that decided the probe's outcome."""
    route, probe = _route(journal, pattern), _probe(journal, probe)
    trials = journal.trials.get((route, probe), [])
    sent = {trial_number(trial.folder): trial for trial in trials if trial.folder}
    if number is None:
        outcome = tally.probe_outcome([trial.outcome for trial in sent.values()])
        number = next((n for n, trial in sent.items() if trial.outcome == outcome), 1)
    if number in sent:
        files = trial_files(journal.folder, sent[number])
    else:  # A trial that was cut short, or replaced by a resume, has only its folder.
        folder = probe_folder(route, probe) + (f"/trial-{number}" if number > 1 else "")
        files = plain_files(journal.folder, folder)
    if files:
        return StoredTrial(route, probe, number, files)
    what = f"{probe} on {route} in run {journal.folder.name}"
    if number in sent:
        raise ToolprobeError(f"The files of trial {number} of {what} are lost or damaged.")
    if sent:
        raise ToolprobeError(f"There is no trial {number} of {what}. The last is {max(sent)}.")
    why = trials[0].detail if trials else ""
    raise ToolprobeError(f"No request is stored for {what}. {why}".strip())


def _route(journal: Journal, pattern: str | None) -> str:
    routes, run = journal.plan.routes, journal.folder.name
    found = [r.id for r in routes if r.id == pattern]
    found = found or [r.id for r in routes if not pattern or matches(pattern, r.model, r.provider)]
    if not found:
        hint = nearest(pattern or "", [route.id for route in routes])
        raise ToolprobeError(f"No route of run {run} matches {pattern!r}.{hint}")
    tried = {route for (route, _), trials in journal.trials.items() if trials}
    found = [route for route in found if route in tried] or found
    if len(found) > 1:
        raise ToolprobeError(f"Name one route of run {run} with --model: {some(found)}.")
    return found[0]


def _probe(journal: Journal, name: str | None) -> str:
    ids, run = [probe.id for probe in journal.plan.suite.probes], journal.folder.name
    if name is None:
        if len(ids) > 1:
            raise ToolprobeError(f"Name one probe of run {run} with --probe: {some(ids)}.")
        return ids[0]
    if found := next((each for each in (name, TOOL_PREFIX + name) if each in ids), None):
        return found
    raise ToolprobeError(f"Run {run} has no probe {name!r}.{nearest(name, ids)}")
