"""Sends a request from the user's log as it was logged, and judges the one reply to it."""

from dataclasses import replace

from toolprobe.dialects import DIALECTS
from toolprobe.dialects.history import before_first_call, holds_calls, is_signed, prompt_bytes
from toolprobe.dialects.replay import without_reasoning
from toolprobe.dialects.request import Choice, Request
from toolprobe.jsondata import Json
from toolprobe.judge.attribution import Exchange, Role
from toolprobe.judge.causes import Cause, Finding
from toolprobe.judge.exchange import Expectation
from toolprobe.judge.logged import attribute_refusal, suspected_cause, unfair
from toolprobe.judge.prose import split_thinking
from toolprobe.judge.refusals import is_about_cap, is_server_error
from toolprobe.judge.suspect import is_suspect
from toolprobe.services.urls import without_query
from toolprobe.suite.models import Case
from toolprobe.transport.sender import TrialLog
from toolprobe.trial.controls import PLAIN_TOOL, send_control, wants_controls
from toolprobe.trial.conversation import Conversation, RouteSession
from toolprobe.trial.refusals import confirmed, is_refusal, is_unexplained

_TOOL_KEYS = ("tools", "tool_choice", "parallel_tool_calls", "functions", "function_call")


class LoggedConversation(Conversation):
    """A conversation whose one request comes from a log. It gets no retry and no help."""

    def __init__(self, session: RouteSession, case: Case, log: TrialLog) -> None:
        super().__init__(session, case, log)
        assert case.probe.logged
        self.logged = case.probe.logged
        self.dialect = DIALECTS[self.logged.dialect]
        self.parsed = self.dialect.parse_request(self.logged.body)
        self.quirks = replace(self.quirks, notes=(), effort=None, omitted=frozenset())
        self.called: bool | None = None
        self.suspected: Finding | None = None
        self.control = ""

    def request(self, choice: Choice | None) -> Request:
        if self.parsed.cap is not None or not self.quirks.capped:
            return self.parsed
        cap = {self.dialect.cap_keys[0]: self.fitted(self.cap)}
        cap = self.dialect.adapt(cap, self.quirks.cap_key, ())
        return self.dialect.parse_request(self.logged.body | cap)

    def body(self, request: Request) -> Json:
        service = self.session.sender.throttle.client.service
        return service.readdress(request.source or {}, self.route)

    def prompt_size(self) -> int:
        return prompt_bytes(self.logged.body)

    def raise_cap(self, cut: Exchange) -> bool:
        return self.parsed.cap is None and super().raise_cap(cut)

    def settings(self) -> Json:
        return {}

    async def run(self) -> Finding | None:
        want = Expectation(needs_call=bool(self.logged.expect))
        exchange = await self._ask(want)
        error = exchange.reply.error
        if error and is_refusal(exchange) and self.parsed.cap is None and is_about_cap(error):
            self.quirks = replace(self.quirks, cap_key=self.dialect.cap_keys[-1])
            exchange = await self._ask(want)
        if not self._unfair(exchange):
            exchange = await self.with_controls(exchange, want)
        if exchange.reply.error is None:
            return self._judge_answer(exchange)
        assert exchange.finding
        if reason := self._unfair(exchange):
            return Finding(Cause.REQUEST_REJECTED, f"{reason} {exchange.finding.detail}")
        if is_refusal(exchange) or is_server_error(exchange.reply.error):
            return self._judge_refusal(exchange)
        return exchange.finding

    async def _ask(self, want: Expectation) -> Exchange:
        return await self.ask(Role.LOGGED, self.parsed.choice, want)

    def _unfair(self, exchange: Exchange) -> str | None:
        return unfair(exchange, same_provider=self._same_provider, our_cap=self.parsed.cap is None)

    @property
    def _same_server(self) -> bool:
        """Returns whether the request was logged at this server, and for this model."""
        base_url = without_query(self.session.sender.throttle.client.connection.base_url)
        return self.logged.server == base_url and self.parsed.model == self.route.model

    @property
    def _same_provider(self) -> bool:
        return self._same_server and self.logged.provider == self.route.provider_name

    async def with_controls(self, exchange: Exchange, want: Expectation) -> Exchange:
        """Repeats a refused request, and sends the controls that could explain the refusal."""
        request, history = exchange.request, exchange.request.history
        opening = {self.dialect.history_key: before_first_call(history)}
        replays = holds_calls(history) and bool(before_first_call(history))
        crashed = replays and is_server_error(exchange.reply.error)
        if crashed and await self._control(Role.OPENING_AGAIN, request, opening):
            # An outage would also have hit the control, unless it had just ended.
            exchange = await self._ask(want)
            if is_server_error(exchange.reply.error):
                await self._control(Role.OPENING_AGAIN, request, opening)
        if not is_refusal(exchange) or not wants_controls(self, exchange):
            return await confirmed(self, exchange, want)
        unsigned = {self.dialect.history_key: without_reasoning(history)}
        plain = self.dialect.encode(Request(tools=[PLAIN_TOOL]))["tools"]
        shortened = opening if replays else {}
        with_tools = is_unexplained(exchange) and bool(request.tools)
        controls = [
            (Role.WITHOUT_REASONING, unsigned, is_signed(history) and not self._same_provider),
            (Role.OPENING_AGAIN, opening, replays),
            (Role.PLAIN_TOOL, shortened | {"tools": plain}, with_tools),
            (Role.WITHOUT_TOOLS, shortened | {"tools": None}, with_tools),
        ]
        for role, changes, applies in controls:
            if applies and await self._control(role, request, changes):
                break
        return await confirmed(self, exchange, want)

    async def _control(self, role: Role, request: Request, changes: Json) -> bool:
        dropped = _TOOL_KEYS if "tools" in changes else ()
        body = {k: v for k, v in (request.source or {}).items() if k not in dropped}
        body |= {key: value for key, value in changes.items() if value is not None}
        return await send_control(self, role, self.dialect.parse_request(body))

    def _judge_answer(self, exchange: Exchange) -> Finding | None:
        reply, expect = exchange.reply, self.logged.expect
        if exchange.cause != Cause.WRONG_PROVIDER and (
            reply.calls or exchange.cause != Cause.TRUNCATED
        ):
            self.called = bool(reply.called)
        if exchange.finding:
            return exchange.finding
        if expect and expect not in reply.called:
            return Finding(Cause.WRONG_TOOL, f"Called {reply.called[0]} instead of {expect}.")
        if reply.called or not is_suspect(exchange.request, reply):
            return None
        claim = Finding(Cause.PROSE, f"Claimed to have acted: {split_thinking(reply.text)[0]}")
        if self.logged.called:
            return Finding(claim.cause, f"The logged reply made a call here. {claim.detail}")
        self.notes.append("Suspect: the reply claims an action that no call performed.")
        self.suspected = claim
        return None

    def _judge_refusal(self, exchange: Exchange) -> Finding:
        finding = attribute_refusal(exchange, self.evidence)
        if finding is exchange.finding and finding.cause == Cause.REQUEST_REJECTED:
            suspected = Finding(suspected_cause(exchange), finding.detail)
            elsewhere = self.logged.provider and self._same_server and not self._same_provider
            if self.logged.accepted and elsewhere:
                self.control = f"The log shows that {self.logged.provider} accepted this request."
                return suspected
            self.suspected = suspected
        return finding
