import pytest

from toolprobe.schema.walk import violation


@pytest.mark.parametrize(
    ("pattern", "text", "breaks"),
    [
        ("^(a+)+$", "a" * 60 + "!", True),
        ("^(a+)+$", "a" * 60, False),
        (r"^\p{L}+$", "abc1", True),
        (r"^\p{L}+$", "你好", False),
        ("(unclosed", "anything", False),
    ],
)
def test_a_pattern_convicts_only_when_it_surely_fails(pattern, text, breaks):
    assert bool(violation(text, {"pattern": pattern})) == breaks
