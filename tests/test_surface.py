"""Programs depend on everything in surface.json. Add to it freely, and never take from it."""

import inspect
import json
import re
import time
from pathlib import Path
from typing import Literal, get_args, get_origin

import pytest
from typer.main import get_command

import toolprobe as package
from tests.support.command import ROOT, spawn, toolprobe
from tests.support.routes import blocked
from toolprobe.cli.app import app
from toolprobe.demo.routes import claims_work
from toolprobe.dialects import DIALECTS
from toolprobe.dialects.mode import REASONING
from toolprobe.judge.causes import OUTCOMES, Cause
from toolprobe.reports import EXTENSIONS
from toolprobe.results.models import BaselineStatus
from toolprobe.services import SERVICES
from toolprobe.store.live import Replies, add_live_counts
from toolprobe.suite import builtin
from toolprobe.suite.models import CallSpec, Probe, ScriptedCall, Step, Suite, ToolSpec, Workspace
from toolprobe.variations.table import CHANGES


def keys(value, path=""):
    if isinstance(value, list):
        return set().union(*(keys(item, path) for item in value))
    if not isinstance(value, dict) or path.endswith("arguments."):
        return set()
    return {each for k, v in value.items() for each in {path + k} | keys(v, f"{path}{k}.")}


def words(annotation):
    """The fixed strings that a type admits."""
    if get_origin(annotation) is Literal:
        return [each for each in get_args(annotation) if isinstance(each, str)]
    return [word for inner in get_args(annotation) for word in words(inner)]


def rare_documents(lab):
    """Those with a verdict that has changed, and with a sibling tag to ignore."""
    faults = []
    server = lab(**{"a": None, "a/eu": lambda turn: claims_work(turn) if faults else None})
    server.run("--model", "*")
    faults.append("from now on")
    yield "run", server.run("--model", "*")
    yield "pick", toolprobe("pick", "--json")
    add_live_counts(Path("results"), server.url, Replies([(int(time.time()), "lab/a", "", True)]))
    yield "history", toolprobe("history", "--json", "--model", "lab/a")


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
    yield "history", toolprobe("history", *demo)
    first = min(Path("results/runs").iterdir()).name
    yield "report --against", toolprobe("report", "--against", first, "--json")
    yield "inspect", toolprobe("inspect", reply, "--json")
    asked = json.loads(min(reply.parent.glob("*request*")).read_bytes())
    Path("pair.json").write_text(json.dumps({"request": asked, "response": reply.read_text()}))
    yield "inspect LOG", toolprobe("inspect", "pair.json", "--json")
    toolprobe("run", "--demo", "--tools", ROOT / "examples/tools.json", "--model", "vega/*@north*")
    yield "explain", toolprobe("explain", "--json")


def surface(lab):
    found = {
        f"toolprobe {name}": {flag for each in command.params for flag in each.opts if "-" in flag}
        for name, command in get_command(app).commands.items()
    }
    found["toolprobe"] = [flag for each in get_command(app).params for flag in each.opts]
    for name, ran in [*documents(), *rare_documents(lab)]:
        found.setdefault(f"{name} --json", set()).update(keys(ran.json))
    found["csv columns"] = toolprobe("report", "--format", "csv").out.split()[0][1:-1].split('","')
    found["causes"] = [f"{cause.outcome}: {cause}" for cause in Cause]
    for part in (Suite, ToolSpec, Probe, CallSpec, Workspace, Step, ScriptedCall):
        found[f"suite file: {part.__name__}"] = part.model_fields.keys() - {"logged"}
    for key, field in Probe.model_fields.items():
        if values := words(field.annotation):
            found[f"suite file: values of {key}"] = values
    found["outcomes"] = OUTCOMES
    found["standings against a baseline"] = words(BaselineStatus)
    found["changes"] = CHANGES
    found["dialects"] = DIALECTS
    found["services"] = SERVICES
    found["formats"] = [f"{name}:{','.join(endings)}" for name, endings in EXTENSIONS.items()]
    found["reasoning levels"] = REASONING
    found["suites"] = builtin.NAMES
    source = "".join(path.read_text("utf-8") for path in (ROOT / "toolprobe").rglob("*.py"))
    found["variables"] = set(re.findall(r'"(TOOLPROBE_\w+|[A-Z]+_API_KEY)"', source))
    found["exports"] = [name for name in package.__all__ if getattr(package, name)]
    found["run()"] = inspect.signature(package.run).parameters.keys() - {"suite"}
    for function in (package.pick, package.load_run):
        found[f"{function.__name__}()"] = inspect.signature(function).parameters
    return {name: " ".join(sorted(names)) for name, names in found.items()}


def test_the_public_surface_is_as_pinned(lab):
    pinned = json.loads((ROOT / "tests/surface.json").read_text())
    # A new probe needs only its YAML, so this list alone may lag.
    assert set(pinned.pop("probes").split()) <= builtin.every_digest().keys()
    assert surface(lab) == pinned


def test_the_listed_fingerprints_are_those_of_the_shipped_probes():
    assert builtin.BASIC_CALLS.items() <= builtin.every_digest().items()


def test_a_simulated_preview_says_so():
    assert toolprobe("run", "--demo", "--dry-run", "--json").json["simulated"] is True
    assert "Simulated:" in toolprobe("run", "--demo", "--dry-run").out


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
