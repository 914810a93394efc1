"""Decides which requests the proxy accepts, and where each one goes."""

import re
from collections.abc import Mapping
from urllib.parse import unquote, urlsplit

from toolprobe.errors import ToolprobeError
from toolprobe.services import DEFAULT
from toolprobe.services.connection import service_at
from toolprobe.services.urls import join, without_query

HOST = "127.0.0.1"
_OTHER_VENDORS_KEY = re.compile(r"(?<!\S)(?:sk-(?!or-)|AIza|xai-|gsk_)[\w-]{20}")
_LOOPBACK = re.compile(r"(127\.0\.0\.1|localhost|\[::1\])(:\d+)?", re.I)


def base_url_variables(base_url: str, port: int) -> dict[str, str]:
    """Returns the variables that point each SDK at the proxy. Anthropic's SDK adds `/v1` itself."""
    root = f"http://{HOST}:{port}"
    full = root + "/v1" if without_query(base_url).endswith("/v1") else root
    return {"OPENAI_BASE_URL": full, "ANTHROPIC_BASE_URL": root, "OPENROUTER_BASE_URL": full}


def upstream_url(base_url: str, path: str) -> str:
    """Returns the URL under the base URL, without repeating a prefix that it already ends with."""
    for prefix in (urlsplit(base_url).path, "/v1"):
        if without_query(base_url).endswith(prefix) and f"{path}/".startswith(f"{prefix}/"):
            return join(base_url, path.removeprefix(prefix))
    return join(base_url, path)


def default_base_url(environment: Mapping[str, str]) -> str:
    """Returns OpenRouter's URL, unless the agent is set up for a server that the user must name."""
    for name in ("OPENAI_BASE_URL", "ANTHROPIC_BASE_URL"):
        if (url := environment.get(name)) and service_at(url) != DEFAULT.name:
            raise ToolprobeError(
                f"{name} points your agent at a server that is not OpenRouter, but record"
                " would send its key and conversation to OpenRouter. Name the server, as"
                f' in --base-url "${name}".'
            )
    return DEFAULT.url


def misdirected_key(base_url: str, headers: Mapping[str, str]) -> str | None:
    """Returns a reason to refuse a request that would take another vendor's key to OpenRouter."""
    keys = " ".join(headers.get(name, "") for name in ("authorization", "x-api-key"))
    if _OTHER_VENDORS_KEY.search(keys) and service_at(base_url) == DEFAULT.name:
        return "This is not an OpenRouter key, so it was not sent there. Give record a --base-url."
    return None


def is_own_address(base_url: str, port: int) -> bool:
    parts = urlsplit(base_url)
    return parts.hostname in (HOST, "localhost") and parts.port == port


def refusal(path: str, headers: Mapping[str, str]) -> str | None:
    """Returns the reason for refusing a request, if there is one."""
    host = headers.get("host", "")
    if not _LOOPBACK.fullmatch(host):
        return f"The Host header must be {HOST} or localhost."
    # A browser sends no Origin when a page loads an image, but it does send Sec-Fetch-Site.
    from_a_page = headers.get("sec-fetch-site") in ("cross-site", "same-site")
    if from_a_page or headers.get("origin", f"http://{host}") != f"http://{host}":
        return "Requests from web pages are not forwarded."
    if not path.startswith("/") or ".." in re.split(r"[/\\]", unquote(path)):
        return "Only paths under the base URL are forwarded."
    return None
