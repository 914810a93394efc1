import pytest

from tests.support.faults import in_turn
from toolprobe.demo.routes import claims_work


@pytest.mark.parametrize(("failures", "later"), [(1, "pass"), (2, "skipped")])
def test_a_probe_that_mostly_passed_fails_but_does_not_skip_later_stages(lab, failures, later):
    # Each failed trial takes two requests, the second being the stricter retry.
    ran = lab(a=in_turn(*[claims_work] * 2 * failures)).run("--trials", 4)
    assert (ran.code, ran.probe("simple-tool")["passed"]) == (1, 4 - failures)
    assert ran.probe("metadata-tool")["outcome"] == later
