"""The secrets in a run that an earlier release stored are not printed."""

import json
import re
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from tests.support import faults as f
from tests.support.command import ROOT, toolprobe
from tests.traffic.test_run import edits, log, request, run

PASSWORD = "Xk29vLq8Tz"


@pytest.mark.parametrize(
    "command",
    [
        ["show", "--model", "lab/model@echo"],
        ["report"],
        ["run", "--resume", "--json", "--base-url"],
        ["report", "--json"],
        ["report", "--cache", "--json"],
        ["report", "--format", "html", "--with-conversation"],
    ],
)
def test_a_stored_secret_is_printed_only_if_the_user_kept_it(lab, command):
    server = lab(echo=f.says(f"It is “{PASSWORD}”."), a=edits, b=edits)
    run(server, *log(request(f"postgres://app:{PASSWORD}@db/app")), "--keep-secrets")
    command = [*command, server.url] if "--resume" in command else command
    assert PASSWORD in toolprobe(*command).out
    (journal,) = Path("results").rglob("run.jsonl")
    journal.write_text(journal.read_text().replace("--keep-secrets", "--all"))
    printed = toolprobe(*command).out
    assert re.search(r"It is (“|\\u201c)facade", printed)
    assert PASSWORD not in printed


@pytest.mark.parametrize("runs_are_kept", [True, False])
def test_an_earlier_releases_cache_prints_no_secret(runs_are_kept):
    shutil.copytree(ROOT / "tests/formats/2/results", "results")
    extra = json.dumps({"jwt": PASSWORD * 2})
    with closing(sqlite3.connect("results/cache.sqlite")) as cache, cache:
        cache.execute("UPDATE verdicts SET extra_body = ?", [extra])
        said = f"Wrote: postgres://app:{PASSWORD}@db/app"
        cache.execute("UPDATE verdicts SET detail = ? WHERE probe GLOB 'traffic/*'", [said])
    for journal in Path("results").rglob("run.jsonl"):
        header, plan, *trials = journal.read_text().splitlines()
        stored = json.loads(plan)
        stored["plan"]["mode"]["extra_body"] = extra
        journal.write_text("\n".join([header, json.dumps(stored), *trials, ""]))
    if not runs_are_kept:
        shutil.rmtree("results/runs")
    printed = toolprobe("report", "--cache", "--demo", "--json").out
    assert ('"jwt"' in printed, PASSWORD in printed) == (True, False)
    assert PASSWORD not in toolprobe("history", "--demo", "--json").out
