import sys
from typing import TYPE_CHECKING, Annotated

import typer

from toolprobe.cli import options as o
from toolprobe.cli.options import option
from toolprobe.cli.output import new_page, show, show_json, tell
from toolprobe.errors import ToolprobeError

if TYPE_CHECKING:
    from toolprobe.results.models import Run
    from toolprobe.services.connection import Credentials
    from toolprobe.settings import Options

INTERRUPTED = 130


def run(
    words: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="SUITE",
            help="smoke (the default), conformance, agent or a path. With --resume, a run's id.",
            show_default=False,
        ),
    ] = None,
    model: o.Models = None,
    provider: o.Providers = None,
    max_price: o.MaxPrice = None,
    all_routes: Annotated[bool, option("--all", "Selection", "Every route.")] = False,
    tools: Annotated[
        str | None, option("--tools", "Probes", "Probe your own tools, from JSON or YAML.", "FILE")
    ] = None,
    probe: Annotated[
        list[str] | None, option("--probe", "Probes", "Only this id or glob. Repeatable.", "ID")
    ] = None,
    trials: Annotated[int, option("--trials", "Probes", "Run each probe N times.", "N")] = 1,
    require: Annotated[
        str | None,
        option("--require", "Acceptance", "The routes that must pass: all, any, N or N%.", "RULE"),
    ] = None,
    known_good: Annotated[
        list[str] | None,
        option(
            "--known-good", "Acceptance", "Routes on which the edit probe gates too.", "PATTERN"
        ),
    ] = None,
    baseline: Annotated[
        str | None,
        option(
            "--baseline", "Acceptance", "Fail only on a regression from this run's JSON.", "FILE"
        ),
    ] = None,
    dialect: o.DialectName = None,
    stream: o.Stream = False,
    reasoning: o.Reasoning = None,
    max_cost: o.MaxCost = None,
    dry_run: Annotated[
        bool, option("--dry-run", "Limits", "Show the routes and their cost, and stop.")
    ] = False,
    concurrency: Annotated[
        int | None,
        option("--concurrency", "Limits", "The most requests in flight. Default: 16.", "N"),
    ] = None,
    timeout: o.Timeout = None,
    resume: Annotated[
        bool, option("--resume", "Limits", "Finish a stored run, by default the latest.")
    ] = False,
    base_url: o.BaseUrl = None,
    service: o.ServiceName = None,
    api_key_env: o.ApiKeyEnv = None,
    header: o.Headers = None,
    demo: o.Demo = False,
    results: o.Results = None,
    as_json: o.AsJson = False,
) -> None:
    """Probe routes. With no selection, search for one that passes."""
    from toolprobe.cli.progress import Display
    from toolprobe.cli.waiting import wait_for
    from toolprobe.results.summary import summarise
    from toolprobe.runner import jobs
    from toolprobe.services.connection import connect, reconnect
    from toolprobe.services.selection import Selection
    from toolprobe.settings import Options
    from toolprobe.store.journal import read_journal
    from toolprobe.store.layout import find_run, results_folder

    options = Options(
        suite=_suite_in(words or []),
        tools=tools,
        probes=probe or (),
        selection=Selection(model or (), provider or (), max_price),
        all_routes=all_routes,
        require=require,
        known_good=known_good or (),
        baseline=baseline,
        dialect=dialect,
        stream=stream or None,
        reasoning=reasoning,
        trials=trials,
        max_cost=max_cost,
        concurrency=concurrency,
        timeout=timeout,
        results=results_folder(results),
    )
    display = Display()
    if resume:
        if dry_run:
            raise ToolprobeError("--dry-run previews a new run, so it cannot go with --resume.")
        stored = read_journal(find_run(options.results, options.suite))
        credentials = reconnect(
            stored.plan.connection, base_url, api_key_env, header or (), demo=demo
        )
        job = jobs.resume(stored, options, credentials, display)
    else:
        credentials = connect(base_url, service, api_key_env, header or (), demo=demo)
        if dry_run:
            _preview(options, credentials, as_json=as_json)
            return
        job = jobs.start(options, credentials, display)
    try:
        with display:
            result = wait_for(job)
    except KeyboardInterrupt:
        tell("Interrupted.", "inconclusive")
        if display.run:
            tell("What finished is stored.", "inconclusive")
            _report(summarise(read_journal(find_run(options.results, display.run))), as_json)
        raise typer.Exit(INTERRUPTED) from None
    _report(result, as_json)
    raise typer.Exit(result.exit_code)


def _suite_in(words: list[str]) -> str | None:
    rest = words[1:] if words[:1] == ["suite"] else words
    if len(rest) > 1:
        raise ToolprobeError(f"run takes one suite, not {len(rest)}. Put quotes around a pattern.")
    return rest[0] if rest else None


def _preview(options: "Options", credentials: "Credentials", *, as_json: bool) -> None:
    from toolprobe.cli.waiting import wait_for
    from toolprobe.reports.preview import add_preview, preview_json
    from toolprobe.runner import jobs

    preview = wait_for(jobs.preview(options, credentials))
    if as_json:
        show_json(preview_json(preview.plan, preview.estimates))
    else:
        page = new_page()
        add_preview(page, preview.plan, preview.estimates)
        show(page)


def _report(result: "Run", as_json: bool) -> None:
    from toolprobe.reports import terminal

    stream = sys.stderr if as_json else sys.stdout
    page = new_page(stream)
    if as_json:
        show_json(result.to_json())
        terminal.add_ending(page, result)
    else:
        show("\n", sys.stderr)
        terminal.add_run(page, result)
    show(page, stream)
