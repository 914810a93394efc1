"""`history` and `report --against`."""

from pathlib import Path

import pytest

from tests.support.command import ROOT, toolprobe
from toolprobe.demo.routes import is_busy, leaks


@pytest.fixture
def nights(lab):
    """Runs once for each behaviour of the route `a`, and returns the runs' ids."""
    now = {}
    server = lab(a=lambda turn: now["a"] and now["a"](turn), b=None)

    def run(*behaviours, args=()):
        return [now.update(a=each) or server.run(*args).json["run"] for each in behaviours]

    return run


def changes(document):
    return [(c["was"], c["now"], c["run"]) for c in document["changes"]]


def test_history_shows_a_break_and_a_recovery_but_no_outage(nights):
    runs = nights(None, is_busy, leaks, leaks, None)
    history = toolprobe("history", "--json").json
    assert [run["run"] for run in history["runs"]] == runs
    assert changes(history) == [("pass", "leaked-call", runs[2]), ("leaked-call", "pass", runs[4])]
    table = toolprobe("history").out
    assert table.index("lab/model@a") < table.index("broke") < table.index("recovered")
    assert toolprobe("history", "--model", "*@b", "--json").json["changes"] == []
    assert toolprobe("history", "--model", "lab/modle").code == 2


def test_other_modes_servers_and_content_are_never_compared(nights, lab):
    (first,) = nights(None)
    Path("mine.yaml").write_text((ROOT / "suites/smoke.yaml").read_text().replace("parser", "x"))
    others = {
        "modes differ": nights(leaks, args=["--stream"])[0],
        "content of simple-tool": nights(leaks, args=["mine.yaml"])[0],
        "servers differ": lab(a=leaks).run().json["run"],
    }
    assert toolprobe("history", "--json").json["changes"] == []
    for note, run in others.items():
        compared = toolprobe("report", run, "--against", first, "--json").json
        assert compared["changes"] == []
        assert note in " ".join(compared["notes"])


def test_two_runs_are_compared_even_after_pruning(nights):
    good, bad = nights(None, leaks)
    compared = toolprobe("report", "--against", good, "--json").json
    assert changes(compared) == [("pass", "leaked-call", bad)]
    assert (compared["unchanged"], len(compared["only_in_against"])) == (4, 3)
    toolprobe("prune", "--keep", 1)
    text = toolprobe("report", good, "--against", bad).out
    assert "recovered" in text
    assert "was pruned" in text
    assert toolprobe("report", "--against", "nothing").code == 2
    assert toolprobe("report", "--against", good, "--format", "csv").code == 2


def test_simulated_and_renamed_runs(nights):
    toolprobe("run", "--demo", "--model", "pico/chatty-3b")
    assert "add --demo" in toolprobe("history").out
    (run,) = nights(None)
    Path("results/runs", run).rename("results/runs/kept")
    assert [run["run"] for run in toolprobe("history", "--json").json["runs"]] == ["kept"]
