"""Shows what `explain` found, and stores it with a bug report for the provider."""

import math
from dataclasses import replace
from pathlib import Path

from toolprobe.explain.findings import Explanation, Fix, Shrunk
from toolprobe.jsondata import pretty
from toolprobe.judge.causes import Cause
from toolprobe.reports import commands, wording
from toolprobe.reports.page import Page, Piece
from toolprobe.results.models import public
from toolprobe.store.artifacts import write_listed
from toolprobe.store.layout import BUG_REPORT, EXPLANATION
from toolprobe.text import clip, count, one_line

_PRIVATE = "The repro may still hold your own words and files. Read it before you share it."
_LEFT_OUT = "What the reply said is left out. To include it, give --with-conversation."


def add_explanation(page: Page, found: Explanation) -> None:
    page.line((found.route, "bold"), f"  {found.probe}")
    page.field("Cause", wording.cause(found.cause))
    page.field("Seen", clip(found.detail, 300))
    if found.trials:
        page.field(
            "Repeated", f"The unchanged request failed {found.repeated} of {found.trials} times."
        )
    if found.shrunk:
        page.field("Shrunk", _describe_shrinking(found.shrunk))
    _add_tried(page, found)
    page.gap()
    for fix in found.fixes:
        _add_fix(page, fix, found)
    if found.recovered:
        page.text("Flaky: the unchanged request now passes, so no fix is claimed.", "inconclusive")
        page.text("Run `toolprobe explain` again when the fault is back.")
    elif not found.fixes:
        page.text(f"Stopped early. {found.stopped}" if found.stopped else "No fix found.", "fail")
    if found.requests_needed:
        page.text(_what_would_settle(found, found.requests_needed))
    if found.unconfirmed:
        page.text(f"This passed, but is not confirmed: {found.unconfirmed}")
    page.field("Instead", found.workaround)
    if found.fixes or found.workaround:
        page.gap()
        # A workaround in the agent leaves the route's replies as they were.
        change = "made the change" if found.fixes or found.is_clients_fault else "changed route"
        page.text(f"Once you have {change}, confirm that it works by recording your agent:")
        page.line(f"  {commands.record_again(found.plan)}")
        page.gap()
    if curl := _repeat_command(found):
        page.text("To show the fault to the provider:")
        page.field("Repro", found.repro, wrap=False)
        page.field("Report", f"{found.artifacts}/{BUG_REPORT}", wrap=False)
        page.field("Repeat", curl, wrap=False)
        if found.simulated:
            page.field("", wording.CURL_CANNOT_REACH)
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
        [each.label, f"{each.passed}/{each.trials}", each.result] for each in found.tried_alone
    ]
    if combined := len(found.tried) - len(found.tried_alone):
        rows.append([f"{count(combined, 'combination')} of these", "", "no confirmed fix"])
    if found.tried:
        page.gap()
        page.table(rows, right=[1])


def _what_would_settle(found: Explanation, requests: int) -> str:
    """Returns the advice on which limits to raise after a search that was cut short."""
    flags = [f"--max-requests {requests}"] if requests > found.most_requests else []
    if found.cost_usd:
        cost = found.cost_usd / found.requests * requests
        flags += [f"--max-cost {math.ceil(cost * 100) / 100:.2f}"] if cost > found.max_cost else []
    if not flags:
        hit_bound = found.requests == found.most_requests
        return f"A higher {'--max-requests' if hit_bound else '--max-cost'} would let it go on."
    return f"About {requests:,} requests should settle it. Run it again with {' '.join(flags)}."


def _add_fix(page: Page, fix: Fix, found: Explanation) -> None:
    page.line(("FIX", "pass"), "  ", (fix.change, "bold"), f"  passed {fix.passed}/{fix.trials}")
    counts = (
        f"It failed {found.repeated} of {found.trials} trials without the change,"
        f" and {fix.trials - fix.passed} of {fix.trials} with it."
    )
    for text in (fix.detail, counts, *fix.notes):
        page.text(text, lead="  ")
    page.gap()
    for line in fix.diff.splitlines():
        page.line("  ", (line, {"+": "pass", "-": "fail"}.get(line[:1], "dim")))
    page.gap()
    page.line(f"  The whole request with this fix: {fix.request}")


def _describe_shrinking(shrunk: Shrunk) -> str:
    text = f"From {shrunk.before} to {shrunk.after}."
    if shrunk.trials:
        text += f" The small request failed {shrunk.failed} of {shrunk.trials} times."
    return f"{text} It passes at {shrunk.passes_at}." if shrunk.passes_at else text


def _repeat_command(found: Explanation) -> str | None:
    """Returns the curl command that shows the failure, if there is a bug to report."""
    model = next(each.model for each in found.plan.routes if each.id == found.route)
    if found.repro and found.plan.suite.probe(found.probe).logged:
        return commands.resend(found.plan, found.plan.mode, model, found.probe, found.repro)
    is_open = not (found.fixes or found.recovered or found.stopped or found.is_clients_fault)
    if not (is_open and found.evidence):
        return None
    return commands.resend(found.plan, found.plan.mode, model, found.probe, found.evidence)


def save(found: Explanation, *, with_conversation: bool = False) -> None:
    """Stores the findings, with a bug report if there is a repro or the failure has no fix."""
    if found.repro:
        found.notes.append(_PRIVATE)
    write_listed(Path(found.artifacts, EXPLANATION), pretty(public(found)).encode())
    if curl := _repeat_command(found):
        if found.plan.suite.probe(found.probe).logged and not with_conversation:
            found = replace(found, detail=_LEFT_OUT)
        write_listed(Path(found.artifacts, BUG_REPORT), _bug_report(found, curl).encode())


def _bug_report(found: Explanation, curl: str) -> str:
    probe = found.plan.suite.probe(found.probe)
    changes = [f"{e.label} failed {e.trials - e.passed} of {e.trials}" for e in found.tried_alone]
    facts = {
        "Route": f"{found.route} ({found.plan.mode})",
        "Expected": probe.requirement or "The tool is called, and its result is used.",
        "Seen": found.detail,
        "Repeats": f"The unchanged request failed {found.repeated} of {found.trials} times.",
        "Also tried": ", ".join(changes),
        "Passes at": ", ".join(found.passing_routes),
    }
    if probe.logged and found.shrunk:
        facts |= {
            "Route": f"{found.route} ({probe.logged.dialect})",
            "Expected": "The request is accepted, and the reply holds any tool call that the"
            " conversation needs.",
            "Passes at": found.shrunk.passes_at or "",
            "Request": _describe_shrinking(found.shrunk),
            "Avoided by": " ".join(fix.detail for fix in found.fixes),
        }
    lines = [f"# Tool calling fails: {found.cause}", "", Cause(found.cause).meaning, ""]
    if found.simulated:
        lines += [wording.SIMULATED, ""]
    lines += [f"    {label:<10} {one_line(text)}" for label, text in facts.items() if text]
    lines += ["", "To reproduce it, send the attached request.", ""]
    if found.flaky:
        lines += ["The fault comes and goes, so send the request several times.", ""]
    return "\n".join([*lines, *(f"    {line}" for line in curl.split("\n")), ""])
