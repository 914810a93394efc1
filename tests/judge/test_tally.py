"""From trials to a probe's outcome, and from routes to an exit code."""

import pytest

from tests.support import faults as f
from tests.support.faults import FIRST
from toolprobe.errors import ToolprobeError
from toolprobe.judge.tally import exit_code, needed, route_outcome, wilson

WRONG = f.each_string(str.upper)
BARRED = f.refuses("Not in your region", 403)


def test_trials_give_passes_an_interval_and_a_flaky_mark(lab):
    ran = lab(
        steady=None,
        flaky=f.in_turn(WRONG),
        broken=WRONG,
        interrupted=f.in_turn(BARRED),
        barred=BARRED,
    ).run(*FIRST, "--trials", 4)
    keys = ("outcome", "passed", "trials", "flaky", "interval")
    rows = {r["provider"]: [r["probes"][0][key] for key in keys] for r in ran.json["routes"]}
    assert rows == {
        "steady": ["pass", 4, 4, False, [0.5101, 1]],
        "flaky": ["fail", 3, 4, True, [0.3006, 0.9544]],
        "broken": ["fail", 0, 4, False, [0, 0.4899]],
        "interrupted": ["pass", 3, 3, False, [0.4385, 1]],
        "barred": ["inconclusive", 0, 4, False, None],
    }


def test_the_interval_is_wilsons():
    assert wilson(81, 263) == (0.2553, 0.3662)


@pytest.mark.parametrize(
    ("gating", "informational", "outcome"),
    [
        (["pass", "inconclusive", "fail"], [], "fail"),
        (["pass", "inconclusive", "skipped"], ["fail"], "inconclusive"),
        (["pass", "skipped"], ["fail", "inconclusive"], "pass"),
        ([], ["inconclusive"], "inconclusive"),
        (["skipped"], [], "inconclusive"),
    ],
)
def test_gating_probes_decide_the_route(gating, informational, outcome):
    assert route_outcome(gating, informational) == outcome


@pytest.mark.parametrize(
    ("require", "code"),
    [("any", 0), ("2", 0), ("50%", 0), ("3", 3), ("51%", 3), ("4", 1), ("all", 1)],
)
def test_require_sets_the_exit_code(lab, require, code):
    ran = lab(a=None, b=None, barred=BARRED, broken=WRONG).run(*FIRST, "--require", require)
    assert (ran.code, ran.json["accepted"]) == (code, code == 0)


def test_a_share_is_not_rounded_up_by_float_error():
    assert needed("7%", 100) == 7


def test_no_routes_is_never_accepted():
    assert exit_code("all", []) == exit_code("100%", []) == 1


@pytest.mark.parametrize("require", ["0", "-1", "0%", "101%", "1.5", "most", ""])
def test_a_senseless_requirement_is_refused(require):
    with pytest.raises(ToolprobeError, match="--require"):
        needed(require, 3)
