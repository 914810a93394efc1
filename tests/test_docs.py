import re
import shlex
import shutil

import pytest

from tests.support import reference
from tests.support.command import ROOT, toolprobe
from toolprobe.demo.routes import ENDPOINTS
from toolprobe.suite.models import CallSpec, PastCall, Probe, Step, Suite, ToolSpec, Workspace

README = (ROOT / "README.md").read_text("utf-8")
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(text, language):
    return re.findall(rf"^```{language}\n(.*?)^```", text, re.M | re.S)


@pytest.mark.parametrize("name", reference.PAGES)
def test_a_generated_page_is_fresh(name):
    assert (ROOT / "docs" / name).read_text("utf-8") == reference.fresh(name), "Run `make docs`."


def test_every_link_leads_somewhere():
    for page in PAGES:
        for link in re.findall(r"\]\(([^)]+)\)", page.read_text("utf-8")):
            name, _, anchor = link.partition("#")
            target = page.parent / name if name else page
            assert target.exists(), f"{page.name}: {link}"
            headings = re.findall(r"^#+ (.*)", target.read_text("utf-8"), re.M) if anchor else []
            assert not anchor or anchor in [h.lower().replace(" ", "-") for h in headings], link


def test_the_readme_s_commands_run(lab, monkeypatch):
    """The simulated service stands in for OpenRouter and for the local server."""
    server = lab(*ENDPOINTS)
    shutil.copytree(ROOT / "examples", "examples")
    lines = [line for block in blocks(README, "sh") for line in block.splitlines()]
    commands = [shlex.split(line, comments=True) for line in lines if line.startswith("toolprobe ")]
    assert len(commands) >= 7
    for _, name, *args in commands:
        args = [server.url if arg.startswith("http://") else arg for arg in args]
        args = ["orbit/*" if arg == "openai/gpt-oss-20b" else arg for arg in args]
        if name in ("discover", "run") and not {"--demo", "--base-url"} & set(args):
            args += server.connection
        ran = toolprobe(name, *args)
        assert ran.code == (1 if "--tools" in args else 0), ran.out + ran.err


def test_the_readme_s_output_is_real():
    def steady(text):
        return re.sub(r"\d{8}-\d{6}-\w{4}|[\d.]+ s,", "", text).splitlines()

    real = steady(toolprobe("run", "--demo").out)
    assert [line for line in steady(blocks(README, "text")[0]) if line not in [*real, "..."]] == []


def test_the_manual_s_suite_runs_and_every_key_is_described(tmp_path):
    text = (ROOT / "docs/suites.md").read_text("utf-8")
    (tmp_path / "mine.yaml").write_text(blocks(text, "yaml")[0])
    assert toolprobe("run", "mine.yaml", "--demo", "--model", "orbit/sage-r1@orbit").code == 0
    parts = (Suite, ToolSpec, Probe, CallSpec, Workspace, Step, PastCall)
    keys = {key for part in parts for key in part.model_fields} - {"logged"}
    assert [key for key in keys if f"`{key}`" not in text] == []
