"""A run in several modes compares them, and keeps their trials, results and verdicts apart."""

import csv
import json
import shlex
from pathlib import Path

import pytest

from tests.support.command import toolprobe
from toolprobe.demo.routes import claims_work, leaks
from toolprobe.demo.turn import Answer, RawReply

BOTH = ("--mode", "chat", "--mode", "chat+stream")


def leaks_in_streams(turn):
    return leaks(turn) if turn.stream and turn.dialect == "chat" else None


@pytest.fixture
def server(lab):
    return lab(a=leaks_in_streams)


def outcomes(ran):
    return [route["outcome"] for route in ran.json["routes"]]


def test_each_mode_has_its_own_result_files_and_verdicts(server):
    ran = server.run(*BOTH)
    assert outcomes(ran) == outcomes(toolprobe("report", "--json")) == ["pass", "fail"]
    assert len({route["probes"][0]["artifacts"] for route in ran.json["routes"]}) == 2
    verdicts = toolprobe("report", "--cache", "--json").json["verdicts"]
    found = {(v["stream"], v["outcome"]) for v in verdicts if v["probe"] == "simple-tool"}
    assert found == {(False, "pass"), (True, "fail")}
    assert server.run(*BOTH).json["changes"] == []
    assert toolprobe("history", "--json").json["changes"] == []
    assert toolprobe("prune", "--keep", 0).err == ""
    assert not any(Path("results/runs").iterdir())


def test_a_resumed_run_repeats_only_the_mode_that_is_missing(server):
    server.run(*BOTH)
    (journal,) = Path("results/runs").glob("*/run.jsonl")
    lines = journal.read_text().splitlines(keepends=True)
    journal.write_text("".join(line for line in lines if '"chat+stream"' not in line))
    server.seen.clear()
    assert outcomes(toolprobe("run", "--resume", "--json")) == ["pass", "fail"]
    assert {json.loads(seen.data).get("stream") for seen in server.seen if seen.data} == {True}


def test_a_difference_is_said_once_and_blames_the_server(server):
    ran = server.run("--mode", "all")
    assert (ran.code, outcomes(ran)) == (1, ["pass", "fail", *["pass"] * 4])
    assert ran.json["routes"][1]["probes"][0]["culprit"] == "provider"
    assert [each["fails"] for each in ran.json["mode_differences"]] == [["chat+stream"]]
    for form in ("table", "markdown"):
        text = toolprobe("report", "--format", form).out
        assert text.count("Passes unstreamed, fails streamed in chat") == 1


def test_one_slip_of_the_model_is_not_blamed_on_the_server(lab):
    slips = [True]

    def route(turn):
        return claims_work(turn) if turn.stream and slips and slips.pop() else None

    ran = lab(a=route).run(*BOTH, "--probe", "simple-tool")
    assert [each["confirmed"] for each in ran.json["mode_differences"]] == [False]
    assert ran.json["routes"][1]["probes"][0]["culprit"] is None


@pytest.mark.parametrize(("asked_twice", "culprit"), [(True, None), (False, "provider")])
def test_a_lost_result_is_blamed_on_the_server_only_if_the_model_uses_it_elsewhere_at_once(
    lab, asked_twice, culprit
):
    def route(turn):
        vague = turn.stream or (asked_twice and len(turn.prompts) == 1)
        return Answer("Done.") if turn.results and vague else None

    ran = lab(a=route).run(*BOTH, "--probe", "simple-tool")
    assert [each["cause"] for each in ran.json["routes"]] == [None, "result-ignored"]
    assert ran.json["routes"][1]["probes"][0]["culprit"] == culprit


def test_a_mode_that_fails_at_every_provider_blames_the_gateway(lab):
    ran = lab(**dict.fromkeys("abc", leaks_in_streams)).run(*BOTH)
    assert {r["probes"][0]["culprit"] for r in ran.json["routes"] if r["stream"]} == {"gateway"}


def test_a_route_counts_once_and_only_if_it_passes_in_every_mode(lab):
    server = lab(a=leaks_in_streams, b=None)
    assert [server.run(*BOTH, "--require", n).code for n in (1, 2, 3)] == [0, 1, 2]
    assert lab(a=leaks_in_streams).command("run", *BOTH).code == 1


def without(*paths, status=404, body="404 page not found"):
    return lambda seen: RawReply(status, body) if seen.target.endswith(paths) else None


@pytest.mark.parametrize(
    ("status", "body"),
    [
        (404, "404 page not found"),
        (405, '{"detail": "Method Not Allowed"}'),
        (400, '{"error": {"message": "Unknown request URL: POST /v1/messages"}}'),
        (501, '{"error": {"message": "Not implemented"}}'),
        (200, '{"error": "Unexpected endpoint or method. Returning 200 anyway"}'),
    ],
)
def test_a_missing_api_costs_one_request_in_all(lab, status, body):
    server = lab(a=None, b=None, intercept=without("/messages", status=status, body=body))
    ran = server.run("--mode", "all", "--probe", "simple-tool")
    assert (ran.code, ran.json["complete"], outcomes(ran)) == (0, True, ["pass"] * 8)
    assert toolprobe("run", "--resume").code == 0
    assert sum(seen.target.endswith("/messages") for seen in server.seen) == 1
    assert "Skipped messages" in ran.json["notes"][0]


def test_an_api_is_not_skipped_if_it_is_expected_or_only_refuses_a_model(lab):
    server, every = lab(a=None), ("--mode", "all", "--probe", "simple-tool")
    Path("base.json").write_text(server.run(*every).out)
    server.intercept = without("/messages")
    assert server.run(*every, "--mode", "messages").code == 3
    assert server.run(*every, "--baseline", "base.json").code == 3
    server.intercept = without("/messages", body='{"error": {"message": "No such model"}}')
    assert server.run(*every).code == 3
    server.intercept = without("/completions", "/messages", "/responses")
    assert server.run(*every).code == 3


def test_a_short_baseline_guards_every_mode_and_lists_no_pass(lab):
    server = lab(a=leaks_in_streams, b=None)
    server.run(*BOTH)
    toolprobe("report", "--format", "baseline", "--output", "base.json")
    listed = [len(each["probes"]) for each in json.loads(Path("base.json").read_text())["results"]]
    assert listed == [0, 1, 0, 0]
    assert server.run("--baseline", "base.json").code == 0
    assert "metadata-tool" in json.loads(Path("base.json").read_text())["results"][1]["skipped"]
    ran = lab(a=leaks_in_streams, b=leaks_in_streams).run("--baseline", "base.json")
    assert ran.json["baseline"]["regressions"] == ["lab/model@b (chat+stream)"]


def test_reports_show_and_explain_tell_the_modes_apart(server):
    server.run(*BOTH)
    rows = csv.DictReader(toolprobe("report", "--format", "csv").out.splitlines())
    assert {(r["stream"], r["route_outcome"]) for r in rows} == {
        ("false", "pass"),
        ("true", "fail"),
    }
    assert 'classname="lab/model@a (chat+stream)"' in toolprobe("report", "--format", "junit").out
    show = ("show", "--probe", "simple-tool", "--file", "01-request.json")
    assert toolprobe(*show).json["stream"]
    assert not toolprobe(*show, "--mode", "chat").json.get("stream")
    assert "has no mode 'messages'" in toolprobe(*show, "--mode", "messages").err
    assert toolprobe("explain", "--json").json["cause"] == "leaked-call"
    assert "Nothing to explain" in toolprobe("explain", "--mode", "chat").err


def test_modes_that_fare_alike_share_a_row(lab):
    said = lab(a=None, b=leaks_in_streams).command("run", "--all", *BOTH).out
    rows = [line.split("  ")[1] for line in said.splitlines() if line.startswith("PASS")]
    assert sorted(rows) == ["lab/model@a", "lab/model@b (chat)"]


def test_the_check_of_streaming_stays_within_a_baselines_routes(lab):
    server = lab(a=None, b=None)
    Path("base.json").write_text(server.command("run", "--model", "lab/model@a", "--json").out)
    said = server.command("run", "--baseline", "base.json").out
    (line,) = [each for each in said.splitlines() if "Agents stream" in each]
    assert ("--model lab/model@a" in line, "--all" in line) == (True, False)


def test_pick_says_that_a_route_is_known_to_fail_when_streamed(server):
    server.run(*BOTH)
    caveats = toolprobe("pick", "--json").json["caveats"]
    assert caveats[0] == "Do not stream lab/model@a: it failed simple-tool (leaked-call)."
    assert "To check streaming" not in caveats[-1]


def test_unstreamed_evidence_comes_with_the_command_that_checks_streaming(lab):
    said = lab(a=None).command("run", "--model", "lab/model").out
    (line,) = [each for each in said.splitlines() if "Agents stream" in each]
    assert "--stream" in toolprobe("pick", "--json").json["caveats"][-1]
    again = toolprobe(*shlex.split(line.partition("toolprobe ")[2]))
    assert again.code == 0
    assert "Agents stream" not in again.out + toolprobe("pick").out


@pytest.mark.parametrize(
    "flags", [["--mode", "chatt"], ["--mode", "chat", "--stream"], [*BOTH, "--shortlist", 1]]
)
def test_modes_that_cannot_be_run_are_refused(server, flags):
    assert (server.run(*flags).code, server.seen) == (2, [])
