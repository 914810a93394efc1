"""Each service's catalogue, pin and headers, against a loopback server."""

import json
from urllib.parse import parse_qs, urlsplit

import pytest

from tests.support.command import KEY, toolprobe
from tests.support.samples import NAMES
from toolprobe.demo.routes import Endpoint
from toolprobe.demo.turn import RawReply, refuse
from toolprobe.services.openrouter import parse_endpoints, provider_object
from toolprobe.services.route import Prices

OWN_KEY = "key-of-the-lab-0123456789"


def listing(page_for):
    """Answers GET /models with `page_for(query)`."""

    def intercept(seen):
        url = urlsplit(seen.target)
        query = {name: values[0] for name, values in parse_qs(url.query).items()}
        return RawReply(200, json.dumps(page_for(query))) if url.path.endswith("/models") else None

    return intercept


def route_ids(ran):
    return sorted(route["route"] for route in ran.json["routes"])


def endpoint(**fields):
    return Endpoint("lab/model", "host").listing() | fields


def routes(*endpoints, **model):
    return parse_endpoints({"id": "lab/model"} | model, list(endpoints))


@pytest.mark.parametrize("last_link", [None, "/api/v1/models?offset=1"])
def test_openrouter_pages_are_followed_once_each(lab, last_link):
    links = ["/api/v1/models?offset=1", "http://127.0.0.1:1/other?offset=2", last_link]

    def page(query):
        at = int(query.get("offset", 0))
        return {"data": [{"id": f"lab/m{at}"}], "links": {"next": links[at]}}

    server = lab(*(Endpoint(f"lab/m{n}", "host") for n in range(3)), intercept=listing(page))
    assert route_ids(server.command("discover", "--json")) == [f"lab/m{n}@host" for n in range(3)]
    assert sum("endpoints" not in seen.target for seen in server.seen) == 3


def test_routers_aliases_batch_rows_and_toolless_models_are_left_out(lab):
    router = {"architecture": {"tokenizer": "Router"}}
    rows = [
        {"id": "lab/model", "supported_parameters": None},
        {"id": "lab/auto"} | router,
        {"id": "~lab/latest", "alias_target": {"slug": "lab/model"}} | router,
        {"id": "lab/model:batch"},
        {"id": "lab/plain", "supported_parameters": ["temperature"]},
    ]
    endpoints = [Endpoint(row["id"], "host") for row in rows]
    server = lab(*endpoints, intercept=listing(lambda query: {"data": [*rows, 7, {"id": ""}]}))
    assert route_ids(server.command("discover", "--json")) == ["lab/model@host"]
    ran = server.command("discover", "--model", "~lab/latest")
    assert (ran.code, "alias of lab/model" in ran.err) == (2, True)


def test_a_free_variant_has_its_own_endpoints_and_runs_only_when_named(lab):
    server = lab(Endpoint("lab/model", "paid"), Endpoint("lab/model:free", "gift", price=0))
    free, paid = "lab/model:free@gift", "lab/model@paid"
    assert route_ids(server.command("discover", "--json")) == [free, paid]
    assert route_ids(server.run("--probe", "simple-tool")) == [paid]
    assert route_ids(server.run("--probe", "simple-tool", "--model", "*:free")) == [free]


@pytest.mark.parametrize(
    "reply",
    [
        refuse(500, "Down."),
        refuse(404, "Gone."),
        RawReply(200, "<html>"),
        RawReply(200, '{"data": 1}'),
    ],
)
def test_one_failing_endpoint_list_is_reported_and_survived(lab, reply):
    endpoints = Endpoint("lab/good", "host"), Endpoint("lab/bad", "host")
    server = lab(*endpoints, intercept=lambda seen: reply if "lab/bad" in seen.target else None)
    ran = server.command("discover", "--json")
    assert (ran.code, route_ids(ran)) == (0, ["lab/good@host"])
    assert "lab/bad could not be listed" in ran.err


@pytest.mark.parametrize("dialect", NAMES)
def test_a_bare_tag_is_pinned_apart_from_its_siblings(lab, dialect):
    toolless = Endpoint("lab/model", "host/us/old", parameters=())
    server = lab(toolless, **{"host": None, "host/eu": None, "hostel": None})
    assert server.run("--model", "lab/model@host", "--dialect", dialect).code == 0
    for seen in (seen for seen in server.seen if seen.method == "POST"):
        assert seen.body["provider"] == {
            "only": ["host"],
            "order": ["host"],
            "ignore": ["host/eu", "host/us/old"],
            "allow_fallbacks": False,
            "require_parameters": True,
        }
        assert [plugin["enabled"] for plugin in seen.body["plugins"]] == [False] * 3
        assert seen.headers["authorization"] == f"Bearer {KEY}"
        assert seen.headers["x-openrouter-cache"] == "false"
        assert seen.headers["x-openrouter-metadata"] == "enabled"


@pytest.mark.parametrize(
    ("tags", "only", "ignore"),
    [
        (["a/eu"], ["a/eu"], ["a/eu/flex"]),
        (["b", "a/eu/flex"], ["b", "a/eu/flex"], None),
        (["a", "a/eu/flex"], ["a"], ["a/eu"]),
    ],
)
def test_admitting_tags_admits_no_other(tags, only, ignore):
    routing = provider_object(tags, ["a", "a/eu", "a/eu/flex", "b"])
    assert (routing["only"], routing["order"], routing.get("ignore")) == (only, only, ignore)


def test_endpoints_that_share_a_tag_are_one_route_with_the_worst_of_each():
    twin = endpoint(
        supported_parameters=["tools", "max_tokens"],
        supports_tool_choice={"auto": True, "function": False},
        pricing={"prompt": "1", "completion": "2"},
        context_length=4096,
        quantization="fp4",
        status=-2,
    )
    (route,) = routes(endpoint(quantization="bf16"), twin)
    assert (route.ambiguous, route.healthy, route.quantization) == (True, False, "bf16 or fp4")
    assert (route.parameters, route.refused_choices) == (("tools", "max_tokens"), ("named",))
    assert (route.prices, route.context) == (Prices(1, 2), 4096)


def test_a_twin_without_tools_cannot_answer_so_it_does_not_count():
    assert routes(endpoint(supported_parameters=[]), endpoint()) == routes(endpoint())


@pytest.mark.parametrize(
    ("pricing", "prices", "top"),
    [
        ({"prompt": "-1", "completion": "-1"}, None, Prices(15e-6, 75e-6)),
        ({"discount": 0.5}, Prices(1, 2), None),
        ({"overrides": [{"completion": "5"}]}, Prices(1, 2), Prices(1, 5)),
    ],
)
def test_prices_are_taken_as_listed(pricing, prices, top):
    (route,) = routes(endpoint(pricing={"prompt": "1", "completion": "2"} | pricing))
    assert (route.prices, route.top_prices) == (prices, top)


@pytest.mark.parametrize("value", [None, True, -1, "x", [], [[]], {}, {"x": []}])
def test_a_field_of_the_wrong_type_loses_no_route(value):
    optional = ["supports_tool_choice", "service_tier", "max_completion_tokens"]
    for key in {*endpoint(), *optional} - {"tag", "supported_parameters"}:
        found = routes(endpoint(**{key: value}), reasoning=value)
        assert [route.id for route in found] == ["lab/model@host"]


@pytest.mark.parametrize(
    "listed",
    [(), ("max_completion_tokens",), ("max_tokens", "temperature"), ("tool_choice", "reasoning")],
)
def test_a_request_holds_only_what_its_endpoint_lists(lab, listed):
    server = lab(Endpoint("lab/model", "host", parameters=("tools", *listed)))
    assert server.run("--probe", "simple-tool").code == 0
    always = {"model", "messages", "tools", "provider", "plugins"}
    assert [body.keys() - always for body in server.posts()] == [set(listed)] * 2


@pytest.mark.parametrize(
    ("service", "args", "path", "headers"),
    [
        ("openai", [], "/chat/completions", [f"Bearer {OWN_KEY}", None, None]),
        ("openai", ["--dialect", "responses"], "/responses", [f"Bearer {OWN_KEY}", None, None]),
        (
            "openai",
            ["--dialect", "messages"],
            "/messages",
            [f"Bearer {OWN_KEY}", None, "2023-06-01"],
        ),
        ("anthropic", ["--stream"], "/messages", [None, OWN_KEY, "2023-06-01"]),
        (
            "anthropic",
            ["--header", "Anthropic-Version: 2026-10-21"],
            "/messages",
            [None, OWN_KEY, "2026-10-21"],
        ),
    ],
)
def test_other_services_sign_their_own_way_and_pin_nothing(
    lab, monkeypatch, service, args, path, headers
):
    monkeypatch.setenv("TOOLPROBE_API_KEY", OWN_KEY)
    server = lab(host=None)
    ran = toolprobe("run", "--base-url", server.url, "--service", service, *args, "--json")
    assert (ran.code, route_ids(ran)) == (0, ["lab/model"])
    for seen in server.seen[1:]:
        names = ("authorization", "x-api-key", "anthropic-version")
        assert (seen.target, [seen.headers.get(n) for n in names]) == (f"/api/v1{path}", headers)
        assert not seen.body.keys() & {"provider", "plugins"}


@pytest.mark.parametrize("stuck", [False, True])
def test_anthropic_pages_are_followed_to_the_end(lab, monkeypatch, stuck):
    monkeypatch.setenv("TOOLPROBE_API_KEY", OWN_KEY)
    ids = ["a&b", "c d", "e"]

    def page(query):
        at = min(2, ids.index(query["after_id"]) + 1) if "after_id" in query else 0
        row = {"id": ids[at], "max_input_tokens": 1000}
        return {"data": [row], "has_more": at < 2 or stuck, "last_id": ids[at]}

    server = lab(intercept=listing(page))
    ran = toolprobe("discover", "--base-url", server.url, "--service", "anthropic", "--json")
    assert (route_ids(ran), ran.json["routes"][0]["context"]) == (ids, 1000)
    assert len(server.seen) == 3 + stuck
    for seen in server.seen:
        assert "limit=1000" in seen.target
        assert (seen.headers["x-api-key"], seen.headers["anthropic-version"]) == (
            OWN_KEY,
            "2023-06-01",
        )


@pytest.mark.parametrize("page", [{"data": [{"id": "m"}, {"id": "m"}, None]}, [{"id": "m"}]])
def test_a_compatible_server_lists_its_models_with_no_key(lab, page):
    server = lab(intercept=listing(lambda query: page))
    assert route_ids(toolprobe("discover", "--base-url", server.url, "--json")) == ["m"]
    assert "authorization" not in server.seen[0].headers


@pytest.mark.parametrize("service", ["openrouter", "openai", "anthropic"])
def test_a_listing_with_no_models_is_bad_input(lab, service):
    server = lab(intercept=listing(lambda query: {"status": "up"}))
    ran = toolprobe("discover", "--base-url", server.url, "--service", service)
    assert (ran.code, "Check --base-url" in ran.err) == (2, True)
