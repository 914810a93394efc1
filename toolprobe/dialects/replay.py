"""Rewrites the assistant's turns in the forms in which real clients send them back."""

import secrets
from collections.abc import Iterator
from typing import Any, Literal

from toolprobe.dialects.base import Dialect, present
from toolprobe.dialects.parts import PastCall
from toolprobe.dialects.reply import Reply
from toolprobe.dialects.view import View
from toolprobe.jsondata import Json
from toolprobe.jsonedits import REMOVE, Edits, value_at

Replay = Literal[
    "as-is",
    "empty-content",
    "null-content",
    "no-content",
    "no-reasoning",
    "reasoning-content",
    "standard-fields",
]
CallIds = Literal["as-is", "client", "nine-characters"]
_CONTENT = {"empty-content": "", "null-content": None, "no-content": REMOVE}
_STANDARD = ("role", "content", "tool_call_id")


def replay(
    reply: Reply, dialect: Dialect, form: Replay, ids: CallIds
) -> tuple[list[Json], list[Any]]:
    """Returns the turn to send back, and the id under which each call must be answered."""
    if form == ids == "as-is":
        return reply.turn, [call.id for call in reply.calls]
    view = dialect.view_of(reply.turn)
    if form != "as-is":
        view = view.apply(in_form(view, form, reply.reasoning))
    if ids != "as-is":
        view = view.apply(view.set_call_ids(new_ids(ids)))
    return view.history, [call.id.value for call in view.calls if call.type == "function"]


def replay_text(reply: Reply) -> list[Json]:
    """Returns a turn that made no call, without the empty `tool_calls` that servers refuse."""
    return [{k: v for k, v in entry.items() if k != "tool_calls"} for entry in reply.turn]


def new_ids(form: CallIds) -> Iterator[str]:
    """Yields call ids as a client would make them up, or none if the server's are kept."""
    while form != "as-is":
        yield f"call_{secrets.token_hex(12)}" if form == "client" else f"c{secrets.token_hex(4)}"


def in_form(view: View, form: Replay, reasoning: str = "") -> Edits:
    """Puts a history in one form. All but `no-reasoning` are spellings of a Chat message."""
    if form == "no-reasoning":
        return view.remove_reasoning()
    edits: Edits = {}
    for turn in view.turns if view.dialect.name == "chat" else ():
        entry = value_at(view.body, turn.place)
        if form == "standard-fields" and isinstance(entry, dict):
            kept = {k: v for k, v in entry.items() if k in _STANDARD and (v or k == "content")}
            calls = [_standard(call) for call in turn.calls if entry.get("tool_calls")]
            edits[turn.place] = kept | present(tool_calls=calls or None)
        elif turn.calls and form in _CONTENT:
            edits[*turn.place, "content"] = _CONTENT[form]
        elif turn.calls and form == "reasoning-content":
            thought = entry.get("reasoning_content") or entry.get("reasoning") or reasoning
            edits[*turn.place, "reasoning_content"] = thought or "Calling the tool."
    return edits


def _standard(call: PastCall) -> Json:
    function = present(name=call.name.value, arguments=call.arguments.value)
    return {"id": call.id.value, "type": "function", "function": function}
