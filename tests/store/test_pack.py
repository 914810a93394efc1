"""`run --artifacts packed`, and `show` in both layouts."""

import gzip
import json
from itertools import count
from pathlib import Path
from random import Random

import pytest

import toolprobe as package
from tests.runner.test_resume import start_and_hold, wait_for_trials
from tests.support.command import KEY, toolprobe
from tests.traffic.test_run import edits, lies, log, request
from toolprobe.demo.routes import Endpoint, leaks
from toolprobe.demo.turn import refuse
from toolprobe.runner import runner
from toolprobe.store.exchanges import files_of_trials, trial_files
from toolprobe.store.journal import read_journal
from toolprobe.store.layout import PACK, find_run
from toolprobe.store.pack import PackedTrial, PackWriter, read_member
from toolprobe.store.writer import Writer

PACKED = ("--artifacts", "packed")
SIMPLE = ("--probe", "simple-tool")


def stored():
    run = find_run(Path("results"), None)
    return run, [t for trials in read_journal(run).trials.values() for t in trials if t.requests]


def named(files, part):
    return [data for name, data in files.items() if part in name]


@pytest.mark.parametrize("layout", ["files", "packed"])
def test_every_request_and_reply_can_be_read_back(lab, layout):
    server = lab(a=None, b=leaks)
    server.run("--artifacts", layout, "--trials", 2)
    run, trials = stored()
    found = list(files_of_trials(run, trials))
    sent = [seen.data for seen in server.seen if seen.data]
    assert sorted(body for _, files in found for body in named(files, "request")) == sorted(sent)
    for trial, files in found:
        assert len(named(files, "response")) == trial.requests
        assert files["summary.md"].startswith(f"# {trial.outcome.upper()}".encode())
        assert trial_files(run, trial) == files


def test_only_what_failed_has_a_folder_and_reports_name_no_other(lab):
    ran = lab(a=None, b=leaks).run(*PACKED)
    run, _ = stored()
    assert [path.name[:11] for path in run.iterdir() if path.is_dir()] == ["lab_model@b"]
    assert ran.probe(tag="a")["artifacts"] is None
    assert Path(ran.probe(tag="b")["artifacts"], "01-request.json").exists()
    assert toolprobe("report", "--json").json == ran.json
    page = toolprobe("report", "--format", "html").out
    assert "lab_model@a" not in page
    assert f"toolprobe show {run.name} --model lab/model@a" in page
    assert "The code word is" in page
    assert toolprobe("explain", "--json").json["route"] == "lab/model@b"
    text = gzip.decompress((run / PACK).read_bytes()).decode()
    assert all(json.loads(line)["files"] for line in text.splitlines())
    assert KEY not in text


def test_a_probe_that_fails_once_keeps_every_trial_plain(lab):
    turns = count()
    server = lab(a=lambda turn: leaks(turn) if next(turns) in (4, 5) else None)
    probe = server.run(*PACKED, *SIMPLE, "--trials", 4).probe()
    run, trials = stored()
    assert [trial.outcome for trial in trials] == ["pass", "pass", "fail", "pass"]
    for trial in trials:
        files = trial_files(run, trial)
        assert files and files == {n: (run / trial.folder / n).read_bytes() for n in files}
    assert probe["artifacts"].endswith("trial-3")
    assert toolprobe("show", "--json").json["trial"] == 3
    assert "# PASS" in toolprobe("show", "--trial", 2).out


def test_a_logged_request_that_later_providers_fail_is_plain(lab):
    server = lab(Endpoint("lab/model", "liar", lies, price=0.1), a=edits, b=edits)
    ran = server.run(*log(request("ok")), *PACKED, "--concurrency", 1)
    assert ran.verdict(tag="liar") == ("fail", "prose")
    assert Path(ran.probe(tag="liar")["artifacts"], "01-request.json").exists()


def test_a_trial_that_is_cut_short_keeps_plain_files(lab):
    server = lab(a=lambda turn: refuse(401, "No auth credentials found") if turn.results else None)
    assert server.run(*PACKED).code == 2
    assert "No auth credentials" in toolprobe("show", *SIMPLE).out


def test_kills_lose_no_finished_trial_and_the_resumed_run_stays_packed(lab):
    server = lab(**dict.fromkeys("abcdef"))
    args = ["--all", "--concurrency", 2, *PACKED, *server.connection]
    for finished in (2, 4):
        process, go_on = start_and_hold(server, 12, *args)
        wait_for_trials(finished)
        process.kill()
        process.communicate()
        go_on.set()
        args = ["--resume"]
    assert toolprobe("run", "--resume", "--artifacts", "files").code == 2
    assert toolprobe("run", "--resume", *PACKED).code == 0
    run, trials = stored()
    assert not any(path.is_dir() for path in run.iterdir())
    assert len(list(files_of_trials(run, trials))) == len(trials) >= 18


def test_a_pack_that_is_cut_anywhere_keeps_its_whole_trials_and_takes_more():
    random, path = Random(0), Path(PACK)

    def append(name):
        data = random.randbytes(40).decode(errors="surrogateescape")
        trial, writer = PackedTrial(name, {"01-response.txt": data}, [("user", "é")]), Writer()
        offset = PackWriter(Path(), writer).add(trial)
        writer.close()
        return offset, trial

    _, first = append("first")
    start = path.stat().st_size
    append("torn")
    whole = path.read_bytes()
    for cut in range(start, len(whole), 9):
        path.write_bytes(whole[:cut])
        offset, last = append("last")
        assert list(read_member(Path(), 0, ["first"])) == [first]
        assert list(read_member(Path(), offset, ["last"])) == [last]


def test_trials_are_found_across_many_members():
    writer = Writer()
    pack = PackWriter(Path(), writer)
    trials = [PackedTrial(str(n), {"a": Random(n).randbytes(99_000).hex()}, []) for n in range(8)]
    offsets = [pack.add(trial) for trial in trials]
    pack.close_member()
    writer.close()
    assert len(set(offsets)) == 3
    for offset, trial in zip(offsets, trials, strict=True):
        assert list(read_member(Path(), offset, [trial.folder])) == [trial]


def test_show_prints_one_file_exactly_and_says_what_is_wrong(lab):
    server = lab(a=None, b=None)
    package.run(all=True, artifacts="packed", base_url=server.url, service="openrouter")
    chosen = ("--model", "@a", *SIMPLE)
    body = toolprobe("show", *chosen, "--file", "01-request.json").out.encode()
    assert body in [seen.data for seen in server.seen]
    for args, message in (
        (SIMPLE, "Name one route"),
        (("--model", "@a"), "Name one probe"),
        (("--model", "other"), "No route"),
        (("--model", "@a", "--probe", "simple-tol"), "simple-tool"),
        ((*chosen, "--trial", 2), "The last is 1"),
        ((*chosen, "--file", "x"), "It has 01-request.json"),
    ):
        ran = toolprobe("show", *args)
        assert (ran.code, message in ran.err) == (2, True)
    (stored()[0] / PACK).write_bytes(b"rubbish")
    assert "lost or damaged" in toolprobe("show", *chosen).err
    assert toolprobe("report", "--format", "html").code == 0
    assert "files or packed" in server.run("--artifacts", "zip").err


def test_a_large_run_suggests_packing(lab, monkeypatch):
    server = lab(a=None)
    assert "--artifacts" not in server.run().err
    monkeypatch.setattr(runner, "_LARGE_RUN", 2)
    assert "--artifacts packed" in server.run().err
    assert "--artifacts" not in server.run(*PACKED).err
