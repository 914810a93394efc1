"""What real servers showed, replayed on simulated routes."""

import json
import re
from pathlib import Path

import pytest

from tests.support.command import ROOT, toolprobe
from tests.support.routes import first
from toolprobe.demo.routes import declines_nesting
from toolprobe.demo.turn import Answer


def codes(turn):
    return re.findall(r'"code_word": "(\w+)"', " ".join(turn.results))


def test_results_may_be_given_across_two_answers_but_each_must_be_given(lab):
    def one_by_one(turn):
        return Answer(codes(turn)[len(turn.prompts) - 1]) if turn.results else None

    def only_one(turn):
        return Answer(codes(turn)[0]) if turn.results else None

    ran = lab(both=one_by_one, one=only_one).run("conformance", "--probe", "turns/parallel")
    assert ran.verdict(tag="both") == ("pass", None)
    assert ran.verdict(tag="one") == ("fail", "result-ignored")


def test_a_call_that_json_mode_suppresses_gets_its_remedy(lab):
    server = lab(
        a=lambda turn: Answer('{"answer": "0"}') if "response_format" in turn.body else None
    )
    result = server.run("conformance", "--probe", "context/json-mode").probe()
    assert result["cause"] == "prose"
    assert "Leave that out of turns that need a tool" in result["detail"]


@pytest.mark.parametrize(("delta", "cause"), [('{"a": 1}', None), ('{"a": 2}', "bad-stream")])
def test_deltas_that_are_named_after_the_call_s_id_are_checked(delta, cause):
    item = {"type": "function_call", "call_id": "c1", "name": "f", "arguments": '{"a": 1}'}
    events = [
        {"type": "response.created", "response": {"status": "in_progress", "output": []}},
        {"type": "response.output_item.added", "item": item | {"arguments": ""}},
        {"type": "response.function_call_arguments.delta", "item_id": "c1", "delta": delta},
        {"type": "response.output_item.done", "item": item},
        {"type": "response.completed", "response": {"status": "completed", "output": [item]}},
    ]
    Path("reply").write_text("".join(f"data: {json.dumps(event)}\n\n" for event in events))
    result = toolprobe("inspect", "reply", "--json").json
    assert (result["cause"], len(result["calls"])) == (cause, 1)
    assert "never added" not in " ".join(result["notes"])


def test_a_miscopied_code_word_is_told_from_a_result_that_never_arrived(lab):
    ran = lab(
        sloppy=lambda turn: Answer(f"It is {codes(turn)[0][1:]}.") if turn.results else None,
        deaf=lambda turn: Answer("It is AAAA1111.") if turn.results else None,
    ).run()
    assert ran.verdict(tag="sloppy") == ran.verdict(tag="deaf") == ("fail", "result-ignored")
    assert "miscopied" in ran.probe(tag="sloppy")["detail"]
    assert "miscopied" not in ran.probe(tag="deaf")["detail"]


def test_one_stray_failure_does_not_make_a_pair_of_a_single_fix(lab):
    stray = first(2, lambda turn: Answer("No."))

    def route(turn):
        return declines_nesting(turn) or (stray(turn) if turn.results else None)

    lab(a=route).run("--tools", ROOT / "examples/tools.json", "--probe", "apply_edits")
    found = toolprobe("explain", "--json").json
    assert ("flat-schema", "result-ignored") in [(t["change"], t["cause"]) for t in found["tried"]]
    assert [fix["change"] for fix in found["fixes"]] == ["flat-schema"]
    assert "a call of its own" in found["fixes"][0]["detail"]
