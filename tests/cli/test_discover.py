"""What is listed, and which routes a selection takes."""

import json
import time

import pytest

from tests.support.command import toolprobe
from toolprobe.demo.routes import Endpoint, claims_work, is_busy
from toolprobe.demo.turn import RawReply, refuse

SHELF = [
    Endpoint("acme/big", "azure", price=3),
    Endpoint("acme/big", "azure/us", price=3),
    Endpoint("acme/big", "azurite/fp8", price=0.3),
    Endpoint("acme/big", "textonly", parameters=("temperature",)),
    Endpoint("acme/big:free", "gift", price=0),
    Endpoint("acme/big:batch", "azure"),
    Endpoint("zed/small", "zed", price=0.1),
]


def tags(ran):
    return " ".join(sorted(route["provider"] for route in ran.json["routes"]))


def answering(ending, raw):
    return lambda seen: raw if seen.target.endswith(ending) else None


@pytest.mark.parametrize(
    ("selection", "expected"),
    [
        ("", "azure azure/us azurite/fp8 gift zed"),
        ("--model acme/big", "azure azure/us azurite/fp8"),
        ("--model ACME/*", "azure azure/us azurite/fp8 gift"),
        ("--model acme/big@azure", "azure"),
        ("--model acme/big@azure/*", "azure/us"),
        ("--model @zed --model *:free", "gift zed"),
        ("--provider azure", "azure azure/us"),
        ("--provider azure/us --provider Zed", "azure/us zed"),
        ("--max-price 0.3", "azurite/fp8 gift zed"),
        ("--max-price 0", "gift"),
        ("--model acme/* --provider az* --max-price 1", "azurite/fp8"),
    ],
)
def test_a_selection_takes_these_routes(lab, selection, expected):
    assert tags(lab(*SHELF).command("discover", "--json", *selection.split())) == expected


@pytest.mark.parametrize("command", ["discover", "run"])
@pytest.mark.parametrize(
    ("selection", "message"),
    [
        (["--model", "zed/smal"], "No route matches 'zed/smal'. Nearest: zed/small."),
        (["--model", "zed/small", "--model", "small"], "Nearest: zed/small."),
        (["--model", "zed/small@zad"], "Nearest: zed/small@zed."),
        (["--model", "zed/small,acme/big"], "repeat --model"),
        (["--model", "acme/big:batch"], "serves the batch API"),
        (["--model", ""], "--model is empty"),
        (["--provider", " "], "--provider is empty"),
        (["--provider", "azur"], "Nearest: azure"),
        (["--model", "acme/big", "--max-price", "0.2"], "The cheapest costs $0.3."),
        (["--max-price", "nan"], "--max-price must be"),
        (["--max-price", "-1"], "--max-price must be"),
    ],
)
def test_a_selection_of_nothing_is_an_error_that_costs_nothing(lab, command, selection, message):
    server = lab(*SHELF)
    ran = server.command(command, *selection)
    assert (ran.code, ran.out, server.posts()) == (2, "", [])
    assert message in ran.err


@pytest.mark.parametrize(
    ("pattern", "free_tier", "probed"),
    [("acme/*", False, False), ("acme/*:free", False, True), ("acme/*", True, True)],
)
def test_free_routes_are_probed_only_when_named_or_on_a_free_key(lab, pattern, free_tier, probed):
    about = RawReply(200, json.dumps({"data": {"is_free_tier": free_tier}}))
    ran = lab(*SHELF, intercept=answering("/key", about)).run("--model", pattern, "--dry-run")
    assert ("acme/big:free@gift" in [route["route"] for route in ran.json["routes"]]) == probed
    assert ("Left out 1 :free route" in str(ran.json["notes"])) != probed


def test_a_run_of_only_free_routes_says_how_to_ask_for_them(lab):
    ran = lab(*SHELF).run("--provider", "gift")
    assert ran.code == 2
    assert "add :free to --model" in ran.err


def test_the_table_gives_the_last_verdict_and_its_age_with_no_key(lab, monkeypatch):
    server = lab(**{"good/fp8": None}, bad=claims_work, busy=is_busy)
    server.run()
    monkeypatch.delenv("OPENROUTER_API_KEY")
    later = time.time() + 3.5 * 86400
    monkeypatch.setattr(time, "time", lambda: later)
    assert server.command("discover").out.splitlines() == [
        "  ROUTE      $/M IN    OUT   CTX  QUANT   UP  LAST VERDICT",
        "lab/model",
        "  @good/fp8   0.100  0.400  131k  fp8    99%  pass 3d",
        "  @bad        0.100  0.400  131k  -      99%  prose 3d",
        "  @busy       0.100  0.400  131k  -      99%  -",
        "",
        "3 routes of 1 model take tools.",
    ]
    listed = server.command("discover", "--json")
    assert listed.route("bad")["last"]["cause"] == "prose"
    assert listed.route("busy")["last"] is None


@pytest.mark.parametrize(
    "broken", [refuse(500, "Oops"), RawReply(200, "<html>"), RawReply(200, '{"a": 1}')]
)
def test_one_models_failure_is_told_and_the_rest_are_listed(lab, broken):
    server = lab(*SHELF, intercept=answering("acme/big/endpoints", broken))
    ran = server.command("discover", "--json")
    assert (ran.code, tags(ran), ran.json["unlisted"]) == (0, "gift zed", ["acme/big"])
    assert "The endpoints of acme/big could not be listed." in ran.err
    alone = server.command("discover", "--model", "acme/big", "--max-price", 1)
    assert (alone.code, alone.out) == (0, "No route could be listed.\n")


def test_paging_is_followed_but_only_on_this_server(lab):
    other = lab()
    pages = {
        "models": {"data": [{"id": "acme/big:free"}], "links": {"next": f"{other.url}/x?page=2"}},
        "models?page=2": {"data": [{"id": "zed/small"}]},
    }

    def paged(seen):
        page = pages.get(seen.target.removeprefix("/api/v1/"))
        return page and RawReply(200, json.dumps(page))

    assert tags(lab(*SHELF, intercept=paged).command("discover", "--json")) == "gift zed"
    assert other.seen == []


def test_any_compatible_server_lists_its_models(lab):
    server = lab(Endpoint("tiny:latest", "x"), Endpoint("other", "x"))
    assert toolprobe("run", "--base-url", server.url, "--model", "tiny").code == 0
    rows = toolprobe("discover", "--base-url", server.url).out.splitlines()
    assert [row.split()[:2] for row in rows[1:]] == [["tiny:latest", "pass"], ["other", "-"]]


def test_a_server_with_no_models_is_said_to_have_none(lab):
    ran = toolprobe("discover", "--base-url", lab().url)
    assert ran.code == 0
    assert "lists no model" in ran.out


def test_a_server_with_no_listing_can_be_asked_for_a_model_by_id(lab):
    server = lab(a=None, intercept=answering("/models", refuse(404, "Not Found")))
    assert toolprobe("run", "--base-url", server.url, "--model", "lab/model").code == 0
    assert toolprobe("run", "--base-url", server.url, "--model", "lab/*").code == 2
