"""Works out how much to reserve for a request, and learns from bills that exceed that."""

import json
from dataclasses import dataclass

from toolprobe.dialects.reply import Usage
from toolprobe.jsondata import as_count, as_dict
from toolprobe.services.route import Route
from toolprobe.store.records import Overbilling

BYTES_PER_TOKEN = 2
"""This overestimates the tokens on purpose: English and JSON have three to four bytes each."""
ADDED_TOKENS = 768
"""Room for the chat template and the tool instructions that a provider puts before a prompt."""
UNBOUNDED_REASONING = 32_768
"""The tokens reserved for reasoning that nothing bounds."""
BOUNDED_REASONING = 4096
"""The tokens reserved for reasoning outside the token cap, if it is turned off or has a budget."""
_UNLISTED_OUTPUT = 200_000
_COUNTING_SLACK = 16
"""Providers may count a few special tokens on top of the cap."""


def worst_case(route: Route, size: int, cap: int | None, beyond_cap: int = 0) -> float | None:
    """Returns the most that a request of `size` bytes can cost, or None without prices."""
    prices = route.top_prices or route.prices
    output = (cap or route.max_output or route.context or _UNLISTED_OUTPUT) + beyond_cap
    return prices.of(size / BYTES_PER_TOKEN + ADDED_TOKENS, output) if prices else None


def tokens_beyond_cap(route: Route, seen: int, *, bounded: bool) -> int:
    """Returns the tokens to reserve on top of the cap. `seen` is the provider's largest excess."""
    if not (seen or route.reasons_beyond_cap):
        return 0
    return max(2 * seen, BOUNDED_REASONING if bounded else UNBOUNDED_REASONING)


def excess_tokens(usage: Usage, cap: int | None) -> int:
    """Returns by how many tokens a reply went past its cap."""
    excess = usage.generated - cap if cap else 0
    return excess if excess > _COUNTING_SLACK else 0


@dataclass(frozen=True)
class Reservation:
    listed: float | None
    """The worst case at the route's listed prices."""
    amount: float | None
    """The worst case, given what the provider has billed on its other routes."""
    headroom: float = 0
    """Further money to keep clear of other requests, in case the token cap turns out to fail."""


class Reservations:
    def __init__(self) -> None:
        self.excess: dict[str, int] = {}
        """The most tokens by which each host has gone past a token cap."""
        self.overbilling: dict[str, Overbilling] = {}
        """How far each host has billed above its listed prices."""
        self._billed_fairly: set[str] = set()

    def of(self, route: Route, body: bytes, cap: int | None) -> Reservation:
        seen, is_new = self.excess.get(route.host, 0), route.id not in self._billed_fairly
        might_exceed = seen or route.reasons_beyond_cap or (is_new and route.must_reason)
        bounded = not might_exceed or _bounds_reasoning(body)
        beyond = tokens_beyond_cap(route, seen, bounded=bounded)
        listed = worst_case(route, len(body), cap, beyond)
        if listed is None or not is_new:
            return Reservation(listed, listed)
        unbounded = 0 if bounded else worst_case(route, len(body), cap, UNBOUNDED_REASONING) or 0
        over = self.overbilling.get(route.host, Overbilling())
        amount = max(listed * over.factor, listed + over.dollars)
        if not bounded:  # Another provider's excess is the best guide to what this one may do.
            elsewhere = max(self.excess.values(), default=0)
            amount = max(amount, worst_case(route, len(body), cap, elsewhere) or 0)
        return Reservation(listed, amount, max(0, unbounded - amount))

    def note_excess(self, host: str, tokens: int) -> None:
        self.excess[host] = max(tokens, self.excess.get(host, 0))

    def note_overbilling(self, host: str, billed: float, worst: float) -> None:
        known = self.overbilling.get(host, Overbilling())
        factor = max(known.factor, billed / worst if worst else 1)
        self.overbilling[host] = Overbilling(factor, max(known.dollars, billed - worst))

    def note_fair_bill(self, route: Route) -> None:
        self._billed_fairly.add(route.id)


def _bounds_reasoning(body: bytes) -> bool:
    """Returns whether a request turns reasoning off, or gives it a small budget."""
    reasoning = as_dict(json.loads(body).get("reasoning"))
    budget = as_count(reasoning.get("max_tokens")) or UNBOUNDED_REASONING
    is_off = reasoning.get("enabled") is False or reasoning.get("effort") == "none"
    return is_off or budget <= BOUNDED_REASONING
