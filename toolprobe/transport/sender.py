"""Sends one route's requests: within the limits and the budget, retried, and recorded."""

import time
from dataclasses import dataclass, field

from toolprobe.dialects.base import Dialect
from toolprobe.dialects.reply import Reply
from toolprobe.judge.causes import Cause, Finding, Group
from toolprobe.judge.refusals import Refusal, classify
from toolprobe.services.route import Route
from toolprobe.store.artifacts import Artifacts
from toolprobe.store.records import Spending
from toolprobe.text import dollars
from toolprobe.transport import retries
from toolprobe.transport.budget import bill, worst_case
from toolprobe.transport.client import KeyRefusedError, Response
from toolprobe.transport.throttle import RunStopped, Throttle

_KEPT_HEADERS = (
    "location",
    "retry-after",
    "x-generation-id",
    "x-request-id",
    "x-litellm-model-id",
    "x-litellm-attempted-fallbacks",
)


class TrialAborted(Exception):
    """Ends a trial with this finding."""

    def __init__(self, finding: Finding) -> None:
        self.finding = finding


@dataclass
class TrialLog:
    """One trial's artifacts and totals."""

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
        self.held = 0.0
        self._waited = 0.0
        self._not_before = 0.0
        self._outage: Finding | None = None
        self._silent_trials = 0

    def begin_trial(self) -> None:
        """Raises `Decided` for a route that has been silent too long to be asked again."""
        self._silent_trials = self._silent_trials + 1 if self._outage else 0
        if self._outage and self._silent_trials >= retries.SILENT_TRIALS:
            raise TrialAborted(
                Finding(self._outage.cause, f"Not sent. Earlier: {self._outage.detail}")
            )

    async def send(
        self, prepared: PreparedRequest, log: TrialLog, attempts: int = retries.ATTEMPTS
    ) -> Reply:
        """The first reply that is not a passing failure, or else the last."""
        timeouts, given_up, host = 0, self.throttle.given_up, self.route.host
        for attempt in range(attempts):
            await self._wait_turn()
            response, reply, refusal = await self._once(prepared, log)
            if refusal is None or refusal.cause not in Group.TRANSIENT:
                self._outage, given_up[host] = None, 0
                self._waited = self._waited if refusal else 0
                break
            self._outage = refusal
            timeouts += response.failure is not None and response.failure.kind == "timeout"
            delay = retries.delay(attempt, response.retry_after)
            last = attempt + 1 == attempts or timeouts == retries.TIMEOUTS or not refusal.retry
            last = last or self._waited + delay > retries.MAX_BACKOFF
            last = last or self.throttle.is_dead(host)
            self._not_before = time.monotonic() + ((response.retry_after or 0) if last else delay)
            if last:
                given_up[host] += 1
                break
        return reply

    async def _wait_turn(self) -> None:
        wait = self._not_before - time.monotonic()
        if wait > 0 and self._outage and self._waited + wait > retries.MAX_BACKOFF:
            detail = f"Not sent: told to wait {wait:.0f} s more. Earlier: {self._outage.detail}"
            raise TrialAborted(Finding(self._outage.cause, detail))
        if wait > 0:
            self._waited += wait
            await self.throttle.back_off(self.route.host, wait)
        self._check()
        if self.route.free and (wait := self.throttle.free.book()):
            await self.throttle.back_off(self.route.host, wait)

    def _check(self) -> None:
        self.throttle.check()
        barred = self.throttle.barred
        if finding := barred.get(self.route.host) or (self.route.free and barred.get(":free")):
            raise TrialAborted(finding)

    async def _once(
        self, prepared: PreparedRequest, log: TrialLog
    ) -> tuple[Response, Reply, Refusal | None]:
        throttle, route = self.throttle, self.route
        worst = worst_case(route, len(prepared.body), prepared.cap)
        async with throttle.hosts[route.host], throttle.overall:
            self._check()
            if not await throttle.budget.reserve(worst):
                left = dollars(max(0, throttle.budget.left))
                detail = f"The next request could cost {dollars(worst)}, and {left} was left."
                raise TrialAborted(Finding(Cause.BUDGET, detail))
            cost = Spending()
            try:
                self._check()
                log.artifacts.request(prepared.body)
                cost = Spending(1, worst or 0, worst or 0, worst is None)  # if we abandon it
                response, reply = await throttle.client.post(
                    prepared.dialect, prepared.body, strict=prepared.strict
                )
                cost = bill(route, response, reply, worst)
            finally:
                throttle.budget.settle(worst, cost)
            refusal = classify(reply.error, route.provider) if reply.error else None
            self._adjust_limits(refusal)
        self.held += cost.held
        log.spending.add(cost)
        log.seconds += response.seconds
        log.artifacts.response(response.body, reply, _account(prepared, response, reply))
        if worst is not None and cost.billed > worst * 1.000001 + 1e-12:
            self._bar_overbilling(cost.billed, worst)
        if response.headers.get("x-openrouter-cache-status", "").upper() == "HIT":
            raise TrialAborted(
                Finding(Cause.WRONG_PROVIDER, "OpenRouter's response cache answered.")
            )
        if refusal and refusal.scope:
            self._handle_account_error(refusal)
        return response, reply, refusal

    def _adjust_limits(self, refusal: Refusal | None) -> None:
        throttle = self.throttle
        if refusal and refusal.scope == "in-flight":
            throttle.overall.shrink()
        elif refusal and refusal.cause == Cause.RATE_LIMITED:
            throttle.hosts[self.route.host].shrink()
        else:
            throttle.overall.grow()
            throttle.hosts[self.route.host].grow()
            throttle.changed.set()

    def _bar_overbilling(self, billed: float, worst: float) -> None:
        host = self.route.host
        if host not in self.throttle.barred:
            detail = (
                f"{self.route.id} billed {dollars(billed)} for a request whose worst case was"
                f" {dollars(worst)}, so {host} was sent nothing further."
            )
            self.throttle.barred[host] = Finding(Cause.BUDGET, detail)
            self.throttle.notify(detail)

    def _handle_account_error(self, refusal: Refusal) -> None:
        throttle = self.throttle
        detail = throttle.client.redact.excerpt(refusal.detail, 300)
        if refusal.scope == "key":
            throttle.stop(KeyRefusedError(throttle.client, detail))
            raise RunStopped
        if refusal.scope == "credits":
            throttle.stop(
                Finding(Cause.ACCOUNT, f"The run stopped when the credits ran out. {detail}")
            )
        elif refusal.scope == "free-quota":
            throttle.barred[":free"] = Finding(Cause.RATE_LIMITED, f"Not sent. Earlier: {detail}")


def _account(prepared: PreparedRequest, response: Response, reply: Reply) -> str:
    """One line on a leg, for the summary."""
    status = f"HTTP {response.status}" if response.status else "no reply"
    facts = [prepared.purpose, status, f"{response.seconds:.2f} s"]
    if reply.usage.prompt is not None:
        facts.append(f"{reply.usage.prompt} + {reply.usage.output} tokens")
    if response.failure:
        facts.append(response.failure.message)
    facts += [
        f"{name}: {response.headers[name]}" for name in _KEPT_HEADERS if name in response.headers
    ]
    return ", ".join(facts)
