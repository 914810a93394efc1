"""Reads the calls and results in a logged conversation, whatever its dialect."""

import re
from collections.abc import Sequence
from typing import Any

from toolprobe.jsondata import Json, as_dicts, as_text, dumps

_SIGNED = re.compile(
    r'"(?:\w*[sS]ignature|encrypted_content)": "[^"]'
    r'|"type": "(?:redacted_thinking|reasoning\.encrypted)"'
)
# Base64 inside a text is billed as text, so only a whole JSON value counts as an attachment.
_ATTACHMENT = re.compile(
    r'"(?:data:[\w/+.-]+;base64,|(?:(?:file_)?data|encrypted_content|signature|result)": ")'
    r'[A-Za-z0-9+/=_-]{2000,}"'
)
_ATTACHMENT_BYTES = 4000


def call_ids(entry: Json) -> list[Any]:
    """Returns the ids of the calls that one entry of a history makes."""
    ids = [call.get("id") for call in as_dicts(entry.get("tool_calls"))]
    ids += [b.get("id") for b in as_dicts(entry.get("content")) if b.get("type") == "tool_use"]
    is_call = "call_id" in entry and as_text(entry.get("type")).endswith("_call")
    return [*ids, entry["call_id"]] if is_call else ids


def result_ids(entry: Json) -> list[Any]:
    """Returns the ids of the calls that one entry of a history answers."""
    if entry.get("role") == "tool":
        return [entry.get("tool_call_id")]
    if as_text(entry.get("type")).endswith("_output"):
        return [entry.get("call_id")]
    blocks = as_dicts(entry.get("content"))
    return [block.get("tool_use_id") for block in blocks if block.get("type") == "tool_result"]


def holds_calls(history: Sequence[Json]) -> bool:
    """Returns whether a history holds any call or any result."""
    return any(call_ids(e) or result_ids(e) or e.get("function_call") for e in history)


def is_paired(history: Sequence[Json]) -> bool:
    """Returns whether every call has a result, and every result follows its call."""
    waiting: list[Any] = []
    for entry in history:
        for answered in result_ids(entry):
            if answered not in waiting:
                return False
            waiting.remove(answered)
        waiting += call_ids(entry)
    return not waiting


def is_answered_in_turn(history: Sequence[Json]) -> bool:
    """Returns whether calls and results pair up, with no other speaker coming between them."""
    waiting = 0
    for entry in history:
        waiting += len(call_ids(entry)) - len(result_ids(entry))
        if waiting and entry.get("role") in ("user", "system", "developer"):
            return False
    return is_paired(history)


def before_first_call(history: Sequence[Json]) -> list[Json]:
    """Returns the start of a conversation, up to the user's last message before any call."""
    first = next((n for n, entry in enumerate(history) if holds_calls([entry])), len(history))
    users = [n for n, entry in enumerate(history[:first]) if entry.get("role") == "user"]
    return list(history[: users[-1] + 1]) if users else []


def is_signed(history: Sequence[Json]) -> bool:
    """Returns whether a history holds reasoning that only the provider who made it can verify."""
    return bool(_SIGNED.search(dumps(history)))


def is_stored_on_server(body: Json) -> bool:
    """Returns whether a request refers to history that a server keeps."""
    return bool(body.get("previous_response_id") or body.get("conversation")) or any(
        item.get("type") == "item_reference" or item.keys() == {"id"}  # The type is optional.
        for item in as_dicts(body.get("input"))
    )


def prompt_bytes(body: Json) -> int:
    """Returns a request's size, counting each inline image or file as about 1,000 tokens."""
    return len(_ATTACHMENT.sub(lambda found: found[0][:_ATTACHMENT_BYTES], dumps(body)))
