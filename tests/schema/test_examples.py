import copy
import datetime as dt
import re
from decimal import Decimal
from enum import Enum
from ipaddress import IPv4Address, IPv6Network
from pathlib import Path
from typing import Annotated, Any, Literal
from uuid import UUID

import pydantic
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pydantic import BaseModel, Field

from tests.support.schemas import (
    array,
    defining,
    patterns,
    record,
    ref,
    satisfiable,
    text,
    validate,
)
from toolprobe.jsondata import dumps
from toolprobe.schema.examples import NoValueError, example_arguments
from toolprobe.schema.patterns import search


def value_for(schema, name="v"):
    return example_arguments(record({name: schema}))[name]


@settings(max_examples=120)
@given(satisfiable())
def test_a_satisfiable_schema_gets_valid_arguments_and_always_the_same(schema):
    written = copy.deepcopy(schema)
    arguments = example_arguments(schema)
    validate(arguments, schema)
    assert example_arguments(schema) == arguments
    assert schema == written


@settings(max_examples=300)
@given(
    patterns,
    st.sampled_from(
        ["{}", "^{}$", r"\b{}\b", "^(?!{})", "(?<=a)(?={})", "(?i)^{}", r"({})\1", "^(?>{})a"]
    ),
    st.text("aqQ7_!. ", max_size=4),
)
def test_the_matcher_agrees_with_re(piece, frame, other):
    pattern, witness = frame.format(piece[0]), piece[1][:8]
    if r"\1" in frame:
        witness = witness[:3] * 2
    for sample in (other, witness, other + witness, witness + other):
        assert search(pattern, sample) == bool(re.search(pattern, sample))


class Colour(Enum):
    RED = "red"


class Sum(BaseModel):
    op: Literal["sum"]
    terms: "list[Annotated[Sum | Digit, Field(discriminator='op')]]" = Field(min_length=2)


class Digit(BaseModel):
    op: Literal["digit"]
    value: int = Field(gt=7, lt=10)


class Folder(BaseModel):
    name: str = Field(pattern=r"^\p{Lu}[\p{L}\d]+$")
    parent: "Folder | None" = None
    children: "list[Folder]" = []


@pytest.mark.parametrize(
    "annotation",
    [
        *(dt.datetime, dt.date, dt.time, dt.timedelta, UUID, Decimal, Path, bytes, Any, Colour),
        *(pydantic.HttpUrl, pydantic.UUID1, pydantic.UUID4, pydantic.AwareDatetime, IPv4Address),
        *(IPv6Network, pydantic.IPvAnyNetwork, pydantic.Base64Bytes, pydantic.NegativeFloat),
        *(Sum, Folder, tuple[int, str], set[Colour], dict[str, list[int]], dict[Colour, bool]),
        dict[Annotated[str, Field(pattern="^k[0-9]$")], int],
        Annotated[Decimal, Field(max_digits=4, decimal_places=2)],
        Annotated[float, Field(gt=0, lt=0.01)],
        Annotated[set[UUID], Field(min_length=3)],
        int | None,
    ],
    ids=lambda annotation: str(annotation)[:40],
)
def test_pydantic_accepts_what_is_dictated_for_its_schema(annotation):
    model = pydantic.create_model("Arguments", v=(annotation, ...))
    arguments = example_arguments(model.model_json_schema())
    model.model_validate_json(dumps(arguments))
    assert arguments["v"] not in (None, "", [], {})


@pytest.mark.parametrize(
    ("schema", "value"),
    [
        (text(examples=["one"], default="two"), "one"),
        (text(example="one"), "one"),
        ({"anyOf": [{"type": "integer"}, {"type": "null"}], "default": 0}, 0),
        ({"type": "boolean", "default": False}, False),
        (text(maxLength=3, examples=["three", "two"]), "two"),
        (text(format="date", examples=["tomorrow"]), "2025-01-10"),
        (text(default="word " * 1000), "amber"),
        (text(default="<code_word>"), "amber"),
        (text(pattern="([", examples=["given"]), "given"),
        (array(text(), default=[]), ["amber"]),
        ({"enum": [None, "", "x"]}, "x"),
        (text(description="A key, such as `ArrowLeft`."), "ArrowLeft"),
        (text(description="Branches: 'local', 'remote' or 'all'."), "local"),
        (text(description="A file, e.g. '/etc/passwd'."), "amber"),
        ({"type": "integer", "minimum": 3, "exclusiveMinimum": True}, 4),
        (array([text(), {"type": "boolean"}], additionalItems=False), ["amber", True]),
        (array(text(), minItems="2"), ["amber", "birch"]),
        (record({"a": text(required=True), "b": "string"}, True), {"a": "amber", "b": "birch"}),
        (record({"a": text(), "b": False, "c": text(pattern="([")}, []), {"a": "amber"}),
        (
            record({"a": text(), "b": text()}, [], oneOf=[{"required": [n]} for n in "ab"]),
            {"a": "amber"},
        ),
    ],
)
def test_which_value_is_chosen(schema, value):
    assert dumps(value_for(schema)) == dumps(value)


def test_examples_beside_the_schema_come_before_those_in_it():
    schema = record({"a": text(default="inner")}, examples=[{"a": "root"}])
    assert example_arguments(schema, [{"a": 1}, {"a": "beside"}]) == {"a": "beside"}
    assert example_arguments(schema) == {"a": "root"}


def test_values_make_sense_for_their_names():
    number = {"type": "number"}
    properties = {"startLine": number, "endLine": number, "path": text(), "outputFile": text()}
    properties |= {"start_timestamp": text(), "end_timestamp": text(), "temperature": number}
    assert example_arguments(record(properties, [])) == {
        "startLine": 3,
        "endLine": 4,
        "path": "/tmp/cedar",
        "outputFile": "/tmp/delta.txt",
        "start_timestamp": "2025-01-14T09:30:00Z",
        "end_timestamp": "2025-01-15T09:30:00Z",
        "temperature": 0.5,
    }


@pytest.mark.parametrize(
    "schema",
    [
        text(allOf=[{"pattern": p} for p in (r"\.ts$", "^src/", "test")]),
        text(minLength=12, allOf=[{"pattern": p} for p in ("[A-Z]", r"\d", r"[^\w]")]),
        text(pattern=r"^(?=.*[a-z])(?=.*[A-Z])(?=.*\d)(?=.*[@$!])[A-Za-z\d@$!]{8,}$"),
        text(pattern=r"@acme\.com$", format="email"),
        text(format="email", minLength=40),
        text(format="uri", maxLength=12),
        array({"type": "integer"}, contains={"const": 99}, minItems=2),
        record({"a": text(), "b": text()}, ["a"], dependentRequired={"a": ["b"]}),
        record({"a": text()}) | {"if": {"required": ["a"]}, "then": {"required": ["b"]}},
    ],
)
def test_rules_that_must_hold_together(schema):
    validate(value_for(schema), schema)


@pytest.mark.parametrize(
    ("pattern", "in_python"),
    [
        (r"^(?<twice>\d)-\k<twice>$", r"(\d)-\1"),
        (r"^[\w-.]+@[^]\z", r"[\w.-]+@."),
        (r"^\p{Script=Greek}\u{1F600}[^\p{L}]$", "[\u0370-\u03ff]😀[^a-zA-Z]"),
    ],
)
def test_patterns_in_other_languages_spellings(pattern, in_python):
    assert re.fullmatch(in_python, value_for(text(pattern=pattern)))


@pytest.mark.parametrize("schema", [text(minLength=60), text(pattern="^sk-[a-z]{48}$")])
def test_long_strings_have_no_runs_to_miscount(schema):
    assert not re.search(r"(.+)\1\1", value_for(schema))


def test_recursion_is_entered_and_ends():
    tree = defining({"T": record({"kids": array(ref("T"))}, [])}, ref("T"))
    assert example_arguments(tree) == {"v": {"kids": [{"kids": []}]}}


def test_a_wide_tool_is_filled_in_part():
    assert 10 < len(example_arguments(record({f"p{n}": text() for n in range(400)}, []))) < 100


def test_a_long_required_value_does_not_empty_the_rest():
    schema = record({"a": text(minLength=3000), "b": array(text())}, ["a"])
    assert example_arguments(schema)["b"] == ["birch"]


# Without bounds on the search, each case below runs for hours.
_ANY_NODE = {"anyOf": [*map(ref, range(12)), text()]}


@pytest.mark.parametrize(
    "schema",
    [
        record({"v": text(pattern="^(a+)+$", examples=["a" * 60 + "!"])}),
        record({"v": text(pattern=r"^(\w+\s?)*!$", minLength=60)}),
        defining({n: record({f"p{m}": ref(m) for m in range(30)}, []) for n in range(30)}, ref(0)),
        defining({n: record({"l": _ANY_NODE, "r": _ANY_NODE}) for n in range(12)}, ref(0)),
        record({"v": {"type": "number", "exclusiveMinimum": 1e308}}),
    ],
)
def test_a_costly_schema_gets_a_short_value(schema):
    arguments = example_arguments(schema)
    validate(arguments, schema)
    assert arguments["v"]
    assert len(dumps(arguments)) < 2500


def _chain(link):
    return defining({n: link(ref(n + 1)) for n in range(40)} | {40: text()}, ref(0))


@pytest.mark.parametrize(
    "schema",
    [
        *(
            record({"v": rule})
            for rule in [
                text(minLength=10**9),
                text(pattern="(["),
                text(format="uuid", maxLength=5),
                text(pattern="^(a|aa)+(?<!a)$", minLength=90),
                text(pattern="^((a{0,9999}){9999}){9999}b$", maxLength=0),
                text(pattern="(((){9999}){9999}){9999}^x^"),
                array(text(), minItems=10**9),
                array(
                    array(array(array(text(), minItems=200), minItems=200), minItems=200),
                    minItems=200,
                ),
                {"type": "object", "minProperties": 10**9},
                {"allOf": [{"anyOf": [text(minLength=5), text(minLength=6)]}] * 30, "maxLength": 1},
                {"$ref": "#"},
            ]
        ),
        _chain(lambda link: record({"a": link, "b": link})),
        _chain(lambda link: {"anyOf": [link, link], "default": 5, "not": text()}),
        defining({0: ref(0)}, ref(0)),
    ],
)
def test_a_hopeless_schema_is_given_up_with_the_place(schema):
    with pytest.raises(NoValueError, match=r"made for v\b"):
        example_arguments(schema)
