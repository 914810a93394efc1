from pathlib import Path

from tests.support.command import toolprobe


def test_a_renamed_run_is_neither_the_latest_nor_counted_twice(lab):
    old, new = lab(a=None), lab(b=None)
    old.run()
    before = toolprobe("pick", "--json").json["candidates"]
    next(Path("results/runs").iterdir()).rename("results/runs/kept")
    assert toolprobe("pick", "--json").json["candidates"] == before
    latest = new.run().json["run"]
    assert toolprobe("report", "--json").json["run"] == latest
    assert toolprobe("pick", "--json").json["routes"] == ["lab/model@b"]
    assert toolprobe("report", "kept").code == 0
