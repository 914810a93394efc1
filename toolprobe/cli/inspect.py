from typing import Annotated

import typer

from toolprobe.cli.options import AsJson, option
from toolprobe.cli.output import new_page, show, show_json


def inspect(
    response: Annotated[
        str,
        typer.Argument(metavar="RESPONSE", help="A saved reply, or - for standard input."),
    ] = "-",
    request: Annotated[
        str | None,
        option(
            "--request", "Input", "The request's body, for its schemas and tool_choice.", "FILE"
        ),
    ] = None,
    status: Annotated[
        int | None, option("--status", "Input", "The HTTP status, if the file does not say.", "N")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Judge one logged reply, JSON or streamed, in any dialect. Sends nothing."""
    from toolprobe.reports.inspection import add_inspection
    from toolprobe.traffic.inspection import inspect_files

    result = inspect_files(response, request, status)
    if as_json:
        show_json(result)
    else:
        page = new_page()
        add_inspection(page, result)
        show(page)
    raise typer.Exit({"pass": 0, "fail": 1}.get(result["outcome"], 3))
