"""Lists the models of OpenAI, or of a compatible server."""

from collections.abc import Callable, Collection

from toolprobe.jsondata import as_count
from toolprobe.services.base import Catalogue, Get, Service, model_rows
from toolprobe.services.route import Route


class OpenAI(Service):
    name = "openai"
    url = "https://api.openai.com/v1"
    key_variable = "OPENAI_API_KEY"

    async def catalogue(
        self, get: Get, wanted: Callable[[str], bool], had_tools: Collection[str] = ()
    ) -> Catalogue:
        rows = {row["id"]: row for row in model_rows(await get("/models"))}
        routes = [
            Route(model, context=as_count(row.get("max_model_len") or row.get("context_length")))
            for model, row in rows.items()
            if wanted(model)
        ]
        return Catalogue(routes, list(rows))
