import json
from pathlib import Path

import pytest

import toolprobe as api
from tests.suite.test_tool_files import CHAT, load, save, tools
from tests.suite.test_tool_probes import HEALTHY, outcomes, said
from tests.support.command import toolprobe
from toolprobe.errors import ToolprobeError


def gating(*arguments):
    ran = toolprobe("run", *HEALTHY, "--json", *arguments)
    return {probe["probe"]: probe["gating"] for probe in ran.route()["probes"]}


def test_files_are_merged_and_a_shared_tool_counts_once():
    files = ["--tools", save(CHAT[:1], "a.json"), "--tools", save(tools("inputSchema"), "b.json")]
    assert gating(*files, "--informational", "t*") == {"tool/look_up": True, "tool/tag": False}
    assert gating(*files, "--informational", "tool/tag", "--probe", "look_up") == {
        "tool/look_up": True
    }


@pytest.mark.parametrize("given", ["tools.json", Path("tools.json"), [Path("tools.json")]])
def test_the_api_takes_one_path_or_several(given):
    save(CHAT)
    assert len(api.run(demo=True, model=HEALTHY[-1], tools=given).routes[0].probes) == 2


def test_a_clash_names_both_files():
    other = save([tools()[0] | {"description": "Another"}], "b.json")
    ran = toolprobe("run", *HEALTHY, "--tools", save(CHAT, "a.json"), "--tools", other)
    assert ran.code == 2
    assert "b.json, line 3: duplicate name: 'look_up' is also defined in a.json" in said(ran.err)


def test_informational_works_in_any_suite_and_must_match():
    assert gating("--informational", "auto-*")["auto-call"] is False
    ran = toolprobe("run", *HEALTHY, "--informational", "auto-cal")
    assert ran.code == 2
    assert "matches no tool or probe" in said(ran.err)


def test_a_suite_refers_to_a_tools_file_beside_it():
    Path("mine").mkdir()
    probe = {"id": "own", "calls": [{"tool": "look_up", "arguments": {"city": "Oslo"}}]}
    suite = save({"tools": "tools.json", "probes": [probe]}, "mine/suite.yaml")
    assert "line 2: Cannot read mine/tools.json" in said(toolprobe("run", suite, *HEALTHY).err)
    save([*CHAT, {"type": "web_search"}], "mine/tools.json")
    ran = toolprobe("run", suite, *HEALTHY, "--json")
    assert outcomes(ran) == {"own": "pass"}
    assert "web_search" in ran.err
    assert gating(suite, "--informational", "look_up") == {"own": False}


def test_a_log_may_repeat_its_tools_and_hold_requests_without_any():
    bodies = [{"tools": CHAT}, {"model": "m", "messages": []}, {"tools": CHAT[::-1]}]
    assert load("\n".join(json.dumps({"body": body}) for body in bodies)) == (tools(), [])


def test_a_hosted_tool_may_have_settings_under_parameters():
    found, (note,) = load([{"type": "acme:search", "parameters": {"depth": 2}}, *CHAT])
    assert found == tools()
    assert "acme:search" in note


@pytest.mark.parametrize(
    ("first", "second"),
    [({"required": True}, {}), ({}, {"optional": True}), ({}, {"required": False})],
)
def test_a_list_of_arguments_becomes_a_schema(first, second):
    arguments = [{"name": "a", "type": "string", "desc": "A"} | first]
    arguments += [{"name": "b", "type": "integer"} | second]
    (tool,), (note,) = load([{"name": "find", "arguments": arguments}])
    properties = {"a": {"type": "string", "description": "A"}, "b": {"type": "integer"}}
    assert tool["parameters"] == {"type": "object", "properties": properties, "required": ["a"]}
    assert "find" in note


@pytest.mark.parametrize(
    "content",
    [
        {"name": "chat", "traceId": "1"},
        [{"name": "app", "description": "A package", "version": "1.0"}],
        {"name": "find", "arguments": {"city": "Oslo"}},
        {"tools": [{"name": "find", "args": ["city"]}]},
        {"name": "find", "parameters": {"city": {"type": "string"}}},
    ],
)
def test_what_is_not_a_tool_or_would_lose_its_parameters_is_refused(content):
    with pytest.raises(ToolprobeError, match="JSON Schema"):
        load(content)
