"""Sends a request from the user's log as it was logged, and judges the one reply to it."""

from collections.abc import Iterable
from dataclasses import replace

from toolprobe.dialects.extra_body import merged
from toolprobe.dialects.request import Choice
from toolprobe.dialects.view import View
from toolprobe.jsonedits import edited
from toolprobe.judge.attribution import Exchange, Role, by_controls, unfair
from toolprobe.judge.causes import Cause, Finding
from toolprobe.judge.client import (
    client_fault,
    client_notes,
    correction,
    reason_to_refuse,
    tools_not_sent,
)
from toolprobe.judge.exchange import Expectation
from toolprobe.judge.prose import describe, split_thinking
from toolprobe.judge.refusals import is_about_cap
from toolprobe.privacy.stand_ins import changed_signed_text
from toolprobe.services.urls import without_query
from toolprobe.suite.models import Case
from toolprobe.transport.sender import TrialLog
from toolprobe.trial.controls import Control, for_logged
from toolprobe.trial.data_policy import with_policy
from toolprobe.trial.requester import Requester, RouteSession


class LoggedConversation(Requester):
    """A conversation whose one request comes from a log. It gets no retry and no help."""

    writes_request = False

    def __init__(self, session: RouteSession, case: Case, log: TrialLog) -> None:
        super().__init__(session, case, log)
        assert case.probe.logged
        self.logged, self.parsed = case.probe.logged, case.probe.logged.request
        self.dialect = self.parsed.dialect
        self.quirks = replace(self.quirks, notes=(), fallback="", effort=None, omitted=frozenset())
        self.called: bool | None = None
        self.suspected: Finding | None = None
        self.control = ""
        self.text_answer = ""
        """Describes a reply that has no fault and no call. Other providers decide on it."""

    def request(self, choice: Choice | None) -> View:
        body = self.parsed.body
        if self.parsed.cap is None and self.quirks.capped:
            cap = edited({}, self.parsed.set("cap", self.fitted(self.cap)))
            body = merged(body, self.dialect.adapt(cap, self.quirks.cap_key, ()))
        body = self.client.service.readdress(body, self.route)
        body = with_policy(body, self.logged, self.route, same_server=self._same_server)
        return self.dialect.view(body)

    def prompt_size(self) -> int:
        return self.parsed.prompt_bytes

    def raise_cap(self, cut: Exchange) -> bool:
        return self.parsed.cap is None and super().raise_cap(cut)

    async def run(self) -> Finding | None:
        want = Expectation(needs_call=bool(self.logged.expect))
        exchange = await self.ask(Role.LOGGED, self.parsed.choice, want)
        error = exchange.reply.error
        if error and exchange.is_refusal and self.parsed.cap is None and is_about_cap(error):
            self.quirks = replace(self.quirks, cap_key=self.dialect.cap_keys[-1])
            exchange = await self.ask(Role.LOGGED, self.parsed.choice, want)
        fault = reason_to_refuse(self.parsed, self.logged.context)
        if fault or not self._unfair(exchange):
            exchange = await self.settle(exchange, want)
        if exchange.reply.error is None:
            finding = self._judge_answer(exchange)
            if own := self._judge_client(exchange):
                finding, self.text_answer = own, ""
            self.notes += client_notes(self.parsed, exchange.reply, finding, self.logged.context)
            return finding
        assert exchange.finding
        if fault and exchange.may_be_about_request and self.evidence.accepted(Role.CORRECTED):
            self.control = "The route accepts the corrected request."
            return fault
        if reason := self._unfair(exchange):
            return Finding(Cause.REQUEST_REJECTED, f"{reason} {exchange.finding.detail}")
        if exchange.may_be_about_request:
            return self._judge_refusal(exchange)
        return exchange.finding

    def _unfair(self, exchange: Exchange) -> str | None:
        return unfair(exchange, same_provider=self._signed_here, our_cap=self.parsed.cap is None)

    @property
    def _same_server(self) -> bool:
        """Returns whether the request was logged at this server, and for this model."""
        base_url = without_query(self.client.connection.base_url)
        return self.logged.server == base_url and self.parsed.model == self.route.model

    @property
    def _same_provider(self) -> bool:
        return self._same_server and self.logged.provider == self.route.provider_name

    @property
    def _signed_here(self) -> bool:
        """Returns whether any signed reasoning is exactly as this provider wrote it."""
        return self._same_provider and not changed_signed_text(self.logged.body)

    def controls(self, refused: Exchange) -> Iterable[Control]:
        request, context = refused.request, self.logged.context
        if fault := reason_to_refuse(request, context):
            yield Role.CORRECTED, request.apply(correction(request, fault.cause, context))
        if self.wants_controls(refused) and not self._unfair(refused):
            yield from for_logged(refused, same_provider=self._signed_here)

    def _judge_client(self, exchange: Exchange) -> Finding | None:
        """Judges the user's own request, without the token cap that toolprobe may have added."""
        context = self.logged.context
        unsent = tools_not_sent(self.parsed, None, context)
        return unsent or client_fault(self.parsed, exchange.reply, exchange.finding, context)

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
        if not reply.called:
            self.text_answer = describe(split_thinking(reply.text)[0])
        return None

    def _judge_refusal(self, exchange: Exchange) -> Finding:
        assert exchange.finding
        finding = by_controls(exchange, self.evidence) or exchange.finding
        fault = self._judge_client(exchange) if finding is exchange.finding else None
        if fault and fault.cause == Cause.INVALID_HISTORY:
            return fault
        if finding is exchange.finding and finding.cause == Cause.REQUEST_REJECTED:
            replays = exchange.request.holds_calls
            cause = Cause.REPLAY_REJECTED if replays else Cause.REQUEST_UNSUPPORTED
            suspected = Finding(cause, finding.detail)
            elsewhere = self.logged.provider and self._same_server and not self._same_provider
            if self.logged.accepted and elsewhere:
                self.control = f"The log shows that {self.logged.provider} accepted this request."
                return suspected
            self.suspected = suspected
        return finding
