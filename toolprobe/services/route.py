"""Defines a route: one model at one provider endpoint, and what the catalogue says of it."""

from dataclasses import dataclass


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
    """The highest prices that the endpoint may apply, where those are higher."""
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

    @property
    def id(self) -> str:
        return f"{self.model}@{self.provider}" if self.provider else self.model

    @property
    def host(self) -> str:
        """Returns the provider, or else the model, whose concurrency limit the route shares."""
        return self.provider.split("/")[0] if self.provider else self.model

    @property
    def free(self) -> bool:
        return self.model.endswith(":free") and (self.provider is not None or bool(self.problem))

    def takes(self, parameter: str) -> bool:
        return self.parameters is None or parameter in self.parameters
