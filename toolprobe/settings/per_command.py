"""Declares the options of `discover`, `run` and `pick`, and checks how they combine."""

import re
from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass, field, replace
from os import PathLike, fspath
from typing import cast

from toolprobe.dialects.extra_body import HIDDEN, secrets_in, stored_form
from toolprobe.dialects.mode import MODES, Mode
from toolprobe.errors import ToolprobeError
from toolprobe.jsondata import as_dict
from toolprobe.judge.tally import needed
from toolprobe.privacy.routing import DATA_POLICY
from toolprobe.services.connection import Connection, Credentials
from toolprobe.services.selection import ORDERS
from toolprobe.settings.declarations import check_bounds, check_choice, option
from toolprobe.settings.groups import (
    DEMO_HELP,
    MODE_OPTIONS,
    ConnectionSettings,
    File,
    Files,
    FilterSettings,
    ModeSettings,
    Patterns,
    Tools,
    holds_address,
)
from toolprobe.suite.builtin import fingerprint
from toolprobe.text import one_of
from toolprobe.version import __version__

_HOW_TO_RUN = ("max_cost", "concurrency", "timeout", "artifacts")


def _paths(given: Files) -> list[str]:
    """Returns one path or several as a list, without repeats."""
    several = [given] if isinstance(given, str | PathLike) else given or []
    return list(dict.fromkeys(fspath(path) for path in several))


def _baseline_holds_address(path: str) -> bool:
    """Returns whether a baseline's extra body, which the run would send, holds a URL."""
    from toolprobe.store.baseline import read_baseline  # It is slow to import.

    try:
        return holds_address(read_baseline(path).extra_body)
    except ToolprobeError:  # The run reports this, if it uses the baseline.
        return False


@dataclass(frozen=True)
class DiscoverSettings(ConnectionSettings, FilterSettings):
    sort: str | None = option(
        "Output", f"Put the best first, by {one_of(ORDERS)}.", "KEY", choices=ORDERS
    )


@dataclass(frozen=True, kw_only=True)
class RunSettings(ConnectionSettings, ModeSettings, FilterSettings):
    suite: File = field(default=None, kw_only=False)
    all: bool = option("Selection", "Probe every route.", default=False)
    tools: Tools = option(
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
    keep_secrets: bool = option(
        "Probes",
        "Send and store a logged conversation's secrets, instead of stand-ins.",
        default=False,
        needs_trust=True,
    )
    probe: Patterns = option(
        "Probes",
        "Run only the probes that match this id or glob. A probe that you name exactly is"
        " required. Repeatable.",
        "ID",
    )
    seed: int | None = option(
        "Probes", "With fuzz, which cases to generate. Default: 1.", "N", bounds=(0, 10**9)
    )
    cases: int | None = option(
        "Probes",
        "With fuzz, how many cases to generate. Default: enough to cover every pair of"
        " features, up to 140.",
        "N",
        bounds=(1, 5000),
    )
    trials: int = option("Probes", "Run each probe N times.", "N", default=1, bounds=(1, 1000))
    mode: Patterns = option(
        "Requests",
        "A dialect, streamed or not, such as chat or messages+stream. `all` takes every mode that"
        " the server has. Repeatable.",
        "MODE",
    )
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
        "Routes that must also pass edit-tool, and your own --informational tools.",
        "PATTERN",
    )
    informational: Patterns = option(
        "Acceptance",
        "Tools or probes that are reported but cannot fail a route. Repeatable.",
        "PATTERN",
    )
    baseline: File = option(
        "Acceptance",
        "A saved baseline, or a run's JSON report. Only a regression from it fails this run.",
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
        for name in self.mode or ():
            check_choice("mode", name, ["all", *MODES])
        if self.mode and (self.dialect or self.stream):
            raise ToolprobeError("--mode names the dialect and streaming, as in chat+stream.")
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
        return _paths(cast(Files, self.tools)) if self.tools else []

    @property
    def mcp_sources(self) -> list[str]:
        return _paths(self.mcp) if self.mcp else []

    @property
    def fingerprint(self) -> str:
        """Identifies what a run tests, apart from its connection and the content of its probes."""
        values = vars(self) | {"extra_body": stored_form(self.extra), "version": __version__}
        apart = {*vars(ConnectionSettings()), "suite", "tools", "mcp", "traffic", *_HOW_TO_RUN}
        given = (name for name in values.keys() - apart if values[name] not in (None, []))
        return fingerprint({name: str(values[name]) for name in given})

    def credentials(self, stored: Connection | None = None) -> Credentials:
        return replace(super().credentials(stored), extra_body=self.extra)

    def modes(self, defaults: Sequence[Mode], dialects: Sequence[str]) -> list[Mode]:
        """Returns the run's modes. `dialects` are those that `all` stands for."""
        modes = list(map(self.one_mode, defaults))
        if self.mode:
            every = [MODES[name] for each in dialects for name in (each, f"{each}+stream")]
            named = [m for name in self.mode for m in (every if name == "all" else [MODES[name]])]
            modes = [replace(modes[0], dialect=m.dialect, stream=m.stream) for m in named]
        return list(dict.fromkeys(modes))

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
        if self.suite and own and self.suite != "fuzz":
            raise ToolprobeError(f"{own} makes a suite of its own. Give a suite or {own}.")
        if self.traffic and (self.suite or own):
            other = own or "--tools"
            raise ToolprobeError(f"--traffic makes a suite of its own. Give no suite or {other}.")
        of_mode = [getattr(self, name) for name in MODE_OPTIONS if name != "extra_body"]
        routing = as_dict(self.extra.get("provider"))
        of_mode += [*(self.extra.keys() - {"provider"}), *(routing.keys() - DATA_POLICY)]
        if self.traffic and any(value is not None and value is not False for value in of_mode):
            raise ToolprobeError(
                "--traffic sends each request in its logged dialect and with its logged settings."
                " To change one, edit the log. --extra-body may set only a data policy here."
            )
        if not self.traffic and (self.exchange or self.expect):
            raise ToolprobeError("--exchange and --expect need --traffic LOG.")

    def _check_shortlist(self) -> None:
        for given, conflict in (
            (self.trials != 1, "sets its own number of trials, so omit --trials"),
            (self.require is not None, "is accepted when it finds N routes, so omit --require"),
            (
                self.mode and (self.mode[1:] or "all" in self.mode),
                "ranks routes in one mode, so give one --mode",
            ),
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
        "A probe, tool or glob that a route must have passed, or a run's id for the probes that it"
        " required. Default: any basic round trip (a call and its result).",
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
    demo: bool = option("Connection", DEMO_HELP, default=False)


def seconds_in(flag: str, age: str) -> float:
    """Returns the seconds in an option's value such as `12h`."""
    units = {"s": 1, "m": 60, "h": 3600, "d": 86_400, "w": 604_800}
    if found := re.fullmatch(r"(\d{1,9}(?:\.\d+)?) ?([smhdw])", age.strip().lower()):
        return float(found[1]) * units[found[2]]
    raise ToolprobeError(f"{flag} takes a time such as 30m, 12h, 7d or 2w, not {age!r}.")
