"""One run of one probe on one route, from its first request to its record."""

import time

from toolprobe.judge.causes import Finding
from toolprobe.planning.estimate import prompt_size
from toolprobe.services.route import Route
from toolprobe.store.artifacts import Artifacts
from toolprobe.store.records import Trial
from toolprobe.suite.models import Case
from toolprobe.transport.sender import Decided, Tab
from toolprobe.trial.agent import run_agent
from toolprobe.trial.conversation import Talk, Visit
from toolprobe.trial.roundtrip import RoundTrip

_SPARSEST = 6
"""Bytes per token, at the most. A prompt that overflows even so is not worth sending."""


async def run_trial(visit: Visit, case: Case, artifacts: Artifacts) -> Trial:
    route, probe = visit.line.route, case.probe
    talk = Talk(visit, case, Tab(artifacts))
    try:
        if (finding := _obstacle(route, case)) is None:
            visit.line.begin_trial()
            work = run_agent(talk, probe.workspace) if probe.workspace else RoundTrip(talk).run()
            finding = await work
    except Decided as decided:
        finding = decided.finding
    spending, excerpt = talk.tab.spending, artifacts.redact.excerpt
    notes = dict.fromkeys([*talk.habits.notes, *talk.notes] if spending.requests else [])
    trial = Trial(
        route=route.id,
        probe=probe.id,
        outcome=finding.outcome if finding else "pass",
        at=time.time(),
        cause=finding.cause if finding else None,
        detail=excerpt(finding.detail.strip(), 500) if finding else "",
        notes=[excerpt(note, 300) for note in notes],
        retried=talk.retried,
        requests=spending.requests,
        cost=spending.cost,
        seconds=round(talk.tab.seconds, 3),
        folder=artifacts.folder if spending.requests else None,
        evidence=artifacts.evidence,
        transcript=[(who, excerpt(text, 500)) for who, text in _ends(talk.transcript)],
    )
    if spending.requests:
        artifacts.summary(trial, probe.requirement, talk.transcript)
    return trial


def _ends(transcript: list[tuple[str, str]]) -> list[tuple[str, str]]:
    if len(transcript) <= 40:
        return transcript
    return [*transcript[:20], ("...", f"{len(transcript) - 40} more"), *transcript[-20:]]


def _obstacle(route: Route, case: Case) -> Finding | None:
    """Why a probe cannot be put to a route at all."""
    probe = case.probe
    if probe.skip:
        return Finding("not-applicable", probe.skip)
    if route.problem:
        return Finding("unavailable", f"Its endpoints could not be listed. {route.problem}")
    needs = {
        "tool_choice": probe.tool_choice in ("required", "named", "none"),
        "parallel_tool_calls": not probe.parallel,
        "structured_outputs": probe.response_schema is not None,
    }
    for parameter, needed in needs.items():
        if needed and not route.takes(parameter):
            return Finding("not-applicable", f"The endpoint does not list {parameter}.")
    size = prompt_size(case)
    if route.context and size / _SPARSEST > route.context:
        detail = (
            f"The prompt is about {size // 4:,} tokens, and the context holds {route.context:,}."
        )
        return Finding("request-rejected", f"Not sent. {detail}")
    return None
