"""Decides which requests the proxy accepts, and where each one goes."""

import re
from collections.abc import Mapping
from urllib.parse import unquote, urlsplit

from toolprobe.services.urls import join, without_query

HOST = "127.0.0.1"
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
