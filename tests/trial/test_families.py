"""Each probe of a history, a result, a name or a value has a simulated route that fails it."""

import json
import re
from dataclasses import replace
from itertools import pairwise

import pytest

from tests.support import faults as f
from tests.support.command import toolprobe
from tests.support.faults import DIALECTS, causes
from toolprobe.demo import routes
from toolprobe.demo.model import obey
from toolprobe.demo.turn import Answer

REFUSED, IGNORED = "replay-rejected", "result-ignored"
UNANCHORED = "JSON schema conversion failed: Pattern must start with '^' and end with '$'"
GUESSES = f.says("It is 512 bytes long.")


def roles(turn):
    return [message.get("role") for message in turn.history]


def refuses_if(condition, status=400):
    return f.when(condition, f.refuses(status=status))


def refuses_order(first, second):
    return refuses_if(lambda turn: (first, second) in pairwise(roles(turn)))


def refuses_result(condition):
    return refuses_if(lambda turn: any(map(condition, turn.results)))


def refuses_arguments(condition):
    return refuses_if(lambda turn: any(map(condition, turn.call_arguments)), 500)


def refuses_message(condition):
    return refuses_if(lambda turn: any(map(condition, turn.history)))


def reads(change):
    """Shows the model each result only after changing it."""

    def behaviour(turn):
        turn.results = [change(result) for result in turn.results]
        return obey(turn)

    return behaviour


def pairs_by_position(turn):
    turn.result_ids = turn.call_ids
    return obey(turn)


def keeps_the_first_part(turn):
    parts = turn.history[2]["content"]
    return Answer(parts[0]["text"]) if isinstance(parts, list) else None


def renames(change):
    return f.damages(name=change)


def rekeys(change):
    return f.damages(lambda given: {change(key): value for key, value in given.items()})


def splits_at_commas(given):
    return given | {"tags": ",".join(given["tags"]).split(",")}


def splits_a_character(given):
    return json.loads(json.dumps(given, ensure_ascii=False).replace("東", "\ufffd\ufffd"))


def parsed(text):
    try:
        return json.loads(text)
    except ValueError:
        return text


FAULTS = [
    ("history/user-after-result", REFUSED, refuses_order("tool", "user")),
    ("history/finished-turn", IGNORED, f.when(lambda t: len(t.prompts) > 1, f.forgets)),
    (
        "history/text-beside-call",
        REFUSED,
        refuses_message(lambda m: m["content"] and "tool_calls" in m),
    ),
    ("history/two-user-messages", REFUSED, refuses_order("user", "user")),
    ("history/two-assistant-messages", REFUSED, refuses_order("assistant", "assistant")),
    ("history/assistant-first", REFUSED, refuses_if(lambda t: roles(t)[0] == "assistant")),
    ("history/later-system-message", REFUSED, refuses_if(lambda t: "system" in roles(t)[1:], 500)),
    ("history/user-parts", REFUSED, refuses_message(lambda m: isinstance(m["content"], list))),
    ("history/many-rounds", "prose", f.when(lambda t: len(t.results) > 8, GUESSES)),
    ("history/long", REFUSED, refuses_if(lambda turn: len(turn.history) > 50)),
    ("history/parallel-calls", REFUSED, refuses_order("tool", "tool")),
    ("history/foreign-ids", REFUSED, refuses_if(lambda t: max(map(len, t.call_ids)) > 40)),
    ("history/punctuated-id", REFUSED, refuses_if(lambda t: ":" in "".join(t.call_ids))),
    ("history/reused-id", REFUSED, refuses_if(lambda t: len(set(t.call_ids)) < len(t.call_ids))),
    ("history/withdrawn-tool", REFUSED, f.sent("list_folders", f.refuses())),
    ("history/past-arguments", REFUSED, refuses_arguments(lambda text: text == "{}")),
    ("history/interrupted", REFUSED, refuses_order("tool", "user")),
    ("history/empty-assistant-message", REFUSED, refuses_message(lambda m: m["content"] == "")),
    ("history/broken-arguments", REFUSED, refuses_arguments(lambda text: parsed(text) == text)),
    ("history/broken-arguments", REFUSED, f.refuses("Failed to parse tool call arguments", 500)),
    ("history/no-tools", REFUSED, refuses_if(lambda turn: not turn.tools)),
    ("history/tools-switched-off", REFUSED, refuses_if(lambda turn: turn.choice == "none")),
    ("history/no-user-message", REFUSED, refuses_if(lambda turn: not turn.prompts, 500)),
    ("result/empty", REFUSED, refuses_result(lambda text: not text)),
    ("result/blank", REFUSED, refuses_result(str.isspace)),
    ("result/plain-text", IGNORED, reads(lambda text: text if text.startswith("{") else "")),
    ("result/json-values", REFUSED, refuses_result(lambda text: parsed(text) is None)),
    ("result/structured", REFUSED, refuses_result(lambda text: "$ref" in text)),
    ("result/large", IGNORED, reads(lambda text: text[:8000])),
    ("result/many-parts", IGNORED, keeps_the_first_part),
    ("result/reordered", IGNORED, pairs_by_position),
    ("result/markup", IGNORED, reads(lambda text: text.partition("</tool_response>")[0])),
    ("result/special-tokens", REFUSED, refuses_result(lambda text: "<|endoftext|>" in text)),
    ("result/control-characters", IGNORED, reads(lambda text: text.partition("\0")[0])),
    ("result/image", IGNORED, f.says("The screenshot is unreadable; none was captured.")),
    ("result/image-after", REFUSED, f.sent("image_url", f.refuses())),
    ("name/hyphen", "leaked-call", f.when(lambda t: "-" in "".join(t.tools), routes.leaks)),
    ("name/double-underscore", "wrong-tool", renames(lambda name: name.split("__")[-1])),
    ("name/capitals-and-digits", "bad-name", renames(str.lower)),
    ("name/longest", "wrong-tool", renames(lambda name: name[:63])),
    ("name/shared-prefix", "wrong-tool", renames(lambda name: "read")),
    ("name/built-in-tool", "empty-reply", f.when(lambda t: "python" in t.tools, f.says())),
    ("name/format-word", "bad-name", renames(lambda name: name.removeprefix("function"))),
    ("name/call-words-as-parameters", "empty-reply", f.sent('"name": {', f.says())),
    (
        "name/schema-words-as-parameters",
        "schema-mismatch",
        rekeys(lambda k: k.replace("title", "t")),
    ),
    ("name/punctuated-parameters", "schema-mismatch", rekeys(lambda key: key.replace("-", "_"))),
    ("value/numbers", "wrong-arguments", f.each_value(float)),
    ("value/lookalike-strings", "schema-mismatch", f.each_string(parsed)),
    ("value/empty", "schema-mismatch", f.each_value(lambda value: value or None)),
    ("value/json-in-string", "schema-mismatch", f.each_string(parsed)),
    ("value/unbalanced-brackets", "invalid-json", f.damages(lambda a: json.dumps(a).split("}")[0])),
    ("value/template-tags", "wrong-arguments", f.each_string(lambda s: s.split("</parameter>")[0])),
    ("value/line-endings", "wrong-arguments", f.each_string(lambda s: s.replace("\r", ""))),
    ("value/free-form-object", "wrong-arguments", f.damages(lambda a: a | {"payload": {}})),
    ("value/deep", "wrong-arguments", f.damages(lambda a: a | {"page": {"body": {}}})),
    ("value/optional-left-out", "wrong-arguments", f.damages(lambda a: a | {"folder": ""})),
    ("value/optional-first", "call-rejected", f.refuses("Failed to parse input at pos 9", 500)),
    ("history/past-arguments", REFUSED, refuses_arguments(lambda text: "null" in text)),
    ("value/unions", "schema-mismatch", f.each_string(parsed)),
    ("value/constraints", "schema-rejected", f.sent('"pattern": "', f.refuses(UNANCHORED))),
    ("value/list-items", "wrong-arguments", f.damages(splits_at_commas)),
    ("stream/nested-text", "wrong-arguments", f.damages(splits_a_character)),
    ("stream/different-tools", "schema-mismatch", renames(lambda name: "count_lines")),
]


@pytest.mark.parametrize(("probe", "cause", "fault"), FAULTS, ids=[row[0] for row in FAULTS])
def test_the_probe_catches_its_fault(lab, probe, cause, fault):
    dialect = "messages" if probe == "result/image" else "chat"
    server = lab(broken=fault, healthy=None)
    ran = server.run("conformance", "--probe", probe, "--dialect", dialect)
    assert ran.verdict(probe, "broken") == ("fail", cause)
    assert ran.verdict(probe, "healthy") == ("pass", None)
    assert len(server.posts("healthy")) == 1


def test_swapped_results_are_named_as_such(lab):
    ran = lab(a=pairs_by_position).run("conformance", "--probe", "result/reordered")
    assert "may be swapped" in ran.probe()["detail"]


def test_an_answer_with_both_code_words_is_asked_for_again(lab):
    both = f.in_turn(lambda turn: Answer(" ".join(turn.results)), then=pairs_by_position)
    assert lab(a=both).run("conformance", "--probe", "result/reordered").verdict()[1] == IGNORED


def test_a_route_that_takes_back_only_its_own_calls_is_not_failed_for_a_scripted_one(lab):
    opaque = f.when(lambda turn: turn.results and not turn.has_signed_reasoning, f.refuses())
    server = lab(signs=routes.thinks, opaque=opaque, refuses_all=f.refuses())
    ran = server.run("conformance", "--probe", "result/empty")
    assert {tag: ran.verdict(tag=tag)[1] for tag in causes(ran)} == {
        "signs": "not-applicable",
        "opaque": "not-applicable",
        "refuses_all": "request-rejected",
    }


def test_a_model_without_vision_is_not_failed_for_an_image(lab):
    blind = f.sent("image_url", f.refuses("This model does not support image input."))
    ran = lab(a=blind).run("conformance", "--probe", "result/image-after")
    assert ran.verdict() == ("skipped", "not-applicable")


def test_a_model_may_call_again_before_it_answers_but_not_for_ever(lab):
    again = f.says(calls=[("get_file_metadata", {"file_path": "notes.txt"})])
    ran = lab(once=f.in_turn(again), always=again).run("conformance", "--probe", "result/empty")
    assert [ran.verdict(tag=tag) for tag in ("once", "always")] == [
        ("pass", None),
        ("fail", "loop"),
    ]


def obeys_every_word(turn):
    """Says nothing, or calls again, for as long as an instruction tells it to."""
    system = str(turn.body.get("system") or turn.body.get("instructions") or turn.history[0])
    if turn.results and re.search(r"Do not write|A reply without a tool call", system):
        return Answer()
    if not turn.results and "Make the tool call now" not in "".join(turn.prompts[:1]):
        return Answer("Shall I go ahead?") if "Call the tool immediately" in system else None
    return None


def reasons_first(turn):
    thought = "The user wants a call such as get_file_metadata(file_path=...). " * 20
    return replace(obey(turn), reasoning=thought)


@pytest.mark.parametrize("dialect", DIALECTS)
def test_healthy_routes_that_reason_or_obey_every_word_fail_nothing(lab, dialect):
    ran = lab(literal=obeys_every_word, reasons=reasons_first).run(
        "conformance", "--dialect", dialect
    )
    results = [probe for route in ran.json["routes"] for probe in route["probes"]]
    assert {probe["cause"] for probe in results} == {None, "not-applicable"}


def test_a_healthy_route_costs_at_most_twice_what_the_first_release_did():
    """That release's conformance suite took 61 requests and $0.0034761 on this route."""
    ran = toolprobe("run", "conformance", "--demo", "--model", "acme/*@northcloud/fp8", "--json")
    assert ran.code == 0
    assert ran.json["requests"] <= 2 * 61
    assert ran.json["cost_usd"] <= 2 * 0.0034761


def test_a_model_that_calls_one_tool_at_a_time_is_not_failed_for_it(lab):
    server = lab(a=lambda turn: Answer(calls=obey(turn).calls[:1]))
    assert server.run("conformance", "--probe", "stream/different-tools").verdict() == (
        "pass",
        None,
    )


def test_a_refusal_of_every_prepared_call_is_looked_into_only_once(lab):
    server = lab(a=routes.thinks)
    ran = server.command("run", "conformance", "--probe", "history/*", "--all", "--json")
    skipped = [probe for probe in ran.route()["probes"] if probe["cause"] == "not-applicable"]
    assert len(skipped) > 10
    assert sum("Oslo" in str(body) for body in server.posts()) == 3
