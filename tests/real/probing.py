"""Runs suites on a real server, keeps the results in .real/, and audits them against the SDKs."""

import json
import re
import shutil
from pathlib import Path

from tests.real.servers import MODEL, REAL
from tests.support.command import toolprobe
from tests.support.sdks import ASK, as_the_sdk_has
from tests.support.server import Server
from toolprobe.demo.turn import RawReply
from toolprobe.dialects import DIALECTS
from toolprobe.dialects.decoder import decode

# What a model this small does at times, on any server. None of these blames the wire.
SLIPS = ("result-ignored", "schema-mismatch", "wrong-arguments", "wrong-tool", "prose", "loop")

FUZZ = ("fuzz", "--cases", 8)
"""This model fails most cases, and shrinking each takes over a minute."""

_CONTENT_TYPES = {".sse": "text/event-stream"}


def probe(server, url, suite, *args, model=MODEL, modes=("chat",)):
    """The audited run, kept under .real/results/SERVER/SUITE for tests.real.matrix."""
    results = REAL / "results" / server / suite / "_".join(modes)
    shutil.rmtree(results, ignore_errors=True)
    where = ["--base-url", url, "--model", model, "--timeout", 600, "--results", results]
    ran = toolprobe("run", suite, *args, *where, *(f"--mode={mode}" for mode in modes), "--json")
    assert ran.code in (0, 1), ran.err
    assert audit(ran.json) > 0
    return ran


def audit(report):
    """Plays each reply with status 200 to the official SDK, and returns how many there were."""
    count, playing = 0, []
    with Server([], intercept=lambda _: playing.pop()) as server:
        for dialect, path in _replies(report):
            body = json.loads(path.with_name(f"{path.name[:2]}-request.json").read_bytes())
            kind = _CONTENT_TYPES.get(path.suffix, "application/json")
            playing[:] = [RawReply(200, path.read_bytes().decode(), {"content-type": kind})]
            ours = decode(DIALECTS[dialect], path.read_bytes(), 200)
            try:
                calls, text, *_ = ASK[dialect](server.url, body, body.get("stream"))
            except Exception as error:
                noticed = ours.error or ours.stream_faults or ours.stop == "length" or ours.notes
                assert noticed, (path, error)
            else:
                assert (calls, text or "") == (as_the_sdk_has(dialect, ours.calls), ours.text), path
            count += 1
    return count


def _replies(report):
    for route in report["routes"]:
        for folder in (Path(each["artifacts"]) for each in route["probes"] if each["artifacts"]):
            summary = (folder / "summary.md").read_text()
            for name in re.findall(r"^ +(\d\d-response\.\w+): .*HTTP 200", summary, re.MULTILINE):
                yield route["dialect"], folder / name


def causes(route):
    return {each["probe"]: each["cause"] for each in route["probes"]}


def check_smoke(ran, modes):
    """The first call arrives whole and its result is taken back, whatever the model then says."""
    assert len(ran.json["routes"]) == modes
    for found in map(causes, ran.json["routes"]):
        assert found["simple-tool"] in (None, "result-ignored")
        assert set(found.values()) <= {None, "earlier-stage", *SLIPS}


def check_fuzz(ran):
    """Each finding has a repro. Every server stops calling tools if the answer has a schema."""
    assert ran.verdict("fuzz/plain") == ("pass", None)
    findings = [each for each in ran.route()["probes"] if each["outcome"] == "fail"]
    assert all(each["trigger"] and Path(each["repro"]).is_file() for each in findings)
    assert "a JSON schema for the answer" in [each["trigger"] for each in findings]


def next_step(*args):
    """What the terminal shows for a failure, on one line."""
    return " ".join(toolprobe("run", *args).out.split())
