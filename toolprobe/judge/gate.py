"""Decides whether a probe that passed in the baseline has regressed.

The probe gets two trials. If either fails, it gets up to four more, and two failures among those
confirm a regression. Inconclusive trials are not counted.
"""

from collections.abc import Sequence
from typing import Literal

from toolprobe.judge.causes import Outcome

SCREENING = 2
CONFIRMING = 4
FAILURES = 2
_MOST_INCONCLUSIVE = 2

Standing = Literal["held", "flaky", "regression", "unjudged"]


def _settled(trials: Sequence[Outcome], screening: int) -> Standing | None:
    conclusive = [outcome for outcome in trials if outcome in ("pass", "fail")]
    screening = max(SCREENING, screening)
    if len(conclusive) >= screening and "fail" not in conclusive:
        return "held"
    confirming = conclusive[screening:]
    if confirming.count("fail") >= FAILURES:
        return "regression"
    return "flaky" if confirming.count("pass") > CONFIRMING - FAILURES else None


def wants_trial(trials: Sequence[Outcome], screening: int = SCREENING) -> bool:
    hopeless = trials.count("inconclusive") >= _MOST_INCONCLUSIVE or "skipped" in trials
    return not hopeless and _settled(trials, screening) is None


def standing(trials: Sequence[Outcome], screening: int = SCREENING) -> Standing:
    unbroken = "pass" in trials and "fail" not in trials
    return _settled(trials, screening) or ("held" if unbroken else "unjudged")
