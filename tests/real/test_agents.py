import json

import pytest

from tests.real.agents import KEY, in_isolation
from tests.real.probing import SLIPS
from tests.support.command import CommandResult

pytestmark = pytest.mark.real


@pytest.mark.parametrize(("agent", "dialect"), [("opencode", "chat"), ("codex", "responses")])
def test_a_real_agent_is_recorded_inspected_and_sent_again(agent, dialect, tmp_path):
    recorded, inspected, ran = (CommandResult(*step) for step in in_isolation(agent, tmp_path))
    assert recorded.code == 0, recorded.err
    assert KEY not in (tmp_path / "traffic.jsonl").read_text()
    exchanges = inspected.json["exchanges"]
    assert {(each["dialect"], each["stream"]) for each in exchanges} == {(dialect, True)}
    assert {each["cause"] for each in exchanges} <= {None, *SLIPS}
    assert not [
        each for each in exchanges if (each["outcome"], each["culprit"]) == ("fail", "client")
    ]
    # Codex has no temperature setting, so this small model may answer it without a call.
    assert agent == "codex" or any(each["calls"] for each in exchanges)
    assert ran.probe()["outcome"] in ("pass", "fail"), ran.err
    assert ran.probe()["cause"] in (None, *SLIPS)


def test_a_real_agent_finishes_behind_the_guard_although_its_model_is_broken(tmp_path):
    steps = in_isolation("opencode", tmp_path, "tests.real.guarded_agent")
    unguarded, guarded = (CommandResult(*step) for step in steps)
    assert "tools-unsupported" in unguarded.err
    assert guarded.code == 0, guarded.err
    assert "bare: tools-unsupported, so switched to granite-json" in guarded.err
    events = [json.loads(line) for line in guarded.out.splitlines()]
    read = next(event["part"]["state"] for event in events if event["type"] == "tool_use")
    assert (read["status"], "Hello." in read["output"]) == ("completed", True)
    assert events[-1]["part"]["reason"] == "stop"
