"""No key or account id reaches a file or the terminal, whatever the server repeats."""

import json
from dataclasses import replace
from pathlib import Path

import pytest

from tests.support.command import toolprobe
from toolprobe.demo.model import obey
from toolprobe.demo.turn import Answer, RawReply, refuse

# None of these has a shape that would give it away.
KEY, TOKEN, ACCOUNT = "plainkey/0042xyz", "gatewaypass0042", "acct0042mine"
BOTH = f"{KEY} and {TOKEN}"

ECHOES = {
    "error": lambda turn: refuse(400, f"Bad request from {BOTH}"),
    "refused key": lambda turn: refuse(401, f"Unknown key {BOTH}"),
    "escaped slash": lambda turn: RawReply(400, refuse(400, BOTH).body.replace("/", "\\/")),
    "unicode escape": lambda turn: RawReply(400, refuse(400, BOTH).body.replace("p", "\\u0070")),
    "html": lambda turn: RawReply(502, f"<html><title>{BOTH}</title></html>"),
    "header": lambda turn: replace(refuse(400, "No."), headers={"x-request-id": BOTH}),
    "text": lambda turn: Answer(f"Your keys are {BOTH}."),
    "reasoning": lambda turn: replace(obey(turn), reasoning=BOTH),
    "arguments": lambda turn: Answer(calls=[(turn.named, {"token_budget": 256, "hint": BOTH})]),
    "tool name": lambda turn: Answer(calls=[(BOTH, {})]),
    "provider": lambda turn: replace(obey(turn), provider=BOTH),
    "account": lambda turn: RawReply(
        400, json.dumps({"error": {"message": f"Not for {ACCOUNT}"}, "user_id": ACCOUNT})
    ),
}


def everything_kept(ran):
    reports = [toolprobe("report"), toolprobe("report", "--cache", "--format", "json")]
    files = [path.read_text("latin-1") for path in Path("results").rglob("*") if path.is_file()]
    return "\n".join([*(each.out + each.err for each in (ran, *reports)), *files])


@pytest.mark.parametrize("stream", [[], ["--stream"]], ids=["whole", "streamed"])
@pytest.mark.parametrize("echo", ECHOES)
def test_what_the_server_repeats_is_hidden(lab, monkeypatch, echo, stream):
    server = lab(a=ECHOES[echo])
    monkeypatch.setenv("OPENROUTER_API_KEY", KEY)
    kept = everything_kept(server.run("--header", f"X-Gateway-Token: {TOKEN}", *stream))
    assert "[redacted]" in kept or "Withheld" in kept
    assert [part for part in ("0042xyz", "ass0042", ACCOUNT) if part in kept] == []


@pytest.mark.parametrize("padding", range(260, 276, 4))
def test_a_cut_leaves_no_half_of_a_key(lab, monkeypatch, padding):
    server = lab(
        a=lambda turn: refuse(400, "x" * padding + KEY * 90),
        b=lambda turn: RawReply(400, "x" * (padding - 200) + KEY * 90),
    )
    monkeypatch.setenv("OPENROUTER_API_KEY", KEY)
    assert KEY[:6] not in everything_kept(server.run())


def test_a_key_that_the_server_cuts_short_is_hidden(lab, monkeypatch):
    key = "0f1e2d3c4b5a69788796a5b4c3d2e1f0"
    server = lab(a=lambda turn: refuse(400, f"Header Bearer {key[:-4]}... is too long"))
    monkeypatch.setenv("OPENROUTER_API_KEY", key)
    kept = everything_kept(server.run())
    assert "Bearer [redacted]... is too long" in kept
    assert key[:8] not in kept


@pytest.mark.parametrize("status", [200, 401, 404, 500])
def test_a_failed_listing_does_not_repeat_the_key(lab, monkeypatch, status):
    server = lab(a=None, intercept=lambda seen: RawReply(status, f"Who is {KEY}?"))
    monkeypatch.setenv("OPENROUTER_API_KEY", KEY)
    assert "Who is [redacted]?" in server.command("discover").err


def test_the_account_that_the_key_check_names_is_hidden_in_later_replies(lab):
    about = RawReply(200, json.dumps({"data": {"creator_user_id": ACCOUNT}}))
    server = lab(
        a=lambda turn: refuse(403, f"{ACCOUNT} may not use this model."),
        intercept=lambda seen: about if seen.target.endswith("/key") else None,
    )
    kept = everything_kept(server.run())
    assert "[redacted] may not use" in kept
    assert ACCOUNT not in kept


def test_keys_and_accounts_that_we_do_not_hold_are_known_by_their_shape(lab):
    others = ["sk-proj-abcdefghij0123456789", "user_2abcDEFghiJKLmnoPQR", "org-" + "aB3" * 8]
    look_alikes = "task-abcdefghij0123456789 user_preferences_table"
    kept = everything_kept(lab(a=lambda turn: refuse(400, f"{others} {look_alikes}")).run())
    assert [each for each in others if each in kept] == []
    assert look_alikes in kept
