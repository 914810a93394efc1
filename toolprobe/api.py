"""Runs suites and loads runs from Python. `docs/python.md` describes these functions."""

import asyncio
from dataclasses import fields
from typing import Any

from toolprobe.errors import ToolprobeError, nearest
from toolprobe.results.models import Run
from toolprobe.results.summary import summarise
from toolprobe.runner import events, jobs
from toolprobe.services.selection import patterns_of
from toolprobe.settings import File, Patterns, RunSettings, Settings
from toolprobe.settings.declarations import typed_like
from toolprobe.store.journal import read_journal
from toolprobe.store.layout import find_run


@typed_like(RunSettings)
async def run_async(suite: File = None, **options: Any) -> Run:
    """Probes routes and stores the run. Each option is the `toolprobe run` flag of that name."""
    types = {each.name: each.type for each in fields(RunSettings) if each.kw_only}
    if name := min(options.keys() - types.keys(), default=None):
        raise TypeError(f"run() takes no option {name!r}.{nearest(name, types)}")
    options["known_good"] = options.get("known_good") or None  # the one list that may be empty
    for name, value in options.items():
        if types[name] == Patterns:
            options[name] = patterns_of(name, value)
    return await jobs.start(RunSettings(suite, **options), events.ignore)


@typed_like(RunSettings)
def run(suite: File = None, **options: Any) -> Run:
    """Does what `run_async` does, and blocks until the run ends."""
    try:
        asyncio.get_running_loop()
    except RuntimeError:
        pass
    else:
        raise ToolprobeError("An event loop is running here. Use `await toolprobe.run_async(...)`.")
    return asyncio.run(run_async(suite, **options))


def load_run(run: str | None = None, *, results: File = None) -> Run:
    """Returns a stored run, by default the latest."""
    return summarise(read_journal(find_run(Settings(results=results).folder, run)))
