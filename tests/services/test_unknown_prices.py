import json

import pytest

from toolprobe.demo.turn import RawReply
from toolprobe.services.openrouter import parse_endpoints
from toolprobe.transport.reservations import worst_case


@pytest.mark.parametrize(
    "unknown", [{"prompt": "-1"}, {"request": -1}, {"overrides": [{"completion": "-1"}]}]
)
def test_a_price_of_minus_one_is_unknown_and_still_reserved_for(unknown):
    def route(pricing):
        endpoint = {"tag": "a", "supported_parameters": ["tools"], "pricing": pricing}
        return parse_endpoints({"id": "lab/model"}, [endpoint])[0]

    free = {"prompt": "0", "completion": "0"}
    assert worst_case(route(free), 1000, 1000) == 0
    assert route(free | unknown).prices is None
    assert worst_case(route(free | unknown), 1000, 1000) > 0.05


def test_the_preview_says_that_the_cap_holds_at_a_price_of_minus_one(lab):
    def without_prices(seen):
        listing = json.loads(server.service.handle(seen.method, seen.target, seen.data).body)
        if seen.target.endswith("/endpoints"):
            listing["data"]["endpoints"][0]["pricing"] = {"prompt": "-1", "completion": "-1"}
            return RawReply(200, json.dumps(listing))
        return None

    server = lab(
        a=None, intercept=lambda seen: "/endpoints" in seen.target and without_prices(seen)
    )
    said = " ".join(server.command("run", "--all", "--dry-run").out.split())
    assert "cannot be enforced" not in said
    assert "Expected cost unknown" in said
    assert "assumed price" in said
    preview = server.run("--dry-run").json
    assert preview["expected_usd"] is None
    assert preview["worst_usd"] > 0
