"""Decides why a trial failed, from its recorded exchanges alone.

One reply often cannot tell the cause. For example, an HTTP 500 after a tool's result is an outage
if the first request now fails too, and a rejected replay if the first request still works.
"""

import re
from dataclasses import dataclass, field
from enum import StrEnum
from typing import Any

from toolprobe.dialects.reply import Reply
from toolprobe.dialects.request import Request
from toolprobe.judge.calls import odd_ids
from toolprobe.judge.causes import Cause, Finding, Group
from toolprobe.judge.leaks import find_leak
from toolprobe.judge.refusals import is_too_long

_ID_COMPLAINT = re.compile(r"(?:call|use)[ _`]{0,2}ids?\b(?!'? ?(?:of|did not))", re.I)
_OTHER_COMPLAINT = re.compile(
    r"signature|reasoning|thinking|unexpected role|extra inputs|(?:property|field) \S+ is unsupp",
    re.I,
)


class Role(StrEnum):
    """Why a request was sent."""

    OPENING = "first leg"
    RETRY = "first leg, with the stricter prompt"
    LATER = "later leg"
    OPENING_AGAIN = "first leg again, as a control"
    WITHOUT_TOOLS = "control without tools"

    @property
    def is_control(self) -> bool:
        return "control" in self


@dataclass(frozen=True)
class Exchange:
    """A request, its reply, and what `judge_exchange` found wrong with that reply."""

    role: Role
    request: Request
    reply: Reply
    finding: Finding | None = None
    wants_answer: bool = False
    """Whether the reply had to be an answer in words, so that no call was due."""
    file: str | None = None

    @property
    def cause(self) -> Cause | None:
        return self.finding.cause if self.finding else None


@dataclass
class Evidence:
    """A trial's exchanges in order, with the facts about its probe and route that bear on them."""

    exchanges: list[Exchange] = field(default_factory=list)
    tests_choice: bool = False
    """Whether `tool_choice` or `parallel_tool_calls` is what the probe tests."""
    padding: int = 0
    client_ids: bool = False
    route_has_called: bool = False

    def last(self, role: Role) -> Exchange | None:
        return next((e for e in reversed(self.exchanges) if e.role == role), None)

    def odd_ids(self) -> str | None:
        """Describes the first oddity in the ids of the calls that were sent back."""
        earlier: list[Any] = []
        for exchange in self.exchanges:
            if not exchange.role.is_control and exchange.cause != Cause.TRUNCATED:
                if oddity := odd_ids(exchange.reply.calls, earlier):
                    return oddity
                earlier += [call.id for call in exchange.reply.calls]
        return None


def attribute(finding: Finding, evidence: Evidence) -> tuple[Finding, Exchange | None]:
    """Returns the final cause of a trial that ended on `finding`, and the exchange showing it."""
    last = next((e for e in reversed(evidence.exchanges) if not e.role.is_control), None)
    if last is None or last.finding is not finding:  # The finding is about the whole trial.
        return finding, None
    if last.role == Role.LATER:
        return _after_a_result(finding, last, evidence), last
    first = evidence.last(Role.OPENING)
    if first is None or last.role != Role.RETRY or finding.cause not in Group.NO_CALL:
        return _refused_opening(finding, last, evidence), last
    if dropped := _tools_dropped(first, last, evidence):
        return dropped, last
    if finding.cause == Cause.PROSE and first.finding and first.cause != Cause.PROSE:
        return first.finding, first  # The first reply shows more of what is wrong.
    if last.request.response_schema:
        advice = "A JSON answer was asked for; leave that out of turns that need a tool."
        return Finding(finding.cause, f"{advice} {finding.detail}"), last
    return finding, last


def _refused_opening(finding: Finding, exchange: Exchange, evidence: Evidence) -> Finding:
    """Keeps `choice-rejected` for the probes that test `tool_choice`."""
    error = exchange.reply.error
    if finding.cause == Cause.CHOICE_REJECTED and not evidence.tests_choice:
        return Finding(Cause.TOOLS_UNSUPPORTED, finding.detail)
    unexplained = finding.cause in (Cause.REQUEST_REJECTED, Cause.TOOLS_UNSUPPORTED)
    # The route has accepted tools before, so what it refuses now must be the choice.
    if unexplained and evidence.tests_choice and evidence.route_has_called:
        return (
            finding
            if error and is_too_long(error)
            else Finding(Cause.CHOICE_REJECTED, finding.detail)
        )
    return finding


def _after_a_result(finding: Finding, exchange: Exchange, evidence: Evidence) -> Finding:
    """Tells a route that refuses the tool's result from one that refuses everything by now."""
    error, control = exchange.reply.error, evidence.exchanges[-1]
    if error is None or is_too_long(error):
        return finding
    if control.role == Role.OPENING_AGAIN:
        refused = control.reply.error is None
    else:
        no_call_was_due = finding.cause == Cause.CALL_REJECTED and exchange.wants_answer
        refused = finding.cause in Group.REFUSAL or no_call_was_due
    if not refused:
        return finding
    oddity = evidence.odd_ids()
    suspect_ids = oddity or evidence.client_ids or _ID_COMPLAINT.search(finding.detail)
    if suspect_ids and not _OTHER_COMPLAINT.search(finding.detail):
        return Finding(Cause.BAD_CALL_ID, f"{oddity or ''} {finding.detail}".strip())
    return Finding(Cause.REPLAY_REJECTED, finding.detail)


def needs_control_without_tools(first: Exchange, retry: Exchange, evidence: Evidence) -> bool:
    """Returns whether the prompt's token count without tools could explain the missing calls."""
    tokens = retry.reply.usage.prompt
    # A count that did not grow with the longer retry is not a real count.
    counted = bool(tokens) and tokens != first.reply.usage.prompt
    unexplained = not (evidence.route_has_called or _tools_dropped(first, retry, evidence))
    return counted and unexplained and _ignores_tools(first) and _ignores_tools(retry)


def _ignores_tools(exchange: Exchange) -> bool:
    """Returns whether a model that never saw the tools could have given this reply."""
    if exchange.cause != Cause.LEAKED_CALL:
        return exchange.cause in Group.NOT_ATTEMPTED
    leak = find_leak(exchange.reply.text, [tool.name for tool in exchange.request.tools])
    return leak is not None and not leak.native


def _tools_dropped(first: Exchange, retry: Exchange, evidence: Evidence) -> Finding | None:
    """Uses the prompt's token count to detect tools that never reached the model."""
    tokens, padding = retry.reply.usage.prompt, evidence.padding
    if not (tokens and _ignores_tools(first) and _ignores_tools(retry)):
        return None
    # Some servers leave a cached prefix out of the count, and only the retry can have one.
    if max(tokens, first.reply.usage.prompt or 0) < padding * 0.7:
        detail = f"Only {tokens} tokens of a prompt of about {padding} reached the model."
        return Finding(Cause.TOOLS_UNSUPPORTED, f"{detail} Raise the server's context size.")
    control = evidence.last(Role.WITHOUT_TOOLS)
    if control and (without := control.reply.usage.prompt) and abs(tokens - without) <= 4:
        detail = f"The prompt is {tokens} tokens with the tools and {without} without them"
        return Finding(Cause.TOOLS_UNSUPPORTED, f"{detail}, so they never reached the model.")
    return None
