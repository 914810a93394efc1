"""Reads the response headers that gateways add. A gateway can stand in front of any service."""

from collections.abc import Mapping

from toolprobe.jsondata import as_amount

_LITELLM_HEADERS = ("x-litellm-model-id", "x-litellm-attempted-fallbacks")
LOGGED_HEADERS = ("location", "retry-after", "x-generation-id", "x-request-id", *_LITELLM_HEADERS)


def reported_cost(headers: Mapping[str, str]) -> float | None:
    """Returns the cost that LiteLLM reports. A zero is taken to mean that it has no price."""
    return as_amount(headers.get("x-litellm-response-cost")) or None


def is_cache_hit(headers: Mapping[str, str]) -> bool:
    return headers.get("x-openrouter-cache-status", "").upper() == "HIT"
