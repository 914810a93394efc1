"""Writes the pages of the manual that come from the code. `make docs` runs it."""

from typer.main import get_command

from tests.support.command import ROOT
from toolprobe.cli.app import app
from toolprobe.judge.causes import OUTCOMES, Cause
from toolprobe.suite import builtin
from toolprobe.suite.load import load_suite

MARK = "<!-- `make docs` writes the rest of this page from the code. -->\n"


def table(head, rows):
    rows = [head, ["---"] * len(head), *rows]
    return "".join(f"| {' | '.join(row)} |\n" for row in rows)


def commands():
    for name, command in get_command(app).commands.items():
        shown = [each for each in command.params if not getattr(each, "hidden", False)]
        rows = [
            [f"`{' '.join(filter(None, [flag(each), each.metavar]))}`", each.help] for each in shown
        ]
        yield f"## toolprobe {name}\n\n{command.help}\n\n{table(['Option', 'Meaning'], rows)}"


def flag(parameter):
    return parameter.opts[0] if parameter.opts[0].startswith("--") else None


def causes():
    for outcome in OUTCOMES[1:]:
        rows = [
            [f"`{cause}`", cause.meaning, cause.usual_culprit, cause.next_step]
            for cause in Cause
            if cause.outcome == outcome
        ]
        yield f"## {outcome}\n\n{table(['Cause', 'Meaning', 'Usual culprit', 'Next step'], rows)}"


def probes():
    gating = {True: "yes", False: "no", "known-good": "with `--known-good`"}
    for suite in map(load_suite, builtin.NAMES):
        rows = [
            [f"`{p.id}`", str(p.stage), gating[p.gating], p.basis, p.requirement]
            for p in suite.probes
        ]
        head = ["Probe", "Stage", "Gates", "Basis", "Requirement"]
        yield f"### {suite.name}\n\n{suite.description}\n\n{table(head, rows)}"


PAGES = {"commands.md": commands, "causes.md": causes, "suites.md": probes}


def fresh(name):
    written = (ROOT / "docs" / name).read_text("utf-8").partition(MARK)[0]
    return "\n".join([written + MARK, *PAGES[name]()])


if __name__ == "__main__":
    for page in PAGES:
        (ROOT / "docs" / page).write_text(fresh(page), "utf-8")
