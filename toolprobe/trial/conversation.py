"""Holds a conversation that toolprobe writes, and sends each of its legs until it can be judged.

A leg asks for one reply. It is sent again only to rule out what is not the model's doing, such as
a parameter that the route refuses or a token cap that is too low. The stricter retry is the one
exception, and it is recorded as help.
"""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

from toolprobe.dialects import DIALECTS
from toolprobe.dialects.extra_body import merged
from toolprobe.dialects.replay import replay_text
from toolprobe.dialects.reply import Failure, Reply
from toolprobe.dialects.request import Choice, Request, Result
from toolprobe.dialects.view import View
from toolprobe.jsondata import Json, dumps
from toolprobe.judge.attribution import (
    Exchange,
    Role,
    may_pass_on_retry,
    needs_control_without_tools,
)
from toolprobe.judge.causes import Cause, Group
from toolprobe.judge.exchange import Expectation, is_cut
from toolprobe.judge.prose import split_thinking
from toolprobe.judge.refusals import is_about_cap, is_server_error
from toolprobe.suite import prompts
from toolprobe.suite.models import Case
from toolprobe.transport import retries
from toolprobe.transport.sender import TrialAborted, TrialLog
from toolprobe.trial import controls
from toolprobe.trial.controls import Control
from toolprobe.trial.quirks import (
    LARGEST_CAP,
    LATER_CAP,
    Quirks,
    calls_for_reasoning_off,
    reasoning_off_works,
)
from toolprobe.trial.requester import Requester, RouteSession
from toolprobe.trial.script import write_script
from toolprobe.variations.simplifications import no_tools

_RETRY_CAP = 512
_FIELDS_OF_SETTINGS = {"temperature": "temperature", "reasoning": "effort"}


class Conversation(Requester):
    def __init__(self, session: RouteSession, case: Case, log: TrialLog) -> None:
        super().__init__(session, case, log)
        self.dialect = DIALECTS[session.mode.dialect]
        self.script = write_script(self.probe.history, self.dialect)
        self.system = ""
        self.history: list[Json] = []
        self.retried = self.further_turn = False

    # What is said

    def open(self, system: str, prompt: str | None) -> None:
        """Starts the conversation afresh, from the probe's scripted history if it has one."""
        self.system, self.history = system, list(self.script.history)
        self.transcript += [("system", system)] * bool(system) + self.script.transcript
        if prompt is not None:
            self._say(prompt)

    def _say(self, text: str) -> None:
        self.history.append(self.dialect.say("user", text))
        self.transcript.append(("user", text))

    def answer(self, turn: list[Json], results: Sequence[Result]) -> None:
        """Adds the assistant's turn and the results of its calls."""
        self.history += [*turn, *self.dialect.results(results)]
        self.transcript += [("tool", "".join(result.parts)) for result in results]

    def remind(self, reply: Reply, question: str, *, of_call: bool = False) -> None:
        """Adds a reply that left out a call or the answer, and a further turn that asks for it."""
        if split_thinking(reply.text)[0]:
            self.history += replay_text(reply)
        else:
            self.history.append(self.dialect.say("assistant", prompts.SILENCE))
        self._say(question)
        if of_call:
            self.retried = True
            self.note("The model had to be reminded to make a later call.")
        else:
            self.further_turn = True
            self.note("The model had to be asked again for the tool's result, in a further turn.")

    # The request

    def request(self, choice: Choice | None, extra: Json | None = None, **changes: Any) -> View:
        """Returns the next request as it will be sent. `changes` replace fields of `Request`."""
        probe, quirks, dialect = self.probe, self.quirks, self.dialect
        request = Request(
            model=self.route.model,
            system=self.system,
            history=list(self.history),
            tools=list(self.case.tools.values()),
            choice=choice,
            named=probe.calls[0].tool if probe.calls else "",
            cap=self.fitted(max(self.cap, quirks.least_cap)) if quirks.capped else None,
            temperature=self.session.mode.temperature or 0,
            effort=quirks.effort,
            stream=self.session.mode.stream or probe.stream,
            one_at_a_time=not probe.parallel,
            response_schema=probe.response_schema,
        )
        request = request._replace(**changes) if changes else request
        body = dialect.adapt(dialect.encode(request), quirks.cap_key, quirks.omitted)
        for variation in self.session.variations:
            body = variation(dialect.view(body)).body
        # The mode has the user's fields without their secrets, which only the credentials hold.
        with_secrets = self.client.credentials.extra_body
        extra = self.session.mode.extra if extra is None else extra
        extra = {key: with_secrets.get(key, each) for key, each in extra.items()}
        return dialect.view(
            merged(self.client.service.address(body, self.route, dialect.name), extra)
        )

    def prompt_size(self) -> int:
        return self.case.tools_size + len(self.system) + len(dumps(self.history))

    @property
    def forcing(self) -> bool:
        """Returns whether the first leg forces the call only to help the route along."""
        helps = self.probe.tool_choice == "strongest"
        return helps and self.opening_choice() in ("named", "required")

    def opening_choice(self) -> Choice | None:
        asked = self.probe.tool_choice
        if asked == "strongest" and (self.probe.calls and not self.probe.workspace):
            return next(iter(self.quirks.choices), None)
        return self.unforced_choice() if asked in ("strongest", "auto") else asked

    def unforced_choice(self) -> Choice | None:
        return "auto" if "auto" in self.quirks.choices and self.case.tools else None

    # The legs

    async def opening(self, want: Expectation) -> Exchange:
        """Returns the exchange that the trial goes on from, or the one that it fails on."""
        probe, evidence = self.probe, self.evidence
        first = await self._start(Role.OPENING, want)
        # A stricter prompt would produce the call by itself, and so hide an ignored `tool_choice`.
        if not want.needs_call or probe.tool_choice not in ("strongest", "auto"):
            return first
        if self.forcing and first.cause in Group.MAY_BE_FORCING:
            # The route stays unforced, so a fault that comes and goes is excused only this once.
            self.quirks = self.quirks.unforced(str(first.cause))
            first = await self._start(Role.UNFORCED, want)
        # Our own token cap may have ended prose that a call would have followed.
        if first.cause == Cause.PROSE and is_cut(first.reply, first.request.cap):
            self._allow_more_tokens()
            first = await self._start(first.role, want)
        if first.cause not in Group.NO_CALL:
            return first
        self.retried = True
        self._allow_more_tokens()
        forgivable = may_pass_on_retry(first, evidence)
        try:
            retry = await self._start(Role.RETRY, want)
        except TrialAborted:
            if forgivable:
                raise
            return first
        if forgivable and retry.finding is None:
            self.note(
                "The model called the tool only on the stricter retry. Its first reply was judged"
                f" {first.cause}."
            )
        if needs_control_without_tools(first, retry, evidence):
            with suppress(TrialAborted):
                await self.send_control(self._without_tools())
        return retry if forgivable else first

    async def _start(self, role: Role, want: Expectation) -> Exchange:
        stricter = role == Role.RETRY or self.session.stricter
        self.open(*prompts.opening(self.probe, stricter=stricter))
        return await self.first_leg(role, want)

    def _allow_more_tokens(self) -> None:
        doubled = min(2 * max(self.cap, self.quirks.least_cap), LARGEST_CAP)
        self.cap = max(_RETRY_CAP, doubled, 2 * self.probe.max_tokens, self.cap)

    async def first_leg(self, role: Role, want: Expectation) -> Exchange:
        """Sends the opening request, and adapts it for as long as the route refuses it."""
        exchange = await self.ask(role, self.opening_choice(), want)
        skip = self.session.script_refusals.get(exchange.wording)
        if skip and self.probe.history and exchange.is_refusal:
            raise TrialAborted(skip)
        if not self.session.settles_errors:
            return exchange
        if exchange.is_unexplained and not self.is_confirmed(exchange):
            exchange = await self.ask(role, self.opening_choice(), want)
        while error := exchange.reply.error:
            changed, attempts = None, retries.ATTEMPTS
            if exchange.is_refusal:
                changed = self._adapted(exchange, error)
            elif self.forcing and is_server_error(error):
                # Some servers crash on a forced call, which looks just like an outage.
                changed, attempts = self.quirks.unforced("server errors"), 1
            if changed is None:
                break
            self.quirks = changed
            exchange = await self.ask(role, self.opening_choice(), want, attempts)
        exchange = await self.settle(exchange, want)
        if exchange.reply.error:
            self.quirks = self.session.quirks  # No change helped, so none is reported.
        self.session.quirks = self.quirks
        self.session.has_called |= bool(exchange.reply.calls)
        return exchange

    async def later_leg(self, want: Expectation) -> Exchange:
        """Sends the history with its tool results, and gathers evidence about any error."""
        accepted_cap, self.cap = self.cap, max(self.cap, LATER_CAP)
        exchange = await self.ask(Role.LATER, self.unforced_choice(), want)
        error, cause = exchange.reply.error, exchange.cause
        # A single refusal may be a fluke, or be about what we changed since the first leg.
        refused = cause in Group.REFUSAL or cause == Cause.CALL_REJECTED
        if error and refused and self.session.settles_errors:
            if is_about_cap(error):
                self.cap = accepted_cap
            if cause == Cause.CHOICE_REJECTED:
                self.quirks = replace(self.quirks, choices=())
                self.note("Sent no tool_choice with the result; the route refuses it.")
            exchange = await self.ask(Role.LATER, self.unforced_choice(), want)
        return await self.settle(exchange, want)

    def _adapted(self, refused: Exchange, error: Failure) -> Quirks | None:
        """Returns the quirks to try after a refusal, or None if nothing is left to change."""
        quirks, choice, mode = self.quirks, refused.request.choice, self.session.mode
        # Only what toolprobe added to the request may be changed.
        users_own = {*mode.extra, *mode.asked_for()}
        body = {k: v for k, v in refused.request.body.items() if k not in users_own}
        changed = quirks.without_named_parameter(error, body, mode)
        if not changed and self.probe.tool_choice in ("strongest", "auto"):
            changed = quirks.with_weaker_choice(choice, refused.cause)
        if not changed and refused.cause == Cause.REQUEST_REJECTED:
            extras = self.dialect.optional_keys if self.route.parameters is None else ()
            changed = quirks.without_extras([key for key in extras if key in body], choice, mode)
        return changed

    async def exchange(
        self, role: Role, request: View, want: Expectation, attempts: int
    ) -> Exchange:
        """Sends the request, and again with reasoning off if the model turns out to reason."""
        before = await super().exchange(role, request, want, attempts)
        untried = self.quirks.effort is None and "effort" not in self.quirks.omitted
        may_try = untried and self.route.parameters is None and self.session.mode.lowers_reasoning
        if not (may_try and calls_for_reasoning_off(before)):
            return before
        request = self.request(request.choice, effort="none")
        timed_out = before.reply.error is not None
        try:
            after = await super().exchange(role, request, want, 1 if timed_out else attempts)
        except TrialAborted:
            self.log.artifacts.evidence = before.file
            return before
        if reasoning_off_works(before, after):
            why = "a reply timed out" if timed_out else "the model reasoned"
            self.quirks = self.quirks.changed(f"Turned reasoning off, after {why}.", effort="none")
            self.session.quirks = self.quirks
            return after
        if not (timed_out and after.cause in Group.TRANSIENT):  # An outage shows nothing.
            note = "Left reasoning as it is, since turning it off was refused or did not help."
            self.quirks = self.quirks.changed(note, omitted=self.quirks.omitted | {"effort"})
        self.log.artifacts.evidence = before.file
        return before

    # The controls

    def controls(self, refused: Exchange) -> Iterable[Control]:
        if refused.role == Role.LATER:
            return controls.for_result(refused, self.evidence)
        if self.probe.history:
            return controls.for_script(refused)
        if not self.wants_controls(refused):
            return ()
        without_settings = self._without_settings(refused.request.choice)
        return controls.for_opening(refused, self.evidence, self._without_tools(), without_settings)

    def _without_tools(self) -> Control:
        """Returns the conversation without its tools, and with room for only a few tokens."""
        cap = self.fitted(max(16, self.quirks.least_cap)) if self.quirks.capped else None
        return Role.WITHOUT_TOOLS, no_tools(self.request(None, cap=cap))

    def _without_settings(self, choice: Choice | None) -> Iterator[Control]:
        """Leaves out each of the user's settings in turn, and then all of them."""
        mode = self.session.mode
        names = mode.asked_for()
        for settings in [*([each] for each in names), *([list(names)] if len(names) > 1 else [])]:
            unset = {field: None for name, field in _FIELDS_OF_SETTINGS.items() if name in settings}
            request = self.request(choice, mode.without(*settings).extra, **unset)
            self.evidence.settings_left_out = " and ".join(names[each] for each in settings)
            yield Role.WITHOUT_SETTINGS, request

    # What a pass rests on

    def settings(self) -> Json:
        """Returns the fields of the request's body that set the reasoning effort."""
        if self.quirks.effort is None:
            return {}
        known, key = self.session.effort_fields, (self.quirks.effort, self.quirks.omitted)
        known[key] = known.get(key) or self._effort_fields()
        return known[key]

    def _effort_fields(self) -> Json:
        dialect, address = self.dialect, self.client.service.address
        unset, body = (
            address(dialect.adapt(bare, "", self.quirks.omitted), self.route, dialect.name)
            for effort in (None, self.quirks.effort)
            for bare in [dialect.encode(Request(self.route.model, effort=effort))]
        )
        return {key: value for key, value in body.items() if unset.get(key) != value}

    def help_given(self) -> list[str]:
        """Lists the help that the user's agent might not give, such as `forcing` or `retry`."""
        quirks, probe = self.quirks, self.probe
        opening = self.evidence.opening
        may_force = probe.tool_choice == "strongest"
        lowered = self.session.mode.lowers_reasoning and quirks.effort is not None
        dropped = sorted(
            quirks.omitted - {"effort"} | (set() if quirks.choices else {"tool_choice"})
        )
        given = {
            "forcing": may_force and opening and opening.request.choice in ("named", "required"),
            f"reasoning-{'off' if quirks.effort == 'none' else quirks.effort}": lowered,
            **{f"without-{parameter}": True for parameter in dropped},
            "further-turn": self.further_turn,
            "retry": self.retried,
        }
        return [code for code, applies in given.items() if applies]
