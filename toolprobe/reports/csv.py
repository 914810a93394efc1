"""Writes a run as CSV, with one row for each route and probe."""

import csv
import io
import re

from toolprobe.results.models import Run
from toolprobe.text import one_line

_OF_RUN = ("run", "complete", "simulated", "dialect", "stream", "reasoning")
_OF_ROUTE = ("route", "model", "provider")
_OF_VERDICT = ("probe", "gating", "outcome", "cause", "detail", "notes")
_OF_TRIALS = ("retried", "trials", "passed", "flaky", "baseline")
_OF_EVIDENCE = ("first_try", "help", "culprit", "culprit_basis", "calls")
_OF_PROBE = (*_OF_VERDICT, *_OF_TRIALS, "cost_usd", "latency", "artifacts", *_OF_EVIDENCE)
# Where the locale's separator is a semicolon, a spreadsheet starts a cell after each of those too.
_FORMULA = re.compile(r'(^|;)(?=[ "]*[-=+@＝＋－＠])')


def render(run: Run) -> str:
    text = io.StringIO()
    writer = csv.writer(text, quoting=csv.QUOTE_ALL)
    writer.writerow([*_OF_RUN, *_OF_ROUTE, "route_outcome", *_OF_PROBE])
    for route in run.routes:
        lead = [getattr(run, key) for key in _OF_RUN] + [getattr(route, key) for key in _OF_ROUTE]
        for probe in route.probes:
            row = [*lead, route.outcome, *(getattr(probe, key) for key in _OF_PROBE)]
            writer.writerow(map(_cell, row))
    return text.getvalue()


def _cell(value: object) -> str:
    """Formats a value, with an apostrophe before anything that a spreadsheet would run."""
    if isinstance(value, bool):
        return str(value).lower()
    text = " ".join(value) if isinstance(value, list) else "" if value is None else str(value)
    return _FORMULA.sub(r"\1'", one_line(text))
