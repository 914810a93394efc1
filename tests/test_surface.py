"""Programs depend on everything in surface.json. Add to it freely, and never take from it."""

import inspect
import json
from pathlib import Path

import pytest
from typer.main import get_command

import toolprobe as package
from tests.support.command import ROOT, spawn, toolprobe
from tests.support.routes import blocked
from toolprobe import api
from toolprobe.cli.app import app
from toolprobe.demo.routes import claims_work
from toolprobe.judge.causes import CAUSES
from toolprobe.suite import schema


def keys(value, path=""):
    if isinstance(value, list):
        return set().union(*(keys(item, path) for item in value))
    if not isinstance(value, dict) or path.endswith("arguments."):
        return set()
    return {each for k, v in value.items() for each in {path + k} | keys(v, f"{path}{k}.")}


def documents():
    demo = ["--demo", "--model", "acme/*", "--json"]
    run = toolprobe("run", *demo)
    Path("base.json").write_text(run.out)
    reply = min(Path(run.probe(tag="northcloud/fp8")["artifacts"]).glob("*response*"))
    yield "run", toolprobe("run", "--baseline", "base.json", *demo)
    yield "run --dry-run", toolprobe("run", "--dry-run", *demo)
    yield "discover", toolprobe("discover", *demo)
    yield "report --cache", toolprobe("report", "--cache", *demo)
    yield "pick", toolprobe("pick", *demo)
    yield "inspect", toolprobe("inspect", reply, "--json")
    toolprobe("run", "--demo", "--tools", ROOT / "examples/tools.json", "--model", "vega/*@north*")
    yield "explain", toolprobe("explain", "--json")


def surface():
    found = {
        f"toolprobe {name}": {flag for each in command.params for flag in each.opts if "-" in flag}
        for name, command in get_command(app).commands.items()
    }
    found |= {f"{name} --json": keys(ran.json) for name, ran in documents()}
    found["csv columns"] = toolprobe("report", "--format", "csv").out.split()[0][1:-1].split('","')
    found["causes"] = [f"{cause.outcome}: {code}" for code, cause in CAUSES.items()]
    for part in (schema.Suite, schema.ToolSpec, schema.Probe, schema.CallSpec, schema.Workspace):
        found[f"suite file: {part.__name__}"] = part.model_fields
    found["exports"] = [name for name in package.__all__ if getattr(package, name)]
    found["run()"] = api._RunOptions.__annotations__
    for function in (package.pick, package.load_run):
        found[f"{function.__name__}()"] = inspect.signature(function).parameters
    return {name: " ".join(sorted(names)) for name, names in found.items()}


def test_the_public_surface_is_as_pinned():
    assert surface() == json.loads((ROOT / "tests/surface.json").read_text())


@pytest.mark.parametrize(
    ("model", "code"), [("*@good", 0), ("*@bad", 1), ("nobody", 2), ("*@unknown", 3), ("*", 1)]
)
def test_exit_codes(lab, model, code):
    assert lab(good=None, bad=claims_work, unknown=blocked).run("--model", model).code == code


def test_version_and_shell_completion():
    assert toolprobe("--version").out == f"toolprobe {package.__version__}\n"
    words = {"COMP_WORDS": "toolprobe run --base", "COMP_CWORD": "2"}
    process = spawn(env=words | {"_TOOLPROBE_COMPLETE": "complete_bash"})
    assert sorted(process.communicate()[0].split()) == ["--base-url", "--baseline"]
