"""Output in terminals, pipes and odd encodings."""

import json
import os
import re
import shlex
from contextlib import suppress
from pathlib import Path

import pytest

from tests.support import faults as f
from tests.support.command import spawn, toolprobe
from toolprobe.demo.routes import Endpoint, claims_work, leaks
from toolprobe.demo.turn import Answer, refuse
from toolprobe.reports.page import Page

HOSTILE = "[bold]A[/x]\x1b[2J\x1b]0;title\x07\x9b31m\r\u202e\x08 end"
CONTROLS = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202e]")
COLOUR = re.compile(r"\x1b\[(?:\d+;)*3\d[;m]")


def in_a_terminal(*args, **env):
    """The exit code, and all that a terminal was sent."""
    ours, theirs = pytest.importorskip("pty").openpty()
    with spawn(*args, stdout=theirs, stderr=theirs, env={"TERM": "xterm"} | env) as process:
        os.close(theirs)
        shown = b""
        with suppress(OSError):  # how Linux says that the other end has closed
            while chunk := os.read(ours, 65536):
                shown += chunk
        os.close(ours)
    return process.returncode, shown.decode()


def test_what_a_server_says_cannot_steer_the_terminal(lab):
    server = lab(
        Endpoint("lab/model", f"tag{HOSTILE}", leaks),
        text=lambda turn: Answer(HOSTILE),
        name=lambda turn: Answer(calls=[(HOSTILE, {})]),
        error=lambda turn: refuse(400, HOSTILE),
    )
    shown = [server.command("run", "--all"), toolprobe("report"), toolprobe("report", "--cache")]
    shown += [server.command("discover"), server.command("discover", "--provider", "nobody")]
    server.intercept = lambda seen: refuse(400, HOSTILE)
    shown.append(server.command("discover"))
    summaries = [path.read_bytes().decode() for path in Path("results").rglob("summary.md")]
    for text in [*(ran.out + ran.err for ran in shown), *summaries]:
        assert "[bold]A[/x]\\x1b[2J" in text
        assert CONTROLS.findall(text) == []


def test_a_terminal_gets_colour_and_a_progress_bar_that_cleans_up(lab):
    code, shown = in_a_terminal("run", "--all", *lab(a=None, b=leaks).connection)
    assert code == 1
    assert "━" in shown
    assert "2/2 routes" in shown
    assert "\x1b[32mPASS" in shown
    assert shown.rindex("\x1b[?25h") > shown.rindex("\x1b[?25l")  # the cursor is back


def test_no_color_and_an_ascii_terminal_are_respected(lab):
    server = lab(a=None, b=lambda turn: Answer("Désolé 😀"))
    env = {"NO_COLOR": "1", "PYTHONIOENCODING": "ascii"}
    code, shown = in_a_terminal("run", "--all", *server.connection, **env)
    assert code == 1
    assert shown.isascii()
    assert not COLOUR.search(shown)
    assert "D\\xe9sol\\xe9" in shown
    assert "PASS  lab/model@a  with reasoning off" in shown


def test_a_pipe_gets_plain_data_with_progress_apart(lab):
    ran = lab(a=None, b=leaks).command("run", "--all")
    assert "\x1b" not in ran.out + ran.err
    assert "Expected cost" in ran.err
    assert "Expected cost" not in ran.out


@pytest.mark.parametrize("closed", [["stdout"], ["stdout", "stderr"]])
def test_a_reader_that_has_gone_changes_neither_the_run_nor_its_exit_code(lab, closed):
    reader, writer = os.pipe()
    os.close(reader)
    with spawn("run", *lab(a=None).connection, **dict.fromkeys(closed, writer)) as process:
        os.close(writer)
        _, err = process.communicate(timeout=60)
    assert process.returncode == 0
    assert "Error" not in (err or "")
    assert toolprobe("report", "--format", "json").json["complete"]


def suggested(shown, title):
    """The command under a title, as a shell would read it."""
    lines = shown.replace("\\\n", "").partition(f"{title}:")[2].strip()
    return shlex.split(lines.splitlines()[0])[1:]


def fits(shown):
    """Whether a summary is at most 40 lines, explains each cause once and ends with the verdict."""
    causes = re.findall(r"^  Cause +([\w-]+)", shown, re.M)
    ends = re.search(r"^(Accepted|Not accepted)[^:\n]*:[^:]*\Z", shown, re.M)
    return len(shown.splitlines()) <= 40 and len(causes) == len(set(causes)) and bool(ends)


def test_the_demo_fits_at_any_width_and_gives_the_next_command(monkeypatch):
    ran = toolprobe("run", "--demo")
    assert fits(ran.out) and len((ran.out + ran.err).splitlines()) <= 50
    assert len(re.findall(r"^[A-Z ]{12}  \S+@", ran.out, re.M)) >= 14
    assert toolprobe(*suggested(ran.out, "To use the routes that work")).code == 0
    for columns in ("40", "60", "200"):
        monkeypatch.setenv("COLUMNS", columns)
        assert fits(toolprobe("report").out)


def test_sections_that_cannot_fit_are_cut_before_the_last_one():
    page = Page()
    sections = {
        "long": lambda draft, level: draft.text("word " * 200),
        "last": lambda draft, level: draft.line("verdict"),
    }
    page.fit(sections, ["long"], 3)
    assert [line[:7] for line in str(page).splitlines()] == ["word wo", "word wo", "verdict"]


def test_thirty_two_routes_with_two_causes_fit(lab):
    routes = {f"host{n:02}": (leaks, claims_work, None, None)[n % 4] for n in range(32)}
    shown = lab(**routes).command("run", "--all").out
    assert fits(shown)
    assert shown.startswith("FAIL  8 routes") and "by cause: leaked-call (8), prose (8)." in shown
    assert toolprobe(*suggested(shown, "To use the routes that work")).code == 0


def test_a_sweep_with_many_causes_fits(lab):
    faults = [leaks, claims_work, f.says(), f.says(stop="calls"), f.each_string(str.upper)]
    faults += [f.forgets, f.answering(f.says("Fine.")), f.refuses("Blocked by your data policy")]
    endpoints = [
        Endpoint(f"vendor/model-{n // 3}-instruct", f"provider{n % 3}", [*faults, f.obeys()][n % 9])
        for n in range(90)
    ]
    shown = lab(*endpoints).command("run", "--all", "--probe", "simple-tool").out
    assert fits(shown)
    assert "Routes by cause" in shown
    assert toolprobe(*suggested(shown, "For the full report")).code == 0


def test_a_profile_groups_probes_by_family_and_repeats_only_the_failures(lab):
    server = lab(a=f.each_string(str.strip))
    shown = server.command("run", "conformance", "--all", "--probe", "[sn]*").out
    assert re.search(r"string +4/5  whitespace \(wrong-arguments\)", shown)
    assert re.search(r"name +10/10\n", shown)
    assert "string/whitespace, seen once" in shown
    again = toolprobe(*suggested(shown, "To repeat only the failed probes"), "--json")
    assert [(p["probe"], p["trials"]) for p in again.route()["probes"]] == [
        ("string/whitespace", 5)
    ]
    assert "seen once" not in toolprobe("report").out


def test_repeating_failures_keeps_the_known_good_routes_that_it_selects(lab):
    server = lab(a=claims_work, b=claims_work, c=None)
    Path("tools.json").write_text('[{"name": "look", "parameters": {"type": "object"}}]')
    flags = ["--all", "--tools", "tools.json", "--informational", "look"]
    shown = server.command("run", *flags, "--known-good", "*@a", "--known-good", "*@c").out
    again = toolprobe(*suggested(shown, "To repeat only the failed probes"), "--json")
    assert {r["provider"]: r["outcome"] for r in again.json["routes"]} == {"a": "fail", "b": "pass"}


def test_a_cause_says_on_how_many_of_its_routes_it_is_only_informational():
    shown = toolprobe("run", "--demo", "--model", "*@pico").out
    assert "FAIL  2 routes, only informational on 1 of them" in shown


def test_a_sweep_against_a_baseline_fits(lab):
    faults = [leaks, claims_work, f.says(), f.forgets, f.refuses("Blocked by your data policy")]
    behaviours = [*faults, *[f.obeys()] * 7]
    now = {"shift": 0}

    def behaviour(n):
        return lambda turn: behaviours[(n + now["shift"] * (n // 12)) % 12](turn)

    server = lab(
        *(Endpoint(f"vendor/model-{n // 3}", f"host{n % 3}", behaviour(n)) for n in range(96))
    )
    Path("base.json").write_text(server.run("--probe", "simple-tool").out)
    now["shift"] = 1
    shown = server.command("run", "--baseline", "base.json").out
    assert "Regressions:" in shown and "Known failures:" in shown
    assert fits(shown)


def test_a_route_that_failed_every_informational_probe_is_not_said_to_work():
    ran = toolprobe("run", "--demo", "--model", "pico/chatty-3b", "--informational", "*")
    assert (ran.code, "toolprobe pick" in ran.out) == (0, False)
    assert "no route to recommend" in toolprobe("report", "--format", "html").out


def test_commands_that_cover_many_probes_stay_short(lab):
    tools = [{"name": f"look_{n}", "parameters": {"type": "object"}} for n in range(12)]
    Path("tools.json").write_text(json.dumps(tools))
    server = lab(a=None, b=claims_work)
    server.command("run", "--model", "*@b", "--tools", "tools.json")
    repeat = suggested(toolprobe("report", "--model", "*").out, "To repeat only the failed probes")
    assert (repeat.count("--probe"), "tool/*" in repeat) == (1, True)
    narrowed = ["run", "--model", "*@a", "--tools", "tools.json", "--probe", "*_*"]
    pick = suggested(server.command(*narrowed).out, "To use the routes that work")
    assert pick.count("--needs") == 1
    server.command(*narrowed)
    answer = toolprobe(*pick, "--json").json
    assert answer["routes"] == ["lab/model@a"] and "and 9 more" in answer["reason"]


def test_a_baseline_of_a_whole_suite_does_not_name_each_probe(lab):
    server = lab(a=None)
    Path("base.json").write_text(server.run().out)
    shown = server.command("run", "--baseline", "base.json").out
    assert "toolprobe pick" in shown and "--needs" not in shown and "--probe" not in shown


@pytest.mark.parametrize("view", [[], ["--cache"], ["--against", "RUN"]])
def test_a_mistyped_route_is_an_error_even_beside_a_good_one(lab, view):
    run = lab(a=None).run().json["run"]
    view = [word.replace("RUN", run) for word in view]
    ran = toolprobe("report", *view, "--model", "lab/model", "--model", "lab/modle")
    assert ran.code == 2 and "matches 'lab/modle'. Nearest: lab/model@a" in ran.err
