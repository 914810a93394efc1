"""Sends a failing request with some variations made: a probe's, or one from the user's log."""

import re
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import replace

from toolprobe.dialects import DIALECTS
from toolprobe.dialects.mode import Mode
from toolprobe.dialects.request import Request
from toolprobe.explain.findings import Explanation
from toolprobe.explain.workaround import bad_argument
from toolprobe.jsondata import as_dict, as_list
from toolprobe.judge.calls import arguments_of
from toolprobe.judge.causes import Cause, Finding, Group
from toolprobe.judge.prose import kind_of
from toolprobe.judge.refusals import is_server_error, is_too_long
from toolprobe.search.experiments import Experiments, Observation, Stopped
from toolprobe.services.route import Route
from toolprobe.suite.models import CallSpec, Case
from toolprobe.trial.quirks import Quirks
from toolprobe.trial.script import write_script
from toolprobe.variations.variation import FailingRequest, Symptom, Variant, Variation, varied


class Subject(ABC):
    """The request whose failure is being explained."""

    variant: Variant
    """The unchanged request. For a probe it is an outline, which each trial fills in."""
    effort: str | None

    def __init__(self, experiments: Experiments, route: Route, case: Case, mode: Mode) -> None:
        self.experiments, self.route, self.case, self.mode = experiments, route, case, mode
        self.needed_tools: list[str] = []
        """The tools that shrinking could not remove."""

    @abstractmethod
    async def unchanged(self) -> tuple[Observation, bool]:
        """Sends the request as it is, and also returns whether it showed the fault."""

    @abstractmethod
    async def changed(self, variations: Sequence[Variation], label: str) -> Observation: ...

    def failing(self, symptom: Symptom) -> FailingRequest:
        least = Quirks.of(self.route, replace(self.mode, reasoning="least")).effort
        probe, spoken = self.case.probe, self.experiments.dialects
        able = [name for name in spoken if DIALECTS[name].lacks.isdisjoint(self.case.features)]
        return FailingRequest(
            self.variant, symptom, self.route, probe, self.mode, self.effort, least, dialects=able
        )


class ProbeSubject(Subject):
    def __init__(
        self, experiments: Experiments, route: Route, case: Case, mode: Mode, *, called: bool
    ) -> None:
        """`called` says whether the route made any call in the stored run."""
        super().__init__(experiments, route, case, mode)
        self._session = replace(experiments.session(route, mode), has_called=called)
        probe, dialect, quirks = case.probe, DIALECTS[mode.dialect], self._session.quirks
        outline = Request(
            history=write_script(probe.history, dialect).history,
            tools=list(case.tools.values()),
            cap=probe.max_tokens if quirks.capped else None,
            stream=mode.stream or probe.stream,
        )
        self.variant = Variant(dialect.view(dialect.encode(outline)), probe.calls)
        self.effort = quirks.effort

    async def unchanged(self) -> tuple[Observation, bool]:
        # The session keeps the quirks learned here, and never those learned under a variation.
        seen = await self.experiments.run(self._session, self.case, "unchanged")
        return seen, not seen.passed

    async def changed(self, variations: Sequence[Variation], label: str) -> Observation:
        settings = {key: value for each in variations for key, value in each.settings.items()}
        variant = varied(self.variant, [each for each in variations if not each.settings])
        probe, mode, quirks = self.case.probe, self.mode, self._session.quirks
        mode = mode.without(settings["left_out"]) if "left_out" in settings else mode
        mode = replace(mode, **{k: v for k, v in settings.items() if hasattr(mode, k)})
        quirks = quirks if mode == self.mode else Quirks.of(self.route, mode)
        session = replace(
            self._session,
            mode=mode,
            quirks=replace(quirks, effort="none") if settings.get("reasoning_off") else quirks,
            stricter="stricter" in settings,
            variations=[each for each in variations if each.every_turn],
        )
        of_probe = {k: v for k, v in settings.items() if hasattr(probe, k)}
        probe = probe.model_copy(update=of_probe | {"calls": list(variant.calls)})
        tools = self.case.tools if variant.tools == self.variant.tools else variant.tools
        # The guesses stay as they were, so that no change passes by being judged more leniently.
        case = replace(self.case, probe=probe, tools=tools)
        return await self.experiments.run(session, case, label)


class LoggedSubject(Subject):
    """A logged request. Its first failure is the fault, which every smaller request must show."""

    def __init__(
        self, experiments: Experiments, route: Route, case: Case, mode: Mode, found: Explanation
    ) -> None:
        super().__init__(experiments, route, case, mode)
        assert case.probe.logged
        self._logged, self._found = case.probe.logged, found
        request, expect = self._logged.request, self._logged.expect
        self.variant = Variant(request, [CallSpec(tool=expect)] if expect else [])
        self.effort = None
        self.fault: Observation | None = None
        self.needs_call = found.cause == Cause.PROSE
        """Whether text in place of a call is a failure."""
        self._refused = self._crashes = False
        self._own = (
            Finding(Cause(found.cause), found.detail) if found.cause in Group.CLIENT else None
        )
        self._fewest_arguments = 0

    def failing(self, symptom: Symptom) -> FailingRequest:
        own = self._own if self.fault and symptom == self.fault.symptom else None
        return replace(super().failing(symptom), needed_tools=self.needed_tools, client_fault=own)

    async def unchanged(self) -> tuple[Observation, bool]:
        seen = await self.send(self.route, self.variant, "unchanged")
        if seen.symptom and not self.fault:
            self._adopt(seen)
        return seen, self.shows_fault(seen)

    async def changed(self, variations: Sequence[Variation], label: str) -> Observation:
        seen = await self.send(self.route, varied(self.variant, variations), label)
        calls = seen.exchanges[-1].reply.calls if seen.passed else []
        if (
            self.fault
            and calls
            and all(len(as_dict(arguments_of(c))) < self._fewest_arguments for c in calls)
        ):
            trial = replace(seen.trial, outcome="fail", cause=Cause.WRONG_ARGUMENTS)
            return Observation(trial, seen.exchanges, self.fault.symptom)
        return seen

    def shows_fault(self, seen: Observation) -> bool:
        return self.fault is not None and seen.symptom == self.fault.symptom

    def _adopt(self, seen: Observation) -> None:
        assert seen.symptom
        reply, cause = seen.exchanges[-1].reply, seen.symptom.cause
        if reply.error and is_too_long(reply.error):
            raise Stopped("The conversation is too long for this route, which is not a fault.")
        self.fault, self._refused = seen, seen.symptom.refused
        self._crashes = is_server_error(reply.error)
        about_a_call = cause in Group.BROKEN_CALL or bool(reply.calls and not self._own)
        about_a_call |= cause in (Cause.PROSE, Cause.TOOLS_NOT_SENT)
        self.needs_call = about_a_call and not self._refused
        if bad := bad_argument(seen):
            # A call that merely leaves out the optional argument at fault shows no cure.
            _, schema, error = bad
            required = as_list(schema.get("required"))
            if error.absolute_path and error.absolute_path[0] not in required:
                self._fewest_arguments = len(required) + 1
        if self._refused:
            self.variant = Variant(self.variant.request)
        elif self._logged.expect and not self._found.is_clients_fault:
            self._found.notes.append(f"Run the repro with --expect {self._logged.expect}.")

    async def send(self, route: Route, variant: Variant, label: str) -> Observation:
        """Sends one form of the request, and again if an outage says nothing about it."""
        # What the log says about its own reply is no evidence about a changed request.
        request, fields = variant.request, {"called": False, "accepted": False}
        form = {"body": request.body, "dialect": request.dialect.name}
        logged = self._logged.model_copy(update=fields | form | {"expect": "".join(variant.called)})
        case = Case(self.case.probe.model_copy(update={"logged": logged}), {})
        for _ in range(2):
            # The search makes its own comparisons, and retrying a crash that is the fault is waste.
            session = self.experiments.session(route, self.mode)
            session = replace(session, settles_errors=False, retries_errors=not self._crashes)
            if not (
                seen := self._judged(await self.experiments.run(session, case, label))
            ).disturbed:
                break
        if seen.trial.cause == Cause.RATE_LIMITED:
            raise Stopped(f"{route.id} gave {seen.trial.cause}. {seen.trial.detail}")
        return seen

    def _judged(self, seen: Observation) -> Observation:
        """Gives a reply a symptom that is exact enough to tell this fault from another."""
        if not seen.exchanges:
            return replace(seen, symptom=None)
        last, trial, symptom = seen.exchanges[-1], seen.trial, None
        if last.reply.error and last.finding:
            words, crashed = _wording(last.finding.detail), is_server_error(last.reply.error)
            is_known = crashed and words in _wording(self._found.detail)
            if is_known or last.finding.cause not in Group.TRANSIENT:
                cause = Cause.REQUEST_REJECTED if crashed or last.is_refusal else last.finding.cause
                symptom = Symptom(cause, wording=f"{last.reply.error.status} {words}")
        elif trial.cause:
            symptom = Symptom(trial.cause)
        elif self.needs_call and not last.reply.called:
            trial = replace(trial, outcome="fail", cause=Cause.PROSE, detail=trial.answer)
            symptom = Symptom(Cause.PROSE, wording=kind_of(last.reply.text))
        return Observation(trial, seen.exchanges, symptom)


def _wording(detail: str) -> str:
    """Returns the start of an error's message, without the numbers and ids that vary."""
    return " ".join(re.sub(r"\S*\d\S*", "", detail).split())[:160]
