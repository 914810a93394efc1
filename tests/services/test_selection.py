from datetime import date, timedelta

import pytest

from toolprobe.services.route import Route
from toolprobe.services.selection import Selection

FLEX = Route("acme/m", "host/flex")
STEALTH = Route("stealth/owl", "host")


def expiring(days):
    return Route("acme/m", "host", expires=str(date.today() + timedelta(days)))


@pytest.mark.parametrize(
    ("route", "unnamed", "named"),
    [
        (FLEX, ["*", "acme/m", "acme/m@*", "acme/m@host/*"], ["acme/m@host/flex", "*@*/flex"]),
        (Route("acme/m", "host/fast", tier="priority"), ["acme/m"], ["acme/m@host/fast"]),
        (STEALTH, ["*", "*/*", "*@host"], ["stealth/owl", "stealth/*"]),
        (expiring(3), ["*", "acme/*"], ["acme/m", "acme/m@host"]),
        (expiring(-3), ["*"], ["acme/m"]),
        (expiring(90), [], ["*"]),
        (Route("acme/m", "flex/fp8", tier="default"), [], ["*"]),
    ],
)
def test_a_special_route_is_chosen_only_when_named(route, unnamed, named):
    assert [p for p in unnamed + named if Selection([p]).may_choose(route)] == named


def test_a_provider_does_not_name_its_tiers():
    assert not Selection(providers=["host"]).may_choose(FLEX)
    assert Selection(providers=["host/flex"]).may_choose(FLEX)
