"""Declares each option once. The command line and the Python API are generated from these classes.

A field that is None was not given, and takes its default from the plan or the baseline.
"""
# ruff: noqa: RUF009  (`option` returns a dataclass field)

import re
from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field, fields, replace
from os import PathLike, fspath
from os.path import realpath
from pathlib import Path
from typing import Any

from toolprobe.declarations import check_bounds, check_choice, option
from toolprobe.dialects import DIALECTS
from toolprobe.dialects.extra_body import HIDDEN, read, secrets_in, stored_form
from toolprobe.errors import ToolprobeError
from toolprobe.jsondata import Json, as_dict
from toolprobe.judge.tally import needed
from toolprobe.services import COMPATIBLE, SERVICES
from toolprobe.services.connection import Connection, Credentials, connect, reconnect
from toolprobe.services.selection import ORDERS, Selection
from toolprobe.store.layout import results_folder
from toolprobe.store.mode import Mode
from toolprobe.text import one_of

File = str | PathLike[str] | None
Files = Sequence[str] | Sequence[PathLike[str]] | File
Patterns = Sequence[str] | None

_DEMO_HELP = "Use the simulated service, which needs no key."


def _paths(given: Files) -> list[str]:
    """Returns one path or several as a list, without repeats."""
    several = [given] if isinstance(given, str | PathLike) else given or []
    return list(dict.fromkeys(fspath(path) for path in several))


def _holds_address(body: object) -> bool:
    """Returns whether an extra body holds a URL, to which a gateway might forward a request."""
    return "://" in str(body)


def _baseline_holds_address(path: str) -> bool:
    """Returns whether a baseline's extra body, which the run would send, holds a URL."""
    from toolprobe.store.baseline import read_baseline  # It is slow to import.

    try:
        return _holds_address(read_baseline(path).extra_body)
    except ToolprobeError:  # The run reports this, if it uses the baseline.
        return False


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
        "Selection", "A model id or glob. Add @PROVIDER to name one route. Repeatable.", "PATTERN"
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
        "Mode", f"The API format: {one_of(DIALECTS)}. Default: the service's own.", "NAME"
    )
    stream: bool | None = option("Mode", "Use streamed replies.")
    reasoning: str | None = option(
        "Mode",
        "The reasoning effort: none, low, medium, high, default (the model's own) or"
        " least (the lowest that the route allows). Default: least.",
        "LEVEL",
    )
    temperature: float | None = option(
        "Mode", "The temperature of each request.", "T", bounds=(0, 2)
    )
    extra_body: str | Mapping[str, Any] | None = option(
        "Mode",
        "Extra fields for each request's body, as a JSON object or @FILE.",
        "JSON",
        needs_trust=lambda body: str(body).startswith("@") or _holds_address(read(body)),
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.extra_body is not None:  # A file is read only once, since it may be a pipe.
            object.__setattr__(self, "extra_body", read(self.extra_body))

    @property
    def extra(self) -> Json:
        """Returns the extra body, with its secrets."""
        return as_dict(self.extra_body)

    def mode(self, default: Mode) -> Mode:
        """Returns the chosen mode, taking whatever was not given from `default`."""
        return Mode(
            self.dialect or default.dialect,
            default.stream if self.stream is None else self.stream,
            self.reasoning or default.reasoning,
            default.temperature if self.temperature is None else float(self.temperature),
            default.extra_body if self.extra_body is None else stored_form(self.extra),
        )


MODE_OPTIONS = tuple(ModeSettings.__annotations__)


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
    demo: bool = option("Connection", _DEMO_HELP, default=False)

    def credentials(self, stored: Connection | None = None) -> Credentials:
        """Returns the connection and its secrets, for a new run or for a stored run's server."""
        headers = self.headers or ()
        if isinstance(headers, Mapping):
            headers = [f"{name}: {value}" for name, value in headers.items()]
        if stored:
            return reconnect(stored, self.base_url, self.api_key_env, headers, demo=self.demo)
        return connect(self.base_url, self.service, self.api_key_env, headers, demo=self.demo)


@dataclass(frozen=True)
class DiscoverSettings(ConnectionSettings, FilterSettings):
    sort: str | None = option(
        "Output", f"Put the best first, by {one_of(ORDERS)}.", "KEY", choices=ORDERS
    )


@dataclass(frozen=True, kw_only=True)
class RunSettings(ConnectionSettings, ModeSettings, FilterSettings):
    suite: File = field(default=None, kw_only=False)
    all: bool = option("Selection", "Probe every route.", default=False)
    tools: Files = option(
        "Probes", "Probe your own tools, from a JSON or YAML file. Repeatable.", "FILE"
    )
    mcp: Files = option(
        "Probes",
        "Probe the tools of MCP servers, from a config file or a URL. Repeatable.",
        "FILE|URL",
        needs_trust=True,
    )
    traffic: File = option(
        "Probes", "Send the requests in a log, as they were logged.", "LOG", needs_trust=True
    )
    exchange: Patterns = option(
        "Probes",
        "With --traffic, send only these exchanges: failed, last, a number, or a range"
        " such as 3-9. Repeatable.",
        "WHICH",
    )
    expect: str | None = option("Probes", "With --traffic, the tool that must be called.", "TOOL")
    probe: Patterns = option(
        "Probes", "Run only the probes that match this id or glob. Repeatable.", "ID"
    )
    trials: int = option("Probes", "Run each probe N times.", "N", default=1, bounds=(1, 1000))
    require: str | int | None = option(
        "Acceptance",
        "How many routes must pass: all, any, N or N%. Default: all if you select routes,"
        " or else any.",
        "RULE",
    )
    shortlist: int | None = option(
        "Acceptance", "Find the N cheapest routes that pass 20 trials.", "N", bounds=(1, 1000)
    )
    known_good: Patterns = option(
        "Acceptance",
        "Routes that must also pass edit-tool, which is otherwise informational.",
        "PATTERN",
    )
    informational: Patterns = option(
        "Acceptance",
        "Tools or probes that are reported but cannot fail a route. Repeatable.",
        "PATTERN",
    )
    baseline: File = option(
        "Acceptance",
        "An earlier run's JSON report. Only a regression from it fails this run.",
        "FILE",
        needs_trust=_baseline_holds_address,
    )
    max_cost: float | None = option(
        "Limits",
        "The most to spend, in dollars. Default: 1.",
        "USD",
        bounds=(0, 1e9),
        needs_trust=lambda cap: cap > 1,
    )
    concurrency: int | None = option(
        "Limits",
        "How many requests to send at once. Default: 16, or 1 on another"
        " OpenAI-compatible server, such as a local one.",
        "N",
        bounds=(1, 1024),
    )
    timeout: float | None = option(
        "Limits",
        "How long one request may take, including its reply. Default: 60.",
        "SECONDS",
        bounds=(0.001, 86_400),
    )
    artifacts: str | None = option(
        "Output",
        "How to store requests and replies: files (the default), or packed, which puts"
        " all passing trials in one file.",
        "LAYOUT",
        choices=("files", "packed"),
    )

    def __post_init__(self) -> None:
        check_bounds("max_price", self.selection.max_price, 0, 1e9)  # `discover` has no limit
        super().__post_init__()
        if self.require is not None:
            needed(str(self.require), 1)  # raises if the rule is malformed
        if isinstance(self.informational, str):
            object.__setattr__(self, "informational", [self.informational])
        self._check_sources()
        if self.baseline and self.require:
            raise ToolprobeError(
                "--baseline accepts a run if nothing regressed, so omit --require."
            )
        if self.zdr and as_dict(self.extra.get("provider")).get("zdr", True) is not True:
            raise ToolprobeError("`provider.zdr` in --extra-body would undo --zdr. Give one.")
        if self.shortlist:
            self._check_shortlist()

    @property
    def tool_files(self) -> list[str]:
        return _paths(self.tools) if self.tools else []

    @property
    def mcp_sources(self) -> list[str]:
        return _paths(self.mcp) if self.mcp else []

    def credentials(self, stored: Connection | None = None) -> Credentials:
        return replace(super().credentials(stored), extra_body=self.extra)

    def require_extra_body(self, mode: Mode) -> None:
        """Checks that these settings match a stored run's extra body, and supply its secrets."""
        if HIDDEN in mode.extra_body and (
            self.extra_body is None or HIDDEN in secrets_in(self.extra)
        ):
            raise ToolprobeError(
                "The extra body holds a secret, which is never stored. Give --extra-body again,"
                f" with the secret in place of {HIDDEN}: {mode.extra_body}"
            )
        if self.extra_body is not None and stored_form(self.extra) != mode.extra_body:
            raise ToolprobeError(
                f"That run's extra body was {mode.extra_body or 'empty'}. To try another, start a"
                " new run."
            )

    def _check_sources(self) -> None:
        """Checks that the probes come from one source, and that the other options fit it."""
        own = "--tools" if self.tools else "--mcp" if self.mcp else None
        if self.suite and own:
            raise ToolprobeError(f"{own} makes a suite of its own. Give a suite or {own}.")
        if self.traffic and (self.suite or own):
            other = own or "--tools"
            raise ToolprobeError(f"--traffic makes a suite of its own. Give no suite or {other}.")
        of_mode = [getattr(self, name) for name in MODE_OPTIONS]
        if self.traffic and any(value is not None and value is not False for value in of_mode):
            raise ToolprobeError(
                "--traffic sends each request in its logged dialect and with its logged settings."
                " To change one, edit the log."
            )
        if not self.traffic and (self.exchange or self.expect):
            raise ToolprobeError("--exchange and --expect need --traffic LOG.")

    def _check_shortlist(self) -> None:
        for given, conflict in (
            (self.trials != 1, "sets its own number of trials, so omit --trials"),
            (self.require is not None, "is accepted when it finds N routes, so omit --require"),
            (self.baseline, "searches for routes and compares nothing, so omit --baseline"),
        ):
            if given:
                raise ToolprobeError(f"--shortlist {conflict}.")


@dataclass(frozen=True)
class PickSettings(ModeSettings, FilterSettings):
    model: Patterns = option(
        "Selection", "The preferred model. Default: any. Repeatable.", "PATTERN"
    )
    _: KW_ONLY
    needs: Patterns = option(
        "Selection",
        "A probe, tool or glob that a route must have passed. Default: any basic round"
        " trip (a call and its result).",
        "PROBE",
    )
    fallback: Patterns = option(
        "Selection",
        "If no route of --model passed, choose the cheapest of these that did.",
        "PATTERN",
    )
    max_age: str = option(
        "Selection", "Ignore verdicts that are older than this. Default: 7d.", "AGE", "7d"
    )
    min_pass_rate: str | float = option(
        "Selection",
        "The share of trials that must have passed on the first try. Default: 90%.",
        "RATE",
        "90%",
    )
    base_url: str | None = option(
        "Connection",
        "The server to pick for. Default: that of the latest real run.",
        "URL",
        needs_trust=True,
    )
    demo: bool = option("Connection", _DEMO_HELP, default=False)


def seconds_in(flag: str, age: str) -> float:
    """Returns the seconds in an option's value such as `12h`."""
    units = {"s": 1, "m": 60, "h": 3600, "d": 86_400, "w": 604_800}
    if found := re.fullmatch(r"(\d{1,9}(?:\.\d+)?) ?([smhdw])", age.strip().lower()):
        return float(found[1]) * units[found[2]]
    raise ToolprobeError(f"{flag} takes a time such as 30m, 12h, 7d or 2w, not {age!r}.")
