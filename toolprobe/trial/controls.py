"""Sends control requests, which show why a route refused a request or failed to answer it.

A control is a simpler request, or one that the route has accepted before. Its reply is only
recorded here. `judge/attribution.py` draws the conclusion.
"""

from collections.abc import Awaitable, Callable
from dataclasses import replace

from toolprobe.dialects.request import Request, Tool
from toolprobe.judge.attribution import Exchange, Role
from toolprobe.judge.exchange import Expectation
from toolprobe.judge.refusals import classify, is_server_error
from toolprobe.suite.models import PastCall, Step
from toolprobe.trial.conversation import Conversation
from toolprobe.trial.refusals import EXPLAINED_REFUSALS, is_confirmed, is_refusal, is_unexplained
from toolprobe.trial.script import write_script

_PLAIN_QUESTION = "What time is it in Oslo?"
PLAIN_TOOL = Tool(
    "get_time",
    "Get the time in a city.",
    {"type": "object", "properties": {"city": {"type": "string"}}, "required": ["city"]},
)


def wants_controls(conversation: Conversation, refused: Exchange) -> bool:
    """Returns whether this refusal should be followed by control requests."""
    return conversation.session.repeats_controls or not is_confirmed(conversation, refused)


async def send_refusal_controls(conversation: Conversation, refused: Exchange) -> None:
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


async def with_history_controls(
    conversation: Conversation, exchange: Exchange, want: Expectation
) -> Exchange:
    """Tells a route that refuses this scripted history from one that refuses every such history."""
    exchange = await rule_out_outage(conversation, exchange, want, _plain_history_works)
    if is_refusal(exchange) and not await _plain_history_works(conversation):
        question = conversation.dialect.say("user", _PLAIN_QUESTION)
        request = replace(exchange.request, tools=[PLAIN_TOOL], history=[question], choice=None)
        await send_control(conversation, Role.PLAIN_TOOL, request)
    return exchange


async def _plain_history_works(conversation: Conversation) -> bool:
    """Sends the simplest history that has a call in it, and returns whether it was accepted."""
    call = PastCall(tool=PLAIN_TOOL.name, arguments={"city": "Oslo"}, result="It is noon.")
    steps = [Step(user=_PLAIN_QUESTION), Step(calls=[call])]
    history = write_script(steps, conversation.dialect).history
    request = replace(conversation.request(None), tools=[PLAIN_TOOL], history=history)
    return await send_control(conversation, Role.PLAIN_HISTORY, request)


async def rule_out_outage(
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


async def opening_still_works(conversation: Conversation) -> bool:
    """Sends the opening request again, and returns whether it was accepted."""
    opening = conversation.evidence.last(Role.OPENING, Role.UNFORCED, Role.RETRY)
    assert opening
    return await send_control(conversation, Role.OPENING_AGAIN, opening.request)


async def send_control(conversation: Conversation, role: Role, request: Request) -> bool:
    """Sends a control request, twice if it is refused, and returns whether it was accepted."""
    file = conversation.log.artifacts.evidence  # A control is never shown as the failing request.
    try:
        for _ in range(EXPLAINED_REFUSALS):
            reply = await conversation.send(role, request, attempts=2)
            refusal = classify(reply.error) if reply.error else None
            exchange = Exchange(role, request, reply, refusal)
            conversation.evidence.exchanges.append(exchange)
            if not is_refusal(exchange):
                break
    finally:
        conversation.log.artifacts.evidence = file
    return reply.error is None
