import pytest

from toolprobe.schema.patterns import search
from toolprobe.schema.validator import violation


@pytest.mark.parametrize(
    ("pattern", "text", "breaks"),
    [
        ("^(a+)+$", "a" * 60 + "!", True),
        ("^(a+)+$", "a" * 60, False),
        (r"^\p{L}+$", "abc1", True),
        (r"^\p{L}+$", "你好", False),
        (r"^\p{L}+$", "你好1", True),
        (r"^\P{L}\p{Han}$", "1好", False),
        ("^(?i:get|post)$", "GET", False),
        ("^(?i:get|post)$", "PUT", True),
        ("^(?i:a)b$", "AB", True),
        ("^a$", "a\n", True),
        ("(?m)^a$", "a\nb", False),
        (r"^[$]\$$", "$$", False),
        (r"^\d$", "\u0663", True),
        (r"^[\D]\W$", "\u0663é", False),
        (r"^\w$", "é", True),
        (r"(?i)^[^\W_]+$", "Kiss", False),
        (r"\ba", "éa", False),
        (r"^\s$", "\xa0", False),
        (r"^\s$", "\ufeff", False),
        (r"^\S+$", "a\x85", False),
        (r"^\S+$", "a\u2003", True),
        (r"^\uD83D\uDE00$", "😀", False),
        (r"^[+-\d]+$", "-15", False),
        (r"^[+-\d]+$", ".", True),
        ("^[[:alpha:]]+$", "abc", False),
        ("^/a/{id}$", "/a/{id}", False),
        ("^a{e}$", "b", True),
        ("^a{1,1000000}$", "b", True),
        ("(unclosed", "anything", False),
    ],
)
def test_a_pattern_is_violated_only_when_it_surely_does_not_match(pattern, text, breaks):
    assert bool(violation(text, {"pattern": pattern})) == breaks


TEXT = "a" * 90 + "!"
UNDECIDABLE = ["(unclosed", r"\p{Nonsense}", "b{999999}", "((b{60}){60}){60}", "^(a|aa)+(?<!a)$"]


@pytest.mark.parametrize("pattern", UNDECIDABLE)
def test_a_pattern_that_cannot_be_evaluated_causes_no_violation(pattern):
    rule, fields = {"pattern": pattern}, {TEXT: 1}
    assert search(pattern, TEXT) is None
    for value, schema in [
        (TEXT, rule),
        (TEXT, {"not": rule}),
        (TEXT, {"not": {"not": rule}}),
        (TEXT, {"oneOf": [rule, {"type": "string"}]}),
        (TEXT, {"if": rule, "then": False}),
        (TEXT, {"if": rule, "else": False}),
        ([TEXT, TEXT], {"contains": rule, "maxContains": 1}),
        (fields, {"propertyNames": {"not": rule}}),
        (fields, {"patternProperties": {pattern: False}, "additionalProperties": False}),
        (fields, {"patternProperties": {pattern: True}, "unevaluatedProperties": False}),
        (fields, {"not": {"patternProperties": {pattern: False}}}),
    ]:
        assert violation(value, schema) is None, schema
    assert "too long" in violation(TEXT, {"not": rule, "maxLength": 3})


def test_unevaluated_properties_hold_beside_simple_patterns():
    schema = {"patternProperties": {"^x-": True}, "unevaluatedProperties": False}
    assert violation({"x-a": 1}, schema) is None
    assert "bogus" in violation({"x-a": 1, "bogus": 2}, schema)


def test_a_nested_draft_changes_no_rule():
    draft = {"$schema": "http://json-schema.org/draft-07/schema#"}
    name = draft | {"type": "string", "nullable": True, "pattern": r"^\p{L}+$"}
    schema = {"$ref": "#/components/name", "components": {"name": name}}
    assert [bool(violation(value, schema)) for value in (None, "é", "1")] == [False, False, True]
    assert violation(draft, {"const": draft}) is None


@pytest.mark.parametrize(
    "broken",
    [
        {"type": "string", "required": True},
        {"type": "str"},
        {"$ref": "#/$defs/gone"},
        {"$ref": "https://example.com/remote.json"},
        {"enum": "xyz", "minLength": "many"},
        {"not": {"type": "str"}},
        {"anyOf": [{"type": "str"}, {"type": "null"}]},
        "string",
    ],
)
def test_a_broken_keyword_hides_no_violation_and_causes_none(broken):
    schema = {"properties": {"a": broken, "b": {"type": "integer"}}, "required": ["b"]}
    assert violation({"a": "text", "b": 1}, schema) is None
    assert "b: '1' is not of type" in violation({"a": "text", "b": "1"}, schema)
    assert "'b' is a required property" in violation({"a": "text"}, schema)


@pytest.mark.parametrize("reference", ["#/$defs/count", "count.json"])
def test_a_reference_is_followed_beside_an_id(reference):
    count = {"$id": "count.json", "type": "integer"}
    schema = {"properties": {"n": {"$id": "n.json", "$ref": reference}}, "$defs": {"count": count}}
    assert [bool(violation({"n": value}, schema)) for value in (1, "1")] == [False, True]


def test_an_endless_reference_is_given_up_on():
    assert violation(1, {"anyOf": [{"$ref": "#"}, {"$ref": "#"}]}) is None
