"""Writes the answer of `pick` as the configuration of LiteLLM or of opencode."""

import json
import re
import shlex
from contextlib import suppress

import yaml

from toolprobe.dialects.mode import Mode
from toolprobe.errors import ToolprobeError
from toolprobe.jsondata import Json
from toolprobe.picking.choose import Pick, server_of
from toolprobe.services import COMPATIBLE, DEFAULT, SERVICES
from toolprobe.services.connection import FALLBACK_KEY, Connection, base_url_of, header_variable
from toolprobe.services.route import Route
from toolprobe.services.urls import MASKED
from toolprobe.settings import PickSettings
from toolprobe.store.cache import open_cache
from toolprobe.store.journal import read_journal
from toolprobe.store.layout import find_run
from toolprobe.store.lookups import signed_connection
from toolprobe.text import one_of

FORMATS = ("litellm", "opencode")
_OPENCODE_MOST_OUTPUT = 32_000
_JSON_STRING = re.compile(r'"(?:[^"\\]|\\.)*"')


def export(program: str, answer: Pick, settings: PickSettings) -> tuple[str, list[str]]:
    """Returns the program's configuration for a proven route, and caveats on using it."""
    if program not in FORMATS:
        raise ToolprobeError(f"--format takes {one_of(FORMATS)}, not {program!r}.")
    if not answer.model:
        return "", []
    connection, routes = _latest_run(answer, settings)
    dialect = settings.dialect or SERVICES[connection.service].dialect
    if dialect != COMPATIBLE.dialect:
        raise ToolprobeError(
            f"--format {program} configures the chat dialect, and these passes are in {dialect}."
            " Run and pick with --dialect chat, or take `request` from --json."
        )
    if "?" in connection.base_url or MASKED.search(connection.base_url):
        raise ToolprobeError(
            f"--format {program} cannot write a base URL that holds a query or a secret."
            " Take `request` from --json."
        )
    fields = dict(answer.request or {})
    model, streamed = fields.pop("model"), fields.pop("stream", False)
    caveats = [
        f"Set {header_variable(name)} to the value of the header {name}, which was not stored."
        for name, value in connection.headers.items()
        if value is None
    ]
    if program == "opencode" and not streamed:
        caveats.append("opencode streams, and these passes did not. Run and pick with --stream.")
    if program == "litellm" and streamed:
        caveats.append("These passes were streamed, so have your client ask LiteLLM for a stream.")
    if program == "litellm":
        return _litellm(model, fields, connection), caveats
    if limit := _opencode_limit(answer, routes):
        return _opencode(model, fields, connection, {"limit": limit}), caveats
    caveats.append("The server lists no context size. Add `limit`, or opencode cannot compact.")
    return _opencode(model, fields, connection, {}), caveats


def _latest_run(answer: Pick, settings: PickSettings) -> tuple[Connection, list[Route]]:
    """Returns the connection and routes of the best route's latest run, as far as they are kept.

    Another user's run supplies no server, key variable or header.
    """
    with open_cache(settings.folder) as cache:
        url, name = server_of(settings, cache)
        mode = settings.one_mode(Mode(SERVICES[name].dialect))
        run = cache.recent(url, answer.routes[0], mode, 0, limit=1)[0].run
    if answer.simulated:
        return Connection(DEFAULT.url, name, DEFAULT.key_variable), []
    routes: list[Route] = []
    with suppress(ToolprobeError, OSError):
        routes = read_journal(find_run(settings.folder, run)).plan.routes
    if connection := signed_connection(settings.folder, run, url):
        return connection, routes
    if url != (base_url_of(settings.base_url, demo=False) or DEFAULT.url):
        raise ToolprobeError(
            f"Run {run} is not known to be your own, so it cannot choose where this configuration"
            " sends your key. If you trust its server, pass it:"
            f" {shlex.join(['--base-url', url])}"
        )
    own_key = name == DEFAULT.name or SERVICES[name].url in ("", url)
    return Connection(url, name, SERVICES[name].key_variable if own_key else FALLBACK_KEY), routes


def _key_and_headers(connection: Connection, reference: str) -> tuple[str, dict[str, str]]:
    """Returns the key and the headers, with each secret as a reference to a variable."""
    key = reference % connection.key_variable if connection.key_variable else "none"
    headers = {
        name: reference % header_variable(name) if value is None else value
        for name, value in connection.headers.items()
    }
    return key, headers


def _litellm(model: str, fields: Json, connection: Connection) -> str:
    # LiteLLM expands any string that starts with os.environ/, and has no way to escape one.
    if '"os.environ/' in json.dumps([model, fields, connection.headers]):
        raise ToolprobeError(
            "A name or setting of this route starts with os.environ/, which LiteLLM would replace"
            " with a variable's value. Leave the route out with --exclude."
        )
    key, headers = _key_and_headers(connection, "os.environ/%s")
    prefix = "openrouter" if connection.service == DEFAULT.name else "openai"
    parameters: Json = {
        "model": f"{prefix}/{model}",
        "api_base": connection.base_url,
        "api_key": key,
    }
    parameters |= {"extra_headers": headers} if headers else {}
    # A caller's `extra_body` replaces ours, so the pin is also a parameter of its own.
    parameters |= {name: fields[name] for name in ("provider", "reasoning") if name in fields}
    # LiteLLM passes `extra_body` on as it is, and may drop or translate any other parameter.
    # The copy shares no value between two places, which YAML would write as an alias.
    parameters |= {"extra_body": json.loads(json.dumps(fields))} if fields else {}
    entry = {"model_name": model, "litellm_params": parameters}
    return yaml.safe_dump({"model_list": [entry]}, sort_keys=False)


def _opencode_limit(answer: Pick, routes: list[Route]) -> Json:
    """Returns limits that every chosen route can keep, or nothing if no context is listed."""
    context = min(filter(None, (each["context"] for each in answer.candidates)), default=0)
    listed = [route.max_output for route in routes if route.id in answer.routes]
    # opencode asks for `output` tokens in each request, and compacts to leave room for them.
    output = min([_OPENCODE_MOST_OUTPUT, context // 4, *filter(None, listed)])
    return {"context": context, "output": output} if context else {}


def _opencode(model: str, fields: Json, connection: Connection, facts: Json) -> str:
    key, headers = _key_and_headers(connection, "{env:%s}")
    options: Json = {"baseURL": connection.base_url, "apiKey": key}
    options |= {"headers": headers} if headers else {}
    name, provider = "openrouter", {}
    if connection.service != DEFAULT.name:
        name, provider = "toolprobe", {"npm": "@ai-sdk/openai-compatible"}
        # That package overwrites `reasoning_effort` with its own option, `reasoningEffort`.
        fields = {"reasoningEffort" if k == "reasoning_effort" else k: v for k, v in fields.items()}
    models = {model: {"tool_call": True, **facts, "options": fields}}
    config = {
        "$schema": "https://opencode.ai/config.json",
        "model": f"{name}/{model}",
        "small_model": f"{name}/{model}",  # Otherwise titles go to a model with no pin.
        "provider": {name: {**provider, "options": options, "models": models}},
    }
    references = [key, *(headers[h] for h, value in connection.headers.items() if value is None)]

    def escape(string: re.Match[str]) -> str:
        """Keeps opencode from expanding {env:NAME} or {file:PATH}, except in our references."""
        return string[0] if string[0][1:-1] in references else string[0].replace("{", "\\u007b")

    text = _JSON_STRING.sub(escape, json.dumps(config, indent=2))
    return f"{text}\n"
