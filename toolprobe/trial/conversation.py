"""One trial's side of a conversation: it asks until a reply can fairly be judged.

Nothing here is the probe's one retry. It only takes our own doing out of the verdict: a
parameter that the route refuses, a token cap that was too small, an outage.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from toolprobe.dialects import DIALECTS
from toolprobe.dialects.base import Choice, Request, Result
from toolprobe.dialects.reply import Reply
from toolprobe.jsondata import Json, encode
from toolprobe.judge.causes import Cause, Finding
from toolprobe.judge.exchange import Expectation, judge
from toolprobe.judge.refusals import Refusal, is_about_cap, is_too_long, status_of
from toolprobe.store.mode import Mode
from toolprobe.suite.models import Case
from toolprobe.transport import retries
from toolprobe.transport.sender import PreparedRequest, RouteSender, TrialAborted, TrialLog
from toolprobe.trial.quirks import LARGEST_CAP, LATER_CAP, Quirks

REFUSALS = (
    Cause.REQUEST_REJECTED,
    Cause.CHOICE_REJECTED,
    Cause.SCHEMA_REJECTED,
    Cause.TOOLS_UNSUPPORTED,
)


@dataclass
class RouteSession:
    """One route's trials, and what they have learned of it."""

    sender: RouteSender
    mode: Mode
    quirks: Quirks


@dataclass(frozen=True)
class JudgedReply:
    reply: Reply
    finding: Finding | None

    @property
    def cause(self) -> str | None:
        return self.finding.cause if self.finding else None


@dataclass
class Conversation:
    session: RouteSession
    case: Case
    log: TrialLog
    system: str = ""
    history: list[Json] = field(default_factory=list)
    transcript: list[tuple[str, str]] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    retried: bool = False

    def __post_init__(self) -> None:
        self.route = self.session.sender.route
        self.dialect = DIALECTS[self.session.mode.dialect]
        self.quirks = self.session.quirks
        self.cap = self.case.probe.max_tokens
        self._stream = self.session.mode.stream or self.case.probe.stream
        self._opening: PreparedRequest | None = None
        self._sent: Json = {}

    def open(self, system: str, prompt: str) -> None:
        """Starts the conversation afresh."""
        self.system, self.history = system, []
        self.transcript += [("system", system)] if system else []
        self.say("user", prompt)

    def say(self, role: str, text: str) -> None:
        self.history.append(self.dialect.say(role, text))
        self.transcript.append((role, text))

    def answer(self, turn: list[Json], results: Sequence[Result]) -> None:
        """Adds the assistant's turn and the results of its calls."""
        self.history += [*turn, *self.dialect.results(results)]
        self.transcript += [("tool", "".join(result.parts)) for result in results]

    async def first_leg(self, want: Expectation) -> JudgedReply:
        """Opens with the probe's `tool_choice`, or with the strongest that the route takes."""
        stepped_past_outage = False
        while True:
            choice = self._opening_choice()
            attempts = 1 if stepped_past_outage else retries.ATTEMPTS
            judged, prepared = await self._ask(want, choice, "first leg", attempts)
            error, refusal = judged.reply.error, judged.finding
            if error is None or not isinstance(refusal, Refusal):
                self._opening = prepared
                self._keep_habits(judged)
                return judged
            changed = None
            helps = self.case.probe.tool_choice == "strongest"
            if refusal.cause in REFUSALS and not is_too_long(error):
                changed = self.quirks.without_named_parameter(error, self._sent, self.session.mode)
                if not changed and (helps or (choice == "auto" and want.choice is None)):
                    changed = self.quirks.with_weaker_choice(choice, refusal)
                if not changed and refusal.cause == Cause.REQUEST_REJECTED:
                    changed = self.quirks.without_extras(self._sent, self.route)
            elif self.forcing and _is_server_error(judged):
                # Some servers crash on a forced call, which looks just like an outage.
                changed = self.quirks.unforced("server errors")
                stepped_past_outage = True
            if changed is None:
                self.quirks = self.session.quirks  # none of the changes helped, so none is noted
                return JudgedReply(judged.reply, self._final(refusal, want, is_too_long(error)))
            self.quirks = changed

    async def later_leg(self, want: Expectation) -> JudgedReply:
        """Sends the history with its tool results, and stops forcing."""
        accepted_cap, self.cap = self.cap, max(self.cap, LATER_CAP)
        judged = await self._ask_later(want)
        error, cause = judged.reply.error, judged.cause
        # One stray refusal proves nothing, and nor does one of what we changed since the first leg.
        if error and cause in (*REFUSALS, Cause.CALL_REJECTED):
            if is_about_cap(error):
                self.cap = accepted_cap
            if cause == Cause.CHOICE_REJECTED:
                self.quirks = replace(self.quirks, choices=())
                self.notes.append("Sent no tool_choice with the result; the route refuses it.")
            judged = await self._ask_later(want)
        if _is_server_error(judged) and await self._first_leg_still_works():
            judged = await self._ask_later(want)
            refused = _is_server_error(judged) and await self._first_leg_still_works()
        else:
            refused = False
        error, finding = judged.reply.error, judged.finding
        if error is None or finding is None or is_too_long(error):
            return judged
        if finding.cause == Cause.REQUEST_REJECTED:  # the route may be refusing everything by now
            refused = await self._first_leg_still_works()
        elif finding.cause in REFUSALS or (finding.cause == Cause.CALL_REJECTED and want.codes):
            refused = True
        return (
            JudgedReply(judged.reply, Finding(Cause.REPLAY_REJECTED, finding.detail))
            if refused
            else judged
        )

    @property
    def forcing(self) -> bool:
        """Whether the first leg forces the call only to help it along."""
        helps = self.case.probe.tool_choice == "strongest"
        return helps and self._opening_choice() in ("named", "required")

    async def prompt_tokens_without_tools(self) -> int | None:
        prepared, _ = self._letter(None, "control without tools", with_tools=False)
        try:
            return (await self._send_control(prepared)).usage.prompt
        except TrialAborted:
            return None

    def _opening_choice(self) -> Choice | None:
        asked = self.case.probe.tool_choice
        if asked == "strongest" and (self.case.probe.calls and not self.case.probe.workspace):
            return next(iter(self.quirks.choices), None)
        return self._unforced() if asked in ("strongest", "auto") else asked

    def _unforced(self) -> Choice | None:
        return "auto" if "auto" in self.quirks.choices else None

    def _final(self, refusal: Refusal, want: Expectation, too_long: bool) -> Finding:
        """The `choice-` causes belong to probes of `tool_choice`."""
        under_test = want.choice is not None or want.one_at_a_time
        if refusal.cause == Cause.CHOICE_REJECTED and not under_test:
            return Finding(Cause.TOOLS_UNSUPPORTED, refusal.detail)
        # The route has taken tools before, so what it refuses now is the choice.
        unexplained = (
            refusal.cause in (Cause.REQUEST_REJECTED, Cause.TOOLS_UNSUPPORTED) and not too_long
        )
        if under_test and self.quirks.has_called and unexplained:
            return Finding(Cause.CHOICE_REJECTED, refusal.detail)
        return refusal

    def _keep_habits(self, judged: JudgedReply) -> None:
        called = self.quirks.has_called or bool(judged.reply.calls)
        self.session.quirks = self.quirks = replace(self.quirks, has_called=called)

    async def _ask_later(self, want: Expectation) -> JudgedReply:
        return (await self._ask(want, self._unforced(), "later leg", retries.ATTEMPTS))[0]

    async def _first_leg_still_works(self) -> bool:
        assert self._opening
        reply = await self._send_control(
            replace(self._opening, purpose="first leg again, as a control")
        )
        return reply.error is None

    async def _send_control(self, prepared: PreparedRequest) -> Reply:
        """Sends a control, which is not the evidence for a verdict."""
        evidence = self.log.artifacts.evidence
        try:
            return await self.session.sender.send(prepared, self.log, attempts=2)
        finally:
            self.log.artifacts.evidence = evidence

    async def _ask(
        self, want: Expectation, choice: Choice | None, purpose: str, attempts: int
    ) -> tuple[JudgedReply, PreparedRequest]:
        """Asks, with a larger cap each time that ours cuts the reply off."""
        cut: Finding | None = None
        while True:
            prepared, self._sent = self._letter(choice, purpose)
            reply = await self.session.sender.send(prepared, self.log, attempts)
            route = self.route
            want = replace(want, cap=prepared.cap, provider=route.provider_name, tag=route.provider)
            finding = judge(reply, replace(want, stream=self._stream))
            self._record(reply, finding)
            if cut and finding and reply.error and finding.cause in REFUSALS:
                finding = Finding(
                    Cause.TRUNCATED, f"{cut.detail} A larger cap drew: {finding.detail}"
                )
            elif (
                finding
                and finding.cause == Cause.TRUNCATED
                and self._raise_cap(prepared.cap, reply)
            ):
                cut = finding
                continue
            return JudgedReply(reply, finding), prepared

    def _raise_cap(self, sent: int | None, reply: Reply) -> bool:
        largest = self._fitted(max(LARGEST_CAP, 2 * self.case.probe.max_tokens))
        if sent is None or sent >= largest:
            return False
        self.cap = min(sent * 8, largest)
        self.notes.append(f"Asked again with {self.cap} tokens, after a cut at {sent}.")
        if reply.reasoning or reply.usage.reasoning:
            self.quirks = replace(self.quirks, least_cap=self.cap)
        return True

    def _fitted(self, cap: int) -> int:
        """A cap above the endpoint's limits would exclude the endpoint."""
        size = self.case.tools_size + sum(len(text) for _, text in self.transcript)
        room = self.route.context and max(64, self.route.context - size // 3 - 200)
        return min(filter(None, (cap, self.route.max_output, room)))

    def _letter(
        self, choice: Choice | None, purpose: str, *, with_tools: bool = True
    ) -> tuple[PreparedRequest, Json]:
        probe, quirks = self.case.probe, self.quirks
        tools = list(self.case.tools.values()) if with_tools else []
        request = Request(
            model=self.route.model,
            system=self.system,
            history=self.history,
            tools=tools,
            choice=choice,
            named=probe.calls[0].tool if probe.calls else "",
            temperature=0,
            effort=quirks.effort,
            stream=self._stream,
            one_at_a_time=with_tools and not probe.parallel,
            response_schema=probe.response_schema,
        )
        cap = max(self.cap, quirks.least_cap) if with_tools else max(16, quirks.least_cap)
        request = replace(request, cap=self._fitted(cap) if quirks.capped else None)
        body = quirks.applied(self.dialect.encode(request), self.dialect.name)
        body = self.session.sender.throttle.client.service.address(
            body, self.route, self.dialect.name
        )
        strict = any(tool.strict for tool in tools)
        return PreparedRequest(self.dialect, encode(body), request.cap, strict, purpose), body

    def _record(self, reply: Reply, finding: Finding | None) -> None:
        said = [("reasoning", reply.reasoning), ("assistant", reply.text)]
        said += [("call", f"{call.name} {call.text}") for call in reply.calls]
        said += [("error", finding.detail)] if finding and reply.error else []
        self.transcript += [(who, text) for who, text in said if text.strip()]
        if finding is None:
            self.notes += reply.notes
        if reply.plugins:
            self.notes.append(f"The gateway ran these plugins: {', '.join(reply.plugins)}.")
        if self.route.tier and reply.tier not in ("", self.route.tier):
            self.notes.append(f"Served in the tier {reply.tier}, not {self.route.tier}.")
        if self.route.provider_name and not (reply.provider or reply.error):
            self.notes.append("The reply names no provider, so the pin could not be checked.")


def _is_server_error(judged: JudgedReply) -> bool:
    """An error that could be an outage, or the server crashing on this request."""
    error = judged.reply.error
    if error is None or judged.cause != Cause.UNAVAILABLE:
        return False
    return error.kind == "error" and status_of(error) >= 500
