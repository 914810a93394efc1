"""Recognises a refused request, and repeats it until the refusal can be believed."""

import re
from itertools import takewhile

from toolprobe.judge.attribution import Exchange
from toolprobe.judge.causes import Cause, Group
from toolprobe.judge.exchange import Expectation
from toolprobe.judge.refusals import Refusal, is_too_long
from toolprobe.trial.conversation import Conversation

# How many refusals in a row it takes to believe one. A server that refuses one request in five at
# random would give ten in a row about once in ten million requests. Refusals are not billed.
EXPLAINED_REFUSALS, _UNEXPLAINED_REFUSALS = 2, 10


def is_refusal(exchange: Exchange) -> bool:
    """Returns whether the route refused the request, for any reason but its length."""
    error = exchange.reply.error
    return error is not None and exchange.cause in Group.REFUSAL and not is_too_long(error)


def is_unexplained(exchange: Exchange) -> bool:
    """Returns whether the route refused the request without saying what is wrong with it."""
    return is_refusal(exchange) and exchange.cause == Cause.REQUEST_REJECTED


def rests_on_wording(exchange: Exchange) -> bool:
    """Returns whether an error's words alone say that it is about the tools."""
    worded = isinstance(exchange.finding, Refusal) and exchange.finding.from_wording
    return worded and is_refusal(exchange) and exchange.cause != Cause.CHOICE_REJECTED


async def confirmed(conversation: Conversation, exchange: Exchange, want: Expectation) -> Exchange:
    """Repeats a refused request until it is accepted, or until the refusal can be believed."""
    while is_refusal(exchange):
        asked = [e for e in conversation.evidence.exchanges if not e.role.is_control]
        in_a_row = sum(1 for _ in takewhile(is_refusal, reversed(asked)))
        needed = _UNEXPLAINED_REFUSALS if is_unexplained(exchange) else EXPLAINED_REFUSALS
        # An accepted control may only mean that a short outage has just ended.
        after_control = conversation.evidence.exchanges[-1].reply.error is None
        if is_confirmed(conversation, exchange) or (in_a_row >= needed and not after_control):
            conversation.session.confirmed_refusals.add(_wording(exchange))
            break
        exchange = await conversation.ask(exchange.role, exchange.request.choice, want)
    return exchange


def is_confirmed(conversation: Conversation, refused: Exchange) -> bool:
    """Returns whether the route has refused in these words often enough to be believed."""
    return _wording(refused) in conversation.session.confirmed_refusals


def _wording(refused: Exchange) -> str:
    """Returns a refusal's message without the numbers and request ids that vary."""
    return re.sub(r"\S*\d\S*", "", refused.finding.detail if refused.finding else "")
