"""A model that turns out to reason, on a server with no catalogue of parameters."""

from dataclasses import replace

import pytest

from tests.support.command import toolprobe
from tests.support.faults import FIRST
from tests.support.server import Endless
from toolprobe.demo.model import obey
from toolprobe.demo.turn import Answer, refuse

OFF = {
    "chat": {"reasoning_effort": "none"},
    "messages": {"thinking": {"type": "disabled"}},
    "responses": {"reasoning": {"effort": "none"}},
}
THOUGHTS = "Let me think about it. " * 40


def is_off(body):
    return any(body.items() >= fields.items() for fields in OFF.values())


def run(server, *args):
    where = ("--base-url", server.url, "--service", "openai")
    return toolprobe("run", "--all", *where, *args, "--json")


def thinks(turn):
    return replace(obey(turn), reasoning=THOUGHTS)


@pytest.mark.parametrize("dialect", OFF)
def test_reasoning_is_turned_off_once_and_recorded(lab, dialect):
    server = lab(a=lambda turn: None if is_off(turn.body) else thinks(turn))
    ran = run(server, "--dialect", dialect)
    assert ran.code == 0
    assert [is_off(body) for body in server.posts()].count(False) == 1
    assert "reasoning-off" in ran.probe()["help"]
    request = toolprobe("pick", "--dialect", dialect, "--json").json["request"]
    assert request.items() >= OFF[dialect].items()


def test_think_tags_count_as_reasoning(lab):
    server = lab(a=lambda turn: None if is_off(turn.body) else Answer(f"<think>{THOUGHTS * 99}"))
    assert "reasoning-off" in run(server, *FIRST).probe()["help"]


def test_a_model_that_reasons_past_the_deadline_gets_a_verdict(lab):
    def stalls(seen):
        return Endless() if seen.method == "POST" and not is_off(seen.body) else None

    probe = run(lab(a=None, intercept=stalls), *FIRST, "--timeout", 0.7).probe()
    assert (probe["outcome"], probe["first_try"]) == ("pass", 1)
    assert "reasoning-off" in probe["help"]


@pytest.mark.parametrize(
    "when_off",
    [lambda turn: refuse(400, "Bad request"), thinks, lambda turn: refuse(500, "Crashed")],
    ids=["refused", "ignored", "crashes"],
)
def test_the_field_is_not_kept_unless_it_works(lab, when_off):
    server = lab(a=lambda turn: when_off(turn) if is_off(turn.body) else thinks(turn))
    ran = run(server, *FIRST, "--trials", 2)
    assert (ran.probe()["first_try"], ran.probe()["help"]) == (2, ["forcing"])


def test_a_pass_stands_when_the_model_needs_its_reasoning(lab):
    def route(turn):
        return Answer("No.") if is_off(turn.body) else replace(obey(turn), reasoning="Hm.")

    assert run(lab(a=route), *FIRST).probe()["first_try"] == 1


@pytest.mark.parametrize(
    ("route", "args"),
    [
        (None, ()),
        (thinks, ("--reasoning", "default")),
        (thinks, ("--extra-body", '{"chat_template_kwargs": {"enable_thinking": true}}')),
    ],
)
def test_the_field_is_not_sent_without_cause_or_against_the_user(lab, route, args):
    server = lab(a=route)
    assert run(server, *FIRST, *args).code == 0
    assert not any(map(is_off, server.posts()))
