import shlex
import time
from pathlib import Path

import pytest

from tests.support.command import ROOT, toolprobe
from tests.support.routes import Switch, blocked
from toolprobe.demo.routes import Endpoint, claims_work, declines_edits, declines_system_paths
from toolprobe.demo.service import DemoService

TOOLS = ROOT / "examples/tools.json"


def pick(*args):
    return toolprobe("pick", *args, "--json")


def test_only_routes_that_passed_are_admitted_cheapest_first(lab):
    dear, cheap = Endpoint("lab/model", "dear", price=2), Endpoint("lab/model", "cheap", price=1)
    server = lab(dear, cheap, talker=claims_work, unknown=blocked)
    server.run()
    before = len(server.seen)
    ran = pick("--model", "lab/model")
    assert (ran.code, ran.json["model"], ran.json["switched"]) == (0, "lab/model", False)
    tags = ["cheap", "dear"]
    assert ran.json["provider"] == {"only": tags, "order": tags, "allow_fallbacks": False}
    assert len(server.seen) == before


def test_reliability_ranks_before_price(lab):
    shaky = Switch(claims_work)
    server = lab(Endpoint("lab/model", "cheap", shaky, 0.1), Endpoint("lab/model", "dear"))
    server.run()
    shaky.now = None
    server.run()
    assert pick().json["provider"]["order"] == ["dear"]
    assert pick("--min-pass-rate", "50%").json["provider"]["order"] == ["dear", "cheap"]


@pytest.mark.parametrize("selection", ["lab/model", "lab/model@host"])
def test_a_bare_tag_does_not_admit_its_failed_or_unprobed_siblings(lab, selection):
    lab(host=None, **{"host/eu": claims_work}).run("--model", selection)
    provider = pick().json["provider"]
    assert (provider["only"], provider["ignore"]) == (["host"], ["host/eu"])


def test_a_sibling_that_was_seen_only_in_another_mode_is_not_admitted(lab):
    server = lab(host=None)
    server.run()
    server.service = DemoService([Endpoint("lab/model", "host"), Endpoint("lab/model", "host/eu")])
    server.run("--stream")
    assert pick().json["provider"]["ignore"] == ["host/eu"]


def test_a_glob_keeps_the_tools_that_a_narrowed_run_left_out(lab):
    server = lab(whole=None, shy=declines_system_paths)
    server.run("--tools", TOOLS)
    server.run("--tools", TOOLS, "--probe", "search_code")
    assert pick("--needs", "tool/*").json["routes"] == ["lab/model@whole"]


def test_the_command_searches_on_until_it_has_what_is_needed(lab):
    server = lab(Endpoint("lab/shy", "a", declines_edits, 0.1), Endpoint("lab/whole", "b"))
    server.run("--model", "lab/shy")
    toolprobe(*shlex.split(pick("--needs", "edit-tool").json["command"])[1:])
    answer = pick("--needs", "edit-tool").json
    assert answer["model"] == "lab/whole"
    assert server.url in answer["reason"]


def test_needs_names_the_probes_that_must_have_passed(lab):
    lab(whole=None, shy=declines_edits).run()
    assert pick().json["provider"]["only"] == ["shy", "whole"]
    assert pick("--needs", "edit-tool").json["provider"]["only"] == ["whole"]


@pytest.mark.parametrize(
    ("suite", "need"), [("smoke", "edit-tool"), ("conformance", "string/long")]
)
def test_an_old_pass_does_not_outlive_the_failure_that_now_skips_it(lab, suite, need):
    route = Switch()
    server = lab(host=route)
    server.run(suite)
    assert pick("--needs", need).code == 0
    route.now = claims_work
    server.run(suite)
    ran = pick("--needs", need)
    assert ran.code == 1
    assert "prose" in ran.json["reason"]


def test_an_outage_does_not_unseat_a_pass(lab):
    route = Switch()
    server = lab(host=route)
    server.run()
    route.now = blocked
    assert server.run().code == 3
    assert pick().json["routes"] == ["lab/model@host"]


@pytest.mark.parametrize("mode", [["--stream"], ["--dialect", "messages"], ["--reasoning", "high"]])
def test_a_pass_in_one_mode_proves_nothing_about_another(lab, mode):
    lab(host=None).run()
    ran = pick("--model", "lab/model", *mode)
    assert (ran.code, ran.json["model"], ran.json["provider"]) == (1, None, None)
    assert toolprobe(*shlex.split(ran.json["command"])[1:]).code == 0
    assert pick("--model", "lab/model", *mode).code == 0


def test_the_fallback_is_the_cheapest_proven_model(lab):
    lab(
        Endpoint("lab/talker", "a", claims_work, 0.01),
        Endpoint("safe/dear", "a", price=5),
        Endpoint("safe/cheap", "a", price=1),
        Endpoint("safe/broken", "a", claims_work, 0.1),
    ).run()
    answer = pick("--model", "lab/talker", "--fallback", "safe/*").json
    assert (answer["model"], answer["switched"]) == ("safe/cheap", True)
    assert "lab/talker@a failed simple-tool (prose)" in answer["reason"]
    assert answer["command"] is None
    assert "lab/new " in pick("--model", "lab/new", "--fallback", "safe/*").json["command"]
    assert not pick("--model", "safe/dear", "--fallback", "safe/*").json["switched"]
    assert pick("--model", "lab/talker", "--fallback", "safe/broken").code == 1


def test_old_evidence_does_not_count(lab, monkeypatch):
    lab(host=None).run()
    later = time.time() + 8 * 86400
    monkeypatch.setattr(time, "time", lambda: later)
    assert "--max-age" in pick().json["reason"]
    assert [pick("--max-age", age).code for age in ("7d", "190h", "2w")] == [1, 1, 0]


def test_an_edited_copy_of_a_built_in_probe_proves_nothing_about_it(lab):
    Path("mine.yaml").write_text((ROOT / "suites/smoke.yaml").read_text().replace("256", "9"))
    assert lab(host=None).run("mine.yaml").code == 0
    assert pick().code == 1
    assert pick("--needs", "metadata-tool").code == 0


def test_a_tool_means_the_content_last_run_even_if_that_run_was_inconclusive(lab):
    route = Switch()
    server = lab(host=route)
    server.run("--tools", TOOLS)
    assert pick("--needs", "tool/read_config").code == pick("--needs", "tool/*").code == 0
    Path("tools.json").write_text(TOOLS.read_text().replace("/etc/app", "/srv"))
    route.now = blocked
    server.run("--tools", "tools.json")
    ran = pick("--needs", "tool/read_config")
    assert ran.code == 1
    assert "run --tools tools.json --probe tool/read_config" in ran.json["command"]


def test_a_probe_that_never_ran_is_named_with_the_nearest(lab):
    lab(host=None).run()
    ran = pick("--needs", "simple-tool", "--needs", "edit-tol")
    assert ran.code == 1
    assert "Nearest: edit-tool" in ran.json["reason"]


def test_simulated_verdicts_answer_only_under_demo():
    toolprobe("run", "--demo", "--model", "orbit/*")
    assert pick().code == 1
    assert pick("--demo").json["simulated"]
    assert toolprobe("pick", "--demo").out.startswith("Simulated.")


def test_other_services_get_no_provider_object(lab):
    toolprobe("run", "--base-url", lab(host=None).url)
    assert (pick().json["model"], pick().json["provider"]) == ("lab/model", None)


def test_with_no_results_it_prints_the_command_and_writes_nothing():
    ran = toolprobe("pick", "--model", "acme/m1")
    assert ran.code == 1
    assert "toolprobe run smoke --model acme/m1\n" in ran.out
    assert not Path("results").exists()


@pytest.mark.parametrize(
    ("args", "message"),
    [
        (["--max-age", "7"], "--max-age"),
        (["--min-pass-rate", "101"], "--min-pass-rate"),
        (["--min-pass-rate", "nan"], "--min-pass-rate"),
        (["--dialect", "x"], "dialect"),
        (["--model", ""], "empty"),
        (["--needs", " "], "empty"),
        (["--fallback", "safe/*"], "--model"),
    ],
)
def test_bad_options_are_named(args, message):
    ran = pick(*args)
    assert ran.code == 2
    assert message in ran.err
