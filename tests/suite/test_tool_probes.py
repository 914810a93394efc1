import json

import pytest

from tests.suite.test_tool_files import save
from tests.support.command import ROOT, toolprobe
from tests.support.lab import MODEL
from tests.support.schemas import array, defining, record, ref, text
from toolprobe.demo.routes import Endpoint, refuses_a_keyword
from toolprobe.demo.turn import TurnRequest

HEALTHY = ["--demo", "--model", "acme/atlas-70b@northcloud/fp8"]
SCHEMAS = {
    "look_up": record({"city": text(nullable=True)}, **{"$schema": "urn:mine", "$id": "a"}),
    "tag": defining({"Tags": array(text(), uniqueItems=True, minItems="2")}, ref("Tags")),
    "ping": {"type": "object"},
}


def tools_file(**schemas):
    return save([{"name": name, "inputSchema": schema} for name, schema in schemas.items()])


def outcomes(ran, tag=None):
    return {probe["probe"]: probe["outcome"] for probe in ran.route(tag)["probes"]}


def said(output):
    return " ".join(output.split())


@pytest.mark.parametrize("dialect", ["chat", "messages", "responses"])
def test_each_tool_gets_a_round_trip_that_offers_every_schema_as_written(lab, dialect):
    server = lab(healthy=None)
    ran = server.run("--tools", tools_file(**SCHEMAS), "--dialect", dialect)
    assert outcomes(ran) == {f"tool/{name}": "pass" for name in SCHEMAS}
    turns = [TurnRequest(dialect, body) for body in server.posts()]
    assert [(json.dumps(t.tools), t.choice) for t in turns] == [(json.dumps(SCHEMAS), "auto")] * 6


def test_the_shipped_example_passes_on_a_healthy_route():
    ran = toolprobe("run", *HEALTHY, "--tools", ROOT / "examples" / "tools.json", "--json")
    assert set(outcomes(ran).values()) == {"pass"}


def test_the_token_cap_has_room_for_long_arguments(lab):
    server = lab(healthy=None)
    ran = server.run("--tools", tools_file(long=record({"a": text(minLength=2000)})))
    assert ran.code == 0
    assert TurnRequest("chat", server.posts()[0]).cap > 1000


def test_a_tool_without_a_valid_value_is_skipped_loudly_and_the_others_run(lab):
    server = lab(healthy=None)
    odd = record({"zone": text(pattern=r"^\p{Unheard}$")})
    ran = server.run("--tools", tools_file(odd=odd, ping={"type": "object"}))
    assert outcomes(ran) == {"tool/odd": "skipped", "tool/ping": "pass"}
    assert "Skipped tool/odd. No valid value could be made for zone." in said(ran.err)
    assert 'add "examples": [...]' in said(ran.err)
    assert list(TurnRequest("chat", server.posts()[0]).tools) == ["odd", "ping"]

    odd["properties"]["zone"]["examples"] = ["north"]
    assert outcomes(server.run("--tools", tools_file(odd=odd))) == {"tool/odd": "pass"}


@pytest.mark.parametrize(
    ("tool", "risk"),
    [
        ({"name": "x" * 65}, "a name that is not 1 to 64"),
        ({"name": "files.read"}, "a name that is not 1 to 64"),
        ({"parameters": record({"a": {"type": ["array", "null"]}})}, "an array without `items`"),
        ({"parameters": array(text())}, "a schema whose root is not of type object"),
        ({"parameters": record({}, anyOf=[{}])}, "anyOf, oneOf or allOf at a schema's root"),
        ({"parameters": record({"a": text(required=True)})}, "a value of the wrong type for `req"),
        ({"parameters": record({"a": text()}), "strict": True}, "a strict tool with optional"),
    ],
)
def test_what_providers_refuse_is_told_before_anything_is_paid_for(lab, tool, risk):
    server = lab(healthy=None)
    file = save([{"name": "fine"}, {"name": "risky"} | tool])
    ran = server.run("--tools", file, "--dry-run")
    (warning,) = [note for note in ran.json["notes"] if note.startswith("Providers may")]
    assert risk in warning
    assert warning.endswith(f": {tool.get('name', 'risky')}.")
    assert server.posts() == []


def many(number):
    return tools_file(
        **{f"t{n}": record({"a": text(description="x " * 50)}) for n in range(number)}
    )


def test_two_hundred_tools_show_their_token_estimate_and_point_to_probe():
    ran = toolprobe("run", *HEALTHY, "--tools", many(200), "--dry-run")
    assert "400 requests" in said(ran.out)
    assert "prompt tokens for each route. To probe fewer, use --probe tool/NAME" in said(ran.out)
    assert "more than 128 tools" in said(ran.out)


@pytest.mark.parametrize("pattern", ["tool/t7", "t7", "t[7]"])
def test_probe_picks_a_tool_and_still_offers_the_whole_list(lab, pattern):
    server = lab(healthy=None)
    ran = server.run("--tools", many(200), "--probe", pattern)
    assert outcomes(ran) == {"tool/t7": "pass"}
    assert [len(body["tools"]) for body in server.posts()] == [200, 200]
    assert "To probe fewer" not in said(ran.err)


def test_a_list_that_does_not_fit_a_routes_context_is_inconclusive_there(lab):
    server = lab(Endpoint(MODEL, "small", context=2048), large=None)
    ran = server.run("--tools", many(200), "--probe", "t1")
    assert (ran.route("small")["outcome"], ran.route("large")["outcome"]) == (
        "inconclusive",
        "pass",
    )
    assert server.posts("small") == []
    assert ran.code == 3


def test_one_schema_that_sinks_every_request_is_told_once(lab):
    ran = lab(picky=refuses_a_keyword).command("run", "--all", "--tools", tools_file(**SCHEMAS))
    output = said(ran.err + ran.out)
    assert output.count("one bad tool") == 1
    assert "toolprobe explain" in output
    assert ran.code == 1
