"""Defines the changes that make a request simpler, which a trial sends as its controls."""

from toolprobe.dialects.replay import new_ids
from toolprobe.dialects.reply import Call
from toolprobe.dialects.request import Result, Tool
from toolprobe.dialects.view import View

_TOOL = Tool(
    "get_time",
    "Get the time in a city.",
    {"type": "object", "properties": {"city": {"type": "string"}}, "required": ["city"]},
)
_CALL = Call("c0001x000", _TOOL.name, {"city": "Oslo"})


def fresh_ids(request: View) -> View:
    return request.apply(request.set_call_ids(new_ids("nine-characters")))


def no_tools(request: View) -> View:
    return request.apply(request.set_tools([]))


def plain_tool(request: View) -> View:
    return request.apply(request.remove_choice(), request.set_tools([_TOOL]))


def plain_conversation(request: View, *, with_call: bool) -> View:
    """Keeps only the system message, and asks a question that the plain tool answers."""
    dialect = request.dialect
    history = request.history[:1] if request.turns[0].kind == "system" else []
    history.append(dialect.say("user", "What time is it in Oslo?"))
    if with_call:
        history += dialect.assistant_turn(None, [_CALL])
        history += dialect.results([Result(_CALL.id, ["It is noon."])])
    return plain_tool(request.apply(request.set_history(history)))
