import pytest

from bench.simulation import FAILURES, FAULTS, healthy_outcomes, shortlist_among


@pytest.mark.parametrize("stream", [False, True])
def test_no_healthy_route_fails_under_transient_faults(stream):
    outcomes = healthy_outcomes(list(FAULTS), 30, stream=stream)
    assert outcomes["fail"] == 0
    assert outcomes["pass"] >= 28


@pytest.mark.parametrize("kind", FAILURES)
def test_a_shortlist_admits_no_route_that_often_fails(kind):
    admitted, found, _ = shortlist_among(kind, 10, wanted=1)
    assert (admitted, found) == (0, 1)
