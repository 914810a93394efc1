"""Runs a probe whose scripted history ends in a question that one of its results answers."""

from toolprobe.dialects.reply import Reply
from toolprobe.judge.attribution import Exchange, Role
from toolprobe.judge.causes import Cause, Finding, Group
from toolprobe.judge.exchange import Expectation, mentions
from toolprobe.trial import prompts
from toolprobe.trial.conversation import Conversation
from toolprobe.trial.legs import first_leg, later_leg


async def answer_from_history(conversation: Conversation) -> Finding | None:
    """Sends the history. A reply that misses the answer gets one further turn."""
    probe, expected = conversation.probe, conversation.script.expected
    conversation.open(probe.system or "", probe.prompt)
    want = Expectation(codes=expected, prompt=probe.prompt or "")
    exchange = await first_leg(conversation, Role.OPENING, want)
    if mixed_up := _mixed_up(conversation, exchange):
        return mixed_up
    calls_again = exchange.reply.calls and not exchange.finding
    # An answer that gives both code words does not show which result it took for which call.
    hedges = not exchange.finding and _wrong_word(conversation, exchange)
    if not (calls_again or hedges or exchange.cause in Group.WORTH_A_REMINDER):
        return exchange.finding
    conversation.add_answer(Reply() if calls_again else exchange.reply)
    conversation.say("user", probe.prompt or prompts.follow_up(1))
    conversation.further_turn = True
    conversation.notes.append(
        "The model used the tool's result only when it was asked again, in a further turn."
    )
    exchange = await later_leg(conversation, want)
    if exchange.reply.calls and not exchange.finding:
        call = exchange.reply.calls[0]
        return Finding(
            Cause.LOOP, f"The model kept calling {call.name}, and never answered: {call.text}"
        )
    return _mixed_up(conversation, exchange) or exchange.finding


def _wrong_word(conversation: Conversation, exchange: Exchange) -> str | None:
    return next((w for w in conversation.script.wrong if mentions(exchange.reply.text, w)), None)


def _mixed_up(conversation: Conversation, exchange: Exchange) -> Finding | None:
    """Detects a wrong answer, which must not get a second guess."""
    if exchange.cause != Cause.RESULT_IGNORED or not (word := _wrong_word(conversation, exchange)):
        return None
    swapped = "The answer gives another call's result, so the results may be swapped"
    why = f"The image was {conversation.script.expected[0]}" if word.isalpha() else swapped
    return Finding(Cause.RESULT_IGNORED, f"{why}: {exchange.reply.text}")
