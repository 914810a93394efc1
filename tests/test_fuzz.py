"""`run fuzz`: the generated cases, the search, and what a finding leaves behind."""

import json
import random
import re
import shlex
from itertools import count, islice
from pathlib import Path

import pytest

from bench.fuzz import FAULTS, damages, refuses, schemas, simulate, text
from tests.support.command import toolprobe
from toolprobe.demo.model import obey
from toolprobe.demo.routes import thinks
from toolprobe.demo.turn import Answer, refuse
from toolprobe.dialects import DIALECTS
from toolprobe.fuzz.cases import MOST_CASES, SEED, fuzz_suite
from toolprobe.fuzz.covering import Covering
from toolprobe.fuzz.features import describe, features, without
from toolprobe.suite.document import Document
from toolprobe.suite.load import parse_suite

TRIMS = FAULTS["spaces trimmed in an array"]
NUMBERS = damages(lambda at: at[1:], lambda v: str(v) if type(v) is float else v)


def findings(ran, tag=None):
    return [probe for probe in ran.route(tag)["probes"] if probe["outcome"] == "fail"]


def test_the_default_cases_cover_every_pair_of_features():
    covering = Covering(list(features().values()), SEED)
    assert sum(map(len, covering.missing.values())) > 20_000
    list(islice(covering, MOST_CASES))
    assert not any(covering.missing.values())


def test_each_case_is_a_valid_probe_and_the_seed_decides_them():
    suite = fuzz_suite(3, 40, [], [])
    parse_suite(Document("fuzz", suite.model_dump(exclude={"probes": {"__all__": {"recipe"}}})))
    assert fuzz_suite(3, 5, [], []).probes == suite.probes[:6]
    assert fuzz_suite(4, 5, [], []).probes[1].recipe != suite.probes[1].recipe


def test_a_known_trigger_is_left_out_only_where_its_features_meet():
    recipe = [["stream"], ["last-backslash", "tuple"], ["backslash", "object"], ["null", "array"]]
    trigger = [[], ["backslash", "array"]]
    assert without(recipe, trigger, 0) == [["stream"], ["tuple"], *recipe[2:]]
    assert without(recipe, trigger, 1) == [["stream"], ["last-backslash"], *recipe[2:]]
    assert without(recipe, [["required"], ["null"]], 0) == recipe
    assert describe(trigger) == "a string with a backslash, inside an array"


@pytest.mark.parametrize(("seed", "dialect"), list(enumerate(DIALECTS)))
def test_a_healthy_route_passes_every_case(seed, dialect):
    run = simulate("fuzz", obey, seed=seed, cases=12, dialect=dialect, stream=seed % 2 == 1)
    assert {probe.outcome for probe in run.routes[0].probes} == {"pass"}
    assert run.requests <= 32


def test_a_finding_has_a_trigger_a_repro_and_a_probe_to_keep(lab):
    server = lab(broken=NUMBERS, correct=None)
    ran = server.run("fuzz", "--cases", 12)
    (found,) = findings(ran, "broken")
    assert found["trigger"].startswith("a decimal number, inside an ")
    assert found["culprit_basis"] == "The same model passes this request at correct."
    assert (ran.code, findings(ran, "correct")) == (1, [])
    assert ran.probe(tag="correct")["trigger"] is ran.probe(tag="correct")["repro"] is None
    assert len(Path(found["repro"]).read_text()) < 1000
    assert ran.json["requests"] < 2 * 32 + 100
    assert Path(found["artifacts"], "summary.md").read_text().startswith("# FAIL")
    (saved,) = Path().glob("**/findings.yaml")
    again = server.run(saved)
    assert (again.route("broken")["outcome"], again.route("correct")["outcome"]) == ("fail", "pass")
    assert found["trigger"] in " ".join(toolprobe("report", ran.json["run"]).out.split())


@pytest.mark.parametrize("streams", [True, False])
def test_the_other_mode_tells_the_server_from_the_model(streams):
    fault = damages(bool, text("oak", "ash"), lambda turn: turn.stream or not streams)
    plain, *others = simulate("fuzz", fault, cases=2, stream=True).routes[0].probes
    assert (plain.trigger, plain.culprit) == ("any call", "provider" if streams else None)
    assert {probe.outcome for probe in others} == {"skipped"}


def test_a_crash_on_one_feature_is_one_finding_and_hides_no_other():
    crashes = refuses(lambda turn: any("default" in part for _, part in schemas(turn)), 500)
    run = simulate("fuzz", lambda turn: crashes(turn) or NUMBERS(turn), cases=12)
    failed = [probe for probe in run.routes[0].probes if probe.outcome != "pass"]
    assert sorted(probe.cause for probe in failed) == ["schema-mismatch", "schema-rejected"]


def test_findings_with_one_cause_do_not_share_a_trigger_and_a_repro(lab):
    fault = refuses(lambda t: any(each.keys() & {"default", "allOf"} for _, each in schemas(t)))
    out = lab(broken=fault).command("run", "fuzz", "--all", "--cases", 12).out
    assert out.count("fails with schema-rejected") == 2
    assert "  Probe  " in out
    assert "  Probes  " not in out


def test_a_refusal_of_what_no_dialect_promises_is_informational():
    run = simulate("fuzz", refuses(lambda t: any("allOf" in s for _, s in schemas(t))), cases=6)
    (found,) = [probe for probe in run.routes[0].probes if probe.outcome != "pass"]
    assert (found.trigger, found.gating, run.accepted) == ("a parameter in an allOf", False, True)


def test_only_a_route_that_takes_no_scripted_calls_is_excused_for_refusing_them():
    def gates(when):
        probes = simulate("fuzz", refuses(when), cases=10).routes[0].probes
        return {probe.gating for probe in probes if probe.outcome != "pass"}

    assert gates(lambda turn: "Find page one." in turn.prompts) == {False}
    assert gates(lambda turn: "Find page one." in turn.prompts and turn.stream) == {True}


@pytest.mark.parametrize("slip", [Answer(calls=[("save", {})]), refuse(500, "Busy")])
def test_random_slips_are_no_finding(slip):
    chance = random.Random(1)
    run = simulate("fuzz", lambda turn: slip if chance.random() < 0.05 else None, cases=25)
    assert not [probe.trigger for probe in run.routes[0].probes if probe.outcome == "fail"]


@pytest.mark.parametrize("every", [3, 4, 5])
def test_an_outage_during_a_search_is_not_taken_for_the_fault(every):
    def findings_with(route):
        return [(p.cause, p.trigger) for p in simulate("fuzz", route, cases=1).routes[0].probes]

    sent, busy = count(1), refuse(500, "Busy", wait=0)
    unsteady = findings_with(lambda turn: NUMBERS(turn) if next(sent) % every else busy)
    assert unsteady == findings_with(NUMBERS)
    assert unsteady[1][0] == "schema-mismatch"


def test_a_failure_that_stops_during_its_search_is_unconfirmed():
    def has_default(turn):
        return any("default" in part for _, part in schemas(turn))

    # The route refuses long enough for the case to repeat and shrink, and then recovers.
    refused = count()
    fault = refuses(lambda turn: has_default(turn) and next(refused) < 6)
    run = simulate("fuzz", fault, cases=1)
    case = run.routes[0].probes[1]
    assert (case.outcome, case.cause, case.trigger) == ("inconclusive", "unconfirmed", None)
    assert run.exit_code == 3


def test_a_finding_is_explained_through_its_saved_suite_and_not_its_whole_case(lab):
    server = lab(broken=NUMBERS)
    out = server.command("run", "fuzz", "--all", "--cases", 1).out
    (summary,) = (p for p in Path().glob("**/summary.md") if "saved suite" in p.read_text())
    assert "saved suite" in " ".join(out.split())
    assert "toolprobe explain" not in " ".join(out.split()) + summary.read_text()
    assert server.run(*Path().glob("**/findings.yaml")).code == 1
    assert toolprobe("explain", "--max-requests", 3, "--json").json["cause"] == "schema-mismatch"


@pytest.mark.parametrize("fault", [refuses(lambda turn: turn.tools), refuses(lambda turn: True)])
def test_a_failure_with_no_trigger_suggests_an_explain_command_that_works(lab, fault):
    out = lab(a=fault, b=fault).command("run", "fuzz", "--all", "--cases", 1).out
    (line,) = re.findall(r"toolprobe (explain \d.*)", out.replace("\\\n", ""))
    ran = toolprobe(*shlex.split(line), "--max-requests", 3, "--json")
    assert ran.json["probe"] == "fuzz/plain"


def test_a_route_without_tools_keeps_its_usual_cause():
    run = simulate("fuzz", refuses(lambda turn: turn.tools), cases=2)
    assert [p.cause for p in run.routes[0].probes] == ["tools-unsupported", *["earlier-stage"] * 2]


def test_an_outage_is_no_finding():
    sent = count()
    run = simulate("fuzz", refuses(lambda turn: next(sent) > 5, 500), cases=8)
    assert (run.exit_code, run.routes[0].cause) == (3, "unavailable")


def test_a_search_stops_at_the_cap_and_resumes(lab):
    server = lab(broken=NUMBERS)
    ran = server.run("fuzz", "--cases", 4, "--max-cost", 0.001)
    assert ran.json["cost_usd"] <= 0.001
    assert not ran.json["complete"]
    assert findings(server.command("run", "--resume", ran.json["run"], "--max-cost", 1, "--json"))


def test_the_users_own_tools_get_generated_values(lab):
    schema = {
        "type": "object",
        "properties": {"words": {"type": "array", "items": {"type": "string"}}},
    }
    tools = [
        {"name": name, "parameters": schema | {"required": ["words"]}} for name in ("tag", "find")
    ]
    Path("tools.json").write_text(json.dumps(tools))
    ran = lab(broken=TRIMS, correct=None).run("fuzz", "--tools", "tools.json", "--cases", 25)
    assert ran.route("correct")["outcome"] == "pass"
    assert "spaces at both ends" in findings(ran, "broken")[0]["trigger"]


def test_seed_and_cases_belong_to_fuzz():
    ran = toolprobe("run", "--demo", "--seed", 0)
    assert (ran.code, "applies only to" in ran.err) == (2, True)


def test_a_route_that_takes_only_its_own_past_calls_is_not_blamed(lab):
    ran = lab(a=thinks).command("run", "fuzz", "--model", "lab/model", "--cases", 8, "--json")
    probes = ran.route()["probes"]
    assert {probe["outcome"] for probe in probes} == {"pass"}
    assert any(
        "earlier" in note and "cannot be sent" in note for p in probes for note in p["notes"]
    )
