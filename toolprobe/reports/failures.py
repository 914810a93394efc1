"""Shows what went wrong in a terminal: one block for each cause, or for each route in full."""

from collections.abc import Sequence

from toolprobe.judge.causes import Cause, Group
from toolprobe.reports import wording
from toolprobe.reports.page import Page
from toolprobe.reports.problems import Problem
from toolprobe.results.models import ProbeResult, Run
from toolprobe.text import clip, count


def add_failure(page: Page, run: Run, problems: Sequence[Problem], *, in_full: bool) -> None:
    """Adds a block for problems that share a cause. The first of them is the example."""
    example, cause = problems[0], Cause(problems[0].cause)
    first, facts = example.probes[0], wording.facts(run, example.route, example.probes[0])
    routes = list(dict.fromkeys(problem.route.route for problem in problems))
    probes = [probe for problem in problems for probe in problem.probes]
    word = "REGRESSION" if first.baseline == "regression" else first.outcome.upper()
    page.gap()
    subject = routes[0] if len(routes) == 1 else count(len(routes), "route")
    spared = len(routes) - len({each.route.route for each in problems if each.probes[0].gating})
    aside = f", only informational on {spared:,} of them" if 0 < spared < len(routes) else ""
    page.line((word, first.outcome), "  ", (subject, "bold"), aside)
    page.field("Cause", wording.cause(cause))
    if len(routes) > 1:
        page.field("Routes", page.listing(routes))
    names = list(dict.fromkeys(probe.probe for probe in probes))
    remarks = [
        "informational" if not any(probe.gating for probe in probes) else "",
        wording.trials(first) if len(probes) == 1 else "",
        _seen_once(probes) if len(routes) == 1 else "",
    ]
    label = "Probes" if len(names) > 1 else "Probe"
    page.field(label, ", ".join(filter(None, [page.listing(names), *remarks])))
    page.field("Request", facts.get("Request"))
    if first.baseline != "regression":
        page.field("Baseline", facts.get("Baseline"))
    where = [example.route.route] if len(routes) > 1 else []
    where += [first.probe] if len(names) > 1 else []
    page.field("Example", ", ".join(where))
    page.field("Seen", clip(first.detail, 300 if in_full else 200))
    if _every_request_refused(example):
        page.field("Hint", "Every request was refused, so one bad tool may be the cause of all.")
    page.field("Fault", facts.get("Fault"))
    page.field("Next", cause.next_step)
    if in_full:
        page.command(facts.get("Explain"), lead=" " * 12)
    page.field("Evidence", facts.get("Evidence"), wrap=False)
    if in_full and "Explain" in facts and (curl := facts.get("Repeat")):
        page.field("Repeat", curl, wrap=False)
        if run.simulated:
            page.field("", wording.CURL_CANNOT_REACH)


def _every_request_refused(problem: Problem) -> bool:
    """Returns whether several probes were sent, and one tool may have got them all refused."""
    first = problem.probes[0]
    sent = sum(bool(probe.trials) for probe in problem.route.probes)
    refused = first.cause in Group.MAY_BE_ONE_TOOL and bool(first.artifacts)
    return refused and sent > 1 and len(problem.probes) == sent


def _seen_once(probes: Sequence[ProbeResult]) -> str:
    """Says how many of these failures rest on a single trial, if any do."""
    once = sum(map(wording.seen_once, probes))
    if once == len(probes):
        return "seen once" if once == 1 else "each seen once"
    return f"{once} of them seen once" if once else ""
