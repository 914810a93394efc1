"""Declares the groups of options that several commands share."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields
from os import PathLike, fspath
from os.path import realpath
from pathlib import Path
from typing import Any

from toolprobe.dialects import DIALECTS
from toolprobe.dialects.extra_body import read, stored_form
from toolprobe.dialects.mode import Mode
from toolprobe.jsondata import Json, as_dict
from toolprobe.services import COMPATIBLE, SERVICES
from toolprobe.services.connection import Connection, Credentials, connect, reconnect
from toolprobe.services.selection import Selection
from toolprobe.settings.declarations import check_bounds, check_choice, option
from toolprobe.store.layout import results_folder
from toolprobe.text import one_of

File = str | PathLike[str] | None
Files = Sequence[str] | Sequence[PathLike[str]] | File
Tools = Sequence[str] | Sequence[str | PathLike[str] | Mapping[str, Any]] | File
"""Paths, or in Python also definitions, which `toolprobe.run` saves as a file."""
Patterns = Sequence[str] | None

DEMO_HELP = "Use the simulated service, which needs no key."


def holds_address(body: object) -> bool:
    """Returns whether an extra body holds a URL, to which a gateway might forward a request."""
    return "://" in str(body)


@dataclass(frozen=True, kw_only=True)
class Settings:
    results: File = option(
        "Output",
        "Where runs are kept. Default: TOOLPROBE_RESULTS, or else ./results.",
        "DIR",
        variable="TOOLPROBE_RESULTS",
        needs_trust=lambda folder: not Path(realpath(folder)).is_relative_to(Path.cwd()),
    )

    def __post_init__(self) -> None:
        for each in fields(self):
            if bounds := each.metadata.get("bounds"):
                check_bounds(each.name, getattr(self, each.name), *bounds)
            if choices := each.metadata.get("choices"):
                check_choice(each.name, getattr(self, each.name), choices)

    @property
    def folder(self) -> Path:
        return results_folder(None if self.results is None else fspath(self.results))


@dataclass(frozen=True, kw_only=True)
class FilterSettings(Settings):
    model: Patterns = option(
        "Selection", "A model id or glob. Add @TAG to name one route. Repeatable.", "PATTERN"
    )
    provider: Patterns = option(
        "Selection", "Only this provider, in any of its regions. Repeatable.", "PATTERN"
    )
    max_price: float | None = option(
        "Selection", "The highest price, in dollars per million output tokens.", "USD"
    )
    exclude: Patterns = option(
        "Selection", "Leave out this model, route or provider. Repeatable.", "PATTERN"
    )
    min_context: int | None = option(
        "Selection", "The smallest context window, in tokens.", "N", bounds=(0, 1e9)
    )
    quantization: Patterns = option(
        "Selection", "Only this quantization, such as fp8. Repeatable.", "Q"
    )
    zdr: bool = option("Selection", "Only routes with zero data retention.", default=False)

    @property
    def selection(self) -> Selection:
        return Selection(
            self.model or (),
            self.provider or (),
            self.max_price,
            self.exclude or (),
            self.min_context,
            self.quantization or (),
            self.zdr,
        )


@dataclass(frozen=True, kw_only=True)
class ModeSettings(Settings):
    dialect: str | None = option(
        "Requests", f"The API format: {one_of(DIALECTS)}. Default: the service's own.", "NAME"
    )
    stream: bool | None = option("Requests", "Use streamed replies.")
    reasoning: str | None = option(
        "Requests",
        "The reasoning effort: none, low, medium, high, default (the model's own) or"
        " least (the lowest that the route allows). Default: least.",
        "LEVEL",
    )
    temperature: float | None = option(
        "Requests", "The temperature of each request.", "T", bounds=(0, 2)
    )
    extra_body: str | Mapping[str, Any] | None = option(
        "Requests",
        "Extra fields for each request's body, as a JSON object or @FILE.",
        "JSON",
        needs_trust=lambda body: str(body).startswith("@") or holds_address(read(body)),
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.extra_body is not None:  # A file is read only once, since it may be a pipe.
            object.__setattr__(self, "extra_body", read(self.extra_body))

    @property
    def extra(self) -> Json:
        """Returns the extra body, with its secrets."""
        return as_dict(self.extra_body)

    def one_mode(self, default: Mode) -> Mode:
        """Returns the chosen mode, taking whatever was not given from `default`."""
        return Mode(
            self.dialect or default.dialect,
            default.stream if self.stream is None else self.stream,
            self.reasoning or default.reasoning,
            default.temperature if self.temperature is None else float(self.temperature),
            default.extra_body if self.extra_body is None else stored_form(self.extra),
        )


MODE_OPTIONS = ("mode", *ModeSettings.__annotations__)


@dataclass(frozen=True, kw_only=True)
class ConnectionSettings(Settings):
    base_url: str | None = option(
        "Connection",
        "The server's base URL. Default: TOOLPROBE_BASE_URL, or else OpenRouter.",
        "URL",
        variable="TOOLPROBE_BASE_URL",
        needs_trust=True,
    )
    service: str | None = option(
        "Connection",
        f"The kind of server: {one_of(SERVICES)}. Default: chosen from the host name, or"
        f" else {COMPATIBLE.name}.",
        "NAME",
        needs_trust=True,
    )
    api_key_env: str | None = option(
        "Connection", "The environment variable that holds the API key.", "NAME", needs_trust=True
    )
    headers: Sequence[str] | Mapping[str, str] | None = option(
        "Connection",
        "An extra header, as 'Name: value'. Repeatable.",
        "TEXT",
        flag="--header",
        needs_trust=True,
    )
    demo: bool = option("Connection", DEMO_HELP, default=False)

    def credentials(self, stored: Connection | None = None) -> Credentials:
        """Returns the connection and its secrets, for a new run or for a stored run's server."""
        headers = self.headers or ()
        if isinstance(headers, Mapping):
            headers = [f"{name}: {value}" for name, value in headers.items()]
        if stored:
            return reconnect(stored, self.base_url, self.api_key_env, headers, demo=self.demo)
        return connect(self.base_url, self.service, self.api_key_env, headers, demo=self.demo)
