"""Chooses a format for `toolprobe report`, and renders a run or the cache in it."""

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from toolprobe.errors import ToolprobeError, nearest
from toolprobe.jsondata import pretty
from toolprobe.reports import EXTENSIONS, csv, html, junit, listings, markdown, terminal, wording
from toolprobe.reports.changes import timestamp
from toolprobe.reports.page import Page
from toolprobe.results.comparison import changes_over_time
from toolprobe.results.models import Run
from toolprobe.results.summary import summarise
from toolprobe.services.connection import DEMO_URL
from toolprobe.services.selection import matches
from toolprobe.store import lookups
from toolprobe.store.cache import open_cache
from toolprobe.store.journal import read_journal

_MOST_EARLIER_CHANGES = 200
_RENDERERS = {"markdown": markdown.render, "junit": junit.render, "csv": csv.render}


def choose_format(given: str | None, output: str | None) -> str:
    if given and given not in EXTENSIONS:
        raise ToolprobeError(f"There is no format {given!r}.{nearest(given, EXTENSIONS)}")
    if given or not output:
        return given or "table"
    for name, extensions in EXTENSIONS.items():
        if Path(output).suffix.lower() in extensions:
            return name
    known = ", ".join(extensions[0] for extensions in EXTENSIONS.values())
    raise ToolprobeError(f"Cannot tell a format from {output!r}. Give --format, or use {known}.")


def render_run(
    folder: Path, form: str, patterns: Sequence[str], page: Page, with_conversation: bool
) -> str:
    run = summarise(read_journal(folder))
    if form != "table" and patterns:
        raise ToolprobeError("--model narrows only the table. Other formats hold the whole run.")
    if form == "json":
        return pretty(run.to_json())
    if form == "html":
        return html.render(run, _earlier_changes(folder, run), with_conversation=with_conversation)
    if form in _RENDERERS:
        return _RENDERERS[form](run)
    only = [r for r in run.routes if any(matches(p, r.model, r.provider) for p in patterns)]
    if patterns and not only:
        hint = nearest(patterns[0], [route.route for route in run.routes])
        raise ToolprobeError(f"No route of this run matches {patterns[0]!r}.{hint}")
    terminal.add_run(page, run, only or None)
    return str(page)


def _earlier_changes(folder: Path, run: Run) -> list[str]:
    """Describes how this run's routes fared on its probes in the runs before it, latest first."""
    probes = {probe.id for probe in run._plan.suite.probes}
    lines = {}
    with suppress(ToolprobeError), open_cache(folder.parent.parent) as cache:
        for route in run.routes:
            verdicts = [v for v in cache.verdicts(run.base_url, route.route) if v.probe in probes]
            for old, new in changes_over_time(verdicts):
                if new.run != run.run and timestamp(new.at) <= run.started:
                    was, now = old.cause or "pass", new.cause or "pass"
                    day = timestamp(new.at)[:10]
                    lines[f"{day} {new.route} {new.probe}: was {was}, then {now}"] = new.at
    return sorted(lines, key=lambda line: -lines[line])[:_MOST_EARLIER_CHANGES]


def render_cache(
    results: Path, base_url: str | None, form: str, patterns: Sequence[str], page: Page
) -> str:
    if form not in ("table", "json"):
        raise ToolprobeError(f"--cache is shown as a table or as JSON, not as {form}.")
    with open_cache(results) as cache:
        base_url = base_url or (cache.latest_server(None) or [None])[0]
        verdicts = lookups.every_latest(cache, base_url) if base_url else []
    if patterns:
        verdicts = [v for v in verdicts if any(matches(p, v.model, v.provider) for p in patterns)]
    simulated = base_url == DEMO_URL
    if form == "json":
        return pretty(listings.cache_json(base_url, simulated, verdicts))
    if verdicts:
        page.text(wording.SIMULATED if simulated else f"Verdicts for {base_url}")
        page.gap()
        listings.add_cache(page, verdicts)
    else:
        where = f"for {base_url}" if base_url else "from a real run"
        hint = "" if simulated else " To see simulated ones, add --demo."
        page.text(f"No verdict {where} is stored in {results}.{hint}")
    return str(page)
