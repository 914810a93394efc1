"""Shows a run in a terminal: what went wrong, the routes, what to do next, and the verdict."""

import sys
from collections import defaultdict
from collections.abc import Sequence
from functools import partial

from toolprobe.judge.causes import Cause, Group
from toolprobe.reports import commands, grouping, wording
from toolprobe.reports.grouping import Problem, by_cause, problems_of
from toolprobe.reports.page import Page, Section
from toolprobe.reports.route_table import add_routes
from toolprobe.results.models import ProbeResult, RouteResult, Run
from toolprobe.text import clip, count

_MOST_LINES = 40
_LONGEST_COMMAND = 400
_ITEMS_PER_LEVEL = 3
_GROWTH = (
    *("report", "shortlist", "shortlist", "notes", "patterns", "causes", "reach", "explain"),
    *("pick", "changes", "routes", "routes", "notes", "patterns", "no changes", "routes"),
    *("route notes", "repeat", "causes", "changes", "shortlist", "patterns", "causes", "causes"),
    *("causes", "notes", "shortlist"),
)
"""The order in which the summary's sections get more detail, for as long as there is room."""


def add_run(page: Page, run: Run, only: list[RouteResult] | None = None) -> None:
    """Adds the summary. With `only`, adds just those routes, and each of their failures in full."""
    routes = only or run.routes
    problems = problems_of(routes)
    for problem in problems if only else ():
        _add_failure(page, run, [problem], in_full=True, with_explain=True)
    patterns = [] if only else list(grouping.patterns(routes))
    differences = wording.differences(run)
    patterns += differences.pop(wording.BETWEEN_MODES, [])
    sections: dict[str, Section] = {
        "patterns": partial(_add_patterns, patterns),
        "causes": partial(_add_causes, run, [] if only else by_cause(problems)),
        "routes": partial(_add_routes, run, routes),
        "route notes": partial(_add_notes, run, routes if only or len(routes) == 1 else []),
    }
    sections |= _ending(run, differences, _next_steps(run, routes, problems))
    page.fit(sections, _GROWTH, sys.maxsize if only else _MOST_LINES)


def add_ending(page: Page, run: Run) -> None:
    """Adds the part of the summary that goes beside JSON output."""
    page.fit(_ending(run, wording.differences(run), {}), _GROWTH, _MOST_LINES)


def _ending(
    run: Run, differences: dict[str, list[str]], steps: dict[str, Section]
) -> dict[str, Section]:
    return {
        "notes": partial(_add_list, "Notes", run.notes),
        "changes": partial(_add_changes, differences),
        "no changes": lambda page, level: page.text(wording.no_changes(run) if level else ""),
        "shortlist": partial(_add_list, wording.SHORTLIST_TITLE, run.shortlist or []),
        **steps,
        "verdict": partial(_add_verdict, run),
    }


def _add_patterns(sentences: list[str], page: Page, level: int) -> None:
    _add_list("Findings", sentences, page, level)
    page.gap()


def _add_causes(run: Run, groups: list[list[Problem]], page: Page, level: int) -> None:
    """Adds a block for as many causes as the level. A higher level gives one route's in full."""
    for group in groups[:level]:
        _add_failure(page, run, group, in_full=len(run.routes) == 1 and level > len(groups))


def _add_routes(run: Run, routes: list[RouteResult], page: Page, level: int) -> None:
    page.line((f"Run {run.run}", "bold"), f"  {wording.mode(run)}")
    page.text(wording.SIMULATED if run.simulated else "", "inconclusive")
    if routes:
        add_routes(page, run, routes, level)
    page.gap()


def _add_changes(differences: dict[str, list[str]], page: Page, level: int) -> None:
    for title, lines in differences.items():
        is_urgent = title in (wording.REGRESSIONS, wording.CHANGED)
        _add_list(title, lines, page, level if is_urgent else max(0, level - 1))


def _add_verdict(run: Run, page: Page, _level: int) -> None:
    if streamed := commands.check_streaming(run):
        page.line(f"{wording.UNSTREAMED} {streamed}")
    if not run.complete:
        page.line((wording.partial(run), "inconclusive"))
    page.text(wording.totals(run))
    page.text(wording.verdict(run), {0: "pass", 1: "fail"}.get(run.exit_code, "inconclusive"))


def _next_steps(run: Run, routes: list[RouteResult], problems: list[Problem]) -> dict[str, Section]:
    """Returns a section for each command. The HTML report has those that are too long to read."""
    examples = (each for group in by_cause(problems) for each in group)
    explanations = (commands.explain(run, each.route, each.probes[0]) for each in examples)
    unconfirmed = any(wording.seen_once(probe) for each in problems for probe in each.probes)
    repeat = commands.repeat_failures(run, routes) if unconfirmed else None
    steps = {
        "report": ("For the full report", commands.report(run, "--output", "report.html")),
        "reach": ("To send your conversation to the other providers", commands.reach_the_rest(run)),
        "repeat": ("To repeat only the failed probes", repeat),
        "explain": ("To find a fix", next(filter(None, explanations), None)),
        "pick": ("To use the routes that work", commands.pick(run)),
    }
    return {
        name: partial(_add_step, title, command)
        for name, (title, command) in steps.items()
        if command
    }


def _add_step(title: str, command: str, page: Page, level: int) -> None:
    if level and len(command) > _LONGEST_COMMAND:
        page.line((f"{title}:", "bold"), " see the HTML report.")
    elif level and len(f"{title}: {command}") <= page.width:
        page.line((f"{title}:", "bold"), f" {command}")
    elif level:
        page.line((f"{title}:", "bold"))
        page.command(command)


def _add_list(title: str, lines: Sequence[str], page: Page, level: int) -> None:
    shown = lines[: level * _ITEMS_PER_LEVEL]
    if lines:
        page.line((f"{title}:", "bold"), "" if shown else f" {len(lines):,}, in the HTML report")
    for line in shown:
        page.text(line, lead="  - ")
    if shown and (more := len(lines) - len(shown)):
        page.line((f"  and {more:,} more, in the HTML report", "dim"))


def _add_notes(run: Run, routes: list[RouteResult], page: Page, level: int) -> None:
    # The run's notes already say why these were skipped.
    skipped = {probe.id for probe in run.plan.suite.probes if probe.skip}
    for route in routes:
        probes = defaultdict(list)
        for probe in route.probes:
            for note in probe.notes:
                probes[note].append(probe.probe)
            if probe.cause == Cause.NOT_APPLICABLE and probe.probe not in skipped:
                probes[f"Skipped. {probe.detail}"].append(probe.probe)
        lines = [
            f"{note} ({', '.join(names) if len(names) <= 3 else count(len(names), 'probe')})"
            for note, names in probes.items()
        ]
        _add_list(f"Notes on {route.target.id}", lines, page, level * len(lines))


def _add_failure(
    page: Page, run: Run, problems: Sequence[Problem], *, in_full: bool, with_explain: bool = False
) -> None:
    """Adds a block for problems that share a cause. The first of them is the example."""
    example, cause = problems[0], Cause(problems[0].cause)
    first, facts = example.probes[0], wording.facts(run, example.route, example.probes[0])
    routes = wording.names(run, (problem.route for problem in problems))
    probes = [probe for problem in problems for probe in problem.probes]
    word = "REGRESSION" if first.baseline == "regression" else first.outcome.upper()
    subject = routes[0] if len(routes) == 1 else count(len(routes), "route")
    spared = len(routes) - len({each.route.route for each in problems if each.probes[0].gating})
    aside = ", only informational" + (f" on {spared:,} of them" if spared < len(routes) else "")
    is_spared = spared and word != "REGRESSION"
    page.line((word, first.outcome), "  ", (subject, "bold"), aside if is_spared else "")
    page.field("Cause", wording.cause(cause))
    if len(routes) > 1:
        page.field("Routes", page.listing(routes))
    names = list(dict.fromkeys(probe.probe for probe in probes))
    remarks = [
        "informational" if not any(probe.gating for probe in probes) else "",
        wording.trials(first) if len(probes) == 1 else "",
        _seen_once(probes) if len({each.route.target.id for each in problems}) == 1 else "",
    ]
    label = "Probes" if len(names) > 1 else "Probe"
    page.field(label, ", ".join(filter(None, [page.listing(names), *remarks])))
    page.field("Request", facts.get("Request"))
    page.field("Trigger", facts.get("Trigger"))
    if first.baseline != "regression":
        page.field("Baseline", facts.get("Baseline"))
    where = [example.route.target.id] if len(routes) > 1 or run.modes[1:] else []
    where += [first.probe] if len(names) > 1 else []
    page.field("Example", ", ".join(where))
    page.field("Seen", clip(first.detail, 300 if in_full else 200))
    if _every_request_refused(example):
        page.field("Hint", "Every request was refused, so one bad tool may be the cause of all.")
    page.field("Fault", facts.get("Fault"))
    page.field("Next", facts.get("Next"))
    if with_explain:
        page.command(facts.get("Explain"), lead=" " * 12)
    for label in ("Evidence", "Repro", "Suite"):
        page.field(label, facts.get(label), wrap=False)
    if in_full and facts.keys() & {"Explain", "Trigger"} and (curl := facts.get("Repeat")):
        page.field("Repeat", curl, wrap=False)
        if run.simulated:
            page.field("", wording.CURL_CANNOT_REACH)
    page.gap()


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
