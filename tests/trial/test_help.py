"""What the stricter retry counts for, and how a pass reports the help that it had."""

import json

import pytest

from tests.support import faults as f
from tests.support.faults import DIALECTS, FIRST, causes
from tests.support.lab import MODEL
from toolprobe.demo import routes
from toolprobe.demo.model import obey
from toolprobe.demo.routes import Endpoint
from toolprobe.demo.turn import Answer


def until_nudged(behaviour):
    return f.calling(f.when(lambda turn: "call now" not in turn.prompts[0], behaviour))


FIRST_REPLIES = {
    "announces": (f.says("I'll look that up."), "pass"),
    "declines": (f.says("I can't do that."), "pass"),
    "asks": (f.says("Which parser?"), "pass"),
    "claims": (f.says("Done. I edited the file."), "prose"),
    "invents": (f.says("The parser is in parse.py."), "prose"),
    "leaks": (routes.leaks, "leaked-call"),
    "promises": (f.says(stop="calls"), "phantom-call"),
    "empty": (f.says(), "empty-reply"),
}
NUDGED = {tag: until_nudged(first) for tag, (first, _) in FIRST_REPLIES.items()}


def test_the_retry_makes_up_only_for_a_reply_that_admits_to_no_call(lab):
    ran = lab(healthy=None, **NUDGED).run(*FIRST)
    assert causes(ran) == {"healthy": "pass"} | {tag: c for tag, (_, c) in FIRST_REPLIES.items()}
    assert [tag for tag in causes(ran) if ran.probe(tag=tag)["first_try"]] == ["healthy"]
    assert "retry" in ran.probe(tag="announces")["help"]
    assert "stricter prompt helps" in ran.probe(tag="claims")["detail"]


def test_the_retry_makes_up_for_nothing_with_the_users_own_tools(lab, tmp_path):
    (tools := tmp_path / "tools.json").write_text(json.dumps([{"name": "ping"}]))
    ran = lab(healthy=None, announces=NUDGED["announces"]).run("--tools", tools)
    assert causes(ran) == {"healthy": "pass", "announces": "prose"}
    assert "stricter prompt helps" in ran.probe(tag="announces")["detail"]


def test_a_false_claim_fails_even_if_the_retry_meets_an_outage(lab):
    route = f.in_turn(f.says("I saved it."), then=f.refuses("Slow down", 429))
    assert lab(a=route).run(*FIRST).verdict() == ("fail", "prose")


@pytest.mark.parametrize("dialect", DIALECTS)
def test_forcing_neither_hides_nor_causes_a_fault(lab, dialect):
    unforced = f.when(lambda turn: not turn.forced, routes.leaks)
    misnamed = f.damages(name=lambda name: f"functions.{name}")
    server = lab(needs_it=unforced, leaks=f.forced(routes.leaks), misnames=f.forced(misnamed))
    ran = server.run("--dialect", dialect)
    assert causes(ran) == {"needs_it": "leaked-call", "leaks": "pass", "misnames": "pass"}
    assert ran.verdict("auto-call", "needs_it") == ("fail", "leaked-call")
    assert ran.probe("simple-tool", "leaks")["first_try"] == 1


def test_only_one_leak_is_put_down_to_forcing(lab):
    route = f.calling(f.in_turn(*[routes.leaks, None, None, None, None] * 5))
    result = lab(a=route).run(*FIRST, "--trials", 16).probe()
    assert (result["outcome"], result["passed"]) == ("fail", 13)


def test_a_preamble_that_our_cap_cut_off_is_not_held_against_the_route(lab, tmp_path):
    (tools := tmp_path / "tools.json").write_text(json.dumps([{"name": "ping"}]))
    preamble = "Here is some background first. " * 20
    route = f.calling(lambda t: (f.says(preamble) if t.cap < 200 else f.obeys(text=preamble))(t))
    assert lab(a=route).run("--tools", tools).probe()["first_try"] == 1


def test_a_pass_lists_its_help(lab):
    ran = lab(
        Endpoint(MODEL, "bare", parameters=("tools", "max_tokens")),
        Endpoint("lab/thinker", "thinker", routes.thinks, must_reason=True),
        usual=None,
        terse=f.in_turn(None, f.says("Got the result.")),
    ).run(*FIRST)
    assert {tag: ran.probe(tag=tag)["help"] for tag in causes(ran)} == {
        "bare": ["without-temperature", "without-tool_choice"],
        "thinker": ["forcing", "reasoning-low"],
        "usual": ["forcing", "reasoning-off"],
        "terse": ["forcing", "reasoning-off", "further-turn"],
    }


def test_a_call_that_never_ends_fails_without_paying_for_the_largest_cap(lab):
    def endless(turn):
        ((name, arguments),) = obey(turn).calls
        return Answer(calls=[(name, arguments | {"hint": "la " * 20_000})])

    def spacious(turn):
        answer = obey(turn)
        answer.calls = [(name, json.dumps(given, indent=1500)) for name, given in answer.calls]
        return answer

    server = lab(endless=endless, spacious=spacious)
    ran = server.run()
    assert ran.probe(tag="endless")["cause"] == "wrong-arguments"
    assert "ran on for" in ran.probe(tag="endless")["detail"]
    caps = [b["max_tokens"] for b in server.posts() if b["provider"]["only"] == ["endless"]]
    assert caps == [64, 512]
    assert ran.probe(tag="spacious")["outcome"] == "pass"
    assert "after the reply was cut off" in ran.probe(tag="spacious")["notes"][0]


def test_calls_that_repeat_until_the_cap_fail_without_paying_for_the_largest_one(lab):
    def times(number):
        return lambda turn: None if turn.results else Answer(calls=obey(turn).calls * number)

    server = lab(endless=times(3000), twice=times(2))
    ran = server.run(*FIRST)
    assert causes(ran) == {"endless": "loop", "twice": "pass"}
    assert (
        max(b["max_tokens"] for b in server.posts() if b["provider"]["only"] == ["endless"]) <= 512
    )
