import sys
from typing import Annotated

import typer

from toolprobe.cli import output
from toolprobe.cli.options import AsJson, RunId, option, with_settings
from toolprobe.errors import ToolprobeError
from toolprobe.settings import Settings
from toolprobe.text import one_line, printable


@with_settings(only=("results",))
def show(
    run: RunId = None,
    model: Annotated[
        str | None,
        option(
            "--model", "Selection", "The route to show. Needed if the run has several.", "PATTERN"
        ),
    ] = None,
    probe: Annotated[
        str | None,
        option("--probe", "Selection", "The probe to show. Needed if the run has several.", "ID"),
    ] = None,
    trial: Annotated[
        int | None,
        typer.Option(
            metavar="N",
            min=1,
            help="The trial to show. Default: the one that decided the outcome.",
            rich_help_panel="Selection",
        ),
    ] = None,
    file: Annotated[
        str | None,
        option(
            "--file", "Output", "Print only this file, unchanged, such as 01-request.json.", "NAME"
        ),
    ] = None,
    *,
    settings: Settings,
    as_json: AsJson = False,
) -> None:
    """Print the stored requests and replies of one trial. Sends nothing."""
    from toolprobe.results.lookup import find_trial
    from toolprobe.store.journal import read_journal
    from toolprobe.store.layout import find_run

    journal = read_journal(find_run(settings.folder, run))
    found = find_trial(journal, model, probe, trial)
    if file is not None and file not in found.files:
        raise ToolprobeError(f"That trial has no {file!r}. It has {', '.join(found.files)}.")
    files = found.files if file is None else {file: found.files[file]}
    texts = {name: data.decode(errors="backslashreplace") for name, data in files.items()}
    if as_json:
        where = {"run": journal.folder.name, "route": found.route, "probe": found.probe}
        output.show_json(where | {"trial": found.number, "files": texts})
    elif file and not sys.stdout.isatty():
        output.show_bytes(files[file])
    else:
        output.tell(one_line(f"{found.route}, {found.probe}, trial {found.number}"), "dim")
        parts = (f"==> {name} <==\n{text.rstrip()}\n" for name, text in texts.items())
        output.show(printable("\n".join(parts).replace("\r\n", "\n")))
