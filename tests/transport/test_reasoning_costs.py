"""The cap and the estimate hold on simulated models that reason at length."""

import json

import pytest

from tests.support.command import toolprobe
from tests.support.faults import thinks
from toolprobe.demo.routes import Endpoint
from toolprobe.demo.turn import RawReply


class ReasonsBeyondCap:
    """Bills this much reasoning on top of the token cap, unless the request gives a budget."""

    def __init__(self, server, tokens, takes_budget=False):
        self.server, self.tokens, self.takes_budget = server, tokens, takes_budget
        self.billed = 0.0
        server.intercept = self

    def __call__(self, seen):
        body = json.loads(self.server.service.handle(seen.method, seen.target, seen.data).body)
        if seen.target.endswith("/models"):
            for row in body["data"]:
                row["reasoning"] = {"mandatory": True, "supports_max_tokens": self.takes_budget}
        elif seen.method == "POST":
            tokens = seen.body.get("reasoning", {}).get("max_tokens", self.tokens)
            body["usage"]["completion_tokens"] += tokens
            body["usage"]["cost"] += tokens * self.server.service.route(seen.body).price / 1e6
            self.billed += body["usage"]["cost"]
        return RawReply(200, json.dumps(body))


@pytest.mark.parametrize("tokens", [3000, 20_000])
@pytest.mark.parametrize("host", ["alibaba", "xai/us", "unheard-of-{}"])
def test_a_ten_cent_cap_holds_where_the_token_cap_does_not(lab, host, tokens):
    server = lab(*(Endpoint(f"lab/m{n}", host.format(n), price=1) for n in range(16)))
    biller = ReasonsBeyondCap(server, tokens)
    assert "nothing further" not in server.run("--max-cost", 0.1).err
    assert 0.02 < biller.billed <= 0.1
    toolprobe("run", "--resume")
    assert biller.billed <= 0.1


def test_a_later_run_remembers_a_provider_that_went_past_the_token_cap(lab):
    server = lab(a=None)
    ReasonsBeyondCap(server, 5000)
    assert "does not bound" not in server.command("run", "--all", "--dry-run").out
    assert server.run().code == 0
    assert "does not bound" in " ".join(server.command("run", "--all", "--dry-run").out.split())


def test_reasoning_gets_a_budget_where_the_cap_fails_and_the_model_takes_one(lab):
    server = lab(alibaba=None, other=None)
    ReasonsBeyondCap(server, 100, takes_budget=True)
    assert server.run().code == 0
    assert all(body["reasoning"] == {"max_tokens": 1024} for body in server.posts("alibaba"))
    assert not any("reasoning" in body for body in server.posts("other"))


@pytest.mark.parametrize("tokens", [0, 150, 1200, 3000])
@pytest.mark.parametrize("mode", ["least", "default"])
def test_the_bill_falls_in_the_range_which_narrows_after_a_run(lab, tokens, mode):
    server = lab(Endpoint("lab/model", "a", thinks(tokens), must_reason=mode == "least"))
    before = server.run("--reasoning", mode, "--dry-run").json
    bill = server.run("--reasoning", mode).json["cost_usd"]
    after = server.run("--reasoning", mode, "--dry-run").json
    for estimate in (before, after):
        assert estimate["low_usd"] <= bill <= estimate["high_usd"] <= estimate["worst_usd"]
    assert after["expected_usd"] == pytest.approx(bill, rel=0.3)
    assert after["high_usd"] / after["low_usd"] < 10 < before["high_usd"] / before["low_usd"]
