"""Sends one route's requests within the limits and the budget, and retries and records them."""

import time
from dataclasses import dataclass, field

from toolprobe.dialects.base import Dialect
from toolprobe.dialects.reply import Reply
from toolprobe.judge.causes import Cause, Finding, Group
from toolprobe.judge.refusals import Refusal, classify
from toolprobe.services.headers import LOGGED_HEADERS, is_cache_hit
from toolprobe.services.route import Route
from toolprobe.store.artifacts import Artifacts
from toolprobe.store.records import Spending
from toolprobe.text import dollars
from toolprobe.transport import retries
from toolprobe.transport.budget import bill, worst_case
from toolprobe.transport.client import KeyRefusedError, Response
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
class PreparedRequest:
    """A request that is ready to send."""

    dialect: Dialect
    body: bytes
    cap: int | None
    strict: bool
    purpose: str


class RouteSender:
    def __init__(self, throttle: Throttle, route: Route) -> None:
        self.throttle, self.route = throttle, route
        self._waited = 0.0
        self._not_before = 0.0
        self._outage: Finding | None = None
        self._unanswered = 0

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
            await self._wait_to_send()
            response, reply, refusal = await self._send_once(prepared, log)
            if refusal is None or refusal.cause not in Group.TRANSIENT:
                self._outage, failures[host] = None, 0
                self._waited = self._waited if refusal else 0
                break
            self._outage = refusal
            timeouts += response.failure is not None and response.failure.kind == "timeout"
            delay = retries.delay(attempt, response.retry_after)
            last = attempt + 1 == attempts or timeouts == retries.MAX_TIMEOUTS or not refusal.retry
            last = last or self._waited + delay > retries.MAX_BACKOFF
            last = last or self.throttle.is_down(host)
            self._not_before = time.monotonic() + ((response.retry_after or 0) if last else delay)
            if last:
                failures[host] += 1
                break
        return reply

    async def _wait_to_send(self) -> None:
        wait = self._not_before - time.monotonic()
        if wait > 0 and self._outage and self._waited + wait > retries.MAX_BACKOFF:
            detail = f"Not sent: told to wait {wait:.0f} s more. Earlier: {self._outage.detail}"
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
        if finding := blocked.get(self.route.host) or (self.route.free and blocked.get(":free")):
            raise TrialAborted(finding)

    async def _send_once(
        self, prepared: PreparedRequest, log: TrialLog
    ) -> tuple[Response, Reply, Refusal | None]:
        throttle, route = self.throttle, self.route
        worst = worst_case(route, len(prepared.body), prepared.cap)
        async with throttle.host_limits[route.host], throttle.overall_limit:
            self._check()
            if not await throttle.budget.reserve(worst):
                left = dollars(max(0, throttle.budget.left))
                detail = f"The next request could cost {dollars(worst)}, and {left} was left."
                raise TrialAborted(Finding(Cause.BUDGET, detail))
            cost = Spending()
            try:
                self._check()
                log.artifacts.request(prepared.body)
                cost = Spending(1, worst or 0, worst or 0, worst is None)  # It counts if cancelled.
                response, reply = await throttle.client.post(
                    prepared.dialect, prepared.body, strict=prepared.strict
                )
                cost = bill(route, response, reply, worst)
            finally:
                throttle.budget.settle(worst, cost)
            refusal = classify(reply.error, route.provider) if reply.error else None
            self._adjust_limits(refusal)
        log.spending.add(cost)
        log.seconds += response.seconds
        log.artifacts.response(response.body, reply, _summary_line(prepared, response, reply))
        if worst is not None and cost.billed > worst * 1.000001 + 1e-12:
            self._block_overbilling(cost.billed, worst)
        if is_cache_hit(response.headers):
            detail = "OpenRouter's response cache answered."
            raise TrialAborted(Finding(Cause.WRONG_PROVIDER, detail))
        if refusal and refusal.scope:
            self._handle_account_error(refusal)
        return response, reply, refusal

    def _adjust_limits(self, refusal: Refusal | None) -> None:
        throttle = self.throttle
        if refusal and refusal.scope == "in-flight":
            throttle.overall_limit.shrink()
        elif refusal and refusal.cause == Cause.RATE_LIMITED:
            throttle.host_limits[self.route.host].shrink()
        else:
            throttle.overall_limit.grow()
            throttle.host_limits[self.route.host].grow()
            throttle.changed.set()

    def _block_overbilling(self, billed: float, worst: float) -> None:
        host = self.route.host
        if host not in self.throttle.blocked:
            detail = (
                f"{self.route.id} billed {dollars(billed)} for a request whose worst case was"
                f" {dollars(worst)}, so {host} was sent nothing further."
            )
            self.throttle.blocked[host] = Finding(Cause.BUDGET, detail)
            self.throttle.notify(detail)

    def _handle_account_error(self, refusal: Refusal) -> None:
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
    facts += [f"{h}: {response.headers[h]}" for h in LOGGED_HEADERS if h in response.headers]
    return ", ".join(facts)
