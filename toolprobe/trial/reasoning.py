"""Tells from its replies whether a model reasons, on a server whose catalogue does not say."""

from toolprobe.judge.attribution import Exchange, Role
from toolprobe.judge.causes import Cause
from toolprobe.judge.prose import split_thinking


def calls_for_reasoning_off(exchange: Exchange) -> bool:
    """Returns whether the request is worth sending again with reasoning turned off."""
    if exchange.role == Role.LATER and exchange.cause not in (Cause.TRUNCATED, Cause.TIMEOUT):
        return False  # In the middle of a conversation, a reply that can be judged stands.
    return _shows_reasoning(exchange) or _has_no_output(exchange)


def reasoning_off_works(before: Exchange, after: Exchange) -> bool:
    """Returns whether turning reasoning off was accepted, took effect and did no harm."""
    failed_before = before.finding is not None and before.finding.outcome == "fail"
    fails_now = after.finding is not None and after.finding.outcome == "fail"
    harmed = (after.finding and not before.finding) or (fails_now and not failed_before)
    if after.reply.error or _shows_reasoning(after) or harmed:
        return False
    return _shows_reasoning(before) or not _has_no_output(after)


def _shows_reasoning(exchange: Exchange) -> bool:
    reply = exchange.reply
    thinking = reply.reasoning + split_thinking(reply.text)[1].replace("<think>", "")
    return bool(thinking.strip() or reply.usage.reasoning)


def _has_no_output(exchange: Exchange) -> bool:
    """Returns whether the token cap or the deadline came before any text or call."""
    said = exchange.reply.text.strip() or exchange.reply.calls
    return not said and exchange.cause in (Cause.TRUNCATED, Cause.TIMEOUT)
