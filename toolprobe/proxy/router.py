"""Decides which routes the guard asks for a request, and in which order."""

import asyncio
import math
import time
from collections.abc import Callable, Collection, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TypeVar

from toolprobe.dialects.reply import Reply
from toolprobe.dialects.view import View
from toolprobe.errors import ToolprobeError
from toolprobe.judge.causes import Cause
from toolprobe.privacy.routing import is_listed
from toolprobe.services import COMPATIBLE, DEFAULT
from toolprobe.services.connection import service_at
from toolprobe.services.openrouter import endpoints_of, routing_for
from toolprobe.services.pricing import with_prices
from toolprobe.services.route import Route
from toolprobe.services.service import Get
from toolprobe.store.cache import open_cache
from toolprobe.store.rows import Verdict
from toolprobe.traffic.logged_exchange import provider_of

AVOID_SECONDS = 300
_PERIODS_RANKED_LAST = 12
_LISTING_SECONDS = 300
_LISTING_RETRY_SECONDS = 15
_MAX_VERDICT_AGE = 7 * 86400
_MOST_REMEMBERED = 10_000

Key = TypeVar("Key")
Value = TypeVar("Value")


def _remember(memory: dict[Key, Value], key: Key, value: Value) -> None:
    """Stores a value, and forgets the oldest one if there are too many."""
    memory.pop(key, None)
    memory[key] = value
    if len(memory) > _MOST_REMEMBERED:
        del memory[next(iter(memory))]


class Router:
    """Holds what the guard knows of the routes: their listings, verdicts and recent failures."""

    def __init__(
        self,
        base_url: str,
        fallbacks: Sequence[str],
        results: Path,
        warn: Callable[[str], None],
        *,
        capped: bool,
    ) -> None:
        self._base_url, self._fallbacks, self._results = base_url, fallbacks, results
        self._warn, self._capped = warn, capped
        self._listings: dict[str, tuple[float, asyncio.Task[list[Route]]]] = {}
        self._verdicts: dict[str, list[Verdict]] = {}
        self._failed_at: dict[str, float] = {}
        self.conversations: dict[int, tuple[str, bool]] = {}
        """The route that last answered each conversation, and whether the guard chose it."""

    async def options(self, request: View, get: Get) -> "Options":
        own, *fallbacks = await asyncio.gather(
            self._listed(request.model, get), *(self._named(each, get) for each in self._fallbacks)
        )
        return Options(self, request, own, fallbacks)

    def note(self, route: Route, *, failed: bool) -> None:
        _remember(self._failed_at, route.id, time.monotonic() if failed else -math.inf)

    def doubt(self, route: Route) -> None:
        """Notes a failure that may be the request's. It puts the route last, but avoids none."""
        if not self.has_just_failed(route):
            _remember(self._failed_at, route.id, time.monotonic() - AVOID_SECONDS)

    def look_up_again_soon(self) -> None:
        """Shortens the life of the listings, one of which an outage has left incomplete."""
        soon = time.monotonic() + _LISTING_RETRY_SECONDS
        self._listings = {key: (min(at, soon), task) for key, (at, task) in self._listings.items()}

    def has_just_failed(self, route: Route, periods: int = 1) -> bool:
        return time.monotonic() - self._failed_at.get(route.id, -math.inf) < periods * AVOID_SECONDS

    def is_proven(self, route: Route, request: View) -> bool | None:
        """Returns whether the route passed its latest required probes, or None if it has had none.

        Verdicts in the request's own mode decide, where there are any.
        """
        every, mode = self._verdicts.get(route.id, []), (request.dialect.name, request.stream)
        verdicts = [each for each in every if (each.dialect, each.stream) == mode]
        verdicts = verdicts or [each for each in every if each.cause != Cause.BAD_STREAM]
        return all(2 * each.passed > each.trials for each in verdicts) if verdicts else None

    async def _named(self, name: str, get: Get) -> list[Route]:
        """Returns a fallback's routes. Where a server has no tags, an @ is part of a model's id."""
        model, _, tag = name.partition("@")
        routes = await self._listed(model, get)
        if tag and not routes[0].provider:
            return await self._listed(name, get)
        if not (named := [r for r in routes if not tag or is_listed(r.provider or "", "", tag)]):
            self._warn(f"--fallback {name} matches no provider that takes tools.")
        return named if tag else [route for route in named if not route.service_tier]

    async def _listed(self, model: str, get: Get) -> list[Route]:
        """Returns a model's routes. Concurrent requests share one lookup."""
        if model not in self._listings or self._listings[model][0] < time.monotonic():
            lookup = asyncio.create_task(self._look_up(model, get))
            _remember(self._listings, model, (time.monotonic() + _LISTING_SECONDS, lookup))
        return await asyncio.shield(self._listings[model][1])

    async def _look_up(self, model: str, get: Get) -> list[Route]:
        """Lists the model's providers. A server that lists none has one route for it."""
        routes = await endpoints_of(get, model)
        if not routes and service_at(self._base_url) == DEFAULT.name:
            self._warn(f"OpenRouter listed no provider of {model} that takes tools.")
        with suppress(ToolprobeError):
            routes = routes or (await COMPATIBLE.catalogue(get, model.__eq__)).routes
        return await asyncio.to_thread(self._with_evidence, routes or [Route(model)])

    def _with_evidence(self, routes: list[Route]) -> list[Route]:
        """Reads the routes' verdicts from the cache, and returns the routes with their prices."""
        since = time.time() - _MAX_VERDICT_AGE
        try:
            with open_cache(self._results) as cache:
                for route in routes:
                    found = cache.verdicts(self._base_url, route.id)
                    recent = (each for each in found if each.gating and each.at >= since)
                    latest = {(each.probe, each.dialect, each.stream): each for each in recent}
                    _remember(self._verdicts, route.id, list(latest.values()))
        except Exception as error:
            self._warn(f"The cache could not be read, so no route counts as proven: {error}")
        return [with_prices(route, self._base_url, capped=self._capped) for route in routes]


@dataclass
class Options:
    """The routes that one request may go to."""

    router: Router
    request: View
    listed: list[Route]
    """Every route of the request's own model."""
    fallbacks: list[list[Route]]

    @cached_property
    def own(self) -> list[Route]:
        """Returns the routes that the request could reach as the agent sent it."""
        return [r for r in self.listed if self._is_allowed(r) and self._may_use_tier(r)]

    @cached_property
    def as_sent(self) -> Route:
        """Returns the route that stands for the unchanged request, at its likeliest prices."""
        if len(self.own) == 1:
            return self.own[0]
        usual = self._likeliest[0]
        return Route(self.request.model, prices=usual.prices, top_prices=usual.top_prices)

    @cached_property
    def _likeliest(self) -> list[Route]:
        """Returns the routes that the gateway prefers, by the request's order and then by price."""
        odds = {route: (self._place(route), _price(route)) for route in self.own or self.listed}
        return [route for route in odds if odds[route] == min(odds.values())]

    @cached_property
    def is_tied(self) -> bool:
        """Returns whether only the route that wrote the history can continue it."""
        return self.request.is_stored_on_server or self.request.is_signed

    @cached_property
    def kept(self) -> Route | None:
        """Returns the route that the guard moved this conversation to, if it did."""
        last, moved = self._last_answer
        routes = (route for group in (self.listed, *self.fallbacks) for route in group)
        return next((r for r in routes if moved and r.id == last and self._is_allowed(r)), None)

    def first(self) -> Route:
        """Returns the route to ask first. The request stays as it is unless that risks a fault."""
        kept = self.kept
        if kept and (self.is_tied or (self._fits(kept) and not self.router.has_just_failed(kept))):
            return kept
        preferred = [route for route in self.own if self._place(route) == 0] or self.own
        if not any(map(self._is_avoided, (self.as_sent, *preferred))):
            return self.as_sent
        return next((route for route in self.ranked() if not self._is_avoided(route)), self.as_sent)

    def ranked(self, failed: Collection[Route] = ()) -> list[Route]:
        """Returns the routes that can take the request, best first, without those that failed it.

        Each fallback has one turn before any has a second. Avoided routes come last.
        """
        if self.is_tied:
            return []
        allowed = (filter(self._is_allowed, group) for group in (self.own, *self.fallbacks))
        own, *others = (sorted(filter(self._fits, group), key=self._rank) for group in allowed)
        routes = [*own, *(r for group in others for r in group[:1])]
        routes += [route for group in others for route in group[1:]]
        hosts = {(route.model, route.host) for route in failed}
        if self.as_sent in failed and len(self._likeliest) == 1:  # The reply named no provider.
            hosts.add((self.request.model, self._likeliest[0].host))
        untried = dict.fromkeys(route for route in routes if route not in failed)
        # Otherwise a slow agent would meet the same few broken providers, and never the others.
        last = sorted(untried, key=lambda r: self.router.has_just_failed(r, _PERIODS_RANKED_LAST))
        return sorted(last, key=lambda r: self._is_avoided(r) or (r.model, r.host) in hosts)

    def answering(self, asked: Route, reply: Reply | None) -> Route:
        """Returns the route that a reply came from, or the one asked if the reply does not tell."""
        name = provider_of(reply) if reply and asked == self.as_sent else ""
        named = [route for route in self.own if name and route.provider_name == name]
        return named[0] if len(named) == 1 else asked

    def remember(self, route: Route, reply: Reply, *, moved: bool) -> None:
        for key in self._keys([call.id for call in reply.calls]):
            _remember(self.router.conversations, key, (route.id, moved))

    @cached_property
    def _last_answer(self) -> tuple[str, bool]:
        keys = self._keys([]) if self.request.model_spans else ()
        known = map(self.router.conversations.get, keys)
        return next(filter(None, known), ("", False))

    def _keys(self, new_ids: list[object]) -> tuple[int, int]:
        """Identifies the conversation by its opening and first call, and by its opening alone."""
        end = next((span.start for span in self.request.model_spans), None)
        asked = [turn.text for turn in self.request.turns[:end] if turn.role == "user"]
        opening = [self.request.model, *asked]
        ids = [call.id.value for call in self.request.calls[:1]] or new_ids[:1]
        return hash((*opening, str(ids))), hash(tuple(opening))

    def _rank(self, route: Route) -> tuple[object, ...]:
        proven, last = self.router.is_proven(route, self.request), self._last_answer[0]
        order = self._is_avoided(route), route.id != last, self._place(route), not proven
        return *order, route.healthy is False, _price(route), route.id

    def _is_avoided(self, route: Route) -> bool:
        known_to_fail = self.router.is_proven(route, self.request) is False
        return known_to_fail or self.router.has_just_failed(route)

    def _place(self, route: Route) -> float:
        """Returns the route's place in the request's own order of providers."""
        order = routing_for(self.request.body, route).get("order")
        entries = enumerate(order if isinstance(order, list) else ())
        tag, name = route.provider or "", route.provider_name
        return next((at for at, entry in entries if is_listed(tag, name, entry)), math.inf)

    def _is_allowed(self, route: Route) -> bool:
        return not route.excluded_by(routing_for(self.request.body, route))

    def _may_use_tier(self, route: Route) -> bool:
        routing = routing_for(self.request.body, route)
        named = str([routing.get("only"), routing.get("order")])
        return not route.service_tier or repr(route.provider) in named

    def _fits(self, route: Route) -> bool:
        cap = self.request.cap or 0
        too_long = self.prompt_tokens + cap > (route.context or math.inf)
        refuses = self.request.choice in route.refused_choices
        return not (too_long or refuses or cap > (route.max_output or math.inf))

    @cached_property
    def prompt_tokens(self) -> float:
        return self.request.prompt_bytes / 4


def _price(route: Route) -> float:
    return route.prices.of(1, 1) if route.prices else math.inf
