import pytest

from tests.support.command import toolprobe


@pytest.mark.parametrize(
    "words",
    [
        "run --demo --trials 2 --trials=3",
        "discover --demo --sort price --sort context",
        "report --format csv --format html",
        "record --demo --output a.jsonl --output b.jsonl",
    ],
)
def test_two_values_for_one_option_are_refused(words):
    ran = toolprobe(*words.split())
    assert (ran.code, "takes one value" in ran.err) == (2, True)


def test_the_same_value_twice_is_fine():
    assert toolprobe("discover", "--demo", "--demo", "--sort", "price", "--sort=price").code == 0


def test_two_values_for_one_header_are_refused():
    ran = toolprobe("discover", "--demo", "--header", "X-A: 1", "--header", "x-a: 2")
    assert (ran.code, "two values" in ran.err) == (2, True)


def test_two_formats_for_one_report_are_refused():
    assert "two kinds of output" in toolprobe("report", "--json", "--format", "html").err


@pytest.mark.parametrize("flag", ["--tools", "--mcp"])
def test_an_empty_value_of_a_repeatable_option_is_named(flag):
    assert "name is empty" in toolprobe("run", "--demo", flag, "").err


def test_pick_says_that_a_route_was_excluded():
    toolprobe("run", "--demo", "--model", "vega/*@vega", "--probe", "simple-tool")
    picked = toolprobe("pick", "--demo", "--exclude", "vega", "--json")
    assert "is left out by --exclude" in picked.json["reason"]
