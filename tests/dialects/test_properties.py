"""What holds for every decoder, whatever happens to the bytes."""

import json
import re
from itertools import pairwise

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support.samples import NAMES, judge, rendered, verdict
from toolprobe.dialects import DIALECTS
from toolprobe.dialects.decoder import Decoder, decode
from toolprobe.jsondata import encode
from toolprobe.judge.causes import Cause
from toolprobe.judge.exchange import judge_exchange

every_form = pytest.mark.parametrize(
    ("dialect", "stream"), [(name, stream) for name in NAMES for stream in (False, True)]
)
PLACES = st.integers(0, 20_000)
JUNK = st.sampled_from([b"", b"\n", b"\r", b"\n\n", b'"', b"{", b"]", b"\xff", b"data:", b"\\"])
EDITS = st.lists(st.tuples(PLACES, st.integers(0, 40), JUNK | st.binary(max_size=4)), max_size=4)
ODD = [None, True, -1, 1.5, 2**70, "", "error", "\ud800", [], [None], [[]], [{}], {}, {"type": []}]
KEYS = st.sampled_from(["type", "error", "index", "id", "text", "content", "message", "arguments"])
VALUES = st.recursive(
    st.sampled_from(ODD), lambda v: st.lists(v, max_size=2) | st.dictionaries(KEYS, v), max_leaves=4
)
PAYLOAD = re.compile(rb"\{.*\}")


def edited(data, edits):
    for place, length, junk in edits:
        place %= len(data) + 1
        data = data[:place] + junk + data[place + length :]
    return data


def paths(value, path=()):
    if isinstance(value, dict | list):
        for key in value if isinstance(value, dict) else range(len(value)):
            yield (*path, key)
            yield from paths(value[key], (*path, key))


def slots(data):
    """Where each JSON value in a reply is."""
    return [(m.span(), path) for m in PAYLOAD.finditer(data) for path in paths(json.loads(m[0]))]


def with_value(data, slot, value):
    (start, end), path = slot
    root = parent = json.loads(data[start:end])
    *steps, last = path
    for step in steps:
        parent = parent[step]
    parent[last] = value
    return data[:start] + json.dumps(root).encode() + data[end:]


def fed(dialect, pieces):
    decoder = Decoder(DIALECTS[dialect])
    for piece in pieces:
        decoder.feed(piece)
    return decoder.close()


def assert_is_judged(dialect, data, status=200):
    reply = decode(DIALECTS[dialect], data, status)
    for finding in (judge(reply), judge_exchange(None, reply)):
        assert isinstance(finding.cause, Cause) if finding else (reply.error is None)
    assert isinstance(json.loads(encode(reply.turn)), list)


@every_form
@given(st.lists(PLACES, max_size=12), EDITS, st.sampled_from([b"\n", b"\r\n", b"\r"]))
def test_splitting_the_bytes_changes_nothing(dialect, stream, places, edits, newline):
    data = edited(rendered(dialect, stream).replace(b"\n", newline), edits)
    cuts = sorted([0, len(data), *(place % len(data) for place in places)])
    assert fed(dialect, [data[a:b] for a, b in pairwise(cuts)]) == fed(dialect, [data])


@every_form
@pytest.mark.parametrize("newline", [b"\n", b"\r\n", b"\r"])
def test_one_byte_at_a_time_with_padding_and_any_line_end(dialect, stream, newline):
    plain = rendered(dialect, stream)
    data = b"\xef\xbb\xbf \n" + plain.replace(b"\n", newline)
    reply = fed(dialect, [bytes([byte]) for byte in data])
    assert reply == fed(dialect, [plain])
    assert judge(reply) is None


@every_form
@given(EDITS, st.sampled_from([200, 200, 400, 503]))
def test_damaged_bytes_get_a_verdict(dialect, stream, edits, status):
    assert_is_judged(dialect, edited(rendered(dialect, stream), edits), status)


@every_form
@given(st.lists(st.tuples(PLACES, VALUES), min_size=1, max_size=3))
def test_damaged_values_get_a_verdict(dialect, stream, changes):
    data = rendered(dialect, stream)
    for place, value in changes:
        found = slots(data)
        data = with_value(data, found[place % len(found)], value)
        assert_is_judged(dialect, data)


@every_form
def test_any_one_value_of_another_type_gets_a_verdict(dialect, stream):
    data = rendered(dialect, stream)
    for slot in slots(data):
        for value in (None, 7, "x", [{}], {"x": []}):
            assert_is_judged(dialect, with_value(data, slot, value))


@given(st.sampled_from(NAMES), VALUES, st.sampled_from([200, 400, 429, 500]))
def test_any_error_body_gets_a_verdict(dialect, value, status):
    for error in (value, {"message": value, "code": value, "metadata": {"raw": value}}):
        assert_is_judged(dialect, json.dumps({"error": error}).encode(), status)


@every_form
def test_a_cut_reply_is_inconclusive(dialect, stream):
    data = rendered(dialect, stream).rstrip()
    ends = {end for end in range(len(data)) if verdict(dialect, data[:end]) != "unavailable"}
    # Some Chat servers never send [DONE]. They close between two events, after the finish reason.
    finished = data.find(b'"finish_reason": "tool_calls"') if dialect == "chat" else len(data)
    assert ends == {gap.end() for gap in re.finditer(b"\n\n", data) if gap.start() > finished}
