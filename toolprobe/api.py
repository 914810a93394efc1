"""Runs suites and loads runs from Python. `docs/python.md` describes these functions."""

import asyncio
from collections.abc import Mapping, Sequence
from os import PathLike, fspath
from typing import TypedDict, Unpack

from toolprobe.errors import ToolprobeError, nearest
from toolprobe.results.models import Run
from toolprobe.results.summary import summarise
from toolprobe.runner import events, jobs
from toolprobe.services.connection import connect
from toolprobe.services.selection import Selection, patterns_of
from toolprobe.settings import Options
from toolprobe.store.journal import read_journal
from toolprobe.store.layout import find_run, results_folder

_File = str | PathLike[str]
_Patterns = str | Sequence[str]


class _RunOptions(TypedDict, total=False):
    model: _Patterns
    provider: _Patterns
    max_price: float
    all: bool
    tools: _File
    probe: _Patterns
    trials: int
    require: str | int
    known_good: _Patterns
    baseline: _File
    dialect: str
    stream: bool
    reasoning: str
    max_cost: float
    concurrency: int
    timeout: float
    base_url: str | None
    service: str | None
    api_key_env: str
    headers: Mapping[str, str]
    demo: bool
    results: _File | None


def _text(path: _File | None) -> str | None:
    return None if path is None else fspath(path)


async def run_async(suite: _File | None = None, **options: Unpack[_RunOptions]) -> Run:
    """Probes routes and stores the run. Each option is the `toolprobe run` flag of that name."""
    known = _RunOptions.__annotations__
    if name := min(options.keys() - known.keys(), default=None):
        raise TypeError(f"run() takes no option {name!r}.{nearest(name, known)}")
    require = options.get("require")
    wanted = Options(
        suite=_text(suite),
        tools=_text(options.get("tools")),
        probes=patterns_of("probe", options.get("probe")),
        selection=Selection(
            patterns_of("model", options.get("model")),
            patterns_of("provider", options.get("provider")),
            options.get("max_price"),
        ),
        all_routes=options.get("all", False),
        require=None if require is None else str(require),
        known_good=patterns_of("known_good", options.get("known_good") or None),
        baseline=_text(options.get("baseline")),
        dialect=options.get("dialect"),
        stream=options.get("stream"),
        reasoning=options.get("reasoning"),
        trials=options.get("trials", 1),
        max_cost=options.get("max_cost"),
        concurrency=options.get("concurrency"),
        timeout=options.get("timeout"),
        results=results_folder(_text(options.get("results"))),
    )
    headers = [f"{name}: {value}" for name, value in options.get("headers", {}).items()]
    credentials = connect(
        options.get("base_url"),
        options.get("service"),
        options.get("api_key_env"),
        headers,
        demo=options.get("demo", False),
    )
    return await jobs.start(wanted, credentials, events.ignore)


def run(suite: _File | None = None, **options: Unpack[_RunOptions]) -> Run:
    """Like `run_async`, and blocks until the run ends."""
    try:
        asyncio.get_running_loop()
    except RuntimeError:
        pass
    else:
        raise ToolprobeError("An event loop is running here. Use `await toolprobe.run_async(...)`.")
    return asyncio.run(run_async(suite, **options))


def load_run(run: str | None = None, *, results: _File | None = None) -> Run:
    """A stored run, by default the latest."""
    return summarise(read_journal(find_run(results_folder(_text(results)), run)))
