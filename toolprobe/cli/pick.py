import json
from typing import Annotated

import typer

from toolprobe.cli import options as o
from toolprobe.cli.options import option
from toolprobe.cli.output import new_page, show, show_json


def pick(
    model: Annotated[
        list[str] | None,
        option("--model", "Selection", "The preferred model. Default: any. Repeatable.", "PATTERN"),
    ] = None,
    needs: Annotated[
        list[str] | None,
        option(
            "--needs",
            "Selection",
            "A probe, tool or glob that must have passed. Default: smoke's gating probes.",
            "PROBE",
        ),
    ] = None,
    fallback: Annotated[
        list[str] | None,
        option("--fallback", "Selection", "Else the cheapest proven one of these.", "PATTERN"),
    ] = None,
    max_age: Annotated[
        str, option("--max-age", "Selection", "Older verdicts do not count. Default: 7d.", "AGE")
    ] = "7d",
    dialect: o.DialectName = None,
    stream: o.Stream = False,
    reasoning: o.Reasoning = None,
    base_url: Annotated[
        str | None,
        option("--base-url", "Connection", "The server. Default: the latest real run's.", "URL"),
    ] = None,
    demo: o.Demo = False,
    results: o.Results = None,
    as_json: o.AsJson = False,
) -> None:
    """Name a model and the routes to it that are proven. Sends nothing."""
    from toolprobe.picking import choose as picking

    answer = picking.pick(
        model or None,
        needs=needs or None,
        fallback=fallback or None,
        max_age=max_age,
        dialect=dialect,
        stream=stream,
        reasoning=reasoning,
        base_url=base_url,
        demo=demo,
        results=results,
    )
    if as_json:
        show_json(vars(answer))
    else:
        page = new_page()
        label = "Simulated. " if answer.simulated else ""
        page.text(label + answer.reason, "" if answer.model else "fail")
        page.gap()
        if answer.model:
            page.line(f'"model": {json.dumps(answer.model)}', "," if answer.provider else "")
        if answer.provider:
            page.line(f'"provider": {json.dumps(answer.provider)}')
        if answer.command:
            page.gap()
            aim = "probe the preferred model" if answer.model else "get an answer"
            page.line(f"To {aim}: {answer.command}")
        show(page)
    raise typer.Exit(0 if answer.model else 1)
