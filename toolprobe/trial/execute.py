"""Runs one trial, from its first request to its stored record."""

import time
from dataclasses import replace

from toolprobe.dialects import DIALECTS
from toolprobe.dialects.deviations import SdkBreak
from toolprobe.dialects.mode import Mode
from toolprobe.dialects.view import View
from toolprobe.judge.attribution import Exchange, Role, attribute, control_evidence
from toolprobe.judge.causes import Cause, ClientFault, Finding
from toolprobe.services.route import Route
from toolprobe.store.artifacts import Artifacts
from toolprobe.store.records import Trial
from toolprobe.suite.models import Case, Probe
from toolprobe.transport.hints import with_hint
from toolprobe.transport.sender import TrialAborted, TrialLog
from toolprobe.trial.agent import run_agent
from toolprobe.trial.conversation import Conversation
from toolprobe.trial.data_policy import ruled_out, why_not_sent
from toolprobe.trial.logged import LoggedConversation
from toolprobe.trial.requester import RouteSession
from toolprobe.trial.roundtrip import RoundTrip, answer_from_history
from toolprobe.trial.script import prompt_size

_MOST_BYTES_PER_TOKEN = 6
# The fields of an extra body that an endpoint's list of parameters would name, if it took them.
_LISTED_PARAMETERS = (
    *("top_p", "top_k", "top_a", "min_p", "seed", "stop", "logit_bias", "logprobs", "top_logprobs"),
    *("frequency_penalty", "presence_penalty", "repetition_penalty", "response_format"),
    "verbosity",
)


async def run_trial(
    session: RouteSession, case: Case, artifacts: Artifacts
) -> tuple[Trial, list[Exchange]]:
    """Returns the trial's record, and its requests and replies apart from the controls."""
    route, probe, log = session.sender.route, case.probe, TrialLog(artifacts)
    conversation: Conversation | LoggedConversation
    conversation = (LoggedConversation if probe.logged else Conversation)(session, case, log)
    try:
        finding = reason_not_to_send(route, session.mode, case) or await _run(conversation)
    except TrialAborted as aborted:
        finding = aborted.finding
    finding, shown = attribute(finding, conversation.evidence) if finding else (None, None)
    skipped = finding and finding.cause == Cause.NOT_APPLICABLE
    if finding and shown and skipped and conversation.evidence.accepted(Role.PLAIN_TOOL):
        session.script_refusals[shown.wording] = finding
    deciding = shown or conversation.evidence.last(Role.LOGGED)
    error = deciding.reply.error if deciding else None
    if finding and error and probe.logged:
        finding = ruled_out(finding, error, route)
    elif finding and error:
        connection = conversation.client.connection
        detail = with_hint(finding.detail, error, connection, session.mode.dialect)
        finding = replace(finding, detail=detail)
    spending, excerpt, quirks = log.spending, artifacts.redact.excerpt, conversation.quirks
    every_note = filter(None, [*quirks.notes, quirks.fallback, *conversation.notes])
    notes = dict.fromkeys(every_note if spending.requests else [])
    written = conversation if isinstance(conversation, Conversation) else None
    trial = Trial(
        route=route.id,
        mode=session.mode.name,
        probe=probe.id,
        outcome=finding.outcome if finding else "pass",
        at=time.time(),
        cause=finding.cause if finding else None,
        detail=excerpt(finding.detail.strip(), 500) if finding else "",
        notes=[excerpt(note, 300) for note in notes],
        sdk_breaks=[note.code for note in notes if isinstance(note, SdkBreak)],
        stricter_helps=bool(finding and finding.stricter_helps),
        http_status=error.status if error else 0,
        missing_api=session.sender.missing_api,
        excess_tokens=session.sender.excess_tokens,
        requests=spending.requests,
        cost=spending.cost,
        seconds=round(log.seconds, 3),
        folder=artifacts.folder if spending.requests else None,
        evidence=shown.file if shown else artifacts.evidence,
        retried=bool(written and written.retried),
        help=written.help_given() if written and not finding else [],
        settings=None if finding else written.settings() if written else {},
        transcript=[(who, excerpt(text, 500)) for who, text in _abridged(conversation.transcript)],
        control=control_evidence(finding, conversation.evidence) if finding else "",
    )
    if isinstance(conversation, LoggedConversation):
        suspected = conversation.suspected
        trial = replace(
            trial,
            called=conversation.called,
            suspected=suspected and Finding(suspected.cause, excerpt(suspected.detail, 500)),
            control=trial.control or conversation.control,
            answer=excerpt(conversation.text_answer, 500),
            client_rule=finding.rule if isinstance(finding, ClientFault) else "",
        )
    if spending.requests:
        artifacts.summary(trial, probe.requirement, conversation.transcript)
    return trial, conversation.asked


async def _run(conversation: Conversation | LoggedConversation) -> Finding | None:
    probe = conversation.probe
    conversation.session.sender.begin_trial()
    if isinstance(conversation, LoggedConversation):
        return await conversation.run()
    if probe.workspace:
        return await run_agent(conversation, probe.workspace)
    if probe.history and not probe.calls:
        return await answer_from_history(conversation)
    return await RoundTrip(conversation).run()


def _abridged(transcript: list[tuple[str, str]]) -> list[tuple[str, str]]:
    if len(transcript) <= 40:
        return transcript
    return [*transcript[:20], ("...", f"{len(transcript) - 40} more"), *transcript[-20:]]


def reason_not_to_send(route: Route, mode: Mode, case: Case) -> Finding | None:
    """Returns the reason that a probe cannot be sent to a route at all, if there is one."""
    probe = case.probe
    if probe.skip:
        return Finding(Cause.NOT_APPLICABLE, probe.skip)
    if probe.logged and (reason := why_not_sent(probe.logged, route)):
        return reason
    if not route.lists_tools:
        detail = (
            "Nothing was sent. The endpoint is still in the catalogue, but no longer lists tools."
        )
        return Finding(Cause.TOOLS_UNSUPPORTED, detail)
    if route.problem:
        return Finding(Cause.UNAVAILABLE, f"Its endpoints could not be listed. {route.problem}")
    if probe.dialects and mode.dialect not in probe.dialects:
        return Finding(
            Cause.NOT_APPLICABLE, f"The {mode.dialect} dialect cannot express this probe's request."
        )
    if lacking := DIALECTS[mode.dialect].lacks.intersection(case.features):
        detail = f"The {mode.dialect} dialect cannot express {min(lacking)}."
        return Finding(Cause.NOT_APPLICABLE, detail)
    if route.takes_images is False and any(step.has_image for step in probe.history):
        return Finding(Cause.NOT_APPLICABLE, "The model does not list image input.")
    needs = {
        **{parameter: parameter in mode.extra for parameter in _LISTED_PARAMETERS},
        "reasoning": mode.names_effort or "reasoning" in mode.extra,
        "temperature": mode.temperature is not None,
        "tool_choice": probe.tool_choice in ("required", "named", "none"),
        "parallel_tool_calls": not probe.parallel or "parallel_tool_calls" in mode.extra,
        "structured_outputs": probe.response_schema is not None,
    }
    for parameter, needed in needs.items():
        if needed and not route.takes(parameter):
            return Finding(Cause.NOT_APPLICABLE, f"The endpoint does not list {parameter}.")
    if field := mode.extra and _contradicted_field(probe, DIALECTS[mode.dialect].view(mode.extra)):
        return Finding(Cause.NOT_APPLICABLE, f"This probe cannot work with your own {field}.")
    size = prompt_size(case)
    if route.context and size / _MOST_BYTES_PER_TOKEN > route.context:
        detail = (
            f"The prompt is about {size // 4:,} tokens, and the context holds {route.context:,}."
        )
        return Finding(Cause.REQUEST_REJECTED, f"Not sent. {detail}")
    return None


def _contradicted_field(probe: Probe, extra: View) -> str | None:
    """Returns a field of the extra body that would undo what the probe tests, if there is one."""
    field = extra.setting("one_at_a_time")
    if not (len(probe.calls) > 1 if extra.one_at_a_time else not probe.parallel) or not field:
        field = extra.setting("response_schema") if probe.response_schema else None
    return str(field.place[0]) if field else None
