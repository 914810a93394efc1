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
