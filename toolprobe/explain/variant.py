"""What an experiment varies, and the form in which a change is proposed."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

from toolprobe.dialects.base import Tool
from toolprobe.judge.causes import Cause
from toolprobe.services.route import Route
from toolprobe.store.mode import Mode
from toolprobe.suite.models import CallSpec, Case, Probe

Part = tuple[Any, ...]
"""One piece of a change. Pieces that begin alike are first tried, and ruled out, together."""


@dataclass(frozen=True)
class Variant:
    route: Route
    case: Case
    mode: Mode
    reasoning_off: bool = False

    @property
    def probe(self) -> Probe:
        return self.case.probe

    @property
    def tools(self) -> dict[str, Tool]:
        return self.case.tools

    @property
    def called(self) -> list[str]:
        return list(dict.fromkeys(call.tool for call in self.probe.calls))

    @property
    def dictates(self) -> bool:
        """Whether the prompt is made from the calls, and so follows a change to them."""
        return self.probe.prompt is None

    def with_probe(self, **fields: Any) -> "Variant":
        return replace(self, case=Case(self.probe.model_copy(update=fields), self.tools))

    def with_tools(self, tools: Sequence[Tool], calls: Sequence[CallSpec] = ()) -> "Variant":
        probe = self.probe.model_copy(update={"calls": list(calls or self.probe.calls)})
        return replace(self, case=Case(probe, {tool.name: tool for tool in tools}))


@dataclass(frozen=True)
class Symptom:
    cause: str
    after_result: bool
    """The failure came after a tool's result had been sent."""

    @property
    def refused(self) -> bool:
        """The first request was turned away, so any tool in it may be the reason."""
        refusals = (Cause.SCHEMA_REJECTED, Cause.REQUEST_REJECTED, Cause.TOOLS_UNSUPPORTED)
        return self.cause in refusals and not self.after_result

    @property
    def turned_away(self) -> bool:
        return self.refused or self.cause == Cause.CHOICE_REJECTED

    @property
    def about_the_turn(self) -> bool:
        """The tools and the call were taken, and sending the call back is what fails."""
        return self.cause in (Cause.REPLAY_REJECTED, Cause.BAD_CALL_ID)


@dataclass(frozen=True)
class Remedy:
    """One way to make a change. If it works, its parts are bisected to those that matter."""

    change: str
    apply: Callable[[Variant, Sequence[Part]], Variant]
    describe: Callable[[Sequence[Part]], str]
    """What users should do in their own code."""
    parts: Sequence[Part] = ((),)
    variant: str = ""
    """Tells it from other ways to make the same change."""

    @property
    def label(self) -> str:
        return f"{self.change} ({self.variant})" if self.variant else self.change


def plain(
    change: str, apply: Callable[[Variant], Variant], advice: str, variant: str = ""
) -> Remedy:
    """A remedy with nothing to bisect."""
    return Remedy(change, lambda setup, _: apply(setup), lambda _: advice, variant=variant)


def probe_remedy(change: str, advice: str, field: str, value: str | int) -> Remedy:
    return plain(change, lambda setup: setup.with_probe(**{field: value}), advice, str(value))


def explainable(outcome: str, cause: str | None) -> bool:
    return outcome == "fail" or cause == Cause.REQUEST_REJECTED
