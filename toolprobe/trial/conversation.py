"""Sends one trial's requests until a reply can be judged fairly, and records each exchange.

A request is sent again here only to rule out what is not the model's doing: a parameter that the
route refuses, a token cap that was too small, or an outage. `opening.py` has the stricter retry.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from itertools import takewhile

from toolprobe.dialects import DIALECTS
from toolprobe.dialects.reply import Failure, Reply
from toolprobe.dialects.request import Choice, Request, Result, Tool
from toolprobe.jsondata import Json, encode
from toolprobe.judge.attribution import Evidence, Exchange, Role
from toolprobe.judge.causes import Cause, Finding, Group
from toolprobe.judge.exchange import Expectation, judge_exchange
from toolprobe.judge.refusals import classify, is_about_cap, is_server_error, is_too_long
from toolprobe.store.mode import Mode
from toolprobe.suite.models import Case
from toolprobe.suite.tool_files import TOOL_PREFIX
from toolprobe.transport import retries
from toolprobe.transport.sender import PreparedRequest, RouteSender, TrialLog
from toolprobe.trial.quirks import LARGEST_CAP, LATER_CAP, Quirks

# How many refusals in a row it takes to believe one. A server that refuses one request in five at
# random would give seven in a row about once in 80,000 requests. Refusals are not billed.
_EXPLAINED_REFUSALS, _UNEXPLAINED_REFUSALS = 2, 7
_PLAIN_TOOL = Tool(
    "get_time",
    "Get the time in a city.",
    {"type": "object", "properties": {"city": {"type": "string"}}, "required": ["city"]},
)


@dataclass
class RouteSession:
    """What one route's trials share, including what earlier trials learned about the route."""

    sender: RouteSender
    mode: Mode
    quirks: Quirks
    has_called: bool = False
    confirmed_refusals: set[str] = field(default_factory=set)
    """The wording of each refusal that has been repeated often enough to be believed."""


class Conversation:
    def __init__(self, session: RouteSession, case: Case, log: TrialLog) -> None:
        self.session, self.case, self.log = session, case, log
        self.probe, self.route = case.probe, session.sender.route
        self.dialect = DIALECTS[session.mode.dialect]
        self.quirks, self.cap = session.quirks, case.probe.max_tokens
        self.system = ""
        self.history: list[Json] = []
        self.transcript: list[tuple[str, str]] = []
        self.notes: list[str] = []
        self.retried = self.further_turn = False
        self.evidence = Evidence(
            tests_choice=self.probe.tool_choice not in ("strongest", "auto")
            or not self.probe.parallel,
            padding=self.probe.padding,
            client_ids=self.probe.call_ids == "client",
            route_has_called=session.has_called,
            own_tools=self.probe.id.startswith(TOOL_PREFIX),
        )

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

    async def first_leg(self, role: Role, want: Expectation) -> Exchange:
        """Sends the opening request, and adapts it for as long as the route refuses it."""
        exchange = await self._ask(role, self._opening_choice(), want)
        if _is_unexplained(exchange) and not self._is_confirmed(exchange):
            exchange = await self._ask(role, self._opening_choice(), want)
        while error := exchange.reply.error:
            changed, attempts = None, retries.ATTEMPTS
            if _is_refusal(exchange):
                changed = self._adapted(exchange, error)
            elif self.forcing and is_server_error(error):
                # Some servers crash on a forced call, which looks just like an outage.
                changed, attempts = self.quirks.unforced("server errors"), 1
            if changed is None:
                break
            self.quirks = changed
            exchange = await self._ask(role, self._opening_choice(), want, attempts)
        if _is_unexplained(exchange) and not self.evidence.tests_choice:
            plain = replace(exchange.request, tools=[_PLAIN_TOOL], choice=None)
            if not await self._send_control(Role.PLAIN_TOOL, plain):
                await self.send_without_tools()
        exchange = await self._confirmed(exchange, want)
        if exchange.reply.error:
            self.quirks = self.session.quirks  # No change helped, so none is reported.
        self.session.quirks = self.quirks
        self.session.has_called |= bool(exchange.reply.calls)
        return exchange

    async def later_leg(self, want: Expectation) -> Exchange:
        """Sends the history with its tool results, and gathers evidence about any error."""
        accepted_cap, self.cap = self.cap, max(self.cap, LATER_CAP)
        exchange = await self._ask(Role.LATER, self._unforced(), want)
        error, cause = exchange.reply.error, exchange.cause
        # A single refusal may be a fluke, or be about what we changed since the first leg.
        if error and (cause in Group.REFUSAL or cause == Cause.CALL_REJECTED):
            if is_about_cap(error):
                self.cap = accepted_cap
            if cause == Cause.CHOICE_REJECTED:
                self.quirks = replace(self.quirks, choices=())
                self.notes.append("Sent no tool_choice with the result; the route refuses it.")
            exchange = await self._ask(Role.LATER, self._unforced(), want)
        if is_server_error(exchange.reply.error) and await self._opening_still_works():
            exchange = await self._ask(Role.LATER, self._unforced(), want)
            if is_server_error(exchange.reply.error):
                await self._opening_still_works()
        if _is_unexplained(exchange) and not await self._opening_still_works():
            return exchange  # The route refuses everything by now.
        return await self._confirmed(exchange, want)

    async def _confirmed(self, exchange: Exchange, want: Expectation) -> Exchange:
        """Repeats a refused request until it is accepted, or until the refusal can be believed."""
        while _is_refusal(exchange):
            asked = [e for e in self.evidence.exchanges if not e.role.is_control]
            in_a_row = sum(1 for _ in takewhile(_is_refusal, reversed(asked)))
            needed = _UNEXPLAINED_REFUSALS if _is_unexplained(exchange) else _EXPLAINED_REFUSALS
            # An accepted control may only mean that a short outage has just ended.
            after_control = self.evidence.exchanges[-1].reply.error is None
            if self._is_confirmed(exchange) or (in_a_row >= needed and not after_control):
                self.session.confirmed_refusals.add(_wording(exchange))
                break
            exchange = await self._ask(exchange.role, exchange.request.choice, want)
        return exchange

    def _is_confirmed(self, refused: Exchange) -> bool:
        return _wording(refused) in self.session.confirmed_refusals

    def settings(self) -> Json:
        """Returns the fields of the request's body that set the reasoning effort."""
        request = self._request(None)
        unset = self._body(replace(request, effort=None))
        return {key: value for key, value in self._body(request).items() if unset.get(key) != value}

    @property
    def forcing(self) -> bool:
        """Returns whether the first leg forces the call only to help the route along."""
        helps = self.probe.tool_choice == "strongest"
        return helps and self._opening_choice() in ("named", "required")

    async def send_without_tools(self) -> None:
        """Sends the conversation without its tools, as a control."""
        cap = self._fitted(max(16, self.quirks.least_cap)) if self.quirks.capped else None
        request = replace(self._request(None), tools=(), one_at_a_time=False, cap=cap)
        await self._send_control(Role.WITHOUT_TOOLS, request)

    def _opening_choice(self) -> Choice | None:
        asked = self.probe.tool_choice
        if asked == "strongest" and (self.probe.calls and not self.probe.workspace):
            return next(iter(self.quirks.choices), None)
        return self._unforced() if asked in ("strongest", "auto") else asked

    def _unforced(self) -> Choice | None:
        return "auto" if "auto" in self.quirks.choices else None

    def _adapted(self, refused: Exchange, error: Failure) -> Quirks | None:
        """Returns the quirks to try after a refusal, or None if nothing is left to change."""
        quirks, choice, body = self.quirks, refused.request.choice, self._body(refused.request)
        changed = quirks.without_named_parameter(error, body, self.session.mode)
        if not changed and self.probe.tool_choice in ("strongest", "auto"):
            changed = quirks.with_weaker_choice(choice, refused.cause)
        if not changed and refused.cause == Cause.REQUEST_REJECTED:
            extras = self.dialect.optional_keys if self.route.parameters is None else ()
            changed = quirks.without_extras([key for key in extras if key in body], choice)
        return changed

    async def _opening_still_works(self) -> bool:
        opening = self.evidence.last(Role.OPENING, Role.UNFORCED, Role.RETRY)
        assert opening
        return await self._send_control(Role.OPENING_AGAIN, opening.request)

    async def _send_control(self, role: Role, request: Request) -> bool:
        """Sends a control request, twice if it is refused, and returns whether it was accepted."""
        file = self.log.artifacts.evidence  # A control is never shown as the failing request.
        try:
            for _ in range(_EXPLAINED_REFUSALS):
                reply = await self._send(role, request, attempts=2)
                refusal = classify(reply.error) if reply.error else None
                exchange = Exchange(role, request, reply, refusal)
                self.evidence.exchanges.append(exchange)
                if not _is_refusal(exchange):
                    break
        finally:
            self.log.artifacts.evidence = file
        return reply.error is None

    async def _ask(
        self, role: Role, choice: Choice | None, want: Expectation, attempts: int = retries.ATTEMPTS
    ) -> Exchange:
        """Sends the conversation, with a larger token cap each time that ours cuts the reply."""
        want = replace(want, live=True, provider=self.route.provider_name, tag=self.route.provider)
        cut: Finding | None = None
        while True:
            request = self._request(choice)
            reply = await self._send(role, request, attempts)
            # A `tool_choice` that was sent only to help is not something that the route must obey.
            binding = None if self.probe.tool_choice == "strongest" else choice
            finding = judge_exchange(replace(request, choice=binding), reply, want)
            self._transcribe(reply, finding)
            again = bool(finding and finding.cause == Cause.TRUNCATED)
            if cut and finding and finding.cause in Group.REFUSAL:
                detail = f"{cut.detail} A larger cap drew: {finding.detail}"
                finding = Finding(Cause.TRUNCATED, detail)
            file = self.log.artifacts.evidence
            exchange = Exchange(role, request, reply, finding, bool(want.codes), file)
            self.evidence.exchanges.append(exchange)
            if not (again and self._raise_cap(exchange)):
                return exchange
            cut = finding

    def _raise_cap(self, cut: Exchange) -> bool:
        sent, largest = cut.request.cap, self._fitted(max(LARGEST_CAP, 2 * self.probe.max_tokens))
        if sent is None or sent >= largest:
            return False
        self.cap = min(sent * 8, largest)
        self.notes.append(f"Asked again with {self.cap} tokens, after a cut at {sent}.")
        if cut.reply.reasoning or cut.reply.usage.reasoning:
            self.quirks = replace(self.quirks, least_cap=self.cap)
        return True

    def _fitted(self, cap: int) -> int:
        """Lowers a cap to the endpoint's limits, since a higher one would exclude the endpoint."""
        size = self.case.tools_size + sum(len(text) for _, text in self.transcript)
        room = self.route.context and max(64, self.route.context - size // 3 - 200)
        return min(filter(None, (cap, self.route.max_output, room)))

    def _request(self, choice: Choice | None) -> Request:
        probe, quirks = self.probe, self.quirks
        return Request(
            model=self.route.model,
            system=self.system,
            history=list(self.history),
            tools=list(self.case.tools.values()),
            choice=choice,
            named=probe.calls[0].tool if probe.calls else "",
            cap=self._fitted(max(self.cap, quirks.least_cap)) if quirks.capped else None,
            temperature=0,
            effort=quirks.effort,
            stream=self.session.mode.stream or probe.stream,
            one_at_a_time=not probe.parallel,
            response_schema=probe.response_schema,
        )

    def _body(self, request: Request) -> Json:
        dialect, service = self.dialect, self.session.sender.throttle.client.service
        body = dialect.adapt(dialect.encode(request), self.quirks.cap_key, self.quirks.omitted)
        return service.address(body, self.route, dialect.name)

    async def _send(self, role: Role, request: Request, attempts: int) -> Reply:
        body, strict = encode(self._body(request)), any(tool.strict for tool in request.tools)
        prepared = PreparedRequest(self.dialect, body, request.cap, strict, role)
        return await self.session.sender.send(prepared, self.log, attempts)

    def _transcribe(self, reply: Reply, finding: Finding | None) -> None:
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


def _is_refusal(exchange: Exchange) -> bool:
    error = exchange.reply.error
    return error is not None and exchange.cause in Group.REFUSAL and not is_too_long(error)


def _is_unexplained(exchange: Exchange) -> bool:
    return _is_refusal(exchange) and exchange.cause == Cause.REQUEST_REJECTED


def _wording(refused: Exchange) -> str:
    """Returns a refusal's message without the numbers and request ids that vary."""
    return re.sub(r"\S*\d\S*", "", refused.finding.detail if refused.finding else "")
