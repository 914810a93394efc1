"""Defines the rows of the cache, and derives them from a run's journal.

A new field needs a default, so that the records of pruned runs still open.
"""

import json
from collections.abc import Iterator
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from toolprobe.dialects.extra_body import stored_form
from toolprobe.dialects.mode import Mode
from toolprobe.jsondata import Json, as_dict
from toolprobe.services.route import Prices, Route
from toolprobe.services.urls import masked
from toolprobe.suite.builtin import digests

if TYPE_CHECKING:
    from toolprobe.store.journal import Journal
    from toolprobe.store.records import Trial


class Verdict(NamedTuple):
    base_url: str
    route: str
    model: str
    provider: str | None
    dialect: str
    stream: bool
    reasoning: str
    probe: str
    digest: str
    gating: bool
    outcome: str
    cause: str | None
    detail: str
    trials: int
    passed: int
    at: float
    run: str
    price: float | None
    """Dollars per million prompt tokens plus per million output tokens."""
    siblings: str
    """A JSON list of the tags that this route's tag also matches."""
    first_try: int = 0
    """The trials that passed without the stricter retry."""
    help: str | None = None
    """A JSON list of the help that the passes had, or None if their run did not record it."""
    settings: str | None = None
    """The request's fields that the last pass rests on, as JSON, or None if they are unknown."""
    requests: int | None = None
    seconds: float | None = None
    temperature: float | None = None
    extra_body: str = ""
    calls: int = 0
    """For a logged request, the trials whose reply held a call."""
    text_passes: int = 0
    """For a logged request, the trials that passed with no call."""
    logged_call: bool = False
    """Whether the logged reply made a call."""
    replies: int | None = None
    """For a logged request, the trials that got a reply. Earlier releases did not store it."""

    @property
    def mode(self) -> Mode:
        stream = bool(self.stream)
        return Mode(self.dialect, stream, self.reasoning, self.temperature, self.extra_body)

    @property
    def subject(self) -> tuple[object, ...]:
        """Returns what was judged. Only verdicts with the same subject may be compared."""
        mode = self.dialect, self.stream, self.reasoning, self.temperature, self.extra_body
        return self.base_url, self.route, self.probe, self.digest, mode

    @property
    def lost_reasoning(self) -> bool:
        """Returns whether this passed without the level of reasoning that it is stored under.

        The first release left out a level that the route refused, and stored the pass anyway.
        """
        asked = self.reasoning not in ("least", "default")
        return asked and self.help is None and self.settings == "{}"


class Planned(NamedTuple):
    """A probe as one run held it, whether or not that run reached a verdict on it."""

    run: str
    probe: str
    digest: str
    stage: int
    gating: bool


class KnownRoute(NamedTuple):
    """What the catalogue said about a route in the latest run that selected it."""

    base_url: str
    route: str
    model: str
    provider: str | None
    price: float | None
    siblings: str
    context: int | None
    tier: str
    expires: str
    lists_tools: bool
    seen_at: float
    had_tools_at: float
    """When a run last saw it list tools."""
    provider_name: str | None = None
    output_price: float | None = None
    """Dollars per output token."""
    quantization: str | None = None
    zdr: bool | None = None
    """True if a run under `--zdr` selected it. Other runs do not find out."""

    @lru_cache(4096)  # noqa: B019 (`pick` asks several times, and a row is small.)
    def as_route(self) -> Route:
        """Returns a route with the facts that a selection looks at."""
        return Route(
            self.model,
            self.provider,
            self.provider_name or "",
            prices=None if self.output_price is None else Prices(0, self.output_price),
            context=self.context,
            quantization=self.quantization,
            tier=self.tier,
            expires=self.expires,
            zdr=self.zdr,
        )


class StoredRun(NamedTuple):
    run: str
    base_url: str
    service: str
    simulated: bool
    origin: str
    """The arguments of `run` that load its suite, as a JSON list."""
    started: float


class RunRows(NamedTuple):
    """All that the cache holds of one run."""

    run: StoredRun
    probes: list[Planned]
    routes: list[KnownRoute]
    verdicts: list[Verdict]


def without_secrets(stored: Json) -> Json:
    """Hides what an earlier release did not know to be a secret, in a stored row or mode."""
    hide = {"base_url": masked, "extra_body": restated}
    return stored | {key: hide[key](stored[key]) for key in hide.keys() & stored.keys()}


def restated(extra_body: str) -> str:
    """Returns a stored extra body as this release would store it."""
    return extra_body and stored_form(json.loads(extra_body))


def rows_of(journal: "Journal") -> RunRows:
    plan, name = journal.plan, journal.folder.name
    server, digest = plan.connection, digests(plan.suite.written())
    url, origin = masked(server.base_url), json.dumps(plan.origin)
    sendable = [probe for probe in plan.suite.probes if not (probe.logged and probe.skip)]
    return RunRows(
        StoredRun(name, url, server.service, server.demo, origin, journal.started),
        [Planned(name, p.id, digest[p.id], p.stage, p.gating is True) for p in sendable],
        list(routes_of(journal)),
        list(verdicts_of(journal)),
    )


def merged_routes(known: list[KnownRoute], added: list[KnownRoute]) -> Iterator[KnownRoute]:
    """Yields the newer facts about each added route, since runs may arrive in any order."""
    stored = {each.route: each for each in known}
    for new in added:
        old = stored.get(new.route, new)
        newer = new if new.seen_at >= old.seen_at else old
        newer = newer._replace(zdr=new.zdr or old.zdr)
        yield newer._replace(had_tools_at=max(old.had_tools_at, new.had_tools_at))


def routes_of(journal: "Journal") -> Iterator[KnownRoute]:
    for route in journal.plan.routes:
        if not route.problem:
            yield KnownRoute(
                base_url=masked(journal.plan.connection.base_url),
                route=route.id,
                model=route.model,
                provider=route.provider,
                price=_price(route),
                siblings=json.dumps(route.siblings),
                context=route.context,
                tier=route.tier,
                expires=route.expires,
                lists_tools=route.lists_tools,
                seen_at=journal.started,
                had_tools_at=journal.started if route.lists_tools else 0,
                provider_name=route.provider_name,
                output_price=route.prices.output if route.prices else None,
                quantization=route.quantization,
                zdr=route.zdr,
            )


def verdicts_of(journal: "Journal") -> Iterator[Verdict]:
    plan = journal.plan
    digest, base_url = digests(plan.suite.written()), masked(plan.connection.base_url)
    for target in plan.targets:
        route = target.route
        for probe in plan.suite.probes:
            every = [
                t for t in journal.trials_of(target, probe.id) if not (t.varied or t.client_rule)
            ]
            if not (trials := [trial for trial in every if trial.outcome in ("pass", "fail")]):
                continue
            deciding = min(trials, key=lambda trial: trial.outcome == "pass")
            passes = [trial for trial in trials if trial.outcome == "pass"]
            recorded = all(trial.settings is not None for trial in passes)
            codes = list(dict.fromkeys(code for trial in passes for code in trial.help))
            settings = _settings(journal.folder, passes[-1]) if passes else None
            calls, replies = count_calls(trials)
            yield Verdict(
                base_url=base_url,
                route=route.id,
                model=route.model,
                provider=route.provider,
                **vars(target.mode),
                probe=probe.id,
                digest=digest[probe.id],
                gating=probe.gating is True,
                outcome=deciding.outcome,
                cause=deciding.cause and str(deciding.cause),
                detail=deciding.detail,
                trials=len(trials),
                passed=len(passes),
                at=trials[-1].at,
                run=journal.folder.name,
                price=_price(route),
                siblings=json.dumps(route.siblings),
                first_try=sum(trial.first_try for trial in passes),
                help=json.dumps(codes) if recorded else None,
                settings=None if settings is None else json.dumps(settings, sort_keys=True),
                requests=sum(trial.requests for trial in trials),
                seconds=sum(trial.seconds for trial in trials),
                calls=calls,
                replies=replies,
                text_passes=sum(trial.called is False for trial in passes),
                logged_call=bool(probe.logged and probe.logged.called),
            )


def count_calls(trials: list["Trial"]) -> tuple[int, int]:
    """Returns how many replies to a logged request held a call, and how many replies there were."""
    called = [trial.called for trial in trials if trial.called is not None and not trial.varied]
    return sum(called), len(called)


def _price(route: Route) -> float | None:
    return round((route.prices.prompt + route.prices.output) * 1e6, 9) if route.prices else None


def _settings(run: Path, trial: "Trial") -> Json | None:
    """Returns a pass's settings. The first release kept them only in the stored request."""
    if trial.settings is not None:
        return trial.settings
    try:
        body = as_dict(json.loads((run / f"{trial.folder}/{trial.evidence}").read_bytes()))
    except (OSError, ValueError):
        return None
    settings: Json = {
        key: body[key] for key in ("reasoning", "reasoning_effort", "thinking") if key in body
    }
    if effort := as_dict(body.get("output_config")).get("effort"):
        settings["output_config"] = {"effort": effort}
    return settings
