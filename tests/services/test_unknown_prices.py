import pytest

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
