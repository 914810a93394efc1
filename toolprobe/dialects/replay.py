"""The assistant's turn as it is sent back: as it came, unless the probe tests another form."""

import copy
import re
import secrets
from typing import Any

from toolprobe.dialects.base import Dialect
from toolprobe.dialects.reply import Reply
from toolprobe.jsondata import Json, as_dicts
from toolprobe.judge.causes import Cause, Finding
from toolprobe.suite.models import Probe

_THOUGHTS = ("thinking", "redacted_thinking", "reasoning")
_ID_COMPLAINT = re.compile(r"(?:call|use)[ _`]{0,2}ids?\b(?!'? ?(?:of|did not))", re.I)
_OTHER_COMPLAINT = re.compile(
    r"signature|reasoning|thinking|unexpected role|extra inputs|(?:property|field) \S+ is unsupp",
    re.I,
)


def replay(reply: Reply, dialect: Dialect, probe: Probe) -> tuple[list[Json], list[Any]]:
    """The turn, and the id under which each of its calls is to be answered."""
    turn = reply.turn
    if probe.replay != "as-is" or probe.call_ids != "as-is":
        turn = [_reshaped(entry, probe.replay, reply) for entry in copy.deepcopy(turn)]
    if probe.replay == "no-reasoning":
        turn = [entry for entry in turn if entry.get("type") not in _THOUGHTS]
    entries = dialect.call_entries(turn)
    if probe.call_ids != "as-is":
        for entry, key in entries:
            fresh = secrets.token_hex(12)
            entry[key] = f"call_{fresh}" if probe.call_ids == "client" else f"c{fresh[:8]}"
    return turn, [entry.get(key) for entry, key in entries]


def blame_ids(finding: Finding, oddity: str | None, probe: Probe) -> Finding:
    """A refused replay is `bad-call-id` where the error or the ids themselves point to them."""
    if finding.cause != Cause.REPLAY_REJECTED or _OTHER_COMPLAINT.search(finding.detail):
        return finding
    if oddity or probe.call_ids == "client" or _ID_COMPLAINT.search(finding.detail):
        return Finding(Cause.BAD_CALL_ID, f"{oddity or ''} {finding.detail}".strip())
    return finding


def _reshaped(entry: Json, form: str, reply: Reply) -> Json:
    if form == "no-reasoning":
        entry = {k: v for k, v in entry.items() if not k.startswith(_THOUGHTS)}
        if isinstance(entry.get("content"), list):
            blocks = as_dicts(entry["content"])
            entry["content"] = [block for block in blocks if block.get("type") not in _THOUGHTS]
    if "tool_calls" not in entry:  # the other forms are those of a Chat message
        return entry
    match form:
        case "empty-content" | "null-content":
            return entry | {"content": "" if form == "empty-content" else None}
        case "no-content":
            return {key: value for key, value in entry.items() if key != "content"}
        case "reasoning-content":
            return entry | {"reasoning_content": reply.reasoning or "Calling the tool."}
        case "standard-fields":
            calls = [
                {"id": call.id, "type": "function"}
                | {"function": {"name": call.name, "arguments": call.arguments}}
                for call in reply.calls
            ]
            return {"role": "assistant", "content": entry.get("content"), "tool_calls": calls}
    return entry
