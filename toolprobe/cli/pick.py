import json
from typing import TYPE_CHECKING, Annotated

import typer

from toolprobe.cli.options import AsJson, option, with_settings
from toolprobe.cli.output import new_page, show, show_json, tell
from toolprobe.config import Config
from toolprobe.errors import ToolprobeError
from toolprobe.settings import PickSettings
from toolprobe.text import one_of

if TYPE_CHECKING:
    from toolprobe.picking.choose import Pick


@with_settings()
def pick(
    settings: PickSettings,
    config: Config,
    program: Annotated[
        str | None,
        option("--format", "Output", "Print configuration for litellm or opencode.", "PROGRAM"),
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Choose a model and its providers from the routes that passed. Sends nothing."""
    from toolprobe.picking.choose import choose

    if program is not None and as_json:
        raise ToolprobeError("--format and --json cannot be used together. Give one.")
    answer = choose(settings, config.flags)
    if program is not None:
        _export(program, answer, settings)
    elif as_json:
        show_json(vars(answer))
    else:
        from toolprobe.reports import listings

        page = new_page()
        label = "Simulated. " if answer.simulated else ""
        page.text(label + answer.reason, "" if answer.model else "fail")
        page.gap()
        if answer.request:
            fields = [f"{json.dumps(k)}: {json.dumps(v)}" for k, v in answer.request.items()]
            for number, text in enumerate(fields, 1):
                page.line(text, "," if number < len(fields) else "")
            page.gap()
            listings.add_candidates(page, answer.candidates)
            page.gap()
        for caveat in answer.caveats:
            sentence, _, command = caveat.partition(" run: ")
            page.text(sentence + (" run:" if command else ""), lead="- ")
            if command:  # A wrapped command could not be pasted.
                page.line(f"  {command}")
        if answer.command:
            page.gap()
            aim = "probe the preferred model" if answer.model else "gather the missing evidence"
            page.line(f"To {aim}: {answer.command}")
        show(page)
    raise typer.Exit(0 if answer.model else 1)


def _export(program: str, answer: "Pick", settings: PickSettings) -> None:
    """Prints the configuration alone to standard output, so that it can be saved as a file."""
    from toolprobe.picking.exports import FORMATS, export

    if program not in FORMATS:
        raise ToolprobeError(f"--format takes {one_of(FORMATS)}, not {program!r}.")
    text, caveats = export(program, answer, settings) if answer.model else ("", [])
    tell(("Simulated. " if answer.simulated else "") + answer.reason, "" if text else "fail")
    for caveat in [*answer.caveats, *caveats]:
        tell(f"- {caveat}")
    if answer.command:
        tell(f"To gather the missing evidence: {answer.command}")
    show(text)
