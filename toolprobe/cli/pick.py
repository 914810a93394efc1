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
            "A probe, or a glob of them, that must have passed. Default: smoke's gating ones.",
            "PROBE",
        ),
    ] = None,
    fallback: Annotated[
        list[str] | None,
        option("--fallback", "Selection", "Models to switch to, the cheapest first.", "PATTERN"),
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
    from toolprobe.advice import picking
    from toolprobe.services.connection import base_url_of
    from toolprobe.store.layout import results_folder

    question = picking.Question(
        model or (), needs or (), fallback or (), max_age, dialect, stream, reasoning
    )
    answer = picking.pick(question, results_folder(results), base_url_of(base_url, demo=demo))
    if as_json:
        show_json(vars(answer))
    else:
        page = new_page()
        page.text("Simulated. " * answer.simulated + answer.reason, "" if answer.model else "fail")
        page.gap()
        if answer.command:
            page.line(f"To get an answer: {answer.command}")
        else:
            page.line(f'"model": {json.dumps(answer.model)}{"," * bool(answer.provider)}')
        if answer.provider:
            page.line(f'"provider": {json.dumps(answer.provider)}')
        show(page)
    raise typer.Exit(0 if answer.model else 1)
