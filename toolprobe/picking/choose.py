"""Chooses a model, and the routes to it, from the verdicts in the cache."""

import json
import math
import re
import shlex
import time
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import astuple, dataclass, field
from pathlib import Path
from typing import Any

from toolprobe.errors import ToolprobeError
from toolprobe.jsondata import Json
from toolprobe.picking.needs import Needs, resolve_needs
from toolprobe.services import DEFAULT, SERVICES
from toolprobe.services.connection import DEMO_URL, base_url_of, service_at
from toolprobe.services.selection import matches, patterns_of
from toolprobe.settings import Patterns, PickSettings, typed_like
from toolprobe.store.cache import Verdict, open_cache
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
    """The routes that `provider` allows, best first."""
    command: str | None = None
    """The command that gathers the missing evidence, if no model or only a fallback is proven."""
    simulated: bool = False


@dataclass(frozen=True)
class _RouteStatus:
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


@typed_like(PickSettings)
def pick(model: Patterns = None, **options: Any) -> Pick:
    """Returns a proven model and its routes, from the cache. `model` is None if there is none.

    With no base URL, it answers for the server of the latest real run.
    """
    return choose(PickSettings(model, **options))


def choose(settings: PickSettings) -> Pick:
    models = patterns_of("--model", settings.model)
    fallbacks = patterns_of("--fallback", settings.fallback)
    if fallbacks and not models:
        raise ToolprobeError("--fallback needs a --model to fall back from.")
    since = time.time() - _seconds(settings.max_age)
    folder, base_url = settings.folder, base_url_of(settings.base_url, demo=settings.demo)
    with open_cache(folder) as cache:
        url = base_url or DEFAULT.url
        url, service = cache.latest_server(base_url) or (url, service_at(url))
        default_dialect = SERVICES[service].dialect
        mode = settings.mode(Mode(default_dialect))
        wanted = resolve_needs(patterns_of("--needs", settings.needs), cache, url)
        statuses, tags = _route_statuses(cache.verdicts(url), mode, wanted, since)
        only_simulated = not (base_url or cache.latest_server(None)) and cache.planned(DEMO_URL)
        tools_left_out = not settings.needs and any(
            each.probe.startswith(TOOL_PREFIX) for each in cache.planned(url)
        )
    preferred, others = _matching(statuses, models or ["*"]), _matching(statuses, fallbacks)
    proven = sorted((s for s in preferred if not s.problem), key=_reliability)
    backups = sorted((s for s in others if not s.problem), key=lambda s: (s.price, -s.pass_rate))
    simulated = url == DEMO_URL
    where = str(mode) if url in (DEMO_URL, DEFAULT.url) else f"{mode}, at {url}"
    options = [*_connection_flags(url, service), *mode.arguments(default_dialect)]
    if folder != Path("results"):
        options += ["--results", str(folder)]
    why_not = wanted.unknown or _explain_no_pick(models, preferred, wanted, where)
    if wanted.unknown or not (proven or backups):
        if fallbacks and not wanted.unknown:
            why_not += f" {_explain_no_pick(fallbacks, others, wanted, where)}"
        if only_simulated:
            why_not += " Only simulated runs are stored: add --demo to pick from those."
        everything = _run_command([*models, *fallbacks], wanted, options)
        return Pick(None, None, False, one_line(why_not), command=everything, simulated=simulated)
    best = (proven or backups)[0].last.model
    chosen = sorted((s for s in proven or backups if s.last.model == best), key=_reliability)
    provider, admitted = SERVICES[service].routing([s.tag for s in chosen], tags[best])
    chosen = [s for s in chosen if s.tag in admitted]
    at = some([s.tag for s in chosen if s.tag])
    passed = f"{best} passed {some(list(wanted.required))}" + (f" at {at}" if at else "")
    reason = f"{passed} ({where}; {age(time.time() - min(s.oldest for s in chosen))} ago)."
    reason = reason if proven else f"{why_not} Switched to the cheapest proven fallback: {reason}"
    if tools_left_out:
        reason += f" Your own tools count only with --needs '{TOOL_PREFIX}*'."
    untried = not proven and not any(s.failed for s in preferred)
    command = _run_command(models, wanted, options) if untried else None
    routes = [s.last.route for s in chosen]
    return Pick(best, provider, not proven, one_line(reason), routes, command, simulated)


def _seconds(text: str) -> float:
    if found := re.fullmatch(r"(\d{1,9}(?:\.\d+)?) ?([smhdw])", text.strip().lower()):
        return float(found[1]) * _UNITS[found[2]]
    raise ToolprobeError(f"--max-age takes a time such as 30m, 12h, 7d or 2w, not {text!r}.")


def _reliability(status: _RouteStatus) -> tuple[float, float, str]:
    return -status.pass_rate, status.price, status.last.route


def _matching(statuses: list[_RouteStatus], patterns: Sequence[str]) -> list[_RouteStatus]:
    return [s for s in statuses if any(matches(p, s.last.model, s.last.provider) for p in patterns)]


def _route_statuses(
    verdicts: Iterable[Verdict], mode: Mode, needs: Needs, since: float
) -> tuple[list[_RouteStatus], dict[str, set[str]]]:
    """Returns each route's status, and each model's provider tags as seen in any mode."""
    digests, wanted_mode = needs.prerequisites | needs.required, astuple(mode)
    histories: defaultdict[str, list[Verdict]] = defaultdict(list)
    tags: defaultdict[str, set[str]] = defaultdict(set)
    for v in verdicts:
        tags[v.model].add(v.provider or "")
        tags[v.model].update(json.loads(v.siblings) if v.siblings != "[]" else ())
        if digests.get(v.probe) == v.digest and (v.dialect, v.stream, v.reasoning) == wanted_mode:
            histories[v.route].append(v)
    return [_route_status(history, needs, since) for history in histories.values()], tags


def _route_status(history: list[Verdict], needs: Needs, since: float) -> _RouteStatus:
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
    return _RouteStatus(max(history, key=lambda v: v.at), problem, bool(failed), rate, oldest)


def _explain_no_pick(
    patterns: list[str], statuses: list[_RouteStatus], needs: Needs, where: str
) -> str:
    subject = f"No route of {some(patterns)}" if patterns else "No route"
    if not statuses:
        return f"{subject} has a verdict on {some(list(needs.required))} ({where})."
    statuses = sorted(statuses, key=lambda s: not s.failed)
    problems = some([f"{s.last.route} {s.problem}" for s in statuses], "; ")
    return f"{subject} is proven ({where}): {problems}."


def _connection_flags(url: str, service: str) -> list[str]:
    if url == DEMO_URL:
        return ["--demo"]
    where = ["--base-url", url] if url != DEFAULT.url else []
    return where if service == service_at(url) else [*where, "--service", service]


def _run_command(patterns: list[str], needs: Needs, options: list[str]) -> str:
    models = repeated("--model", patterns)
    commands = []
    for origin, probes in needs.suites.items():
        narrowed = origin != ("smoke",) and len(probes) <= 5
        only = repeated("--probe", probes) if narrowed else []
        if "edit-tool" in probes and not patterns:  # makes the search require this probe
            only += ["--known-good", "*"]
        commands.append(shlex.join(["toolprobe", "run", *origin, *only, *models, *options]))
    return one_line("; ".join(commands))
