"""Sends a trial's requests, judges the replies, and settles any refusal or crash.

Every request of every kind of trial goes through `Requester.ask`, and every error through
`Requester.settle`. A subclass only says which request to send, and which controls fit it.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from itertools import takewhile

from toolprobe.dialects.mode import Mode
from toolprobe.dialects.reply import Reply
from toolprobe.dialects.request import Choice
from toolprobe.dialects.view import View
from toolprobe.jsondata import Json
from toolprobe.judge.attribution import Exchange, Role, TrialEvidence
from toolprobe.judge.causes import Cause, Finding, Group
from toolprobe.judge.exchange import Expectation, judge_exchange
from toolprobe.judge.refusals import classify, is_server_error
from toolprobe.suite.models import Case
from toolprobe.suite.tool_files import TOOL_PREFIX
from toolprobe.transport import retries
from toolprobe.transport.client import PreparedRequest
from toolprobe.transport.sender import RouteSender, TrialLog
from toolprobe.trial.controls import Control
from toolprobe.trial.quirks import LARGEST_CAP, Quirks
from toolprobe.variations.variation import Variation

# How many refusals in a row it takes to believe one. A server that refuses one request in five at
# random would give ten in a row about once in ten million requests. Refusals are not billed.
_EXPLAINED_REFUSALS, _UNEXPLAINED_REFUSALS = 2, 10
# A crash is believed once it has recurred this often, each time between two accepted controls.
# With two attempts for each, and the first request's five, that makes eleven errors in a row.
_CRASHES, _ATTEMPTS = 3, 2


@dataclass
class RouteSession:
    """What one route's trials share, including what earlier trials learned about the route."""

    sender: RouteSender
    mode: Mode
    quirks: Quirks
    has_called: bool = False
    confirmed_refusals: set[str] = field(default_factory=set)
    """The wording of each refusal that has been repeated often enough to be believed."""
    script_refusals: dict[str, Finding] = field(default_factory=dict)
    """The wording in which the route refuses any past call but its own, and the skip it earns."""
    repeats_controls: bool = True
    """Whether a refusal that is already believed gets its control requests again."""
    stricter: bool = False
    """Whether a trial opens with the stricter prompt, which `explain` tries as a fix."""
    variations: Sequence[Variation] = ()
    """The changes to each request of a probe that `explain` is trying."""
    settles_errors: bool = True
    """Whether an error gets repeats and controls. A search may make its own comparisons."""
    retries_errors: bool = True
    """Whether a transient error is retried, which is a waste where a crash is the fault."""
    effort_fields: dict[tuple[str, frozenset[str]], Json] = field(default_factory=dict)
    """The results of `Conversation.settings`, by the effort and the omitted parameters."""


class Requester(ABC):
    """Holds what one trial has sent, and what the replies have shown."""

    writes_request = True
    """Whether toolprobe wrote the request, as opposed to the user's agent."""

    def __init__(self, session: RouteSession, case: Case, log: TrialLog) -> None:
        self.session, self.case, self.log = session, case, log
        self.probe, self.route = case.probe, session.sender.route
        self.client = session.sender.throttle.client
        self.quirks, self.cap = session.quirks, case.probe.max_tokens
        self.transcript: list[tuple[str, str]] = []
        self.notes: list[str] = []
        self.evidence = TrialEvidence(
            tests_choice=self.probe.tool_choice not in ("strongest", "auto")
            or not self.probe.parallel,
            padding=self.probe.padding,
            route_has_called=session.has_called,
            scripted=bool(self.probe.history),
            own_tools=self.probe.id.startswith(TOOL_PREFIX),
        )

    @abstractmethod
    def request(self, choice: Choice | None) -> View:
        """Returns the next request as it will be sent."""

    @abstractmethod
    def controls(self, refused: Exchange) -> Iterable[Control]:
        """Returns the control requests that could explain an error, in the order to try them."""

    @abstractmethod
    def prompt_size(self) -> int:
        """Returns roughly how many bytes the next request holds."""

    @property
    def asked(self) -> list[Exchange]:
        """Returns the exchanges so far, without the controls."""
        return [each for each in self.evidence.exchanges if not each.role.is_control]

    def note(self, sentence: str) -> None:
        self.notes.append(sentence)

    async def ask(
        self, role: Role, choice: Choice | None, want: Expectation, attempts: int = retries.ATTEMPTS
    ) -> Exchange:
        """Sends the next request, with a larger token cap each time that ours cuts the reply."""
        want = replace(
            want,
            live=True,
            own_probe=self.writes_request,
            binds_choice=self.probe.tool_choice != "strongest",
            provider=self.route.provider_name,
            tag=self.route.provider,
        )
        cut: Finding | None = None
        while True:
            exchange = await self.exchange(role, self.request(choice), want, attempts)
            finding = exchange.finding
            self._transcribe(exchange.reply, finding)
            again = exchange.cause == Cause.TRUNCATED
            if cut and finding and finding.cause in Group.REFUSAL:
                detail = f"{cut.detail} A larger cap was refused: {finding.detail}"
                exchange = replace(exchange, finding=Finding(Cause.TRUNCATED, detail))
            self.evidence.exchanges.append(exchange)
            if not (again and self.raise_cap(exchange)):
                return exchange
            cut = finding

    async def exchange(
        self, role: Role, request: View, want: Expectation, attempts: int
    ) -> Exchange:
        """Sends the request and judges its reply."""
        reply = await self.send(role, request, attempts)
        finding = judge_exchange(request, reply, want)
        file = self.log.artifacts.evidence
        return Exchange(role, request, reply, finding, bool(want.codes), file)

    async def send(self, role: Role, request: View, attempts: int) -> Reply:
        attempts = attempts if self.session.retries_errors else 1
        return await self.session.sender.send(PreparedRequest(request, role), self.log, attempts)

    def raise_cap(self, cut: Exchange) -> bool:
        sent, largest = cut.request.cap, self.fitted(max(LARGEST_CAP, 2 * self.probe.max_tokens))
        if sent is None or sent >= largest:
            return False
        self.cap = min(sent * 8, largest)
        self.note(f"Asked again with {self.cap} tokens, after the reply was cut off at {sent}.")
        if cut.reply.reasoning or cut.reply.usage.reasoning:
            self.quirks = replace(self.quirks, least_cap=self.cap)
        return True

    def fitted(self, cap: int) -> int:
        """Lowers a cap to the endpoint's limits, since a higher one would exclude the endpoint."""
        context = self.route.context
        room = context and max(64, context - self.prompt_size() // 3 - 200)
        return min(filter(None, (cap, self.route.max_output, room)))

    async def settle(self, exchange: Exchange, want: Expectation) -> Exchange:
        """Gathers evidence on an error that may be about the request. Returns the last exchange."""
        if not (exchange.may_be_about_request and self.session.settles_errors):
            return exchange
        attempts = _ATTEMPTS
        for control in self.controls(exchange):
            if await self.send_control(control, attempts):
                exchange = await self._alternate(exchange, want, control)
                break
            if self.evidence.exchanges[-1].cause in Group.TRANSIENT:
                attempts = 1  # The route is probably down, so little more is spent on it.
        return await self._confirmed(exchange, want)

    async def _alternate(self, exchange: Exchange, want: Expectation, control: Control) -> Exchange:
        """Alternates a request that crashes with a control, which an outage would hit as well."""
        for _ in range(_CRASHES if is_server_error(exchange.reply.error) else 0):
            exchange = await self.ask(exchange.role, exchange.request.choice, want, _ATTEMPTS)
            if not (exchange.may_be_about_request and await self.send_control(control)):
                break
        return exchange

    async def send_control(self, control: Control, attempts: int = _ATTEMPTS) -> bool:
        """Sends a control request, twice if it is refused, and returns whether it was accepted."""
        role, request = control
        file = self.log.artifacts.evidence  # A control is never shown as the failing request.
        try:
            for _ in range(_EXPLAINED_REFUSALS):
                reply = await self.send(role, request, attempts)
                refusal = classify(reply.error) if reply.error else None
                exchange = Exchange(role, request, reply, refusal)
                self.evidence.exchanges.append(exchange)
                if not exchange.is_refusal:
                    break
        finally:
            self.log.artifacts.evidence = file
        return reply.error is None

    async def _confirmed(self, exchange: Exchange, want: Expectation) -> Exchange:
        """Repeats a refused request until it is accepted, or until the refusal can be believed."""
        while exchange.is_refusal:
            in_a_row = sum(1 for _ in takewhile(lambda e: e.is_refusal, reversed(self.asked)))
            needed = _UNEXPLAINED_REFUSALS if exchange.is_unexplained else _EXPLAINED_REFUSALS
            # An accepted control may only mean that a short outage has just ended.
            after_control = self.evidence.exchanges[-1].reply.error is None
            if self.is_confirmed(exchange) or (in_a_row >= needed and not after_control):
                self.session.confirmed_refusals.add(exchange.wording)
                break
            exchange = await self.ask(exchange.role, exchange.request.choice, want)
        return exchange

    def is_confirmed(self, refused: Exchange) -> bool:
        """Returns whether the route has refused in these words often enough to be believed."""
        return refused.wording in self.session.confirmed_refusals

    def wants_controls(self, refused: Exchange) -> bool:
        return self.session.repeats_controls or not self.is_confirmed(refused)

    def _transcribe(self, reply: Reply, finding: Finding | None) -> None:
        said = [("reasoning", reply.reasoning), ("assistant", reply.text)]
        said += [("call", f"{call.name} {call.text}") for call in reply.calls]
        said += [("error", finding.detail)] if finding and reply.error else []
        self.transcript += [(who, text) for who, text in said if text.strip()]
        if finding is None:
            self.notes += reply.notes
        if reply.plugins:
            self.note(f"The gateway ran these plugins: {', '.join(reply.plugins)}.")
        if self.route.tier and reply.tier not in ("", self.route.tier):
            self.note(f"The reply came from the service tier {reply.tier}, not {self.route.tier}.")
        if self.route.provider_name and not (reply.provider or reply.error):
            self.note(
                "The reply names no provider, so toolprobe could not check that the right one"
                " answered."
            )
