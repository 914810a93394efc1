import json
from pathlib import Path

import pytest

import toolprobe as package
from tests.support.command import toolprobe
from toolprobe.demo.routes import Endpoint

ENDPOINTS = (
    Endpoint("lab/model", "big/fp8", price=3, context=200_000),
    Endpoint("lab/model", "small/fp4", price=1, context=8000, zdr=False),
    Endpoint("lab/model", "plain", price=2),
)


def tags(routes):
    return [route["route"].partition("@")[2] for route in routes]


@pytest.mark.parametrize(
    ("flags", "wanted"),
    [
        (["--exclude", "small", "--exclude", "*@plain"], ["big/fp8"]),
        (["--min-context", 131_072], ["big/fp8", "plain"]),
        (["--quantization", "FP4", "--quantization", "unknown"], ["plain", "small/fp4"]),
        (["--max-price", 2], ["plain", "small/fp4"]),
        (["--provider", "Big"], ["big/fp8"]),
        (["--zdr"], ["big/fp8", "plain"]),
    ],
)
def test_the_three_commands_select_the_same_routes(lab, flags, wanted):
    server = lab(*ENDPOINTS)
    assert sorted(tags(server.command("discover", *flags, "--json").json["routes"])) == wanted
    assert sorted(tags(server.run(*flags).json["routes"])) == wanted
    server.run()
    assert sorted(tags(toolprobe("pick", *flags, "--json").json["candidates"])) == wanted


def test_sorting(lab):
    server = lab(*ENDPOINTS)
    by_price, by_context = (
        tags(server.command("discover", "--sort", key, "--json").json["routes"])
        for key in ("price", "context")
    )
    assert by_price == by_context[::-1] == ["small/fp4", "plain", "big/fp8"]


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--sort", "speed"], "price, context or uptime"),
        (["--quantization", "fp88"], "Nearest: fp8"),
        (["--exclude", ""], "--exclude is empty"),
        (["--min-context", 9_000_000], "--min-context leaves out 3"),
    ],
)
def test_a_mistaken_filter_is_named(lab, flags, message):
    ran = lab(*ENDPOINTS).command("discover", *flags)
    assert (ran.code, message in ran.err) == (2, True), ran.err


def test_zdr_reaches_every_request_and_the_answer_of_pick(lab):
    server = lab(*ENDPOINTS)
    server.run()
    unknown = toolprobe("pick", "--zdr", "--json")
    assert (unknown.code, "--zdr" in unknown.json["command"]) == (1, True)
    Path("log.json").write_text(json.dumps(server.posts()[0]))
    server.seen.clear()
    assert "--zdr" in server.command("run", "--all", "--zdr").out
    server.command("run", "--traffic", "log.json", "--zdr")
    assert {body["provider"].get("zdr") for body in server.posts()} == {True}
    assert not server.posts("small/fp4")
    answer = package.pick(zdr=True, exclude="plain")
    assert (answer.request["provider"]["zdr"], answer.provider["only"]) == (True, ["big/fp8"])


def test_zdr_is_refused_where_it_cannot_hold(lab):
    server = lab(*ENDPOINTS)
    assert server.run("--zdr", "--extra-body", '{"provider": {"zdr": false}}').code == 2
    assert "needs OpenRouter" in toolprobe("run", "--zdr", "--base-url", server.url).err
    assert not server.posts()


def test_ruling_routes_out_leaves_a_bare_run_a_search(lab):
    server = lab(*ENDPOINTS)
    run = package.run(exclude="small", base_url=server.url, service="openrouter")
    assert {body["provider"]["only"][0] for body in server.posts()} == {"plain"}
    assert run.accepted
