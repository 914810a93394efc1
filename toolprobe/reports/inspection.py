"""Shows one inspected reply in a terminal."""

from toolprobe.jsondata import Json, dumps
from toolprobe.judge.causes import Cause
from toolprobe.reports import wording
from toolprobe.reports.page import Page
from toolprobe.store.mode import Mode
from toolprobe.text import clip


def add_inspection(page: Page, result: Json) -> None:
    form = str(Mode(result["dialect"], result["stream"]))
    if result["finish"] is not None:
        form += f", finished with {clip(dumps(result['finish']), 40)}"
    page.line((result["outcome"].upper(), result["outcome"]), f"  {form}")
    for call in result["calls"][:20]:
        given = call["arguments"]
        text = given if isinstance(given, str) else dumps(given)
        page.field("Call", clip(f"{call['name']} {text}", 300))
    if result["cause"]:
        cause = Cause(result["cause"])
        page.field("Cause", wording.cause(cause))
        page.field("Seen", result["detail"])
        page.field("Fault", wording.fault(cause))
        if "toolprobe " not in cause.next_step:  # those steps need a stored run
            page.field("Next", cause.next_step)
    elif not result["calls"]:
        page.field("Seen", "A plain answer, with no call.")
    for note in result["notes"]:
        page.field("Note", note)
