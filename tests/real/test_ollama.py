import pytest

from tests.real import servers
from tests.real.probing import FUZZ, causes, check_fuzz, check_smoke, next_step, probe
from tests.real.servers import JSON_MODEL
from tests.support.command import ROOT, toolprobe
from toolprobe.dialects.mode import MODES
from toolprobe.suite import builtin

pytestmark = pytest.mark.real

LONG_PROMPTS = ("context/long-prompt", "history/long", "result/large")
"""These take longer than all the other probes together, so they run only in Chat."""


@pytest.fixture(scope="module")
def url():
    with servers.ollama() as url:
        yield url


def test_the_main_job(url):
    """The model drops the code word now and then, so one pass in three shows the round trip."""
    found = toolprobe("discover", "--base-url", url, "--json").json["routes"]
    assert "granite:latest" in [route["route"] for route in found]
    where = ["--base-url", url, "--model", "granite", "--timeout", 300]
    for name in ("simple-tool", "metadata-tool"):
        result = toolprobe("run", "--probe", name, "--trials", 3, *where, "--json").probe()
        assert result["passed"] >= 1
        assert result["cause"] in (None, "result-ignored")


def in_modes(url, *args, **choices):
    """Names the service, which adds Ollama's own API to the modes."""
    return probe("ollama", url.removesuffix("/v1"), *args, "--service", "ollama", **choices)


def test_smoke_in_every_mode(url):
    check_smoke(in_modes(url, "smoke", modes=["all"]), 8)


def test_conformance_finds_that_tool_choice_is_ignored_and_a_long_prompt_cut(url):
    ran = probe("ollama", url, "conformance", model=JSON_MODEL)
    for name in ("choice/required", "choice/named", "choice/none"):
        assert ran.verdict(name) == ("fail", "choice-ignored")
    assert "Raise the server's context size" in ran.probe("context/long-prompt")["detail"]


@pytest.mark.parametrize("mode", [m for m in MODES if m != "chat" and "gemini" not in m])
def test_conformance_in_the_other_modes_skips_forcing_on_its_own_api(url, mode):
    names = (each["id"] for each in builtin.read("conformance")["probes"])
    chosen = (f"--probe={name}" for name in names if name not in LONG_PROMPTS)
    ran = in_modes(url, "conformance", *chosen, model=JSON_MODEL, modes=[mode])
    expected = "not-applicable" if mode.startswith("ollama") else "choice-ignored"
    assert causes(ran.route())["choice/named"] == expected


def test_agent(url):
    assert probe("ollama", url, "agent", model=JSON_MODEL).verdict("write-file") == ("pass", None)


def test_fuzz(url):
    check_fuzz(probe("ollama", url, *FUZZ, model=JSON_MODEL))


def test_a_model_without_tool_support(url):
    shown = next_step("--base-url", url, "--model", "bare")
    assert "Cause tools-unsupported" in shown
    assert "a template with .Tools in Ollama" in shown


def test_from_a_tools_file_to_an_explanation(url):
    where = ["--base-url", url, "--model", "bare"]
    assert toolprobe("run", "--tools", ROOT / "examples/tools.json", *where).code == 1
    explained = toolprobe("explain", "--json")
    assert (explained.code, explained.json["cause"]) == (1, "tools-unsupported")
