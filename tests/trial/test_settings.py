"""The user's temperature, extra body and reasoning level, from the request to the stored run."""

import json
import shlex
from pathlib import Path

import pytest

import toolprobe as api
from tests.support.command import toolprobe
from tests.support.faults import DIALECTS, FIRST, causes
from tests.support.lab import MODEL
from toolprobe.demo.routes import USUAL, Endpoint
from toolprobe.demo.turn import refuse
from toolprobe.dialects.extra_body import stored_form

EXTRA = {"chat_template_kwargs": {"tools_in_user_message": False}, "provider": {"zdr": True}}
BOTH = ("--temperature", 0.6, "--extra-body", json.dumps(EXTRA))


def refuses(key, message="Bad request"):
    return lambda turn: refuse(400, message) if key in turn.body else None


@pytest.mark.parametrize("dialect", DIALECTS)
def test_the_settings_go_into_every_request_and_leave_the_pin(lab, dialect):
    server = lab(a=None)
    ran = server.run("--dialect", dialect, *BOTH)
    assert (ran.code, ran.json["temperature"], ran.json["extra_body"]) == (0, 0.6, EXTRA)
    for body in server.posts():
        assert body["temperature"] == 0.6
        assert body["chat_template_kwargs"] == EXTRA["chat_template_kwargs"]
        assert (body["provider"]["only"], body["provider"]["zdr"]) == (["a"], True)


@pytest.mark.parametrize(
    ("given", "words"),
    [
        ("{top_p: 1}", "is not JSON"),
        ("", "is not JSON"),
        ('{"top_p": 1e999}', "is not JSON"),
        ("[1]", "must be a JSON object"),
        ("@missing.json", "Cannot read missing.json"),
        ('{"model": "other"}', "`model`"),
        ('{"messages": []}', "`messages`"),
        ('{"tools": null}', "`tools`"),
        ('{"max_tokens": 99999}', "`max_tokens`"),
        ('{"n": 8}', "`n`"),
        ('{"provider": null}', "`provider`"),
        ('{"provider": {"allow_fallbacks": true}}', "`provider.allow_fallbacks`"),
        ('{"reasoning": {"effort": "low"}}', "both set"),
    ],
)
def test_a_bad_extra_body_is_refused_with_its_reason(given, words):
    ran = toolprobe("run", "--demo", "--reasoning", "high", "--extra-body", given)
    assert ran.code == 2
    assert words in " ".join(ran.err.split())


def test_traffic_refuses_even_a_temperature_of_zero():
    assert "logged" in toolprobe("run", "--demo", "--traffic", "log", "--temperature", 0).err


def test_the_python_api_takes_a_mapping():
    options = {"demo": True, "temperature": 1, "extra_body": {"user_tier": "gold"}}
    assert api.run(model="acme/*", probe="simple-tool", **options).extra_body == {
        "user_tier": "gold"
    }
    assert api.pick(demo=True).request["user_tier"] == "gold"


@pytest.mark.parametrize(
    ("key", "message", "named"),
    [
        ("temperature", "temperature is not supported", "--temperature 0.6"),
        ("chat_template_kwargs", "Bad request", "`chat_template_kwargs` in --extra-body"),
        ("reasoning", "Unknown field: reasoning", "--reasoning none"),
    ],
)
def test_a_refused_setting_fails_and_is_named(lab, key, message, named):
    server = lab(
        picky=refuses(key, message), broken=refuses("model"), tools=refuses("tools"), a=None
    )
    ran = server.run(*FIRST, *BOTH, "--reasoning", "none")
    assert causes(ran) == {
        "picky": "request-unsupported",
        "broken": "request-rejected",
        "tools": "tools-unsupported",
        "a": "pass",
    }
    assert ran.probe(tag="picky")["detail"].startswith(f"The route refuses {named}. ")
    assert all(body["provider"]["zdr"] for body in server.posts())


def test_explain_finds_the_refused_setting(lab):
    lab(a=refuses("chat_template_kwargs")).run(*FIRST, *BOTH)
    fix = toolprobe("explain", "--json").json["fixes"][0]
    assert fix["change"] == "drop-setting"
    assert "chat_template_kwargs" in fix["detail"]


@pytest.mark.parametrize("setting", [("--temperature", 1), ("--extra-body", '{"top_k": 5}')])
def test_an_endpoint_that_does_not_list_a_setting_is_not_asked(lab, setting):
    server = lab(Endpoint(MODEL, "bare", parameters=("tools", "max_tokens")))
    assert server.run(*FIRST, *setting).verdict() == ("skipped", "not-applicable")
    assert not server.posts()


def test_reasoning_in_the_extra_body_is_left_alone_and_given_room(lab):
    server = lab(a=None)
    ran = server.run(*FIRST, "--extra-body", '{"reasoning": {"max_tokens": 3000}}')
    assert ran.probe()["help"] == ["forcing"]
    assert server.posts()[0]["reasoning"] == {"max_tokens": 3000}
    assert server.posts()[0]["max_tokens"] > 3000


def test_a_baseline_brings_its_settings_and_refuses_others(lab):
    server = lab(a=None)
    Path("base.json").write_text(server.run(*FIRST, *BOTH).out)
    again = server.run("--baseline", "base.json")
    assert (again.code, again.json["temperature"], again.json["extra_body"]) == (0, 0.6, EXTRA)
    assert server.run("--baseline", "base.json", "--temperature", 1).code == 2


def test_a_secret_is_sent_and_never_stored(lab):
    server = lab(a=None)
    Path("extra.json").write_text('{"vendor": {"api_key": "open-sesame"}, "eos_token": "<|end|>"}')
    stopped = server.run(*FIRST, "--extra-body", "@extra.json", "--max-cost", 0)
    assert stopped.json["extra_body"] == {
        "vendor": {"api_key": "[redacted]"},
        "eos_token": "<|end|>",
    }
    resume = ("run", "--resume", "--max-cost", 1)
    assert "--extra-body" in toolprobe(*resume).err
    assert toolprobe(*resume, "--extra-body", '{"a": 1}').code == 2
    assert toolprobe(*resume, "--extra-body", "@extra.json").code == 0
    assert {body["vendor"]["api_key"] for body in server.posts()} == {"open-sesame"}
    assert any("held a secret" in each for each in toolprobe("pick", "--json").json["caveats"])
    files = [path for path in Path("results").rglob("*") if path.is_file()]
    assert not any(b"sesame" in path.read_bytes() for path in files)


def test_pick_uses_the_latest_settings_unless_it_is_given_others(lab):
    server = lab(a=None)
    server.run(*FIRST, "--temperature", 1)
    server.run(*FIRST, *BOTH)
    latest = toolprobe("pick", "--json").json
    assert (latest["request"]["temperature"], latest["candidates"][0]["trials"]) == (0.6, 1)
    assert latest["request"]["provider"].items() >= {"zdr": True, "only": ["a"]}.items()
    command = shlex.split(latest["caveats"][0].partition(" run: ")[2])
    assert toolprobe(*command[1:], "--json").json["extra_body"] == EXTRA
    earlier = toolprobe("pick", "--temperature", 1, "--json").json["request"]
    assert earlier["temperature"] == 1
    assert "chat_template_kwargs" not in earlier
    assert "--temperature 0.2" in toolprobe("pick", "--temperature", 0.2, "--json").json["command"]
    known = toolprobe("report", "--cache", "--json").json["verdicts"]
    assert {verdict["temperature"] for verdict in known} == {0.6, 1}


@pytest.mark.parametrize("message", ["Encrypted content is not supported with this model.", "No."])
def test_encrypted_reasoning_is_asked_for_and_dropped_if_refused(lab, message):
    server = lab(a=refuses("include", message))
    where = ("--base-url", server.url, "--service", "openai", "--dialect", "responses")
    ran = toolprobe("run", *FIRST, "--all", *where, "--json")
    assert server.posts()[0]["include"] == ["reasoning.encrypted_content"]
    assert ran.verdict() == ("pass", None)
    assert "without-include" in ran.probe()["help"]


@pytest.mark.parametrize("name", ["api_key_2", "token_value", "pwd"])
def test_a_secret_in_the_extra_body_is_known_by_its_name(name):
    assert "hunter22" not in stored_form({name: "hunter22"})


def test_a_sampling_field_is_sent_to_the_endpoints_that_list_it(lab):
    server = lab(Endpoint("lab/model", "lists", parameters=(*USUAL, "top_p")), other=None)
    ran = server.run("--extra-body", '{"top_p": 0.9}')
    assert ran.verdict(tag="lists") == ("pass", None)
    assert ran.verdict(tag="other") == ("skipped", "not-applicable")
