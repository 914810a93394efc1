"""Recognises replies in APIs that toolprobe does not speak, so that it can say so by name."""

import json

from toolprobe.jsondata import Json, as_dict, as_text

_COHERE_EVENTS = ("message-start", "content-start", "content-delta", "tool-", "message-end")
_CONVERSE_KEYS = {"stopReason", "messageStart", "contentBlockStart", "contentBlockDelta"}


def foreign_api(text: str) -> str | None:
    """Returns the name of the API that a reply or its stream is in, if it is not one of ours."""
    try:
        first, _ = json.JSONDecoder().raw_decode(text, text.index("{"))
    except (ValueError, RecursionError):
        return None
    return _api_of(first) if "choices" not in first else None


def _api_of(body: Json) -> str | None:
    inner = as_dict(body.get("response")) | body  # Google's Code Assist wraps its replies.
    if inner.keys() & {"candidates", "promptFeedback", "usageMetadata"}:
        return "Gemini's own API (generateContent)"
    if body.keys() & _CONVERSE_KEYS or "message" in as_dict(body.get("output")):
        return "Bedrock's Converse API"
    if "done" in body and body.keys() & {"message", "response"}:
        return "Ollama's own API (/api/chat)"
    version_1 = body.keys() & {"generation_id", "is_finished"}
    version_2 = "finish_reason" in body and isinstance(body.get("message"), dict)
    if version_1 or version_2 or as_text(body.get("type")).startswith(_COHERE_EVENTS):
        return "Cohere's own API"
    return None
