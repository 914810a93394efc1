"""Defines a route: one model at one provider endpoint, and what the catalogue says of it."""

import time
from dataclasses import dataclass
from datetime import date, timedelta

from toolprobe.jsondata import Json
from toolprobe.privacy.routing import excluding_field

_TIERS = ("flex", "priority")
_EXPIRY_NOTICE = timedelta(days=30)
_REASON_BEYOND_CAP = ("alibaba", "xai", "x-ai")


@dataclass(frozen=True, slots=True)
class Prices:
    """Holds the prices in dollars per prompt token, per output token and per request."""

    prompt: float
    output: float
    request: float = 0

    def of(self, prompt: float, output: float) -> float:
        return prompt * self.prompt + output * self.output + self.request


@dataclass(frozen=True, slots=True)
class Route:
    model: str
    provider: str | None = None
    """The endpoint's tag, on services that have several endpoints for a model."""
    provider_name: str = ""
    prices: Prices | None = None
    top_prices: Prices | None = None
    """The highest prices that the endpoint may apply, where those are higher or unknown."""
    context: int | None = None
    max_output: int | None = None
    quantization: str | None = None
    healthy: bool | None = None
    uptime: float | None = None
    tier: str = ""
    parameters: tuple[str, ...] | None = None
    """The optional parameters that the endpoint supports, or None if it has no list."""
    refused_choices: tuple[str, ...] = ()
    siblings: tuple[str, ...] = ()
    """The model's other tags that extend this one, as `host/fp8` extends `host`."""
    ambiguous: bool = False
    must_reason: bool = False
    efforts: tuple[str, ...] = ()
    problem: str = ""
    """Why the model's endpoints could not be listed. Such a route stands in for all of them."""
    expires: str = ""
    """The day, as YYYY-MM-DD, after which the model may be removed."""
    takes_images: bool | None = None
    lists_tools: bool = True
    """False for an endpoint that once took tools, and is still listed but without them."""
    takes_reasoning_budget: bool = False
    unlisted: str = ""
    """For a model that the user named and the server did not list, sentences that say so."""
    zdr: bool | None = None
    """Whether the endpoint retains no data. Only `--zdr` finds out, and requests then demand it."""
    price_source: str = "server"
    """Where the prices come from: the `server`, the price `library`, or they are `assumed`."""
    remote: bool = False
    """Whether the server says that it passes this model's requests on to another host."""

    @property
    def id(self) -> str:
        return f"{self.model}@{self.provider}" if self.provider else self.model

    @property
    def host(self) -> str:
        """Returns the provider, or else the model, whose concurrency limit the route shares."""
        return self.provider.split("/")[0] if self.provider else self.model

    @property
    def reasons_beyond_cap(self) -> bool:
        """Returns whether the provider is known to leave reasoning out of the token cap."""
        return self.host in _REASON_BEYOND_CAP

    @property
    def can_reason(self) -> bool:
        """Returns whether the model may reason, as any may whose server lists no parameters."""
        listed = map(self.takes, ("reasoning", "include_reasoning", "reasoning_effort"))
        return self.must_reason or bool(self.efforts) or any(listed)

    @property
    def needs_reasoning_budget(self) -> bool:
        """Returns whether a request that sets no effort should bound its reasoning in tokens."""
        can_be_bounded = self.takes_reasoning_budget and self.takes("reasoning")
        return self.reasons_beyond_cap and self.must_reason and can_be_bounded

    @property
    def free(self) -> bool:
        return self.model.endswith(":free") and (self.provider is not None or bool(self.problem))

    @property
    def service_tier(self) -> str:
        """Returns the tier, such as `flex`, or an empty string for the standard one."""
        tagged = [part for part in (self.provider or "").split("/")[1:] if part in _TIERS]
        return tagged[0] if tagged else "" if self.tier in ("default", "standard") else self.tier

    @property
    def stealth(self) -> bool:
        return self.model.startswith("stealth/")

    @property
    def expiring(self) -> bool:
        """Returns whether the model expires within 30 days, or has expired."""
        horizon = date.fromtimestamp(time.time()) + _EXPIRY_NOTICE
        return bool(self.expires) and self.expires[:10] <= horizon.isoformat()

    @property
    def needs_naming(self) -> str:
        """Returns why toolprobe never chooses this route unasked, or an empty string."""
        reasons = {
            f"is in the {self.service_tier} service tier": self.service_tier,
            "is a stealth model, whose provider keeps prompts": self.stealth,
            f"expires on {self.expires}": self.expiring,
        }
        return " and ".join(reason for reason, applies in reasons.items() if applies)

    @property
    def data_policy(self) -> dict[str, bool]:
        """Returns what every request to this route must have in its `provider` object."""
        return {"zdr": True} if self.zdr else {}

    def excluded_by(self, routing: Json) -> str | None:
        """Returns the field of a request's routing that keeps it from this route, if one does."""
        prices = (self.prices.prompt, self.prices.output) if self.prices else ()
        tag, name = self.provider, self.provider_name
        return tag and excluding_field(routing, tag, name, self.quantization, prices)

    def takes(self, parameter: str) -> bool:
        return self.parameters is None or parameter in self.parameters
