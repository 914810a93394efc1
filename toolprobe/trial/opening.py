"""Sends a probe's first request, and the one stricter retry if the reply holds no call."""

from contextlib import suppress

from toolprobe.judge.attribution import Exchange, Role, needs_control_without_tools
from toolprobe.judge.causes import Cause, Group
from toolprobe.judge.exchange import Expectation
from toolprobe.transport.sender import TrialAborted
from toolprobe.trial import prompts
from toolprobe.trial.conversation import Conversation
from toolprobe.trial.quirks import LARGEST_CAP

_RETRY_CAP = 512


async def opening(conversation: Conversation, want: Expectation) -> Exchange:
    probe = conversation.probe
    conversation.open(*prompts.opening(probe))
    first = await conversation.first_leg(Role.OPENING, want)
    # A stricter prompt would produce the call by itself, and so hide an ignored `tool_choice`.
    may_retry = want.needs_call and probe.tool_choice in ("strongest", "auto")
    if not may_retry or first.cause not in Group.NO_CALL:
        return first
    quirks = conversation.quirks
    if conversation.forcing and first.cause != Cause.PROSE:  # Forcing breaks some parsers.
        conversation.quirks = quirks.unforced(str(first.cause))
    conversation.retried = True
    doubled = min(2 * max(conversation.cap, quirks.least_cap), LARGEST_CAP)
    conversation.cap = max(_RETRY_CAP, 2 * probe.max_tokens, doubled, conversation.cap)
    conversation.open(*prompts.opening(probe, stricter=True))
    retry = await conversation.first_leg(Role.RETRY, want)
    if retry.finding is None:
        conversation.notes.append(f"Called only on the stricter retry, after {first.cause}.")
    elif retry.cause in Group.NO_CALL:
        conversation.quirks = conversation.session.quirks = quirks
        if needs_control_without_tools(first, retry, conversation.evidence):
            with suppress(TrialAborted):
                await conversation.send_without_tools()
    return retry
