"""Fetches a service's models and routes, and turns each failure into a clear error."""

import asyncio
import shlex
from collections.abc import Callable, Collection
from dataclasses import replace

from toolprobe.dialects.decoder import describe
from toolprobe.dialects.reply import error_in
from toolprobe.errors import OutageError, ToolprobeError
from toolprobe.jsondata import Json, as_dict, loads_envelope
from toolprobe.services.base import Catalogue
from toolprobe.services.connection import FALLBACK_KEY
from toolprobe.services.route import Route
from toolprobe.services.selection import Selection
from toolprobe.services.urls import join, without_query
from toolprobe.transport import retries
from toolprobe.transport.client import Client, KeyRefusedError, Response

_IN_FLIGHT = 16
_ATTEMPTS = 3


class UnreachableError(ToolprobeError):
    """Nothing answers at the base URL."""


class NotFoundError(ToolprobeError):
    """The server has no such path."""


class CatalogueClient:
    def __init__(self, client: Client, had_tools: Collection[str] = ()) -> None:
        """`had_tools` holds the ids of routes to keep even if they have stopped listing tools."""
        self._client, self._had_tools = client, had_tools
        self._slots = asyncio.Semaphore(_IN_FLIGHT)

    async def routes(self, selection: Selection) -> list[Route]:
        return selection.apply(await self.catalogue(selection.wants, selection))

    async def catalogue(self, wanted: Callable[[str], bool], selection: Selection) -> Catalogue:
        service = self._client.service
        try:
            return await service.catalogue(self._get, wanted, self._had_tools)
        except NotFoundError:
            await self._check_version_path()
            # Some servers list no models, and can still be asked for one by its exact id.
            models = list(selection.models)
            if service.has_endpoints or not models or set("*?[") & set("".join(models)):
                raise
            return Catalogue([Route(model) for model in models], models)

    async def _check_version_path(self) -> None:
        """Raises if the base URL would work with /v1 added, which is a common mistake."""
        base = self._client.connection.base_url
        if not without_query(base).endswith("/v1"):
            response = await self._client.get("/v1/models")
            if response.status == 200 and response.body.lstrip().startswith(b"{"):
                better = shlex.quote(join(base, "/v1"))
                raise ToolprobeError(f"There is no API at {base}. Use --base-url {better}")

    async def free_tier(self) -> bool:
        if not self._client.credentials.key:
            return False
        try:
            return await self._client.service.free_tier(self._get)
        except (KeyRefusedError, UnreachableError):
            raise
        except ToolprobeError:
            return False

    async def _get(self, path: str) -> Json:
        for attempt in range(_ATTEMPTS):
            async with self._slots:
                response = await self._client.get(path)
            was_reset = response.failure and response.failure.kind == "reset"
            delay = retries.delay(attempt, response.retry_after)
            give_up = attempt + 1 == _ATTEMPTS or delay > retries.MAX_BACKOFF / 2
            if give_up or not (was_reset or _is_transient(response.status)):
                break
            await asyncio.sleep(delay)
        return self._parse(path, response)

    def _parse(self, path: str, response: Response) -> Json:
        client = self._client
        base = without_query(client.connection.base_url)
        url = base + without_query(path)
        if failure := response.failure:
            message = f"{url}: {client.redact.excerpt(failure.message, 300)}"
            if failure.kind == "unreachable":
                raise UnreachableError(f"{message} Is the server running, and --base-url right?")
            raise OutageError(message)
        text = response.body.decode("utf-8-sig", errors="replace")
        if path == "/key":  # this reply names the account, so redact that name from later ones
            client.redact.learn(text)
        try:
            value = loads_envelope(text)
        except ValueError:
            value = None
        body = as_dict(value)
        if response.status < 300 and isinstance(value, list):
            return {"data": value}
        if response.status < 300 and body and not body.get("error"):
            return body
        client.redact.learn(text)
        error = error_in(body, response.status)
        error = error if body else replace(error, message=describe(text))
        status = error.status or response.status
        detail = f"HTTP {status}: {client.redact.excerpt(error.message, 300)}"
        hint = "Check --base-url" + ("." if base.endswith("/v1") else "; most end in /v1.")
        if status == 401 or (status == 403 and body):
            raise KeyRefusedError(client, detail)
        if _is_transient(status):
            keyless = status == 500 and not client.connection.key_variable
            hint = f"If it wants a key, set {FALLBACK_KEY}." if keyless else "Try again later."
            raise OutageError(f"{url} failed ({detail}). {hint}")
        if status < 300:
            raise ToolprobeError(f"{url} did not answer with a JSON listing ({detail}). {hint}")
        if status < 400:
            target = client.redact.excerpt(response.headers.get("location", "elsewhere"), 200)
            raise ToolprobeError(f"{url} redirects to {target}, which is not followed. {hint}")
        problem = NotFoundError if status in (404, 405) else ToolprobeError
        message = f"{url} failed ({detail})."
        # Deeper paths are requested only after the base URL has worked, so they need no hint.
        raise problem(f"{message} {hint}" if path.count("/") == 1 else message)


def _is_transient(status: int) -> bool:
    return status in (408, 429) or status >= 500
