"""The main job at OpenRouter itself. It spends a few cents at most: `pytest -m live`."""

import os

import pytest

from tests.support.command import toolprobe
from toolprobe.demo.routes import Endpoint, declines_edits, leaks

MAX_COST = 0.05


def check_that_a_capable_route_is_found(*connection):
    ran = toolprobe("run", "--max-cost", MAX_COST, "--results", "results", "--json", *connection)
    assert ran.code == 0, ran.err + ran.out
    assert (ran.json["cost_usd"] or 0) <= MAX_COST
    (route,) = [route for route in ran.json["routes"] if route["outcome"] == "pass"]
    probes = {probe["probe"]: probe for probe in route["probes"]}
    for name in ("simple-tool", "metadata-tool"):
        assert (probes[name]["gating"], probes[name]["outcome"]) == (True, "pass")
    assert not probes["edit-tool"]["gating"]
    assert probes["edit-tool"]["outcome"] != "skipped"
    assert probes["edit-tool"]["artifacts"]


@pytest.mark.live
@pytest.mark.skipif(not os.environ.get("OPENROUTER_API_KEY"), reason="needs OPENROUTER_API_KEY")
def test_a_capable_route_is_found_at_openrouter(monkeypatch):
    monkeypatch.delenv("TOOLPROBE_BASE_URL", raising=False)
    check_that_a_capable_route_is_found()


def test_a_capable_route_is_found_in_the_lab(lab):
    server = lab(Endpoint("lab/cheap", "a", leaks, 0.1), Endpoint("lab/wary", "b", declines_edits))
    check_that_a_capable_route_is_found(*server.connection)
