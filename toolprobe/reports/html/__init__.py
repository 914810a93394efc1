"""Writes a run as one self-contained HTML file."""

import hashlib
from base64 import b64encode
from importlib.resources import files
from pathlib import Path
from typing import Any

from jinja2 import Environment, StrictUndefined

from toolprobe.judge.causes import Cause
from toolprobe.reports import commands, wording
from toolprobe.results.models import ProbeResult, RouteResult, Run
from toolprobe.store.exchanges import packed_trials
from toolprobe.text import printable

_MARKS = {"pass": "✓", "fail": "✗", "inconclusive": "?", "skipped": "–"}


def render(run: Run) -> str:
    page, style, script = (
        (files(__name__) / name).read_text("utf-8") for name in ("page.html", "page.css", "page.js")
    )
    models: dict[str, list[tuple[int, RouteResult]]] = {}
    for number, route in enumerate(run.routes):
        models.setdefault(route.model, []).append((number, route))
    environment = Environment(
        autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    probes = run.routes[0].probes if run.routes else []
    html = environment.from_string(page).render(
        run=run,
        wording=wording,
        commands=commands,
        cost=_cost_format(run),
        informational=wording.informational(run.routes),
        marks=_MARKS,
        meanings={cause.value: cause.meaning for cause in Cause},
        outcomes={cause.value: cause.outcome for cause in Cause},
        models=models,
        split={model for model, _ in wording.disagreements(run.routes)},
        probes=probes,
        compact=len(probes) > wording.MAX_PROBE_COLUMNS,
        details=_details(run),
        style=style,
        script=script,
        policy=f"default-src 'none'; style-src {_hash(style)}; script-src {_hash(script)}",
    )
    return printable(html) + "\n"


def _cost_format(run: Run) -> str:
    """Returns one format for the whole column, precise enough to show its smallest cost."""
    least = min((route.cost_usd for route in run.routes if route.cost_usd), default=1)
    return "$%.2f" if least >= 0.1 else "$%.4f" if least >= 0.001 else "$%.6f"


def _details(run: Run) -> list[list[list[Any]]]:
    """Returns the facts, the notes and the transcript of each probe of each route."""
    trials = [probe._trial for route in run.routes for probe in route.probes if probe._trial]
    packed = {each.folder: each.transcript for _, each in packed_trials(Path(run._folder), trials)}

    def detail(route: RouteResult, probe: ProbeResult) -> list[Any]:
        trial = probe._trial
        transcript = packed.get(trial.folder or "", trial.transcript) if trial else []
        return [list(wording.facts(run, route, probe).items()), probe.notes, transcript]

    return [[detail(route, probe) for probe in route.probes] for route in run.routes]


def _hash(text: str) -> str:
    return f"'sha256-{b64encode(hashlib.sha256(text.encode()).digest()).decode()}'"
