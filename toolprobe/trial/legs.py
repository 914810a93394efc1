"""Sends each leg of a trial until its reply can be judged fairly. A leg asks for one reply.

A request is sent again here only to rule out what is not the model's doing: a parameter that the
route refuses, a refusal that does not repeat, or an outage. `opening.py` has the stricter retry.
"""

import re
from collections.abc import Awaitable, Callable
from dataclasses import replace
from itertools import takewhile

from toolprobe.dialects.reply import Failure
from toolprobe.dialects.request import Request, Tool
from toolprobe.judge.attribution import Exchange, Role
from toolprobe.judge.causes import Cause, Group
from toolprobe.judge.exchange import Expectation
from toolprobe.judge.refusals import Refusal, classify, is_about_cap, is_server_error, is_too_long
from toolprobe.suite.models import PastCall, Step
from toolprobe.transport import retries
from toolprobe.trial.conversation import Conversation
from toolprobe.trial.quirks import LATER_CAP, Quirks
from toolprobe.trial.script import write_script

# How many refusals in a row it takes to believe one. A server that refuses one request in five at
# random would give ten in a row about once in ten million requests. Refusals are not billed.
_EXPLAINED_REFUSALS, _UNEXPLAINED_REFUSALS = 2, 10
_PLAIN_QUESTION = "What time is it in Oslo?"
PLAIN_TOOL = Tool(
    "get_time",
    "Get the time in a city.",
    {"type": "object", "properties": {"city": {"type": "string"}}, "required": ["city"]},
)


async def first_leg(conversation: Conversation, role: Role, want: Expectation) -> Exchange:
    """Sends the opening request, and adapts it for as long as the route refuses it."""
    exchange = await conversation.ask(role, conversation.opening_choice(), want)
    if is_unexplained(exchange) and not _is_confirmed(conversation, exchange):
        exchange = await conversation.ask(role, conversation.opening_choice(), want)
    while error := exchange.reply.error:
        changed, attempts = None, retries.ATTEMPTS
        if is_refusal(exchange):
            changed = _adapted(conversation, exchange, error)
        elif conversation.forcing and is_server_error(error):
            # Some servers crash on a forced call, which looks just like an outage.
            changed, attempts = conversation.quirks.unforced("server errors"), 1
        if changed is None:
            break
        conversation.quirks = changed
        exchange = await conversation.ask(role, conversation.opening_choice(), want, attempts)
    in_doubt = is_unexplained(exchange) or _rests_on_wording(exchange)
    if conversation.probe.history:
        exchange = await _with_history_controls(conversation, exchange, want)
    elif in_doubt and wants_controls(conversation, exchange):
        await _send_controls(conversation, exchange)
    exchange = await confirmed(conversation, exchange, want)
    if exchange.reply.error:
        conversation.quirks = conversation.session.quirks  # No change helped, so none is reported.
    conversation.session.quirks = conversation.quirks
    conversation.session.has_called |= bool(exchange.reply.calls)
    return exchange


async def later_leg(conversation: Conversation, want: Expectation) -> Exchange:
    """Sends the history with its tool results, and gathers evidence about any error."""
    accepted_cap, conversation.cap = conversation.cap, max(conversation.cap, LATER_CAP)
    exchange = await conversation.ask(Role.LATER, conversation.unforced_choice(), want)
    error, cause = exchange.reply.error, exchange.cause
    # A single refusal may be a fluke, or be about what we changed since the first leg.
    if error and (cause in Group.REFUSAL or cause == Cause.CALL_REJECTED):
        if is_about_cap(error):
            conversation.cap = accepted_cap
        if cause == Cause.CHOICE_REJECTED:
            conversation.quirks = replace(conversation.quirks, choices=())
            conversation.notes.append("Sent no tool_choice with the result; the route refuses it.")
        exchange = await conversation.ask(Role.LATER, conversation.unforced_choice(), want)
    exchange = await _rule_out_outage(conversation, exchange, want, _opening_still_works)
    if is_unexplained(exchange) and not await _opening_still_works(conversation):
        return exchange  # The route refuses everything by now.
    return await confirmed(conversation, exchange, want)


async def _rule_out_outage(
    conversation: Conversation,
    exchange: Exchange,
    want: Expectation,
    control: Callable[[Conversation], Awaitable[bool]],
) -> Exchange:
    """Alternates a request that draws server errors with a control, to expose an outage."""
    if is_server_error(exchange.reply.error) and await control(conversation):
        exchange = await conversation.ask(exchange.role, exchange.request.choice, want)
        if is_server_error(exchange.reply.error):
            await control(conversation)
    return exchange


async def _with_history_controls(
    conversation: Conversation, exchange: Exchange, want: Expectation
) -> Exchange:
    """Tells a route that refuses this scripted history from one that refuses every such history."""
    exchange = await _rule_out_outage(conversation, exchange, want, _plain_history_works)
    if is_refusal(exchange) and not await _plain_history_works(conversation):
        question = conversation.dialect.say("user", _PLAIN_QUESTION)
        request = replace(exchange.request, tools=[PLAIN_TOOL], history=[question], choice=None)
        await send_control(conversation, Role.PLAIN_TOOL, request)
    return exchange


async def _plain_history_works(conversation: Conversation) -> bool:
    call = PastCall(tool=PLAIN_TOOL.name, arguments={"city": "Oslo"}, result="It is noon.")
    steps = [Step(user=_PLAIN_QUESTION), Step(calls=[call])]
    history = write_script(steps, conversation.dialect).history
    request = replace(conversation.request(None), tools=[PLAIN_TOOL], history=history)
    return await send_control(conversation, Role.PLAIN_HISTORY, request)


async def _send_controls(conversation: Conversation, refused: Exchange) -> None:
    """Finds out whether a refusal is about the tools, and if not, about the user's settings."""
    if not conversation.evidence.tests_choice:
        plain = replace(refused.request, tools=[PLAIN_TOOL], choice=None)
        if await send_control(conversation, Role.PLAIN_TOOL, plain):
            return
        if await send_without_tools(conversation):
            return
    elif conversation.evidence.route_has_called or not is_unexplained(refused):
        return
    if is_unexplained(refused) or is_refusal(conversation.evidence.exchanges[-1]):
        await _send_without_settings(conversation, refused.request)


async def _send_without_settings(conversation: Conversation, refused: Request) -> None:
    """Leaves out each of the user's settings in turn, and then all, until a request is accepted."""
    mode = conversation.session.mode
    names = mode.asked_for()
    for settings in [*([each] for each in names), *([list(names)] if len(names) > 1 else [])]:
        request = replace(
            refused,
            temperature=None if "temperature" in settings else refused.temperature,
            effort=None if "reasoning" in settings else refused.effort,
            extra=mode.without(*settings).extra,
        )
        conversation.evidence.settings_left_out = " and ".join(names[each] for each in settings)
        if await send_control(conversation, Role.WITHOUT_SETTINGS, request):
            return


async def send_without_tools(conversation: Conversation) -> bool:
    """Sends the conversation without its tools, as a control. Returns whether it was accepted."""
    cap = (
        conversation.fitted(max(16, conversation.quirks.least_cap))
        if conversation.quirks.capped
        else None
    )
    request = replace(conversation.request(None), tools=(), one_at_a_time=False, cap=cap)
    return await send_control(conversation, Role.WITHOUT_TOOLS, request)


async def confirmed(conversation: Conversation, exchange: Exchange, want: Expectation) -> Exchange:
    """Repeats a refused request until it is accepted, or until the refusal can be believed."""
    while is_refusal(exchange):
        asked = [e for e in conversation.evidence.exchanges if not e.role.is_control]
        in_a_row = sum(1 for _ in takewhile(is_refusal, reversed(asked)))
        needed = _UNEXPLAINED_REFUSALS if is_unexplained(exchange) else _EXPLAINED_REFUSALS
        # An accepted control may only mean that a short outage has just ended.
        after_control = conversation.evidence.exchanges[-1].reply.error is None
        if _is_confirmed(conversation, exchange) or (in_a_row >= needed and not after_control):
            conversation.session.confirmed_refusals.add(_wording(exchange))
            break
        exchange = await conversation.ask(exchange.role, exchange.request.choice, want)
    return exchange


def wants_controls(conversation: Conversation, refused: Exchange) -> bool:
    return conversation.session.repeats_controls or not _is_confirmed(conversation, refused)


def _is_confirmed(conversation: Conversation, refused: Exchange) -> bool:
    return _wording(refused) in conversation.session.confirmed_refusals


def _adapted(conversation: Conversation, refused: Exchange, error: Failure) -> Quirks | None:
    """Returns the quirks to try after a refusal, or None if nothing is left to change."""
    quirks, choice, mode = conversation.quirks, refused.request.choice, conversation.session.mode
    # Only what toolprobe added to the request may be changed.
    users_own = {*mode.extra, *mode.asked_for()}
    body = {k: v for k, v in conversation.body(refused.request).items() if k not in users_own}
    changed = quirks.without_named_parameter(error, body, mode)
    if not changed and conversation.probe.tool_choice in ("strongest", "auto"):
        changed = quirks.with_weaker_choice(choice, refused.cause)
    if not changed and refused.cause == Cause.REQUEST_REJECTED:
        extras = conversation.dialect.optional_keys if conversation.route.parameters is None else ()
        changed = quirks.without_extras([key for key in extras if key in body], choice, mode)
    return changed


async def _opening_still_works(conversation: Conversation) -> bool:
    opening = conversation.evidence.last(Role.OPENING, Role.UNFORCED, Role.RETRY)
    assert opening
    return await send_control(conversation, Role.OPENING_AGAIN, opening.request)


async def send_control(conversation: Conversation, role: Role, request: Request) -> bool:
    """Sends a control request, twice if it is refused, and returns whether it was accepted."""
    file = conversation.log.artifacts.evidence  # A control is never shown as the failing request.
    try:
        for _ in range(_EXPLAINED_REFUSALS):
            reply = await conversation.send(role, request, attempts=2)
            refusal = classify(reply.error) if reply.error else None
            exchange = Exchange(role, request, reply, refusal)
            conversation.evidence.exchanges.append(exchange)
            if not is_refusal(exchange):
                break
    finally:
        conversation.log.artifacts.evidence = file
    return reply.error is None


def is_refusal(exchange: Exchange) -> bool:
    error = exchange.reply.error
    return error is not None and exchange.cause in Group.REFUSAL and not is_too_long(error)


def is_unexplained(exchange: Exchange) -> bool:
    return is_refusal(exchange) and exchange.cause == Cause.REQUEST_REJECTED


def _rests_on_wording(exchange: Exchange) -> bool:
    """Returns whether an error's words alone say that it is about the tools."""
    worded = isinstance(exchange.finding, Refusal) and exchange.finding.from_wording
    return worded and is_refusal(exchange) and exchange.cause != Cause.CHOICE_REJECTED


def _wording(refused: Exchange) -> str:
    """Returns a refusal's message without the numbers and request ids that vary."""
    return re.sub(r"\S*\d\S*", "", refused.finding.detail if refused.finding else "")
