"""Chooses a model, and the routes to it, from the verdicts in the cache."""

import json
import math
import re
import shlex
import time
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from toolprobe.advice.needs import Needs, resolve_needs
from toolprobe.errors import ToolprobeError
from toolprobe.jsondata import Json
from toolprobe.services import SERVICES
from toolprobe.services.connection import DEMO_URL, service_at
from toolprobe.services.openrouter import admit
from toolprobe.services.selection import matches
from toolprobe.store.cache import Cache, Verdict, open_cache
from toolprobe.store.mode import Mode
from toolprobe.text import age, one_line, some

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
    """With no model, the command that would get an answer."""
    simulated: bool = False


@dataclass(frozen=True)
class Question:
    models: Sequence[str] = ()
    needs: Sequence[str] = ()
    fallbacks: Sequence[str] = ()
    max_age: str = "7d"
    dialect: str | None = None
    stream: bool = False
    reasoning: str | None = None


@dataclass(frozen=True)
class _Standing:
    last: Verdict
    problem: str | None
    """Why the route is not proven."""
    pass_rate: float
    oldest: float

    @property
    def price(self) -> float:
        return math.inf if self.last.price is None else self.last.price


def pick(question: Question, results: Path, base_url: str | None) -> Pick:
    """With no base URL, answers for that of the latest real run."""
    if "" in (pattern.strip() for pattern in [*question.models, *question.fallbacks]):
        raise ToolprobeError("A model's pattern is empty. Is a variable unset?")
    since = time.time() - _seconds(question.max_age)
    with open_cache(results) as cache:
        url = base_url or SERVICES["openrouter"].url
        url, service = cache.latest_server(base_url) or (url, service_at(url))
        usual = SERVICES[service].dialect
        mode = Mode(question.dialect or usual, question.stream, question.reasoning or "least")
        needs = resolve_needs(question.needs, cache, url)
        standings = _standings(cache, url, mode, needs, since)
    preferred = _matching(standings, question.models or ["*"])
    fallbacks = _matching(standings, question.fallbacks)
    proven = sorted((s for s in preferred if not s.problem), key=_reliability)
    spare = sorted((s for s in fallbacks if not s.problem), key=lambda s: (s.price, -s.pass_rate))
    simulated = url == DEMO_URL
    why_not = needs.unknown or _why_not(question.models, preferred, mode)
    if needs.unknown or not (proven or spare):
        if question.fallbacks and not needs.unknown:
            why_not += f" {_why_not(question.fallbacks, fallbacks, mode)}"
        options = [*_connection(url, service), *mode.arguments(usual)]
        options += ["--results", str(results)] * (results != Path("results"))
        command = _command(question, needs, options)
        return Pick(None, None, False, why_not, command=command, simulated=simulated)
    model = (proven or spare)[0].last.model
    chosen = sorted((s for s in proven or spare if s.last.model == model), key=_reliability)
    provider = None
    if SERVICES[service].has_endpoints:
        same = [s.last for s in standings if s.last.model == model]
        listed = {tag for v in same for tag in (v.provider or "", *json.loads(v.siblings))}
        provider = admit([s.last.provider or "" for s in chosen], listed)
        chosen = [s for s in chosen if s.last.provider in provider["only"]]
    at = some([s.last.provider for s in chosen if s.last.provider])
    passed = f"{model} passed {some(list(needs.required))}{at and ' at '}{at}"
    reason = f"{passed} ({mode}; within {age(time.time() - min(s.oldest for s in chosen))})."
    reason = reason if proven else f"{why_not} Switched to the cheapest proven fallback: {reason}"
    routes = [s.last.route for s in chosen]
    return Pick(model, provider, not proven, one_line(reason), routes, simulated=simulated)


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


def _standings(cache: Cache, url: str, mode: Mode, needs: Needs, since: float) -> list[_Standing]:
    histories: defaultdict[str, list[Verdict]] = defaultdict(list)
    for probe, digest in (needs.earlier | needs.required).items():
        for verdict in cache.verdicts(url, mode, probe):
            if verdict.digest == digest:
                histories[verdict.route].append(verdict)
    return [_standing(history, needs, since) for history in histories.values()]


def _standing(history: list[Verdict], needs: Needs, since: float) -> _Standing:
    latest = {verdict.probe: verdict for verdict in history}
    needed = [latest[probe] for probe in needs.required if probe in latest]
    oldest = min((verdict.at for verdict in needed), default=0)
    failed = [v for v in latest.values() if v.cause and (v in needed or v.at > oldest)]
    problem = None
    if failed and failed[0].at >= since:
        problem = f"failed {failed[0].probe} ({failed[0].cause})"
    elif missing := [probe for probe in needs.required if probe not in latest]:
        problem = f"has no verdict on {missing[0]}"
    elif oldest < since:
        problem = f"was last judged {age(time.time() - oldest)} ago, which is past --max-age"
    recent = [verdict for verdict in history if verdict.at >= since]
    rate = sum(v.passed for v in recent) / max(1, sum(v.trials for v in recent))
    return _Standing(max(history, key=lambda verdict: verdict.at), problem, rate, oldest)


def _why_not(patterns: Sequence[str], standings: list[_Standing], mode: Mode) -> str:
    subject = f"No route{' of ' * bool(patterns)}{some(patterns)}"
    if not standings:
        return f"{subject} has a verdict for this ({mode})."
    standings = sorted(standings, key=lambda s: not (s.problem or "").startswith("failed"))
    problems = some([f"{s.last.route} {s.problem}" for s in standings], "; ")
    return one_line(f"{subject} is proven ({mode}): {problems}.")


def _connection(url: str, service: str) -> list[str]:
    if url == DEMO_URL:
        return ["--demo"]
    where = ["--base-url", url] * (url != SERVICES["openrouter"].url)
    return where + ["--service", service] * (service != service_at(url))


def _command(question: Question, needs: Needs, options: list[str]) -> str:
    patterns = [*question.models, *question.fallbacks]
    models = [word for pattern in patterns for word in ("--model", pattern)]
    commands = []
    for origin, probes in needs.suites.items():
        narrowed = origin != ("smoke",) and len(probes) <= 5
        only = [word for probe in probes for word in ("--probe", probe)] if narrowed else []
        commands.append(shlex.join(["toolprobe", "run", *origin, *only, *models, *options]))
    return one_line("; ".join(commands))
