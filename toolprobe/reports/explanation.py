"""Shows what `explain` found in a terminal, and writes a bug report for the provider."""

from pathlib import Path

from toolprobe.explain.findings import Explanation, Fix
from toolprobe.jsondata import pretty
from toolprobe.judge.causes import Cause
from toolprobe.reports import wording
from toolprobe.reports.page import Page, Piece
from toolprobe.results.models import public
from toolprobe.text import clip, count, one_line, some

_BUG_REPORT = "bug-report.md"


def add_explanation(page: Page, found: Explanation) -> None:
    page.line((found.route, "bold"), f"  {found.probe}")
    page.field("Cause", wording.cause(found.cause))
    page.field("Seen", clip(found.detail, 300))
    if trials := found.repeated + found.flaky:
        page.field("Repeated", f"{found.repeated} of {trials} times, unchanged.")
    _add_tried(page, found)
    page.gap()
    for fix in found.fixes:
        _add_fix(page, fix)
    if found.flaky:
        page.text("Flaky: the unchanged request passed, so no fix is claimed.", "inconclusive")
        page.text("`toolprobe run --trials 10` measures how often it fails.")
    elif not found.fixes:
        page.text(f"Stopped early. {found.stopped}" if found.stopped else "No fix found.", "fail")
    if found.unconfirmed:
        page.text(f"This passed, but is not confirmed: {found.unconfirmed}")
    if found.passing_routes and not found.fixes:
        page.field("Instead", f"The same model passed at {some(found.passing_routes)}.")
    if curl := _curl(found):
        page.field("Report", f"{found.artifacts}/{_BUG_REPORT}", wrap=False)
        page.field("Repeat", curl, wrap=False)
    page.gap()
    for note in found.notes:
        page.text(note)
    cost = wording.cost(found.cost_usd)
    page.text(f"{count(found.requests, 'request')} of at most {found.most_requests}, {cost}.")
    page.line(f"Experiments: {found.artifacts}/")
    if found.simulated:
        page.text(wording.SIMULATED, "inconclusive")


def _add_tried(page: Page, found: Explanation) -> None:
    rows: list[list[Piece]] = [["NOT A FIX", "PASSED", "RESULT"]]
    rows += [
        [each._label, f"{each.passed}/{each.trials}", each.result] for each in found.tried_alone
    ]
    if combined := len(found.tried) - len(found.tried_alone):
        rows.append([f"{count(combined, 'combination')} of these", "", ""])
    if found.tried:
        page.gap()
        page.table(rows, right=[1])


def _add_fix(page: Page, fix: Fix) -> None:
    page.line(("FIX", "pass"), "  ", (fix.change, "bold"), f"  passed {fix.passed}/{fix.trials}")
    for text in (fix.detail, *fix.notes):
        page.text(text, lead="  ")
    page.gap()
    for line in fix.diff.splitlines():
        page.line("  ", (line, {"+": "pass", "-": "fail"}.get(line[:1], "dim")))


def _curl(found: Explanation) -> str | None:
    if found.fixes or found.flaky or found.stopped or not found.evidence:
        return None
    return wording.curl(found._plan.connection, found._plan.mode.dialect, found.evidence)


def save(found: Explanation) -> None:
    """Stores the findings, with a bug report if the failure repeats and has no fix."""
    Path(found.artifacts, "explanation.json").write_text(pretty(public(found)))
    if curl := _curl(found):
        Path(found.artifacts, _BUG_REPORT).write_text(_bug_report(found, curl), "utf-8")


def _bug_report(found: Explanation, curl: str) -> str:
    probe = next(each for each in found._plan.suite.probes if each.id == found.probe)
    changes = dict.fromkeys(each.change for each in found.tried_alone)
    facts = {
        "Route": f"{found.route} ({found._plan.mode})",
        "Expected": probe.requirement or "The tool is called, and its result is used.",
        "Seen": found.detail,
        "Repeats": f"{found.repeated} of {found.repeated} times",
        "No help": ", ".join(changes),
        "Passes at": ", ".join(found.passing_routes),
    }
    lines = [f"# Tool calling fails: {found.cause}", "", Cause(found.cause).meaning, ""]
    if found.simulated:
        lines += [wording.SIMULATED, ""]
    lines += [f"    {label:<10} {one_line(text)}" for label, text in facts.items() if text]
    lines += ["", "To reproduce it, send the attached request. Its reply is stored beside it.", ""]
    return "\n".join([*lines, *(f"    {line}" for line in curl.split("\n")), ""])
