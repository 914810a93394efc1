"""Sends one route's requests within the limits and the budget, and retries and records them."""

import time
from dataclasses import dataclass, field
from functools import partial

from toolprobe.dialects.reply import Failure, Reply
from toolprobe.errors import ToolprobeError
from toolprobe.judge.causes import Cause, Finding, Group
from toolprobe.judge.refusals import ErrorFinding, classify
from toolprobe.services.route import Route
from toolprobe.services.service import LOGGED_HEADERS, is_cache_hit
from toolprobe.store.artifacts import Artifacts
from toolprobe.store.records import Spending
from toolprobe.text import dollars
from toolprobe.transport import retries
from toolprobe.transport.budget import bill, reported
from toolprobe.transport.client import KeyRefusedError, PreparedRequest, Response
from toolprobe.transport.hints import is_missing_api, is_not_served, with_hint
from toolprobe.transport.pauses import MAX_ACCOUNT_WAIT, OutageTooLong
from toolprobe.transport.reservations import Reservation, excess_tokens, worst_case
from toolprobe.transport.throttle import RunStopped, Throttle


class TrialAborted(Exception):
    """Ends a trial with this finding."""

    def __init__(self, finding: Finding) -> None:
        self.finding = finding


@dataclass
class TrialLog:
    """Collects one trial's artifacts, spending and time."""

    artifacts: Artifacts
    spending: Spending = field(default_factory=Spending)
    seconds: float = 0


@dataclass(frozen=True)
class _Attempt:
    response: Response
    reply: Reply
    refusal: ErrorFinding | None
    excused: bool
    """Whether an outage, or our own other requests, made it fail. It is then not counted."""


class RouteSender:
    def __init__(self, throttle: Throttle, route: Route) -> None:
        self.throttle, self.route = throttle, route
        self._waited = 0.0
        self._not_before = 0.0
        self._outage: Finding | None = None
        self._unanswered = self._account_waits = 0
        self.excess_tokens = 0
        """The most tokens by which one of this route's replies went past its cap."""
        self.missing_api = False
        """Whether a request found that the server lacks a dialect that it need not have."""
        self._has_answered = False

    def begin_trial(self) -> None:
        """Raises `TrialAborted` if the route's last few trials all went unanswered."""
        self._unanswered = self._unanswered + 1 if self._outage else 0
        if self._outage and self._unanswered >= retries.MAX_UNANSWERED_TRIALS:
            detail = f"Not sent. Earlier: {self._outage.detail}"
            raise TrialAborted(Finding(self._outage.cause, detail))

    async def send(
        self, prepared: PreparedRequest, log: TrialLog, attempts: int = retries.ATTEMPTS
    ) -> Reply:
        """Sends the request, retrying transient errors. Returns the last reply."""
        timeouts, failures, host = 0, self.throttle.failures, self.route.host
        for attempt in range(attempts):
            sent = await self._send_until_counted(prepared, log)
            response, reply, refusal = sent.response, sent.reply, sent.refusal
            if refusal is None or refusal.cause not in Group.TRANSIENT:
                self._outage, failures[host], self._account_waits = None, 0, 0
                self._waited = self._waited if refusal else 0
                self.throttle.pauses.note_answer()
                break
            self._outage = refusal
            if attempt + 1 < attempts and await self._wait_for_account(response, refusal):
                continue
            timeouts += response.timed_out
            delay = retries.delay(attempt, response.retry_after)
            last = attempt + 1 == attempts or timeouts == retries.MAX_TIMEOUTS or not refusal.retry
            last = last or self._waited + delay > retries.MAX_BACKOFF
            last = last or self.throttle.is_down(host)
            self._not_before = time.monotonic() + ((response.retry_after or 0) if last else delay)
            if last:
                failures[host] += 1
                break
        return reply

    async def _send_until_counted(self, prepared: PreparedRequest, log: TrialLog) -> _Attempt:
        """Sends the request again for as long as its failures are not the route's own."""
        try:
            while True:
                await self._wait_to_send()
                if not (sent := await self._send_once(prepared, log)).excused:
                    return sent
        except OutageTooLong as error:
            self.throttle.stop(Finding(Cause.UNAVAILABLE, self.throttle.client.redact(str(error))))
            raise RunStopped from None

    async def _wait_for_account(self, response: Response, refusal: ErrorFinding) -> bool:
        """Pauses the whole run if the refusal asks that of the account. Returns whether it did."""
        throttle, wait = self.throttle, response.retry_after
        if not (wait and refusal.retry and refusal.cause == Cause.RATE_LIMITED):
            return False
        if refusal.scope == "in-flight":
            if await throttle.pauses.wait_for_account(wait):
                return True
            why = (
                "The run stopped, because the service asked this account to wait over"
                f" {MAX_ACCOUNT_WAIT:g} s."
            )
            detail = throttle.client.redact.excerpt(refusal.detail, 300)
            throttle.stop(Finding(Cause.RATE_LIMITED, f"{why} {detail}"))
            return False
        # OpenRouter marks its own rate limits with this header. The others are one provider's.
        is_ours = "x-ratelimit-limit" in response.headers and not self.route.free
        if throttle.client.service.has_endpoints and not is_ours:
            return False
        if self._waited + wait <= retries.MAX_BACKOFF:
            return False
        # The limit may be one model's, which must not hold up the others for ever.
        self._account_waits += 1
        may_wait = self._account_waits <= retries.MAX_ACCOUNT_WAITS
        return may_wait and await throttle.pauses.wait_for_account(wait)

    async def _wait_to_send(self) -> None:
        wait = self._not_before - time.monotonic()
        if wait > 0 and self._outage and self._waited + wait > retries.MAX_BACKOFF:
            detail = (
                f"This was not sent, because the server asked to wait {wait:.0f} s more. Its"
                f" last error: {self._outage.detail}"
            )
            raise TrialAborted(Finding(self._outage.cause, detail))
        if wait > 0:
            self._waited += wait
            await self.throttle.back_off(self.route.host, wait)
        self._check()
        if self.route.free and (wait := self.throttle.free_rate.reserve()):
            await self.throttle.back_off(self.route.host, wait)

    def _check(self) -> None:
        self.throttle.check()
        blocked = self.throttle.blocked
        finding = blocked.get(self.route.id) or blocked.get(self.route.host)
        if finding := finding or (blocked.get(":free") if self.route.free else None):
            raise TrialAborted(finding)

    async def _send_once(self, prepared: PreparedRequest, log: TrialLog) -> _Attempt:
        throttle, route, limit = self.throttle, self.route, self.throttle.overall_limit
        async with throttle.host_limits[route.host], limit, throttle.pauses.turn():
            reservation = await self._reserve(prepared)
            worst, cost, shared = reservation.amount, Spending(), limit.is_shared
            try:
                self._check()
                log.artifacts.request(prepared.body)
                cost = Spending(1, worst or 0, worst or 0, worst is None)  # It counts if cancelled.
                response, reply = await throttle.client.post(prepared)
                charged = reported(response, reply)
                throttle.reservations.note_reply(route, response.body, reply.usage, charged)
                cost = bill(throttle.reservations.priced(route), response, reply, worst)
            finally:
                throttle.budget.settle(reservation, cost)
            refusal = classify(reply.error, route.provider) if reply.error else None
            excused = throttle.pauses.observe(route, response)
            may_have_queued = response.timed_out and not throttle.client.service.has_endpoints
            if may_have_queued and (shared or limit.is_shared):
                limit.serialize()
                excused = True
            if not excused:
                self._adjust_limits(refusal)
        log.spending.add(cost)
        log.seconds += response.seconds
        log.artifacts.response(response.body, reply, _summary_line(prepared, response, reply))
        self._learn_from_bill(prepared, reservation, reply, cost)
        if cost.held and (overrun := throttle.budget.overrun):
            throttle.stop(Finding(Cause.BUDGET, overrun))
        if reply.error and refusal:
            self._end_if_not_served(prepared.request.dialect.name, reply.error, refusal)
        else:
            self._has_answered = True
            throttle.doubtful_apis.discard(prepared.request.dialect.name)
        if is_cache_hit(response.headers):
            detail = "OpenRouter's response cache answered."
            raise TrialAborted(Finding(Cause.WRONG_PROVIDER, detail))
        if refusal and refusal.scope:
            self._handle_account_error(refusal)
        return _Attempt(response, reply, refusal, excused)

    async def _reserve(self, prepared: PreparedRequest) -> Reservation:
        budget = self.throttle.budget
        needed = partial(
            self.throttle.reservations.of, self.route, prepared.body, prepared.request.cap
        )
        self._check()
        if reservation := await budget.reserve(needed):
            return reservation
        worst, left = dollars(needed().amount), dollars(max(0, budget.left))
        detail = f"The next request could cost {worst}, and {left} was left."
        raise TrialAborted(Finding(Cause.BUDGET, detail))

    def _end_if_not_served(self, dialect: str, error: Failure, refusal: ErrorFinding) -> None:
        """Ends the trial if there is no such API, and the run if an unlisted name is refused."""
        if dialect in self.throttle.doubtful_apis and is_missing_api(error):
            self.missing_api = True
            raise TrialAborted(Finding(Cause.NOT_APPLICABLE, refusal.detail))
        if self.route.unlisted and not self._has_answered and is_not_served(error, refusal):
            client = self.throttle.client
            said = client.redact.excerpt(refusal.detail, 300).rstrip(".")
            said = with_hint(said, error, client.connection, dialect)
            problem = f"The request for {self.route.model} was refused. {said}."
            self.throttle.stop(ToolprobeError(f"{problem} {self.route.unlisted}"))
            raise RunStopped

    def _adjust_limits(self, refusal: ErrorFinding | None) -> None:
        throttle = self.throttle
        if refusal and refusal.scope == "in-flight":
            throttle.overall_limit.shrink()
        elif refusal and refusal.cause == Cause.RATE_LIMITED:
            throttle.host_limits[self.route.host].shrink()
        else:
            throttle.overall_limit.grow()
            throttle.host_limits[self.route.host].grow()
            throttle.changed.set()

    def _learn_from_bill(
        self, prepared: PreparedRequest, reservation: Reservation, reply: Reply, cost: Spending
    ) -> None:
        """Notes output beyond the token cap, and bars a route that bills above its prices."""
        reservations, worst = self.throttle.reservations, reservation.listed
        route = reservations.priced(self.route)
        if worst is None or (reply.error and cost.held == reservation.amount):
            return  # There are no prices to compare with, or no bill came.
        if excess := excess_tokens(reply.usage, prepared.request.cap):
            self.excess_tokens = max(self.excess_tokens, excess)
            reservations.note_excess(route.host, excess)
            worst = max(
                worst, worst_case(route, len(prepared.body), prepared.request.cap, excess) or 0
            )
        if cost.billed > worst * 1.000001 + 1e-12:
            reservations.note_overbilling(route.host, cost.billed, worst)
            if route.price_source != "server":
                return  # Our guess at its prices was too low, which is no fault of the route's.
            detail = (
                f"{route.id} billed {dollars(cost.billed)} for a request whose worst case was"
                f" {dollars(worst)}, so it was sent nothing further."
            )
            self.throttle.blocked[route.id] = Finding(Cause.BUDGET, detail)
            self.throttle.notify(detail)
        elif cost.billed or (cost.held and not reply.error):
            reservations.note_fair_bill(route)

    def _handle_account_error(self, refusal: ErrorFinding) -> None:
        throttle = self.throttle
        detail = throttle.client.redact.excerpt(refusal.detail, 300)
        if refusal.scope == "key":
            throttle.stop(KeyRefusedError(throttle.client, detail))
            raise RunStopped
        if refusal.scope == "credits":
            detail = f"The run stopped when the credits ran out. {detail}"
            throttle.stop(Finding(Cause.ACCOUNT, detail))
        elif refusal.scope == "free-quota":
            throttle.blocked[":free"] = Finding(Cause.RATE_LIMITED, f"Not sent. Earlier: {detail}")


def _summary_line(prepared: PreparedRequest, response: Response, reply: Reply) -> str:
    """Returns the line that describes one request in the trial's summary."""
    status = f"HTTP {response.status}" if response.status else "no reply"
    facts = [prepared.purpose, status, f"{response.seconds:.2f} s"]
    if reply.usage.prompt is not None:
        facts.append(f"{reply.usage.prompt} + {reply.usage.output} tokens")
    if response.failure:
        facts.append(response.failure.message)
    facts += [
        f"{key}: {response.headers[key]}" for key in LOGGED_HEADERS if key in response.headers
    ]
    return ", ".join(facts)
