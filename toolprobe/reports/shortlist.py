"""Says what a shortlist found."""

from toolprobe.results.models import Run
from toolprobe.text import count


def verdict(run: Run) -> str:
    plan, found = run._plan, len(run.shortlist or ())
    trials = f"passed {plan.trials} trials of every gating probe"
    if run.accepted:
        return f"Accepted: {count(found, 'route')} {trials}."
    why = "The rest are undecided." if run.exit_code == 3 else "Too few routes are left."
    why = "The cost cap ended the search." if run._capped else why
    return f"Not accepted: {found} of the {count(plan.shortlist, 'route')} wanted {trials}. {why}"
