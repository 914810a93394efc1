import errno
import fcntl
import json
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from tests.support.command import ROOT, toolprobe
from toolprobe.store import cache, writer

CACHE = Path("results/cache.sqlite")
FORMAT_1 = ROOT / "tests/formats/1"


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
    newer = journal().read_bytes().replace(b'"format": 1', b'"format": 2', 1)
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


def holds(now, then):
    """Whether a document has all that an earlier release gave. It may have more keys."""
    if isinstance(then, dict):
        return all(key in now and holds(now[key], value) for key, value in then.items())
    if isinstance(then, list):
        return len(now) == len(then) and all(map(holds, now, then))
    return now == then


class TestFormat1:
    """tests/formats/1 is what the first release stored, for a simulated run. Never edit it."""

    @pytest.fixture(autouse=True)
    def stored(self):
        shutil.copytree(FORMAT_1, ".", dirs_exist_ok=True)

    def test_the_run_opens_whole(self):
        assert holds(toolprobe("report", "--json").json, json.loads(Path("run.json").read_text()))

    @pytest.mark.parametrize("lost", ["results/runs", "results/cache.sqlite"])
    def test_the_verdicts_open_from_the_cache_alone_and_from_the_run_alone(self, lost):
        shutil.move(lost, "aside")
        assert holds(known("--demo"), json.loads(Path("cache.json").read_text())["verdicts"])
        picked = toolprobe("pick", "--demo", "--max-age", "9999w", "--json")
        assert picked.json["routes"] == ["acme/atlas-70b@northcloud/fp8"]

    @pytest.mark.parametrize("lost", [None, "results/runs", "results/cache.sqlite"])
    def test_a_run_with_a_token_in_its_base_url_is_still_found(self, lost):
        old, url = "https://demo.invalid/api/v1", "http://127.0.0.1:9/q7Zk2Lm9Xw4Rt8Yv1Bn6/v1"
        journal().write_text(journal().read_text().replace(old, url))
        with closing(sqlite3.connect(CACHE)) as database, database:
            for table in ("runs", "verdicts"):
                database.execute(f"UPDATE {table} SET base_url = ?", [url])
        if lost:
            shutil.move(lost, "aside")
        picked = toolprobe("pick", "--base-url", url, "--max-age", "9999w", "--json")
        assert picked.json["routes"] == ["acme/atlas-70b@northcloud/fp8"]
        assert "q7Zk2" not in picked.out + picked.err
        assert len(known("--base-url", url)) == len(
            json.loads(Path("cache.json").read_text())["verdicts"]
        )

    def test_a_new_migration_upgrades_the_cache_once_and_keeps_its_verdicts(self, monkeypatch):
        shutil.move("results/runs", "aside")
        step = [f"ALTER TABLE {t} ADD extra DEFAULT 7" for t in ("runs", "probes", "verdicts")]
        monkeypatch.setattr(cache, "_MIGRATIONS", [*cache._MIGRATIONS, step])
        assert holds(known("--demo"), json.loads(Path("cache.json").read_text())["verdicts"])
        assert toolprobe("run", "--demo", "--model", "acme/atlas-70b@northcloud/fp8").code == 0
        assert toolprobe("pick", "--demo").code == 0
        with closing(sqlite3.connect(CACHE)) as database:
            assert database.execute("PRAGMA user_version").fetchone() == (len(cache._MIGRATIONS),)
            assert database.execute("SELECT count(*), max(extra) FROM runs").fetchone() == (2, 7)

    def test_a_run_that_the_first_release_has_locked_is_not_resumed(self):
        with journal().open("ab") as file:
            fcntl.flock(file, fcntl.LOCK_EX)
            ran = toolprobe("run", "--resume")
        assert (ran.code, "Another toolprobe" in ran.err) == (2, True)

    def test_the_run_resumes(self):
        assert toolprobe("run", "--resume", "--json").json["requests"] > 0

    def test_its_json_is_a_baseline(self):
        assert toolprobe("run", "--demo", "--baseline", "run.json").code == 0
