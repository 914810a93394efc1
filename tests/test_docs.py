"""Checks that the manual's links resolve, its commands run and the output that it shows is real.

In the README and the guides, each `sh` block is run, and a `text` block quotes the output of the
`sh` block before it. A line of three dots stands for output that is left out. A command must exit
with 0, unless its comment says "exits with N".
"""

import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support import reference
from tests.support.command import ROOT, CommandResult, spawn, toolprobe
from toolprobe.demo.routes import ENDPOINTS, Endpoint
from toolprobe.suite.models import CallSpec, Probe, ScriptedCall, Step, Suite, ToolSpec, Workspace

README = ROOT / "README.md"
GUIDES = sorted((ROOT / "docs/guides").glob("*.md"))
PAGES = [README, *sorted((ROOT / "docs").glob("*.md")), *GUIDES]
FENCED_BLOCK = re.compile(r"^```(\w*)\n(.*?)^```", re.M | re.S)
SOURCES = (".py", ".sh", ".yaml", ".yml")
NOT_RUN = ("make test", "source .venv/bin/activate", "export OPENROUTER_API_KEY=...")


def blocks(text, language):
    return [body for found, body in FENCED_BLOCK.findall(text) if found == language]


def prose(page):
    return FENCED_BLOCK.sub("", page.read_text("utf-8"))


def links(page):
    return re.findall(r"\]\((?!https?://)([^)]+)\)", prose(page))


def anchors(page):
    """Returns the anchors that GitHub gives the page's headings."""
    headings = re.findall(r"^#+ (.*)", prose(page), re.M)
    return [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]


def quotes(excerpt, output):
    """Returns whether the excerpt's parts occur in the output in order, however lines wrap."""
    parts = [" ".join(part.split()) for part in re.split(r"^\.\.\.$", excerpt, flags=re.M)]
    pattern = " (?:.* )?".join(re.escape(part) for part in parts if part)
    return re.search(f" {pattern} ", f" {' '.join(output.split())} ") is not None


def run_toolprobe(name, args, server):
    """Runs a command. The loopback server stands in for OpenRouter and for the reader's server."""
    if "--base-url" in args:
        args[args.index("--base-url") + 1] = server.url
    elif name in ("discover", "run") and "--demo" not in args:
        args = [*server.connection, *args]
    elif name in ("record", "guard") and "--demo" not in args:
        args = ["--base-url", server.url, *args]
    if name not in ("record", "guard"):
        return toolprobe(name, *args)
    # The agent writes to the real standard output, so the proxy needs a process of its own.
    agents = {"python3": [sys.executable], "my-agent": [sys.executable, "examples/small_agent.py"]}
    process = spawn(name, *(word for arg in args for word in agents.get(arg, [arg])))
    out, err = process.communicate(timeout=60)
    return CommandResult(process.returncode, out, err)


def run_line(line, server):
    """Runs one line of a page, checks its exit code, and returns what it printed."""
    words = shlex.split(line.replace("make demo", "toolprobe run --demo"), comments=True)
    if " ".join(words) in NOT_RUN:
        return ""
    destination = None
    if words[-2] == ">":
        *words, _, destination = words
    if words[0] == "toolprobe":
        ran = run_toolprobe(words[1], words[2:], server)
        if destination:
            Path(destination).write_text(ran.out, "utf-8")
    else:
        assert words[0] in ("cat", "cp", "sed"), f"This test does not know how to run: {line}"
        done = subprocess.run(line, shell=True, capture_output=True, text=True, check=False)
        ran = CommandResult(done.returncode, done.stdout, done.stderr)
    stated = re.search(r"# exits with (\d)", line)
    assert ran.code == (int(stated[1]) if stated else 0), f"{line}\n{ran.out}{ran.err}"
    return ran.out + ran.err


@pytest.mark.parametrize("name", reference.PAGES)
def test_a_generated_page_is_fresh(name):
    assert (ROOT / "docs" / name).read_text("utf-8") == reference.fresh(name), "Run `make docs`."


def test_every_link_leads_somewhere():
    broken = []
    for page in [*PAGES, ROOT / "CHANGELOG.md"]:
        for link in links(page):
            name, _, anchor = link.partition("#")
            target = page.parent / name if name else page
            if not target.exists() or (anchor and anchor not in anchors(target)):
                broken.append(f"{page.name}: {link}")
    assert broken == []


def test_every_page_that_the_code_names_exists():
    folders = ("toolprobe", "bench", "examples", "suites", "tests/real")
    files = [f for folder in folders for f in (ROOT / folder).rglob("*") if f.suffix in SOURCES]
    named = {
        page for f in files for page in re.findall(r"\bdocs/[\w/-]+\.md", f.read_text("utf-8"))
    }
    assert named and [page for page in named if not (ROOT / page).exists()] == []


def test_the_readme_links_to_every_page():
    linked = {ROOT / link for link in links(README)}
    assert [page.name for page in PAGES[1:] if page not in linked] == []


@pytest.mark.parametrize("page", [README, *GUIDES], ids=lambda page: page.stem)
def test_a_page_s_commands_run_and_its_output_is_real(page, lab):
    example_agent_routes = [each for each in ENDPOINTS if each.model == "vega/coder-32b"]
    server = lab(Endpoint("openai/gpt-oss-20b", "healthy", price=0.1), *example_agent_routes)
    shutil.copytree(ROOT / "examples", "examples")
    found = FENCED_BLOCK.findall(page.read_text("utf-8"))
    assert {language for language, _ in found} == {"sh", "text"}
    output = ""
    for language, body in found:
        if language == "sh":
            output = "".join(run_line(line, server) for line in body.splitlines())
        else:
            assert quotes(body, output), f"{page.name} shows:\n{body}\nThe output is:\n{output}"


@pytest.mark.parametrize(
    ("excerpt", "expected"),
    [
        ("one two\n...\nfour\n", True),
        ("...\ntwo\n...\nthree\n", True),
        ("one\nthree\n", False),
        ("four\n...\none\n", False),
        ("on\n", False),
    ],
)
def test_an_excerpt_must_quote_whole_words_in_order(excerpt, expected):
    assert quotes(excerpt, "one\n  two three\nfour\n") is expected


def test_the_manual_s_suite_runs_and_every_key_is_described(tmp_path):
    text = (ROOT / "docs/suites.md").read_text("utf-8")
    (tmp_path / "mine.yaml").write_text(blocks(text, "yaml")[0])
    assert toolprobe("run", "mine.yaml", "--demo", "--model", "orbit/sage-r1@orbit").code == 0
    parts = (Suite, ToolSpec, Probe, CallSpec, Workspace, Step, ScriptedCall)
    keys = {key for part in parts for key in part.model_fields} - {"logged"}
    assert [key for key in keys if f"`{key}`" not in text] == []
