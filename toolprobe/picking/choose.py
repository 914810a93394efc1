"""Chooses a model, and the routes to it, from the verdicts in the cache."""

import json
import math
import re
import shlex
import time
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import astuple, dataclass, field
from os import PathLike, fspath
from pathlib import Path

from toolprobe.errors import ToolprobeError
from toolprobe.jsondata import Json
from toolprobe.picking.needs import Needs, resolve_needs
from toolprobe.services import DEFAULT, SERVICES
from toolprobe.services.connection import DEMO_URL, base_url_of, service_at
from toolprobe.services.selection import matches, patterns_of
from toolprobe.store.cache import Verdict, open_cache
from toolprobe.store.layout import results_folder
from toolprobe.store.mode import Mode
from toolprobe.suite.tool_files import TOOL_PREFIX
from toolprobe.text import age, one_line, repeated, some

_UNITS = {"s": 1, "m": 60, "h": 3600, "d": 86_400, "w": 604_800}


@dataclass(frozen=True)
class Pick:
    model: str | None
    """None if no route is proven."""
    provider: Json | None
    """OpenRouter's `provider` object. None on other services."""
    switched: bool
    reason: str
    routes: list[str] = field(default_factory=list)
    """Those that are admitted, best first."""
    command: str | None = None
    """What to run, if there is no model, or if the preferred one was left for want of evidence."""
    simulated: bool = False


@dataclass(frozen=True)
class _Standing:
    last: Verdict
    problem: str | None
    """Why the route is not proven."""
    failed: bool
    pass_rate: float
    oldest: float

    @property
    def tag(self) -> str:
        return self.last.provider or ""

    @property
    def price(self) -> float:
        return math.inf if self.last.price is None else self.last.price


def pick(
    model: str | Sequence[str] | None = None,
    *,
    needs: str | Sequence[str] | None = None,
    fallback: str | Sequence[str] | None = None,
    max_age: str = "7d",
    dialect: str | None = None,
    stream: bool = False,
    reasoning: str | None = None,
    base_url: str | None = None,
    demo: bool = False,
    results: str | PathLike[str] | None = None,
) -> Pick:
    """A proven model and its routes, from the cache. `model` is None if there is none.

    With no base URL, answers for that of the latest real run.
    """
    models, fallbacks = patterns_of("--model", model), patterns_of("--fallback", fallback)
    if fallbacks and not models:
        raise ToolprobeError("--fallback needs a --model to fall back from.")
    since = time.time() - _seconds(max_age)
    folder = results_folder(None if results is None else fspath(results))
    base_url = base_url_of(base_url, demo=demo)
    with open_cache(folder) as cache:
        url = base_url or DEFAULT.url
        url, service = cache.latest_server(base_url) or (url, service_at(url))
        usual = SERVICES[service].dialect
        mode = Mode(dialect or usual, stream, reasoning or "least")
        wanted = resolve_needs(patterns_of("--needs", needs), cache, url)
        standings, tags = _survey(cache.verdicts(url), mode, wanted, since)
        only_simulated = not (base_url or cache.latest_server(None)) and cache.planned(DEMO_URL)
        tools_left_out = not needs and any(
            each.probe.startswith(TOOL_PREFIX) for each in cache.planned(url)
        )
    preferred, others = _matching(standings, models or ["*"]), _matching(standings, fallbacks)
    proven = sorted((s for s in preferred if not s.problem), key=_reliability)
    spare = sorted((s for s in others if not s.problem), key=lambda s: (s.price, -s.pass_rate))
    simulated = url == DEMO_URL
    where = str(mode) if url in (DEMO_URL, DEFAULT.url) else f"{mode}, at {url}"
    options = [*_connection(url, service), *mode.arguments(usual)]
    if folder != Path("results"):
        options += ["--results", str(folder)]
    why_not = wanted.unknown or _why_not(models, preferred, wanted, where)
    if wanted.unknown or not (proven or spare):
        if fallbacks and not wanted.unknown:
            why_not += f" {_why_not(fallbacks, others, wanted, where)}"
        if only_simulated:
            why_not += " Only simulated runs are stored: add --demo to pick from those."
        everything = _command([*models, *fallbacks], wanted, options)
        return Pick(None, None, False, one_line(why_not), command=everything, simulated=simulated)
    best = (proven or spare)[0].last.model
    chosen = sorted((s for s in proven or spare if s.last.model == best), key=_reliability)
    provider, admitted = SERVICES[service].routing([s.tag for s in chosen], tags[best])
    chosen = [s for s in chosen if s.tag in admitted]
    at = some([s.tag for s in chosen if s.tag])
    passed = f"{best} passed {some(list(wanted.required))}" + (f" at {at}" if at else "")
    reason = f"{passed} ({where}; {age(time.time() - min(s.oldest for s in chosen))} ago)."
    reason = reason if proven else f"{why_not} Switched to the cheapest proven fallback: {reason}"
    if tools_left_out:
        reason += f" Your own tools count only with --needs '{TOOL_PREFIX}*'."
    untried = not proven and not any(s.failed for s in preferred)
    command = _command(models, wanted, options) if untried else None
    routes = [s.last.route for s in chosen]
    return Pick(best, provider, not proven, one_line(reason), routes, command, simulated)


def _seconds(text: str) -> float:
    if found := re.fullmatch(r"(\d{1,9}(?:\.\d+)?) ?([smhdw])", text.strip().lower()):
        return float(found[1]) * _UNITS[found[2]]
    raise ToolprobeError(f"--max-age takes a time such as 30m, 12h, 7d or 2w, not {text!r}.")


def _reliability(standing: _Standing) -> tuple[float, float, str]:
    return -standing.pass_rate, standing.price, standing.last.route


def _matching(standings: list[_Standing], patterns: Sequence[str]) -> list[_Standing]:
    return [
        s for s in standings if any(matches(p, s.last.model, s.last.provider) for p in patterns)
    ]


def _survey(
    verdicts: Iterable[Verdict], mode: Mode, needs: Needs, since: float
) -> tuple[list[_Standing], dict[str, set[str]]]:
    """How each route stands, and every tag of each model that a run in any mode has seen."""
    digests, settings = needs.earlier | needs.required, astuple(mode)
    histories: defaultdict[str, list[Verdict]] = defaultdict(list)
    tags: defaultdict[str, set[str]] = defaultdict(set)
    for v in verdicts:
        tags[v.model].add(v.provider or "")
        tags[v.model].update(json.loads(v.siblings) if v.siblings != "[]" else ())
        if digests.get(v.probe) == v.digest and (v.dialect, v.stream, v.reasoning) == settings:
            histories[v.route].append(v)
    return [_standing(history, needs, since) for history in histories.values()], tags


def _standing(history: list[Verdict], needs: Needs, since: float) -> _Standing:
    latest = {verdict.probe: verdict for verdict in history}
    needed = [latest[probe] for probe in needs.required if probe in latest]
    oldest = min((verdict.at for verdict in needed), default=0)
    failed = [v for v in latest.values() if v.cause and (v in needed or v.at > oldest)]
    failed = [verdict for verdict in failed if verdict.at >= since]
    problem = None
    if failed:
        problem = f"failed {failed[0].probe} ({failed[0].cause})"
    elif missing := [probe for probe in needs.required if probe not in latest]:
        problem = f"has no verdict on {missing[0]}"
    elif oldest < since:
        problem = f"was last judged {age(time.time() - oldest)} ago, which is past --max-age"
    recent = [verdict for verdict in history if verdict.at >= since]
    rate = sum(v.passed for v in recent) / max(1, sum(v.trials for v in recent))
    return _Standing(max(history, key=lambda v: v.at), problem, bool(failed), rate, oldest)


def _why_not(patterns: list[str], standings: list[_Standing], needs: Needs, where: str) -> str:
    subject = f"No route of {some(patterns)}" if patterns else "No route"
    if not standings:
        return f"{subject} has a verdict on {some(list(needs.required))} ({where})."
    standings = sorted(standings, key=lambda s: not s.failed)
    problems = some([f"{s.last.route} {s.problem}" for s in standings], "; ")
    return f"{subject} is proven ({where}): {problems}."


def _connection(url: str, service: str) -> list[str]:
    if url == DEMO_URL:
        return ["--demo"]
    where = ["--base-url", url] if url != DEFAULT.url else []
    return where if service == service_at(url) else [*where, "--service", service]


def _command(patterns: list[str], needs: Needs, options: list[str]) -> str:
    models = repeated("--model", patterns)
    commands = []
    for origin, probes in needs.suites.items():
        narrowed = origin != ("smoke",) and len(probes) <= 5
        only = repeated("--probe", probes) if narrowed else []
        if "edit-tool" in probes and not patterns:  # or a search stops at a route that fails it
            only += ["--known-good", "*"]
        commands.append(shlex.join(["toolprobe", "run", *origin, *only, *models, *options]))
    return one_line("; ".join(commands))
