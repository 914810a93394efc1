"""Says what a shortlist found, and how to use it."""

import shlex

from toolprobe.results.models import Run
from toolprobe.services import DEFAULT, SERVICES
from toolprobe.suite import builtin
from toolprobe.suite.tool_files import TOOL_PREFIX
from toolprobe.text import count, one_line, repeated


def verdict(run: Run) -> str:
    plan, found = run._plan, len(run.shortlist or ())
    trials = f"passed {plan.trials} trials of every gating probe"
    if run.accepted:
        return f"Accepted: {count(found, 'route')} {trials}."
    why = "The rest are undecided." if run.exit_code == 3 else "Too few routes are left."
    why = "The cost cap ended the search." if run._capped else why
    return f"Not accepted: {found} of the {count(plan.shortlist, 'route')} wanted {trials}. {why}"


def pick_command(run: Run) -> str:
    """Returns the `pick` command that chooses among the routes found, without `--results`."""
    connection = run._plan.connection
    words = [*repeated("--model", run.shortlist or ()), *repeated("--needs", _needs(run))]
    words += run._plan.mode.arguments(SERVICES[connection.service].dialect)
    if connection.demo:
        words.append("--demo")
    elif connection.base_url != DEFAULT.url:
        words += ["--base-url", connection.base_url]
    return one_line(shlex.join(["toolprobe", "pick", *words]))


def _needs(run: Run) -> list[str]:
    """Returns the probes that `pick` must be told about. A whole built-in suite needs none."""
    plan = run._plan
    whole = "--probe" not in plan.origin
    if whole and plan.origin[0] in builtin.NAMES:
        return []
    found = [route for route in run.routes if route.route in (run.shortlist or ())]
    missed = {p.probe for route in found for p in route.probes if p.outcome != "pass"}
    if whole and not missed and plan.origin[0] == "--tools":
        return [f"{TOOL_PREFIX}*"]
    return [probe.id for probe in plan.suite.probes if probe.id not in missed]
