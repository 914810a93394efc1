import pytest

from toolprobe.dialects.history import (
    is_answered_in_turn,
    is_signed,
    is_stored_on_server,
    prompt_bytes,
)

USER = {"role": "user", "content": "Go on."}
CALL = {"role": "assistant", "tool_calls": [{"id": "a"}]}
RESULT = {"role": "tool", "tool_call_id": "a"}
USE = {"role": "assistant", "content": [{"type": "tool_use", "id": "a"}]}
USED = {"role": "user", "content": [{"type": "tool_result", "tool_use_id": "a"}]}
BASE64 = "QUJD" * 25_000


@pytest.mark.parametrize(("call", "result"), [(CALL, RESULT), (USE, USED)])
def test_a_result_must_come_before_the_user_speaks_again(call, result):
    assert is_answered_in_turn([USER, call, result, USER])
    assert not is_answered_in_turn([USER, call, USER, result])
    assert not is_answered_in_turn([USER, call])


@pytest.mark.parametrize(
    ("entry", "signed"),
    [
        ({"content": [{"type": "thinking", "signature": "x"}]}, True),
        ({"content": [{"type": "redacted_thinking", "data": "x"}]}, True),
        ({"reasoning_details": [{"type": "reasoning.encrypted", "data": "x"}]}, True),
        ({"reasoning_details": [{"type": "reasoning.text", "text": "x"}]}, False),
        ({"content": [{"type": "thinking", "signature": ""}]}, False),
    ],
)
def test_only_reasoning_that_needs_verifying_is_signed(entry, signed):
    assert is_signed([entry]) == signed


def test_a_reference_to_a_stored_item_needs_no_type():
    assert is_stored_on_server({"input": [USER, {"id": "msg_1"}]})
    assert not is_stored_on_server({"input": [USER | {"id": "msg_1"}]})


def test_base64_is_discounted_only_as_an_attachment():
    assert prompt_bytes({"url": f"data:image/png;base64,{BASE64}"}) < 5000
    assert prompt_bytes({"source": {"data": BASE64}}) < 5000
    assert prompt_bytes(RESULT | {"content": BASE64}) > len(BASE64)
    assert prompt_bytes(RESULT | {"content": f'{{"data": "{BASE64}"}}'}) > len(BASE64)
