"""Counts wrong verdicts on simulated routes whose faults are known. See `docs/simulation.md`."""

import json
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import replace
from random import Random
from tempfile import TemporaryDirectory
from typing import Any
from unittest import mock

import httpx

import toolprobe
from toolprobe.demo import transport
from toolprobe.demo.model import obey
from toolprobe.demo.routes import Behaviour, Endpoint, claims_work, leaks, upstream
from toolprobe.demo.service import DemoService
from toolprobe.demo.turn import Answer, RawReply, TurnRequest, refuse
from toolprobe.transport import retries

ROUTES, FAULT_RATE, FAILURE_RATE = 200, 0.2, 0.3
_STREAM = {"content-type": "text/event-stream"}

Fault = Callable[[TurnRequest, Random], RawReply]


def _healthy_reply(turn: TurnRequest) -> RawReply:
    endpoint = Endpoint(turn.body["model"], turn.body["provider"]["only"][0])
    reply: RawReply = DemoService([endpoint]).complete(turn)
    return reply


def _ok(turn: TurnRequest, body: str) -> RawReply:
    if turn.stream:
        return RawReply(200, f"data: {body}\n\ndata: [DONE]\n\n", _STREAM)
    return RawReply(200, body)


def _reset(turn: TurnRequest, random: Random) -> RawReply:
    raise httpx.ReadError("Connection reset by peer")


def _cut(turn: TurnRequest, random: Random) -> RawReply:
    reply = _healthy_reply(turn)
    return replace(reply, body=reply.body[: int(random.random() * len(reply.body))])


def _garbled(turn: TurnRequest, random: Random) -> RawReply:
    return _ok(turn, random.choice(["<html>Bad gateway</html>", '{"choices": [{\x00\x7f', "%$#"]))


def _blank(turn: TurnRequest, random: Random) -> RawReply:
    message = {"delta" if turn.stream else "message": {"role": "assistant", "content": ""}}
    choice = {"index": 0, "finish_reason": None, **message}
    usage = {"prompt_tokens": 0, "completion_tokens": 0, "cost": 0}
    return _ok(turn, json.dumps({"choices": [choice], "usage": usage}))


FAULTS: dict[str, Fault] = {
    "429": lambda turn, random: refuse(429, "Rate limit exceeded."),
    "5xx": lambda turn, random: upstream(random.choice([500, 502, 503, 504]), "Server error"),
    "error inside a 200": lambda turn, random: _ok(turn, upstream(502, "Upstream error").body),
    "reset": _reset,
    "cut reply": _cut,
    "garbled body": _garbled,
    "blank reply": _blank,
    "opaque 400": lambda turn, random: upstream(400, "Bad request"),
    "please-retry 400": lambda turn, random: upstream(400, "internal error, please retry"),
}


def _broken_json(turn: TurnRequest) -> Answer:
    return Answer(calls=[(name, repr(given)) for name, given in obey(turn).calls])


def _announces(turn: TurnRequest) -> Answer:
    return Answer("Sure, I will look that up.")


FAILURES: dict[str, Behaviour] = {
    "broken JSON": _broken_json,
    "leaked call": leaks,
    "claims to have acted": claims_work,
    "announces the call": _announces,
}


def simulate(behaviours: Sequence[Behaviour], **options: Any) -> toolprobe.Run:
    """Runs the smoke suite in this process, on one route for each behaviour, cheapest first."""
    service = DemoService(
        Endpoint(f"sim/m{n}", f"host{n}", behaviour, price=0.1 + n / 1000)
        for n, behaviour in enumerate(behaviours)
    )
    with (
        TemporaryDirectory() as results,
        mock.patch.object(transport, "DemoService", lambda: service),
        mock.patch.object(transport, "LATENCY", 0),
        mock.patch.object(retries, "FIRST_DELAY", 0.0001),
    ):
        return toolprobe.run(demo=True, all=True, results=results, max_cost=1000, **options)


def healthy_outcomes(kinds: Sequence[str], routes: int, *, stream: bool) -> Counter[str]:
    """Counts the outcomes of healthy routes that meet these faults. Any failed probe counts."""

    def route(random: Random) -> Behaviour:
        def behaviour(turn: TurnRequest) -> RawReply | None:
            faulty = random.random() < FAULT_RATE
            return FAULTS[random.choice(kinds)](turn, random) if faulty else None

        return behaviour

    run = simulate([route(Random(f"{kinds} {stream} {n}")) for n in range(routes)], stream=stream)
    return Counter(
        "fail" if any(probe.outcome == "fail" for probe in each.probes) else each.outcome
        for each in run.routes
    )


def shortlist_among(kind: str, routes: int, wanted: int = 3) -> tuple[int, int, int]:
    """Returns the unreliable routes admitted, the healthy ones found, and the requests sent."""

    def route(random: Random) -> Behaviour:
        def behaviour(turn: TurnRequest) -> Answer | RawReply | None:
            fails = obey(turn).calls and random.random() < FAILURE_RATE
            return FAILURES[kind](turn) if fails else None

        return behaviour

    unreliable = [route(Random(f"{kind} {n}")) for n in range(routes)]
    run = simulate([*unreliable, *[obey] * wanted], shortlist=wanted)
    healthy = {f"sim/m{n}@host{n}" for n in range(routes, routes + wanted)}
    found = set(run.shortlist or ())
    return len(found - healthy), len(found & healthy), run.requests


def main() -> None:
    print(f"Simulated: {ROUTES} healthy routes, {FAULT_RATE:.0%} faults (pass/inconclusive/fail)")
    wrong = False
    for name, kinds in [*((kind, [kind]) for kind in FAULTS), ("mixed", list(FAULTS))]:
        both = [healthy_outcomes(kinds, ROUTES, stream=stream) for stream in (False, True)]
        whole, streamed = (f"{c['pass']}/{c['inconclusive']}/{c['fail']}" for c in both)
        print(f"{name:<22}whole {whole:<12}streamed {streamed}", flush=True)
        wrong |= any(counts["fail"] for counts in both)
    print(f"Simulated: --shortlist 3, after {ROUTES} routes that fail {FAILURE_RATE:.0%} of calls")
    for kind in FAILURES:
        admitted, found, requests = shortlist_among(kind, ROUTES)
        print(f"{kind:<22}{admitted} admitted, {found} healthy found, {requests} requests")
        wrong |= admitted >= ROUTES / 100
    raise SystemExit(wrong)


if __name__ == "__main__":
    main()
