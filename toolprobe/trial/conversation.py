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
from toolprobe.judge.causes import Finding
from toolprobe.judge.exchange import Expectation, judge
from toolprobe.judge.refusals import Refusal, is_about_cap, is_too_long, status_of
from toolprobe.store.mode import Mode
from toolprobe.suite.models import Case
from toolprobe.transport import retries
from toolprobe.transport.sender import Decided, Letter, Line, Tab
from toolprobe.trial.quirks import LARGEST_CAP, LATER_CAP, Habits

REFUSALS = ("request-rejected", "choice-rejected", "schema-rejected", "tools-unsupported")


@dataclass
class Visit:
    """One route's trials, and what they have learned of it."""

    line: Line
    mode: Mode
    habits: Habits


@dataclass(frozen=True)
class Heard:
    reply: Reply
    finding: Finding | None

    @property
    def cause(self) -> str | None:
        return self.finding.cause if self.finding else None


@dataclass
class Talk:
    visit: Visit
    case: Case
    tab: Tab
    system: str = ""
    history: list[Json] = field(default_factory=list)
    transcript: list[tuple[str, str]] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    retried: bool = False

    def __post_init__(self) -> None:
        self.route = self.visit.line.route
        self.dialect = DIALECTS[self.visit.mode.dialect]
        self.habits = self.visit.habits
        self.cap = self.case.probe.max_tokens
        self._stream = self.visit.mode.stream or self.case.probe.stream
        self._opening: Letter | None = None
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

    async def first_leg(self, want: Expectation) -> Heard:
        """Opens with the probe's `tool_choice`, or with the strongest that the route takes."""
        stepped_past_outage = False
        while True:
            choice = self._opening_choice()
            attempts = 1 if stepped_past_outage else retries.ATTEMPTS
            heard, letter = await self._ask(want, choice, "first leg", attempts)
            error, refusal = heard.reply.error, heard.finding
            if error is None or not isinstance(refusal, Refusal):
                self._opening = letter
                self._keep_habits(heard)
                return heard
            changed = None
            helps = self.case.probe.tool_choice == "strongest"
            if refusal.cause in REFUSALS and not is_too_long(error):
                changed = self.habits.without_named_parameter(error, self._sent, self.visit.mode)
                if not changed and (helps or (choice == "auto" and want.choice is None)):
                    changed = self.habits.with_weaker_choice(choice, refusal)
                if not changed and refusal.cause == "request-rejected":
                    changed = self.habits.without_extras(self._sent, self.route)
            elif self.forcing and _is_server_error(heard):
                # Some servers crash on a forced call, which looks just like an outage.
                changed = self.habits.unforced("server errors")
                stepped_past_outage = True
            if changed is None:
                self.habits = self.visit.habits  # none of the changes helped, so none is noted
                return Heard(heard.reply, self._final(refusal, want, is_too_long(error)))
            self.habits = changed

    async def later_leg(self, want: Expectation) -> Heard:
        """Sends the history with its tool results, and stops forcing."""
        accepted_cap, self.cap = self.cap, max(self.cap, LATER_CAP)
        heard = await self._ask_later(want)
        error, cause = heard.reply.error, heard.cause
        # One stray refusal proves nothing, and nor does one of what we changed since the first leg.
        if error and cause in (*REFUSALS, "call-rejected"):
            if is_about_cap(error):
                self.cap = accepted_cap
            if cause == "choice-rejected":
                self.habits = replace(self.habits, choices=())
                self.notes.append("Sent no tool_choice with the result; the route refuses it.")
            heard = await self._ask_later(want)
        if _is_server_error(heard) and await self._first_leg_still_works():
            heard = await self._ask_later(want)
            refused = _is_server_error(heard) and await self._first_leg_still_works()
        else:
            refused = False
        error, finding = heard.reply.error, heard.finding
        if error is None or finding is None or is_too_long(error):
            return heard
        if finding.cause == "request-rejected":  # the route may be refusing everything by now
            refused = await self._first_leg_still_works()
        elif finding.cause in REFUSALS or (finding.cause == "call-rejected" and want.codes):
            refused = True
        return Heard(heard.reply, Finding("replay-rejected", finding.detail)) if refused else heard

    @property
    def forcing(self) -> bool:
        """Whether the first leg forces the call only to help it along."""
        helps = self.case.probe.tool_choice == "strongest"
        return helps and self._opening_choice() in ("named", "required")

    async def prompt_tokens_without_tools(self) -> int | None:
        letter, _ = self._letter(None, "control without tools", with_tools=False)
        try:
            return (await self._aside(letter)).usage.prompt
        except Decided:
            return None

    def _opening_choice(self) -> Choice | None:
        asked = self.case.probe.tool_choice
        if asked == "strongest" and (self.case.probe.calls and not self.case.probe.workspace):
            return next(iter(self.habits.choices), None)
        return self._unforced() if asked in ("strongest", "auto") else asked

    def _unforced(self) -> Choice | None:
        return "auto" if "auto" in self.habits.choices else None

    def _final(self, refusal: Refusal, want: Expectation, too_long: bool) -> Finding:
        """The `choice-` causes belong to probes of `tool_choice`."""
        under_test = want.choice is not None or want.one_at_a_time
        if refusal.cause == "choice-rejected" and not under_test:
            return Finding("tools-unsupported", refusal.detail)
        # The route has taken tools before, so what it refuses now is the choice.
        unexplained = refusal.cause in ("request-rejected", "tools-unsupported") and not too_long
        if under_test and self.habits.has_called and unexplained:
            return Finding("choice-rejected", refusal.detail)
        return refusal

    def _keep_habits(self, heard: Heard) -> None:
        called = self.habits.has_called or bool(heard.reply.calls)
        self.visit.habits = self.habits = replace(self.habits, has_called=called)

    async def _ask_later(self, want: Expectation) -> Heard:
        return (await self._ask(want, self._unforced(), "later leg", retries.ATTEMPTS))[0]

    async def _first_leg_still_works(self) -> bool:
        assert self._opening
        reply = await self._aside(replace(self._opening, purpose="first leg again, as a control"))
        return reply.error is None

    async def _aside(self, letter: Letter) -> Reply:
        """Sends a control, which is not the evidence for a verdict."""
        evidence = self.tab.artifacts.evidence
        try:
            return await self.visit.line.send(letter, self.tab, attempts=2)
        finally:
            self.tab.artifacts.evidence = evidence

    async def _ask(
        self, want: Expectation, choice: Choice | None, purpose: str, attempts: int
    ) -> tuple[Heard, Letter]:
        """Asks, with a larger cap each time that ours cuts the reply off."""
        cut: Finding | None = None
        while True:
            letter, self._sent = self._letter(choice, purpose)
            reply = await self.visit.line.send(letter, self.tab, attempts)
            route = self.route
            want = replace(want, cap=letter.cap, provider=route.provider_name, tag=route.provider)
            finding = judge(reply, replace(want, stream=self._stream))
            self._record(reply, finding)
            if cut and finding and reply.error and finding.cause in REFUSALS:
                finding = Finding("truncated", f"{cut.detail} A larger cap drew: {finding.detail}")
            elif finding and finding.cause == "truncated" and self._raise_cap(letter.cap, reply):
                cut = finding
                continue
            return Heard(reply, finding), letter

    def _raise_cap(self, sent: int | None, reply: Reply) -> bool:
        largest = self._fitted(max(LARGEST_CAP, 2 * self.case.probe.max_tokens))
        if sent is None or sent >= largest:
            return False
        self.cap = min(sent * 8, largest)
        self.notes.append(f"Asked again with {self.cap} tokens, after a cut at {sent}.")
        if reply.reasoning or reply.usage.reasoning:
            self.habits = replace(self.habits, least_cap=self.cap)
        return True

    def _fitted(self, cap: int) -> int:
        """A cap above the endpoint's limits would exclude the endpoint."""
        size = self.case.tools_size + sum(len(text) for _, text in self.transcript)
        room = self.route.context and max(64, self.route.context - size // 3 - 200)
        return min(filter(None, (cap, self.route.max_output, room)))

    def _letter(
        self, choice: Choice | None, purpose: str, *, with_tools: bool = True
    ) -> tuple[Letter, Json]:
        probe, habits = self.case.probe, self.habits
        tools = list(self.case.tools.values()) if with_tools else []
        request = Request(
            model=self.route.model,
            system=self.system,
            history=self.history,
            tools=tools,
            choice=choice,
            named=probe.calls[0].tool if probe.calls else "",
            temperature=0,
            effort=habits.effort,
            stream=self._stream,
            one_at_a_time=with_tools and not probe.parallel,
            response_schema=probe.response_schema,
        )
        cap = max(self.cap, habits.least_cap) if with_tools else max(16, habits.least_cap)
        request = replace(request, cap=self._fitted(cap) if habits.capped else None)
        body = habits.applied(self.dialect.encode(request), self.dialect.name)
        body = self.visit.line.traffic.client.service.address(body, self.route, self.dialect.name)
        strict = any(tool.strict for tool in tools)
        return Letter(self.dialect, encode(body), request.cap, strict, purpose), body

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


def _is_server_error(heard: Heard) -> bool:
    """An error that could be an outage, or the server crashing on this request."""
    error = heard.reply.error
    if error is None or heard.cause != "unavailable":
        return False
    return error.kind == "error" and status_of(error) >= 500
