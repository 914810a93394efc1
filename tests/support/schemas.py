"""Builds schemas, and checks values with a validator that shares nothing with ours."""

import re
from datetime import datetime, time
from urllib.parse import urlsplit

from hypothesis import strategies as st
from jsonschema import Draft202012Validator, FormatChecker

# jsonschema checks these formats only where optional packages are installed.
FORMATS = FormatChecker(["date", "email", "ipv4", "ipv6", "uuid"])
for name, check in {
    "date-time": lambda text: datetime.fromisoformat(text).tzinfo,
    "time": lambda text: time.fromisoformat(text).tzinfo,
    "duration": re.compile(r"P(\d+D|T\d+[HMS])").fullmatch,
    "uri": lambda text: urlsplit(text).scheme,
    "hostname": re.compile(r"[a-z0-9]+(\.[a-z0-9]+)*").fullmatch,
}.items():
    FORMATS.checks(name, ValueError)(lambda v, check=check: not isinstance(v, str) or check(v))


def validate(value, schema):
    Draft202012Validator(schema, format_checker=FORMATS).validate(value)


def text(**more):
    return {"type": "string", **more}


def array(items, **more):
    return {"type": "array", "items": items, **more}


def record(properties, required=None, **more):
    names = list(properties) if required is None else required
    return {"type": "object", "properties": properties, "required": names, **more}


def ref(name):
    return {"$ref": f"#/$defs/{name}"}


def defining(definitions, value):
    return record({"v": value}) | {"$defs": {str(k): v for k, v in definitions.items()}}


def _joined(pieces):
    return "".join(p for p, _ in pieces), "".join(w for _, w in pieces)


def _repeated(piece, times, spelling):
    return f"(?:{piece[0]})" + spelling.format(n=times, m=times + 2), piece[1] * times


_ATOMS = {"a": "a", "[A-Z]": "Q", r"\d": "7", r"\w": "_", "[^a-z]": "!", r"\.": ".", ".": "x"}
patterns = st.recursive(
    st.sampled_from(list(_ATOMS.items())),
    lambda inner: st.one_of(
        st.lists(inner, min_size=2, max_size=3).map(_joined),
        st.builds(lambda a, b: (f"({a[0]}|{b[0]})", b[1]), inner, inner),
        st.builds(
            _repeated,
            inner,
            st.integers(1, 3),
            st.sampled_from(["+", "*", "{{{n}}}", "{{{n},{m}}}"]),
        ),
    ),
    max_leaves=5,
)
"""A pattern, and a string that matches it."""


@st.composite
def _strings(draw):
    pattern, witness = draw(patterns)
    rules = {
        "pattern": draw(st.sampled_from(["{}", "^{}", "{}$", "^{}$"])).format(pattern),
        "minLength": max(0, len(witness) - draw(st.integers(0, 3))),
        "maxLength": len(witness) + draw(st.integers(0, 3)),
    }
    return text(**{key: rule for key, rule in rules.items() if draw(st.booleans())})


@st.composite
def _numbers(draw):
    kind = draw(st.sampled_from(["integer", "number"]))
    step = draw(st.sampled_from([1, 7, 1000] + [0.25, 2**-10] * (kind == "number")))
    witness = step * draw(st.integers(-(10**6), 10**6) | st.integers(-5, 5))
    rules = {
        "multipleOf": step,
        "minimum": witness - step * draw(st.integers(0, 9)),
        "maximum": witness + step * draw(st.integers(0, 9)),
        "exclusiveMinimum": witness - step * draw(st.integers(1, 9)),
        "exclusiveMaximum": witness + step * draw(st.integers(1, 9)),
    }
    return {"type": kind} | {key: rule for key, rule in rules.items() if draw(st.booleans())}


_NAMES = st.sampled_from(["a", "path", "url", "type", "items", "$ref", "created_at", "名前"])
_SCALARS = st.none() | st.booleans() | st.integers() | st.text(max_size=3)
_FORMATTED = st.sampled_from(sorted(FORMATS.checkers)).map(lambda name: text(format=name))
_PLENTIFUL = _FORMATTED | st.sampled_from(
    [text(), text(pattern="^[A-Z]{2}$"), {"type": "integer"}, {"enum": [1, 2, 3, 4]}]
)
_LEAVES = st.one_of(
    _strings(),
    _numbers(),
    _FORMATTED,
    st.sampled_from([{}, {"type": "boolean"}, {"type": ["null", "string"]}, ref("Tree")]),
    st.builds(lambda values: {"enum": values}, st.lists(_SCALARS, min_size=1, max_size=3)),
    st.builds(lambda value: {"const": value}, _SCALARS),
    st.builds(
        lambda item, least, wrap: array(
            record({"a": item}) if wrap else item, minItems=least, uniqueItems=True
        ),
        _PLENTIFUL,
        st.integers(0, 4),
        st.booleans(),
    ),
)


@st.composite
def _records(draw, inner):
    properties = draw(st.dictionaries(_NAMES, inner, min_size=1, max_size=4))
    required = [name for name in properties if draw(st.booleans())]
    return record(properties, required, additionalProperties=draw(st.booleans()))


def _containers(inner):
    few = st.lists(inner, min_size=1, max_size=3)
    return st.one_of(
        _records(inner),
        st.builds(lambda s, n: array(s, minItems=n, maxItems=n + 1), inner, st.integers(0, 3)),
        few.map(lambda each: array(False, prefixItems=each, minItems=len(each))),
        inner.map(lambda s: {"type": "object", "additionalProperties": s, "minProperties": 1}),
        inner.map(
            lambda s: record(
                {}, patternProperties={r"^x-\d$": s}, additionalProperties=False, minProperties=2
            )
        ),
        few.map(lambda each: {"anyOf": [text(minLength=2, maxLength=1), *each]}),
        few.map(
            lambda each: {
                "oneOf": [record({"kind": {"const": n}, "v": s}) for n, s in enumerate(each)]
            }
        ),
        st.builds(lambda a, b: {"allOf": [record({"a": a}), record({"b": b})]}, inner, inner),
        st.builds(lambda s, stray: s | {"default": stray}, inner, _SCALARS),
    )


@st.composite
def satisfiable(draw):
    """Each part is built around a value that fits it, so the whole can be met."""
    values = st.recursive(_LEAVES, _containers, max_leaves=6)
    links = [array(ref("Tree")), {"anyOf": [ref("Tree"), {"type": "null"}]}]
    tree = record({"next": draw(st.sampled_from(links)), "label": draw(_strings())})
    return draw(_records(values | st.just(ref("Shared")))) | {
        "$defs": {"Tree": tree, "Shared": draw(values)}
    }
