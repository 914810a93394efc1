import json

import typer

from toolprobe.cli.options import AsJson, with_settings
from toolprobe.cli.output import new_page, show, show_json
from toolprobe.settings import PickSettings


@with_settings()
def pick(settings: PickSettings, as_json: AsJson = False) -> None:
    """Name a model and the routes to it that are proven. Sends nothing."""
    from toolprobe.picking.choose import choose

    answer = choose(settings)
    if as_json:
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
            aim = "probe the preferred model" if answer.model else "get an answer"
            page.line(f"To {aim}: {answer.command}")
        show(page)
    raise typer.Exit(0 if answer.model else 1)
