"""Chooses a model, and the routes to it, from the verdicts in the cache."""

import json
import re
import time
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

from toolprobe.dialects import DIALECTS
from toolprobe.dialects.extra_body import merged
from toolprobe.dialects.mode import Mode
from toolprobe.errors import ToolprobeError
from toolprobe.jsondata import Json
from toolprobe.picking.admission import LIVE_WINDOW, Criteria, Refusal, refusal
from toolprobe.picking.caveats import Caveat, caveats, thin_evidence
from toolprobe.picking.evidence import ENOUGH_TRIALS, Evidence, under_latest_settings
from toolprobe.picking.needs import Needs, resolve_needs
from toolprobe.results.due_calls import requests_with_a_call_due
from toolprobe.services import DEFAULT, SERVICES
from toolprobe.services.connection import DEMO_URL, base_url_of, connection_arguments, service_at
from toolprobe.services.selection import Selection, patterns_of
from toolprobe.services.service import Service
from toolprobe.settings import Patterns, PickSettings, seconds_in
from toolprobe.settings.declarations import typed_like
from toolprobe.store import lookups
from toolprobe.store.cache import Cache, open_cache
from toolprobe.store.layout import results_arguments
from toolprobe.store.live import live_counts
from toolprobe.store.rows import KnownRoute, Verdict
from toolprobe.suite.tool_files import TOOL_PREFIX
from toolprobe.text import age, command_line, count, one_line, repeated, some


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
    request: Json | None = None
    """The fields to merge into a request's body, with every setting that the passes rest on."""
    candidates: list[Json] = field(default_factory=list)
    """The price, context, latency, passes and trials of each of `routes`."""
    caveats: list[Caveat] = field(default_factory=list)


@dataclass
class _Matches:
    """The routes that some patterns match, sorted into those admitted and those refused."""

    patterns: list[str]
    admitted: list[Evidence] = field(default_factory=list)
    refused: list[tuple[Refusal, str]] = field(default_factory=list)
    """Why each of the other routes is not admitted, as a clause that starts with its id."""
    failures: dict[str, str] = field(default_factory=dict)
    """The clause of each route that was refused for failing, by its id."""
    modes: set[Mode] = field(default_factory=set)
    """The modes in which the routes were judged."""

    def why_none(self, needs: Needs, where: str) -> str:
        subject = f"No route of {some(self.patterns)}" if self.patterns else "No route"
        if problems := [why for _, why in sorted(self.refused, key=lambda each: each[0])]:
            return f"{subject} is proven ({where}): {some(problems, '; ')}."
        return f"{subject} has a verdict on {needs} ({where})."


@dataclass(frozen=True)
class _Verdicts:
    """The cached verdicts that were earned in one mode."""

    cache: Cache
    mode: Mode
    any_extra: bool
    """Whether no extra body was given, so that each route's most recent one counts."""
    due: set[str]
    """The logged requests on which a call is due."""

    def weigh(self, routes: list[KnownRoute], criteria: Criteria, patterns: list[str]) -> _Matches:
        """Applies the filters, and then the rules, to each route that the patterns match."""
        criteria = replace(criteria, selection=replace(criteria.selection, models=patterns))
        named, found = Selection(patterns), _Matches(patterns)
        for known in routes:
            if not named.admits(route := known.as_route()):
                continue
            if unmet := criteria.selection.unmet(route):
                why = f"is not known to meet {' or '.join(unmet)}"
                why = "is left out by --exclude" if "--exclude" in unmet else why
                found.refused.append((Refusal.FILTERED, f"{known.route} {why}"))
                continue
            recent, older = self._since(known, criteria.since), partial(self._older, known)
            evidence = Evidence.of(known, recent, criteria.needs, self.due, older)
            mode = evidence.mode(self.mode)
            found.modes |= {mode} if evidence.verdicts else set()
            if not (refused := refusal(evidence, criteria)):
                found.admitted.append(evidence)
                continue
            kind, why = refused
            if why and mode != self.mode and kind != Refusal.UNNAMED:
                why += f" with {' and '.join(mode.additions)}"
            found.refused += [(kind, f"{known.route} {why}")] if why else []
            found.failures |= {known.route: why} if kind == Refusal.FAILED else {}
        found.admitted.sort(key=lambda each: each.rank)
        return found

    def _since(self, known: KnownRoute, since: float, limit: int = -1) -> list[Verdict]:
        recent = self.cache.recent(known.base_url, known.route, self.mode, since, limit)
        return under_latest_settings(recent, self.mode, any_extra=self.any_extra)

    def _older(self, known: KnownRoute) -> list[Verdict]:
        return self._since(known, 0, limit=1) or self._since(known, 0)


@typed_like(PickSettings)
def pick(model: Patterns = None, **options: Any) -> Pick:
    """Returns a proven model and its routes, from the cache. `model` is None if there is none.

    With no base URL, it answers for the server of the latest real run.
    """
    return choose(PickSettings(model, **options))


def server_of(settings: PickSettings, cache: Cache) -> tuple[str, str]:
    """Returns the base URL and the service that `pick` answers for."""
    base_url = base_url_of(settings.base_url, demo=settings.demo)
    url = base_url or DEFAULT.url
    return cache.latest_server(base_url) or (url, service_at(url))


def _filters(settings: PickSettings) -> Selection:
    """Returns every filter except the models. From Python, a lone string stands for a list."""
    lists: dict[str, Any] = {
        name: patterns_of(f"--{name}", getattr(settings, name))
        for name in ("provider", "exclude", "quantization")
    }
    return replace(settings, model=None, **lists).selection


def choose(settings: PickSettings, config_flags: Sequence[str] = ()) -> Pick:
    filters = _filters(settings)
    models = patterns_of("--model", settings.model)
    fallbacks = patterns_of("--fallback", settings.fallback)
    if fallbacks and not models:
        raise ToolprobeError("--fallback needs a --model to fall back from.")
    since = time.time() - seconds_in("--max-age", settings.max_age)
    min_pass_rate = _pass_rate(settings.min_pass_rate)
    folder, base_url = settings.folder, base_url_of(settings.base_url, demo=settings.demo)
    with open_cache(folder) as cache:
        url, service = server_of(settings, cache)
        connection = lookups.own_connection(folder, cache, url, service)
        from_stranger = url not in (base_url, DEMO_URL, DEFAULT.url) and not any(
            lookups.signed_connection(folder, each.run, url)
            for each in reversed(cache.runs())
            if each.base_url == url
        )
        default_dialect = SERVICES[service].dialect
        mode = settings.one_mode(Mode(default_dialect))
        needs = resolve_needs(patterns_of("--needs", settings.needs), cache, url)
        due = requests_with_a_call_due(cache.on_traffic(url, since))
        verdicts = _Verdicts(cache, mode, settings.extra_body is None, due)
        live = live_counts(cache, url, max(since, time.time() - LIVE_WINDOW))
        criteria = Criteria(needs, min_pass_rate, since, filters, live)
        known = lookups.routes_with_retention(folder, cache, url, since)
        preferred = verdicts.weigh(known, criteria, models)
        others = verdicts.weigh(known if fallbacks else [], criteria, fallbacks)
        streamed = replace(verdicts, mode=replace(mode, stream=True))
        admitted = preferred.admitted or others.admitted
        best = admitted[0] if preferred.admitted else min(admitted, key=_by_price, default=None)
        same_model = [each for each in admitted if best and each.route.model == best.route.model]
        streaming = streamed.weigh([e.route for e in same_model], criteria, [*models, *fallbacks])
        only_simulated = not (base_url or cache.latest_server(None)) and cache.routes(DEMO_URL)
        tools_left_out = not settings.needs and cache.has_probe(url, TOOL_PREFIX)
    simulated, switched = url == DEMO_URL, not preferred.admitted
    at = "" if url in (DEMO_URL, DEFAULT.url) else f", at {url}"
    where = f"{mode}{at}"

    def flags(modes: set[Mode]) -> list[str]:
        """Returns the options of a run in these routes' own mode, if they all share one."""
        shared = next(iter(modes)) if len(modes) == 1 else mode
        results = results_arguments(folder)
        server = connection_arguments(connection, in_config="--config" in config_flags)
        return [*server, *shared.arguments(default_dialect), *results, *config_flags]

    options = [*filters.filter_arguments(), *flags(preferred.modes)]
    why_not = needs.unknown or preferred.why_none(needs, where)
    hint = f" Your own tools count only with --needs '{TOOL_PREFIX}*'." if tools_left_out else ""
    if from_stranger:
        hint += f" No run of your own names {url}. Send it your key only if you trust it."
    if needs.unknown or not best:
        if fallbacks and not needs.unknown:
            why_not += f" {others.why_none(needs, where)}"
        if only_simulated:
            why_not += " Only simulated runs are stored: add --demo to pick from those."
        everything = _run_command([*models, *fallbacks], needs, options)
        return Pick(None, None, False, one_line(why_not + hint), [], everything, simulated)
    model = best.route.model
    provider, chosen, left_out = _routing(SERVICES[service], same_model, known, mode)
    proven = chosen[0].mode(mode)
    reason = _why_chosen(chosen, needs, f"{proven}{at}")
    reason = f"{why_not} Switched to the cheapest proven fallback: {reason}" if switched else reason
    idle = filters.excluded and filters.idle_exclusions([each.as_route() for each in known])
    warnings = [*caveats(chosen, live), *map(Caveat, [*left_out, *idle])]
    if thin := [each for each in chosen if each.is_thin]:
        more = ["--trials", str(ENOUGH_TRIALS), *(["--zdr"] if filters.zdr else [])]
        command = _run_command([each.route.route for each in thin], needs, more + flags({proven}))
        warnings.insert(0, thin_evidence(thin, command))
    ids, broken = [each.route.route for each in chosen], streaming.failures
    warnings[:0] = (Caveat(f"Do not stream {r}: it {broken[r]}.") for r in ids if r in broken)
    tried_streamed = {*broken, *(each.route.route for each in streaming.admitted)}
    if unstreamed := [route for route in ids if route not in tried_streamed]:
        again = [*(["--zdr"] if filters.zdr else []), *flags({replace(proven, stream=True)})]
        sentence = f"Agents stream, and only unstreamed trials vouch for {some(unstreamed)}."
        command = _run_command(unstreamed, needs, again)
        warnings.append(Caveat(f"{sentence} To check streaming, run:", command))
    untried = switched and all(kind != Refusal.FAILED for kind, _ in preferred.refused)
    request: Json = {"model": model} | ({"provider": provider} if provider else {})
    request |= json.loads(chosen[0].settings or "{}")
    view = DIALECTS[mode.dialect].view(request)
    stream = {} if view.stream == mode.stream else {"stream": mode.stream}
    request = view.apply(view.set("temperature", proven.temperature)).body | stream
    request = merged(request, proven.extra)
    request = merged(request, {"provider": {"zdr": True}} if filters.zdr else {})
    return Pick(
        model=model,
        provider=request["provider"] if provider else None,
        switched=switched,
        reason=one_line(reason + hint),
        routes=[each.route.route for each in chosen],
        command=_run_command(models, needs, options) if untried else None,
        simulated=simulated,
        request=request,
        candidates=list(map(_candidate, chosen)),
        caveats=warnings,
    )


def _by_price(evidence: Evidence) -> tuple[bool, float]:
    return evidence.is_thin, evidence.price


def _routing(
    service: Service, admitted: list[Evidence], known: list[KnownRoute], mode: Mode
) -> tuple[Json | None, list[Evidence], list[str]]:
    """Returns the `provider` object, the routes that it allows, and a caveat on any left out.

    One request carries one set of settings, so it allows only the routes that passed under the
    same settings as the best one.
    """
    siblings = [each for each in known if each.model == admitted[0].route.model]
    listed = {tag for each in siblings for tag in (each.provider or "", *json.loads(each.siblings))}
    best = admitted[0].settings, admitted[0].mode(mode)
    alike = [each for each in admitted if (each.settings, each.mode(mode)) == best]
    provider, tags = service.routing([each.tag for each in alike], listed)
    others = some([each.route.route for each in admitted if each not in alike])
    caveat = f"Left out {others}, whose passes are not known to hold under this request's settings."
    return provider, [each for each in alike if each.tag in tags], [caveat] if others else []


def _why_chosen(chosen: list[Evidence], needs: Needs, where: str) -> str:
    counts = [
        f"in {each.passes} of {count(each.trials, 'trial')}" + (each.tag and f" at {each.tag}")
        for each in chosen
    ]
    ago = age(time.time() - min(each.judged_at for each in chosen))
    return f"{chosen[0].route.model} passed {needs} {some(counts)} ({where}; {ago} ago)."


def _candidate(evidence: Evidence) -> Json:
    return {
        "route": evidence.route.route,
        "price": evidence.route.price,
        "context": evidence.route.context,
        "latency": evidence.latency,
        "passes": evidence.passes,
        "trials": evidence.trials,
    }


def _pass_rate(rate: str | float) -> float:
    """Reads 90%, 90 and 0.9 as the same rate."""
    found = re.fullmatch(r"(\d*\.?\d+) ?(%?)", str(rate).strip())
    if not found or float(found[1]) > 100:
        raise ToolprobeError(f"--min-pass-rate takes a rate such as 90% or 0.9, not {rate!r}.")
    number = float(found[1])
    return round(number / 100 if found[2] or number > 1 else number, 9)


def _run_command(patterns: list[str], needs: Needs, options: list[str]) -> str:
    models = repeated("--model", patterns)
    commands = []
    for origin, probes in needs.suites.items():
        narrowed = origin != ("smoke",) and len(probes) <= 5
        only = repeated("--probe", probes) if narrowed else []
        if "edit-tool" in probes and not patterns:  # makes the search require this probe
            only += ["--known-good", "*"]
        commands.append(command_line(["run", *origin, *only, *models, *options]))
    return one_line("; ".join(commands))
