"""The slips of a first hour, each of which must get a way forward."""

import re
from pathlib import Path

import pytest

from tests.support.command import ROOT, toolprobe

TOOLS = ROOT / "examples/tools.json"
VEGA = ("--demo", "--model", "vega/*")


def test_pick_without_demo_says_that_only_simulated_runs_are_stored(lab):
    assert "--demo" not in toolprobe("pick", "--json").json["reason"]
    toolprobe("run", *VEGA)
    assert "add --demo" in toolprobe("pick", "--json").json["reason"]
    lab(host=None).run()
    assert "--demo" not in toolprobe("pick", "--model", "vega/*", "--json").json["reason"]


def test_pick_takes_a_tool_s_bare_name_as_run_does():
    toolprobe("run", *VEGA, "--tools", TOOLS, "--probe", "read_config")
    bare, full = (
        toolprobe("pick", *VEGA, "--needs", name, "--json").json["routes"]
        for name in ("read_config", "tool/read_config")
    )
    assert bare == full != []


def test_pick_says_when_it_left_the_user_s_tools_out():
    def warned(*args):
        return "Your own tools" in toolprobe("pick", *VEGA, *args, "--json").json["reason"]

    toolprobe("run", *VEGA)
    assert not warned()
    toolprobe("run", *VEGA, "--tools", TOOLS)
    assert warned()
    assert not warned("--needs", "tool/*")


@pytest.mark.parametrize("text", ['[{"name": "a"}]', '{"tools": [{"type": "function"}]}'])
def test_tool_definitions_given_as_a_suite_point_to_the_option(text):
    Path("mine.json").write_text(text)
    ran = toolprobe("run", "mine.json", "--demo")
    assert (ran.code, "use --tools" in ran.err) == (2, True)


def test_a_baseline_of_tools_asks_for_them_again():
    Path("base.json").write_text(toolprobe("run", *VEGA, "--tools", TOOLS, "--json").out)
    assert "Give --tools FILE again" in toolprobe("run", "--demo", "--baseline", "base.json").err


@pytest.mark.parametrize("mode", [(), ("--stream",)])
def test_inspect_on_an_evidence_folder_names_the_files_to_give(mode):
    ran = toolprobe("run", "--demo", "--model", "acme/*@budgetgpu/int4", "--json", *mode)
    folder = Path(ran.probe()["artifacts"])
    names = re.findall(r"its (\S+\w)", toolprobe("inspect", folder).err)
    reply, request = (folder / name for name in names)
    judged = toolprobe("inspect", reply, "--request", request, "--json")
    assert judged.json["cause"] == "leaked-call"
    assert "The log has no reply." in toolprobe("inspect", request).out


def test_report_names_the_folder_that_it_searched_and_the_option_for_a_file():
    assert str(Path("results").absolute()) in toolprobe("report").err
    assert "use --output" in toolprobe("report", "report.html").err
