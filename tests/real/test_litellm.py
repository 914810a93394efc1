import json
import os
import subprocess
import sys

import pytest

from tests.real import servers
from tests.real.probing import FUZZ, check_fuzz, check_smoke, probe
from tests.support.command import ROOT, toolprobe
from tests.support.recorder import BODY
from toolprobe.demo.routes import Endpoint, leaks

pytestmark = pytest.mark.real


@pytest.fixture(scope="module")
def url():
    with servers.llama() as upstream, servers.litellm(upstream) as url:
        yield url


@pytest.fixture
def key(monkeypatch):
    monkeypatch.setenv("TOOLPROBE_API_KEY", servers.LITELLM_KEY)


def test_smoke_in_every_mode(url, key):
    check_smoke(probe("litellm", url, "smoke", modes=["all"]), 6)


def test_conformance_finds_the_faults_of_the_server_behind_it(url, key):
    ran = probe("litellm", url, "conformance")
    assert ran.verdict("choice/named") == ("fail", "choice-ignored")
    assert ran.verdict("choice/none") == ("fail", "leaked-call")


def test_agent(url, key):
    assert probe("litellm", url, "agent").verdict("write-file") == ("pass", None)


def test_fuzz(url, key):
    check_fuzz(probe("litellm", url, *FUZZ))


def test_a_missing_key_is_named_though_the_server_only_says_500(url):
    ran = toolprobe("run", "--base-url", url)
    assert ran.code in (2, 3)
    assert "TOOLPROBE_API_KEY" in ran.err


def test_the_example_hook_makes_the_router_fall_back_on_a_bad_200(lab):
    server = lab(Endpoint("lab/leaky", "a", leaks), Endpoint("lab/spare", "a"), a=None)
    # LiteLLM's own packages come first, and toolprobe's other dependencies come from ours.
    [theirs] = servers.REAL.glob("litellm/lib/*/site-packages")
    path = os.pathsep.join(map(str, [theirs, ROOT, ROOT / "examples"]))
    env = servers._environment(
        PYTHONPATH=path, OPENAI_API_KEY="unused", LITELLM_LOCAL_MODEL_COST_MAP="True"
    )
    command = [sys.executable, "-m", "tests.real.litellm_hook", server.url, json.dumps(BODY)]
    ran = subprocess.run(command, env=env, capture_output=True, text=True)
    assert ran.stdout.endswith("[false, true, true]\n"), ran.stderr
    asked = [body["model"] for body in server.posts()]
    assert asked == ["lab/leaky", "lab/leaky", "lab/spare", "lab/model"]
