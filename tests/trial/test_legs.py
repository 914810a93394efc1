"""A refusal is believed only if it repeats, and controls explain one whose wording does not."""

import json

import pytest

from tests.support import faults as f
from tests.support.faults import DIALECTS, FIRST, causes
from toolprobe.demo.turn import RawReply

BLANK = {
    "chat": {"choices": [{"finish_reason": None, "message": {"content": ""}}]},
    "messages": {"type": "message", "content": [], "stop_reason": None},
    "responses": {"object": "response", "output": []},
}


@pytest.mark.parametrize("dialect", DIALECTS)
def test_a_blank_reply_is_an_outage(lab, dialect):
    def blank(turn):
        return RawReply(200, json.dumps(BLANK[dialect]))

    server = lab(briefly=f.in_turn(blank, blank, None, blank), always=blank, empty=f.says())
    ran = server.run(*FIRST, "--dialect", dialect)
    assert causes(ran) == {"briefly": "pass", "always": "unavailable", "empty": "empty-reply"}
    assert ran.probe(tag="briefly")["first_try"] == 1


def test_a_refusal_that_does_not_last_is_no_failure(lab):
    refusal = f.refuses("internal error, please retry")
    ran = lab(
        first=f.in_turn(refusal),
        later=f.answering(f.in_turn(*[refusal] * 6)),
        explained=f.in_turn(f.refuses("Invalid schema for function")),
        lasting=f.answering(refusal),
    ).run(*FIRST)
    expected = dict.fromkeys(["first", "later", "explained"], "pass")
    assert causes(ran) == expected | {"lasting": "replay-rejected"}
    assert ran.probe(tag="first")["notes"] == []


def test_controls_explain_an_unexplained_refusal(lab):
    ran = lab(
        schema=f.when(lambda turn: "request_code_context" in turn.tools, f.refuses()),
        tools=f.when(lambda turn: turn.tools, f.refuses()),
        everything=f.refuses(),
    ).run(*FIRST)
    assert causes(ran) == {
        "schema": "schema-rejected",
        "tools": "tools-unsupported",
        "everything": "request-rejected",
    }


def test_an_outage_that_ends_at_the_control_is_not_taken_for_a_refused_schema(lab):
    ended = []

    def route(turn):
        ended.extend(["now"] * ("get_time" in turn.tools))
        return None if ended else f.refuses()(turn)

    assert lab(a=route).run(*FIRST).verdict() == ("pass", None)


def test_a_control_outranks_the_wording_of_a_refusal(lab):
    misleading = f.refuses("This model does not support tools")
    ran = lab(a=f.when(lambda turn: "request_code_context" in turn.tools, misleading)).run(*FIRST)
    assert ran.verdict() == ("fail", "schema-rejected")


def test_a_providers_own_402_on_messages_stops_nobody_else(lab):
    error = {"type": "billing_error", "message": "Provider returned error"}
    body = {
        "type": "error",
        "error": error,
        "metadata": {"raw": "No balance", "provider_name": "A"},
    }
    server = lab(a=lambda turn: RawReply(402, json.dumps(body)), b=None)
    ran = server.run(*FIRST, "--dialect", "messages", "--concurrency", 1)
    assert causes(ran) == {"a": "account", "b": "pass"}
    assert "No balance" in ran.probe(tag="a")["detail"]
