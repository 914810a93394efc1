"""Chooses a format for `toolprobe report`, and renders a run in it."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from toolprobe.errors import ToolprobeError, nearest
from toolprobe.jsondata import pretty
from toolprobe.reports import EXTENSIONS, html, markdown, terminal
from toolprobe.reports.history import earlier_changes
from toolprobe.reports.interchange import render_baseline, render_csv, render_junit
from toolprobe.reports.page import Page
from toolprobe.results.models import Run
from toolprobe.results.summary import summarise
from toolprobe.services.selection import matching_ids
from toolprobe.store.journal import Journal

_RENDERERS = {
    "markdown": markdown.render,
    "junit": render_junit,
    "csv": render_csv,
    "baseline": render_baseline,
}


def choose_format(given: str | None, output: str | None) -> str:
    if given and given not in EXTENSIONS:
        raise ToolprobeError(f"There is no format {given!r}.{nearest(given, EXTENSIONS)}")
    if given or not output:
        return given or "table"
    for name, extensions in EXTENSIONS.items():
        if Path(output).suffix.lower() in extensions:
            return name
    known = ", ".join(extensions[0] for extensions in EXTENSIONS.values() if extensions)
    raise ToolprobeError(f"Cannot tell a format from {output!r}. Give --format, or use {known}.")


def render_run(
    journal: Journal, form: str, patterns: Sequence[str], page: Page, *, private: bool
) -> str:
    """Renders a stored run. A private report leaves out all that may quote a logged request."""
    run, secrets = summarise(journal), journal.stored_secrets
    if private := private and run.plan.suite.is_traffic:
        run = _without_conversation(run)
    if form != "table" and patterns:
        raise ToolprobeError("--model narrows only the table. Other formats hold the whole run.")
    if form == "json":
        text = pretty(run.to_json())
    elif form == "html":
        text = html.render(run, earlier_changes(journal.results, run), secrets, private=private)
    elif form in _RENDERERS:
        text = _RENDERERS[form](run)
    else:
        chosen = matching_ids(patterns, {r.route for r in run.routes}, "route of this run")
        terminal.add_run(page, run, [r for r in run.routes if patterns and r.route in chosen])
        text = str(page)
    return secrets.in_report(text)


def _without_conversation(run: Run) -> Run:
    """Removes each result's detail and notes, which may quote a reply or a server's error."""
    routes = [
        replace(route, probes=[replace(probe, detail="", notes=[]) for probe in route.probes])
        for route in run.routes
    ]
    note = "What the replies said is left out. To include it, give --with-conversation."
    return replace(run, routes=routes, notes=[*run.notes, note])
