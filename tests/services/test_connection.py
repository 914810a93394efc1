"""Which key goes where. For outside hosts, only `connect` is called: nothing is sent."""

from pathlib import Path

import pytest

from tests.support.command import KEY, toolprobe
from toolprobe.demo.turn import RawReply
from toolprobe.errors import ToolprobeError
from toolprobe.services.connection import connect

LOCAL = "http://127.0.0.1:8000/v1"


@pytest.mark.parametrize(
    ("url", "given", "service", "owner"),
    [
        (None, None, "openrouter", "OPENROUTER"),
        ("https://OpenRouter.ai:443/api/v1/", None, "openrouter", "OPENROUTER"),
        ("https://eu.openrouter.ai", None, "openrouter", "OPENROUTER"),
        ("https://us.openrouter.ai/api/v1?a=b", None, "openrouter", "OPENROUTER"),
        ("http://eu.openrouter.ai/api/v1", None, "openai", "TOOLPROBE"),
        ("https://other.openrouter.ai/api/v1", None, "openai", "TOOLPROBE"),
        ("https://eu.openrouter.ai.example/api/v1", None, "openai", "TOOLPROBE"),
        ("https://proxy.example?@eu.openrouter.ai/api/v1", None, "openai", "TOOLPROBE"),
        (LOCAL, "openrouter", "openrouter", "OPENROUTER"),
        (None, "openai", "openai", "OPENAI"),
        ("https://api.openai.com", None, "openai", "OPENAI"),
        ("https://api.openai.com/v1", "openrouter", "openrouter", "OPENAI"),
        (None, "anthropic", "anthropic", "ANTHROPIC"),
        ("https://api.anthropic.com/v1", "openai", "openai", "ANTHROPIC"),
        (LOCAL, None, "openai", "TOOLPROBE"),
        (LOCAL, "anthropic", "anthropic", "TOOLPROBE"),
        ("http://api.openai.com/v1", None, "openai", "TOOLPROBE"),
        ("https://api.openai.com:8443/v1", None, "openai", "TOOLPROBE"),
        ("https://api.openai.com.example/v1", None, "openai", "TOOLPROBE"),
        ("https://notopenrouter.ai.example/api/v1", None, "openai", "TOOLPROBE"),
        ("https://proxy.example/api.anthropic.com/v1", "anthropic", "anthropic", "TOOLPROBE"),
    ],
)
def test_each_host_gets_only_its_own_key(monkeypatch, url, given, service, owner):
    for name in ("OPENROUTER", "OPENAI", "ANTHROPIC", "TOOLPROBE"):
        monkeypatch.setenv(f"{name}_API_KEY", f"key-of-{name}")
    credentials = connect(url, given)
    assert (credentials.connection.service, credentials.key) == (service, f"key-of-{owner}")
    assert "key-of" not in repr(credentials)
    assert connect(demo=True).key is None


def test_another_server_is_sent_no_openrouter_key(lab):
    server = lab(a=None)
    assert toolprobe("run", "--base-url", server.url).code == 0
    assert {seen.headers.get("authorization") for seen in server.seen} == {None}


@pytest.mark.parametrize("ending", ["", "/", "/chat/completions", "/models"])
def test_a_base_url_has_one_spelling(ending):
    assert connect(LOCAL + ending).connection.base_url == LOCAL


def test_the_flag_outranks_the_environments_base_url(monkeypatch):
    monkeypatch.setenv("TOOLPROBE_BASE_URL", "http://localhost:1/v1")
    assert connect().connection.base_url == "http://localhost:1/v1"
    assert connect(LOCAL).connection.base_url == LOCAL


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_dotenv_supplies_a_key_and_never_a_base_url(monkeypatch, encoding):
    lines = f'export OPENROUTER_API_KEY="{KEY}"\r\nTOOLPROBE_BASE_URL={LOCAL}\r\n'
    Path(".env").write_bytes(lines.encode(encoding))
    credentials = connect()
    assert (credentials.key, credentials.connection.base_url) == (
        KEY,
        "https://openrouter.ai/api/v1",
    )
    monkeypatch.setenv("OPENROUTER_API_KEY", "from-the-environment")
    assert connect().key == "from-the-environment"


def test_the_named_key_and_the_headers_go_with_every_request(lab, monkeypatch):
    monkeypatch.setenv("TEAM_KEY", "team-key-1234")
    server = lab(a=None)
    assert server.run("--api-key-env", "TEAM_KEY", "--header", "X-Title: My app: v2").code == 0
    sent = {(seen.headers["authorization"], seen.headers["x-title"]) for seen in server.seen}
    assert sent == {("Bearer team-key-1234", "My app: v2")}


def test_a_header_may_stand_in_for_the_key(lab, monkeypatch):
    server = lab(a=None)
    monkeypatch.delenv("OPENROUTER_API_KEY")
    assert server.run("--header", "authorization: Basic dXNlcjpwYXNz").code == 0
    assert {seen.headers["authorization"] for seen in server.seen} == {"Basic dXNlcjpwYXNz"}


@pytest.mark.parametrize("method", ["GET", "POST"])
def test_a_redirect_does_not_carry_the_key_elsewhere(lab, method):
    other = lab(a=None)
    away = RawReply(307, "", {"location": f"{other.url}/models"})
    ran = lab(a=None, intercept=lambda seen: away if seen.method == method else None).run()
    assert ran.code == {"GET": 2, "POST": 3}[method]
    assert other.seen == []


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"base_url": ""}, "--base-url is empty"),
        ({"base_url": "localhost:11434"}, "not a base URL"),
        ({"base_url": "http://localhost:99999"}, "not a base URL"),
        ({"base_url": "sk-hunter2"}, "not a base URL"),
        ({"base_url": "http://me:hunter2@localhost/v1"}, "holds a login"),
        ({"base_url": "http://localhost/v1?key=hunter2#x"}, "holds a #"),
        ({"base_url": "localhost/v1?key=hunter2"}, "not a base URL"),
        ({"base_url": "http://localhost/v1?a=REDACTED&key=hunter2"}, "whole URL again"),
        ({"service": "azure"}, "Give --base-url"),
        ({"base_url": LOCAL, "demo": True}, "two different servers"),
        ({"service": "openruter"}, "Nearest: openrouter"),
        ({"api_key_env": ""}, "name of a variable"),
        ({"api_key_env": "sk-hunter2"}, "name of a variable"),
        ({"api_key_env": "gsk_hunter2AbCdEf0123456789xyz"}, "name of a variable"),
        ({"headers": ["Bearer hunter2"]}, "not 'Name: value'"),
        ({"headers": ["X-Key: hunter2\r\nHost: b"]}, "not 'Name: value'"),
        ({"headers": ["Content-Length: 3"]}, "cannot set Content-Length"),
    ],
)
def test_a_mistake_is_named_without_repeating_a_secret(given, message):
    with pytest.raises(ToolprobeError, match=message) as raised:
        connect(**given)
    assert "hunter2" not in str(raised.value)


def test_a_key_with_a_pasted_in_character_is_refused(monkeypatch):
    monkeypatch.setenv("OPENROUTER_API_KEY", f"“{KEY}”")
    with pytest.raises(ToolprobeError, match="OPENROUTER_API_KEY holds a"):
        connect()


def test_the_environment_s_proxy_is_used_except_for_loopback(lab, monkeypatch):
    proxy, direct = lab(a=None), lab(b=None)
    monkeypatch.setenv("HTTP_PROXY", proxy.url.removesuffix("/api/v1"))
    assert (direct.run().code, proxy.seen) == (0, [])
    assert toolprobe("discover", "--base-url", "http://behind.invalid/v1").code == 0
    assert [seen.target for seen in proxy.seen] == ["http://behind.invalid/v1/models"]
