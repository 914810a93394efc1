import errno
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from tests.support.command import toolprobe
from toolprobe.store import writer
from toolprobe.store.layout import FORMAT

CACHE = Path("results/cache.sqlite")


def journal():
    (path,) = Path("results/runs").glob("*/run.jsonl")
    return path


def known(*args):
    return toolprobe("report", "--cache", "--json", *args).json["verdicts"]


def test_a_torn_last_line_loses_only_that_trial(lab):
    server = lab(a=None)
    server.run()
    lines = journal().read_bytes().splitlines(keepends=True)
    journal().write_bytes(b"".join(lines[:-1])[:-40])
    torn = toolprobe("report", "--json")
    assert [probe["outcome"] for probe in torn.route()["probes"]] == [
        "pass",
        "pass",
        "pass",
        "inconclusive",
    ]
    assert torn.json["complete"] is False
    assert toolprobe("run", "--resume").code == 0
    assert toolprobe("report", "--json").verdict("edit-tool") == ("pass", None)
    assert len(server.posts()) == 8


@pytest.mark.parametrize(
    "damage",
    [
        lambda data: None,
        lambda data: b"",
        lambda data: b"not a database" * 100,
        lambda data: data[: len(data) // 2],
        lambda data: data[:4096] + b"\xff" * (len(data) - 4096),
    ],
)
def test_a_lost_or_corrupt_cache_is_rebuilt(lab, damage):
    lab(a=None).run()
    before, damaged = known(), damage(CACHE.read_bytes())
    CACHE.unlink() if damaged is None else CACHE.write_bytes(damaged)
    assert known() == before != []
    assert toolprobe("pick").code == 0


def test_damage_to_any_one_page_changes_no_answer(lab):
    lab(a=None).run()
    whole, before = CACHE.read_bytes(), known()
    for start in range(0, len(whole), 4096):
        CACHE.write_bytes(whole[:start] + bytes(4096) + whole[start + 4096 :])
        assert toolprobe("pick", "--needs", "edit-tool").code == 0
        assert known() == before


def test_the_cache_outlives_its_runs(lab):
    lab(a=None).run()
    shutil.rmtree("results/runs")
    assert toolprobe("pick").code == 0


def test_a_full_disk_stops_the_spending_and_leaves_a_resumable_run(lab, monkeypatch):
    room, write = iter(range(25)), writer._put

    def nearly_full(file, data):
        if next(room, None) is None:
            write(file, data[:5])
            raise OSError(errno.ENOSPC, "No space left on device")
        write(file, data)

    server = lab(**{f"host{n}": None for n in range(10)})
    with monkeypatch.context() as patch:
        patch.setattr(writer, "_put", nearly_full)
        ran = server.run("--concurrency", 1)
    assert ran.code == 2
    assert "No space left on device" in ran.err
    assert "--resume" in ran.err
    assert len(server.posts()) <= 13
    resumed = toolprobe("run", "--resume", "--json")
    assert (resumed.code, len(resumed.json["routes"])) == (0, 10)


@pytest.mark.parametrize("command", [["report"], ["run", "--resume"], ["explain"]])
def test_a_run_from_a_newer_format_is_refused_untouched(lab, command):
    lab(a=None).run()
    newer = journal().read_bytes().replace(b'"format": %d' % FORMAT, b'"format": 99', 1)
    journal().write_bytes(newer)
    ran = toolprobe(*command)
    assert (ran.code, "newer toolprobe" in ran.err) == (2, True)
    assert journal().read_bytes() == newer


def test_a_cache_from_a_newer_format_is_refused_untouched(lab):
    server = lab(a=None)
    server.run()
    with closing(sqlite3.connect(CACHE)) as database:
        database.execute("PRAGMA user_version = 99")
    newer = CACHE.read_bytes()
    for ran in (toolprobe("pick"), server.run()):
        assert (ran.code, "newer toolprobe" in ran.err) == (2, True)
    assert (CACHE.read_bytes(), len(server.posts())) == (newer, 7)
