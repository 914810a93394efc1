import pytest

from tests.real import servers
from tests.real.probing import check_smoke, every_mode, probe
from tests.support.command import toolprobe

pytestmark = pytest.mark.real


@pytest.fixture(scope="module")
def url():
    with servers.llama() as upstream, servers.litellm(upstream) as url:
        yield url


@every_mode
def test_smoke(url, dialect, stream, monkeypatch):
    monkeypatch.setenv("TOOLPROBE_API_KEY", servers.LITELLM_KEY)
    check_smoke(probe("litellm", url, "smoke", dialect=dialect, stream=stream))


def test_a_missing_key_is_named_though_the_server_only_says_500(url):
    ran = toolprobe("run", "--base-url", url)
    assert ran.code in (2, 3)
    assert "TOOLPROBE_API_KEY" in ran.err
