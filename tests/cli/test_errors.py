"""Missing keys, absent servers, busy routes and interruptions."""

import signal
import socket
import threading
import time
from email.utils import formatdate
from pathlib import Path

import pytest

from tests.support.command import interrupt, toolprobe
from tests.support.server import Endless, Reset
from toolprobe.demo.turn import RawReply, refuse
from toolprobe.transport.client import Response
from toolprobe.transport.throttle import Throttle

PAGE = "<!DOCTYPE html><html><head><title>Sign in</title></head><body>Hello</body></html>"
IN_FLIGHT = refuse(402, "Too much in flight.", wait=7, limit_source="openrouter_in_flight_budget")


def message(ran, code=2):
    """The one line that a command which could not run ends with."""
    assert (ran.code, ran.out, ran.err.count("Error: ")) == (code, "", 1)
    return ran.err.splitlines()[-1]


@pytest.fixture
def rests(monkeypatch):
    """The backoffs, which are noted instead of slept."""
    noted = []

    async def sleep(self, seconds):
        noted.append(seconds)

    monkeypatch.setattr(Throttle, "sleep", sleep)
    return noted


def test_a_missing_key_is_named_before_anything_is_sent(lab, monkeypatch):
    server = lab(a=None)
    monkeypatch.delenv("OPENROUTER_API_KEY")
    assert "set OPENROUTER_API_KEY" in message(server.run())
    assert "set TEAM_KEY" in message(server.run("--api-key-env", "TEAM_KEY"))
    assert server.seen == []


@pytest.mark.parametrize("path", ["/key", "/completions"])
def test_a_refused_key_stops_the_run_and_loses_no_verdict(lab, path):
    server = lab(a=None)
    server.run()
    before = toolprobe("report", "--cache", "--format", "json").json
    server.intercept = lambda seen: refuse(401, "Expired") if seen.target.endswith(path) else None
    assert "refused the key (HTTP 401: Expired). Check OPENROUTER_API_KEY." in message(server.run())
    assert toolprobe("report", "--cache", "--format", "json").json == before


@pytest.mark.parametrize(
    ("args", "advice"),
    [([], "Set TOOLPROBE_API_KEY"), (["--header", "X-Api-Key: old"], "Check your X-Api-Key")],
)
def test_a_server_that_wants_a_key_names_where_it_comes_from(lab, args, advice):
    server = lab(intercept=lambda seen: refuse(401, "Who are you?"))
    assert advice in message(toolprobe("run", "--base-url", server.url, *args))


@pytest.mark.parametrize("command", ["discover", "run"])
def test_a_server_that_is_not_there(command):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{closed.getsockname()[1]}/v1"
        said = message(toolprobe(command, "--base-url", url))
    assert f"{url}/models: Cannot connect: Connection refused. Is the server running" in said


@pytest.mark.parametrize("args", [["discover"], ["run", "--model", "lab/model"]])
def test_a_base_url_without_its_v1_is_corrected(lab, args):
    server = lab(a=None)
    ran = toolprobe(*args, "--base-url", server.url.removesuffix("/v1"))
    assert message(ran).endswith(f"Use --base-url {server.url}")


@pytest.mark.parametrize("command", ["discover", "run"])
@pytest.mark.parametrize(
    ("raw", "code", "said"),
    [
        (RawReply(200, PAGE), 2, 'an HTML page titled "Sign in"). Check --base-url'),
        (RawReply(403, PAGE), 2, "HTTP 403: an HTML page"),
        (RawReply(200, ""), 2, "an empty body"),
        (RawReply(200, '{"models": []}'), 2, "no `data` list"),
        (RawReply(302, "", {"location": "/login"}), 2, "redirects to /login"),
        (RawReply(502, PAGE), 3, "Try again later"),
        (Reset(), 3, "The connection broke"),
    ],
)
def test_a_listing_that_is_not_one(lab, command, raw, code, said):
    assert said in message(lab(intercept=lambda seen: raw).command(command), code)


def test_html_in_place_of_a_reply_is_no_verdict(lab):
    ran = lab(a=lambda turn: RawReply(200, PAGE)).run()
    assert (ran.code, ran.verdict()) == (3, ("inconclusive", "unavailable"))
    assert "an HTML page" in ran.probe()["detail"]


@pytest.mark.parametrize("folder", ["taken", "taken/below", "~no-such-user/results"])
def test_an_unwritable_results_folder_is_found_before_anything_is_paid(lab, folder):
    Path("taken").write_text("mine")
    server = lab(a=None)
    assert folder in message(server.run("--results", folder))
    assert (server.posts(), Path("taken").read_text()) == ([], "mine")


@pytest.mark.parametrize("busy", [refuse(429, "Wait.", 7), refuse(503, "Wait.", 7), IN_FLIGHT])
def test_a_busy_route_is_asked_again_after_the_time_that_it_names(lab, rests, busy):
    replies = [busy]
    ran = lab(a=lambda turn: replies.pop() if replies else None).run()
    assert (ran.code, ran.json["requests"], ran.probe()["retried"]) == (0, 8, False)
    assert rests[0] == pytest.approx(7, abs=1)


@pytest.mark.parametrize(
    ("raw", "cause", "most"),
    [
        (refuse(429, "Wait."), "rate-limited", 5),
        (refuse(429, "Wait.", wait=3600), "rate-limited", 1),
        (IN_FLIGHT, "rate-limited", 5),
        (refuse(402, "Insufficient credits"), "account", 1),
    ],
)
def test_a_route_that_stays_busy_is_given_up_on(lab, rests, raw, cause, most):
    ran = lab(a=lambda turn: raw).run()
    assert (ran.code, ran.verdict()) == (3, ("inconclusive", cause))
    assert ran.json["requests"] <= most
    assert sum(rests) < 30


def test_retry_after_may_be_a_date_or_nonsense(monkeypatch):
    monkeypatch.setattr(time, "time", lambda: 1e9)
    waits = {"2.5": 2.5, formatdate(1e9 + 9, usegmt=True): 9, formatdate(0, usegmt=True): 0}
    for value, seconds in (waits | dict.fromkeys(["soon", "-1", "nan", ""])).items():
        assert Response(429, {"retry-after": value}, b"", 0, None).retry_after == seconds


def test_the_deadline_covers_a_reply_that_trickles(lab):
    ran = lab(a=lambda turn: Endless(body=" ")).run("--timeout", 0.1)
    assert ran.verdict() == ("inconclusive", "timeout")


@pytest.mark.parametrize(
    ("stop", "on_ctrl_c"),
    [(signal.SIGINT, signal.SIG_DFL), (signal.SIGTERM, signal.SIG_IGN)],
    ids=["Ctrl-C", "SIGTERM to a background job"],
)
def test_an_interruption_keeps_what_finished(lab, stop, on_ctrl_c):
    stalled = threading.Event()

    def stalls_on_the_second_probe(turn):
        if "get_file_metadata" not in turn.tools:
            return None
        stalled.set()
        return Endless()

    server = lab(a=stalls_on_the_second_probe)
    ran = interrupt(stalled, stop, "run", "--json", *server.connection, on_ctrl_c=on_ctrl_c)
    assert ran.code == 130
    assert "What finished is stored" in ran.err
    assert "Traceback" not in ran.err
    stored = toolprobe("report", "--format", "json")
    assert stored.json == ran.json
    assert (stored.json["complete"], stored.verdict()) == (False, ("pass", None))
    assert "simple-tool" in toolprobe("report", "--cache").out
