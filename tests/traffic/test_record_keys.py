"""`record` does not take an agent's key to a server that it was not meant for."""

import pytest

from toolprobe.errors import ToolprobeError
from toolprobe.services import DEFAULT
from toolprobe.traffic.recorder.addresses import default_base_url, misdirected_key
from toolprobe.traffic.recorder.capture import Capture


def test_an_agent_that_is_set_up_for_another_server_needs_a_base_url():
    assert default_base_url({"OPENAI_BASE_URL": DEFAULT.url}) == DEFAULT.url
    with pytest.raises(ToolprobeError, match="--base-url"):
        default_base_url({"ANTHROPIC_BASE_URL": "http://127.0.0.1:4000"})


@pytest.mark.parametrize(
    ("headers", "refused"),
    [
        ({"x-api-key": "sk-ant-" + "a" * 30}, True),
        ({"authorization": "Bearer sk-proj-" + "a" * 30}, True),
        ({"authorization": "Bearer sk-or-v1-" + "a" * 30}, False),
    ],
)
def test_another_vendors_key_does_not_go_to_openrouter(headers, refused):
    assert bool(misdirected_key(DEFAULT.url, headers)) == refused
    assert misdirected_key("http://127.0.0.1:4000/v1", headers) is None


def test_a_placeholder_key_is_not_cut_out_of_the_conversation():
    capture = Capture("http://127.0.0.1/v1", "", [("authorization", "Bearer not-needed")], b"")
    assert capture.redactor().known("It is not-needed here.") == "It is not-needed here."
