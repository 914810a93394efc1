import pytest

from tests.real import servers
from tests.real.probing import FUZZ, check_fuzz, check_smoke, next_step, probe

pytestmark = pytest.mark.real


@pytest.fixture(scope="module")
def url():
    with servers.llama() as url:
        yield url


def test_smoke_in_every_mode(url):
    check_smoke(probe("llama", url, "smoke", modes=["all"]), 6)


def test_conformance_finds_ignored_forcing_and_a_leak_under_none(url):
    ran = probe("llama", url, "conformance")
    assert ran.verdict("choice/named") == ("fail", "choice-ignored")
    assert ran.verdict("choice/none") == ("fail", "leaked-call")
    assert ran.verdict("context/long-prompt") == ("inconclusive", "request-rejected")


def test_agent(url):
    assert probe("llama", url, "agent").verdict("write-file") == ("pass", None)


def test_fuzz(url):
    check_fuzz(probe("llama", url, *FUZZ))


def test_a_server_started_without_its_tool_flag():
    with servers.llama("--no-jinja") as url:
        shown = next_step("--base-url", url)
    assert "Cause tools-unsupported" in shown
    assert "--jinja in llama.cpp" in shown
