"""Shows a run in a terminal: what went wrong, then the matrix, then the verdict."""

from collections import Counter, defaultdict
from collections.abc import Sequence

from toolprobe.judge.causes import Cause, Group
from toolprobe.reports import wording
from toolprobe.reports.matrix import add_matrix
from toolprobe.reports.page import Page, Piece
from toolprobe.reports.wording import Problem
from toolprobe.results.models import RouteResult, Run
from toolprobe.text import clip, count

_MAX_MATRIX_ROUTES = 40
_MAX_PROBLEMS = 10
_MAX_LISTED = 5


def add_run(page: Page, run: Run, only: list[RouteResult] | None = None) -> None:
    """Adds the run. With `only`, adds just those routes, in full detail."""
    routes = run.routes if only is None else only
    overview = only is None and len(routes) > _MAX_MATRIX_ROUTES
    found = wording.problems(routes)
    if overview:
        found = [problem for problem in found if problem.probes[0].baseline == "regression"]
    shown = found if only else found[: _MAX_LISTED if overview else _MAX_PROBLEMS]
    for number, problem in enumerate(shown):
        # A simulated request cannot be sent again, so one `curl` line is enough to show.
        _add_problem(page, run, problem, with_curl=not (run.simulated and number))
    page.gap()
    page.line((f"Run {run.run}", "bold"), f"  {wording.mode(run)}")
    if run.simulated:
        page.text(wording.SIMULATED, "inconclusive")
    page.gap()
    if overview:
        _add_overview(page, run)
    elif routes:
        add_matrix(page, routes)
        if len(routes) == 1 or only:
            _add_notes(page, run, routes)
    page.gap()
    if overview or len(shown) < len(found):
        more = "Any route in full" if overview else f"{len(found) - len(shown)} more"
        page.line((f"{more}: toolprobe report{wording.results_option(run)} --model PATTERN", "dim"))
    add_ending(page, run)


def add_ending(page: Page, run: Run) -> None:
    _add_list(page, "Notes", run.notes)
    page.text(f"{wording.totals(run)}. {wording.spending(run)}.")
    for title, lines in wording.baseline_lists(run):
        _add_list(page, title, lines)
    if run.changes:
        _add_list(page, "Changed since the last run", wording.changes(run))
    else:
        page.text(wording.no_changes(run))
    if not run.complete:
        page.line((wording.partial(run), "inconclusive"))
    style = {0: "pass", 1: "fail"}.get(run.exit_code, "inconclusive")
    page.text(wording.verdict(run), style)
    if run.shortlist:
        page.line((f"{wording.SHORTLIST_TITLE}:", "bold"))
        for route in run.shortlist:
            page.line(f"  {route}")
        page.line(f"To use them: {wording.pick_command(run)}")


def _add_list(page: Page, title: str, lines: Sequence[str]) -> None:
    if lines:
        page.line((f"{title}:", "bold"))
    for line in lines[:_MAX_LISTED]:
        page.text(line, lead="  - ")
    if len(lines) > _MAX_LISTED:
        page.line((f"  and {len(lines) - _MAX_LISTED} more, in the HTML and JSON reports", "dim"))


def _add_problem(page: Page, run: Run, problem: Problem, *, with_curl: bool) -> None:
    first, route = problem.probes[0], problem.route
    facts = wording.facts(run, route, first)
    next_step = Cause(problem.cause).next_step
    word = "REGRESSION" if first.baseline == "regression" else first.outcome.upper()
    page.gap()
    page.line((word, first.outcome), "  ", (route.route, "bold"))
    which = first.probe + problem.and_others
    labels = [which, "" if first.gating else "informational", wording.trials(first)]
    page.field("Probe", ", ".join(filter(None, labels)))
    page.field("Request", facts.get("Request"))
    if first.baseline != "regression":
        page.field("Baseline", facts.get("Baseline"))
    page.field("Cause", wording.cause(problem.cause))
    page.field("Seen", clip(first.detail, 300))
    explain = facts.get("Explain")
    refused = first.cause in Group.MAY_BE_ONE_TOOL and first.artifacts
    if refused and 1 < len(problem.probes) == sum(bool(p.trials) for p in route.probes):
        page.field("Hint", "Every request met this, so one bad tool may be sinking them all.")
    page.field("Fault", facts.get("Fault"))
    page.field("Next", next_step)
    if explain and ("toolprobe explain" in next_step or "--tools" in run._plan.origin):
        page.field("", explain.replace(" --model ", " \\\n  --model "), wrap=False)
    page.field("Evidence", facts.get("Evidence"), wrap=False)
    if with_curl and explain and (curl := facts.get("Repeat")):
        page.field("Repeat", curl, wrap=False)
        if run.simulated:
            page.field("", "This shows the form only: curl cannot reach the simulated service.")


def _add_notes(page: Page, run: Run, routes: list[RouteResult]) -> None:
    # The run's notes already say why these were skipped.
    skipped = {probe.id for probe in run._plan.suite.probes if probe.skip}
    for route in routes:
        probes = defaultdict(list)
        for probe in route.probes:
            for note in probe.notes:
                probes[note].append(probe.probe)
            if probe.cause == Cause.NOT_APPLICABLE and probe.probe not in skipped:
                probes[f"Skipped. {probe.detail}"].append(probe.probe)
        if probes:
            page.gap()
            page.line((f"Notes on {route.route}:", "bold"))
        for note, names in probes.items():
            where = ", ".join(names) if len(names) <= 3 else count(len(names), "probe")
            page.text(f"{note} ({where})", lead="  - ")


def _add_overview(page: Page, run: Run) -> None:
    rows: list[list[Piece]] = [["COMMONEST CAUSES", "ROUTES"]]
    rows += [[(c, Cause(c).outcome), f"{n:,}"] for c, n in wording.causes(run)[:_MAX_LISTED]]
    if len(rows) > 1:
        page.table(rows, right=[1])
    helped = Counter(wording.route_help(route) for route in run.routes if route.outcome == "pass")
    rows = [["PASSED", "ROUTES"]]
    rows += [[how or "with no help", f"{n:,}"] for how, n in helped.most_common(_MAX_LISTED)]
    if any(helped):
        page.gap()
        page.table(rows, right=[1])
    split = wording.disagreements(run)
    rows = [[f"PROVIDERS DISAGREE ({count(len(split), 'model')})", "PASS", "FAIL AT"]]
    for model, routes in split[:_MAX_LISTED]:
        failed = ", ".join(route.provider or "" for route in routes if route.outcome == "fail")
        passed = sum(route.outcome == "pass" for route in routes)
        rows.append([model, f"{passed}/{len(routes)}", (clip(failed, 30), "fail")])
    if split:
        page.gap()
        page.table(rows, right=[1])
