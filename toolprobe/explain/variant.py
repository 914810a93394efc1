"""What an experiment varies, and the form in which a change is proposed."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

from toolprobe.dialects.request import Tool
from toolprobe.judge.causes import Cause, Group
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
        """Says whether the server refused the first request, or refused its tool_choice."""
        first_request = not self.after_result
        return self.cause in Group.REFUSAL and (
            first_request or self.cause == Cause.CHOICE_REJECTED
        )

    @property
    def tools_suspected(self) -> bool:
        """Says whether any tool on offer, even one that is not called, may be the reason."""
        return self.refused and self.cause != Cause.CHOICE_REJECTED

    @property
    def history_refused(self) -> bool:
        """Says whether the call was good, and only sending it back fails."""
        return self.cause in Group.REFUSED_HISTORY


@dataclass(frozen=True)
class Remedy:
    """One way to make a change. If it works, its parts are bisected to those that matter."""

    change: str
    apply: Callable[[Variant, Sequence[Part]], Variant]
    describe: Callable[[Sequence[Part]], str]
    """What users should do in their own code."""
    parts: Sequence[Part] = ((),)
    option: str = ""
    """Tells it from other ways to make the same change."""

    @property
    def label(self) -> str:
        return f"{self.change} ({self.option})" if self.option else self.change


def plain(
    change: str, apply: Callable[[Variant], Variant], advice: str, option: str = ""
) -> Remedy:
    """A remedy with nothing to bisect."""
    return Remedy(change, lambda variant, _: apply(variant), lambda _: advice, option=option)


def probe_remedy(change: str, advice: str, field: str, value: str | int) -> Remedy:
    return plain(change, lambda variant: variant.with_probe(**{field: value}), advice, str(value))


def explainable(outcome: str, cause: str | None) -> bool:
    return outcome == "fail" or cause == Cause.REQUEST_REJECTED
