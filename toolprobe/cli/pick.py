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
