"""A run waits out trouble that concerns all its routes, and makes no trouble of its own."""

import json
import socket
import time
from itertools import count

import pytest

from tests.support.command import toolprobe
from tests.support.server import Reset
from toolprobe.demo.routes import Endpoint
from toolprobe.demo.turn import RawReply, refuse
from toolprobe.transport import pauses
from toolprobe.transport.throttle import Throttle

GEMINI = [{"error": {"code": 429, "message": "Quota", "details": [{"retryDelay": "41.5s"}]}}]


def in_flight(wait):
    return refuse(402, "Too much in flight", wait, limit_source="openrouter_in_flight_budget")


def routes(number=12):
    return [Endpoint("lab/model", f"host{n}", price=10) for n in range(number)]


def during(requests, trouble):
    """Answers the paid requests that have these numbers with `trouble`."""
    sent = count()
    return lambda seen: trouble if seen.method == "POST" and next(sent) in requests else None


@pytest.fixture
def slept(monkeypatch):
    """The waits, which are noted instead of slept."""
    noted = []

    async def sleep(self, seconds):
        noted.append(seconds)

    monkeypatch.setattr(Throttle, "sleep", sleep)
    return noted


def test_a_long_account_wide_wait_is_counted_down(lab, slept):
    ran = lab(*routes(3), intercept=during([4], in_flight(120))).run()
    assert (ran.code, sum(slept)) == (0, pytest.approx(120, abs=1))
    assert "again in 120 s" in ran.err
    assert "again in 15 s" in ran.err


def test_no_route_is_sent_anything_during_the_wait(lab):
    def intercept(seen):
        times.extend([time.monotonic()] * (seen.method == "POST"))
        return refuses(seen)

    times, refuses = [], during([1], in_flight(0.3))
    assert lab(*routes(3), intercept=intercept).run("--concurrency", 1).code == 0
    assert times[2] - times[1] >= 0.29


def test_a_wait_beyond_the_limit_stops_the_run_ready_to_resume(lab, slept):
    server = lab(*routes(), intercept=during([0], in_flight(3600)))
    ran = server.run("--concurrency", 1)
    assert (ran.code, len(server.posts()), slept) == (3, 1, [])
    assert "to wait over 600 s" in ran.out
    assert toolprobe("run", "--resume").code == 0


@pytest.mark.parametrize("body", [GEMINI, GEMINI[0]], ids=["in a list", "bare"])
def test_gemini_s_wait_is_read_from_the_body(lab, slept, body):
    server = lab(a=None, intercept=during([1], RawReply(429, json.dumps(body))))
    assert toolprobe("run", "--base-url", server.url).code == 0
    assert sum(slept) == pytest.approx(41.5, abs=1)


@pytest.mark.parametrize("trouble", [Reset(), RawReply(502, "<html>Bad gateway</html>")])
def test_an_outage_is_not_counted_against_the_routes(lab, monkeypatch, trouble):
    monkeypatch.setattr(pauses, "MAX_CHECK_DELAY", 0.001)
    monkeypatch.setattr(pauses, "MAX_OUTAGE", 60)
    ran = lab(*routes(4), intercept=during(range(12, 52), trouble)).run("--max-cost", 10)
    assert (ran.code, ran.json["requests"]) == (0, 4 * 7 + 40)
    # A request that reached the service before its connection broke may have been billed.
    assert (ran.json["unconfirmed_usd"] > 0) == isinstance(trouble, Reset)


def test_a_long_outage_stops_the_run_with_money_left_to_resume(lab, monkeypatch):
    monkeypatch.setattr(pauses, "MAX_OUTAGE", 0.6)
    server = lab(*routes(30), intercept=during(range(40, 10**6), Reset()))
    ran = server.run("--concurrency", 4)
    assert (ran.code, ran.json["complete"]) == (3, False)
    assert "stopped after an outage" in ran.out
    assert len(server.posts()) < 65
    server.intercept = None
    assert toolprobe("run", "--resume").code == 0


def test_requests_that_could_not_connect_hold_no_money(lab, monkeypatch):
    def connect(self, address):
        if next(attempts) < 8:
            raise ConnectionRefusedError
        return really_connect(self, address)

    def cut_the_network(seen):
        if seen.method == "POST" and len(server.posts()) == 1:
            monkeypatch.setattr(socket.socket, "connect", connect)
            return RawReply(503, "{}", {"connection": "close"})
        return None

    monkeypatch.setattr(pauses, "MAX_CHECK_DELAY", 0.001)
    attempts, really_connect = count(), socket.socket.connect
    server = lab(a=None, intercept=cut_the_network)
    ran = server.run()
    assert next(attempts) > 8
    assert (ran.code, ran.json["unconfirmed_usd"]) == (0, 0)


def test_one_provider_that_breaks_connections_is_no_outage(lab):
    broken = [Endpoint(f"lab/m{n}", "broken", lambda _: Reset()) for n in range(4)]
    ran = lab(*broken, *routes(3)).run()
    assert "outage" not in ran.out
    assert [r["outcome"] for r in ran.json["routes"]].count("pass") == 3


@pytest.mark.parametrize("concurrency", [[], ["--concurrency", 8]], ids=["by default", "if asked"])
def test_a_server_with_one_slot_is_not_timed_out_by_our_own_queue(lab, concurrency):
    def one_slot(seen):
        """Each reply takes 0.1 s of the slot, after the requests that are ahead of it."""
        server.latency = 0.1 * (server.in_flight + 1)

    server = lab(*(Endpoint(f"lab/m{n}", "local") for n in range(8)), intercept=one_slot)
    limits = ["--probe", "simple-tool", "--timeout", 0.6, *concurrency]
    ran = toolprobe("run", "--all", "--base-url", server.url, *limits)
    assert ran.code == 0
    assert (server.most_in_flight > 1) == bool(concurrency)
