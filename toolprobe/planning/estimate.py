"""Estimates a plan's expected and worst cost from the endpoints' prices."""

from collections.abc import Iterable
from dataclasses import dataclass

from toolprobe.jsondata import dumps
from toolprobe.judge import gate
from toolprobe.results.gating import gates, guards
from toolprobe.services.route import Route
from toolprobe.store.records import Plan
from toolprobe.suite.models import CODE, Case
from toolprobe.transport.budget import worst_case
from toolprobe.trial.prompts import prompt_size
from toolprobe.trial.quirks import LATER_CAP, Quirks

_BYTES_PER_TOKEN = 4
_TEMPLATE_TOKENS = 40
_TURN_BYTES = 400
_ENVELOPE_BYTES = 600
_REASONING_TOKENS = 150
_LOGGED_REPLY_TOKENS = 400


@dataclass(frozen=True)
class Estimate:
    requests: int = 0
    prompt_tokens: int = 0
    expected: float = 0
    """The cost if each probe passes at the first try."""
    worst: float = 0
    """The cost if each of those requests uses its whole reservation. Retries are extra."""
    unpriced: int = 0
    """The number of routes that have no prices, which the costs leave out."""


def total(estimates: Iterable[Estimate]) -> Estimate:
    each = list(estimates)
    return Estimate(
        requests=sum(e.requests for e in each),
        prompt_tokens=sum(e.prompt_tokens for e in each),
        expected=sum(e.expected for e in each),
        worst=sum(e.worst for e in each),
        unpriced=sum(e.unpriced for e in each),
    )


@dataclass(frozen=True)
class _ProbeSize:
    case: Case
    size: int
    turns: int
    output: int

    @classmethod
    def of(cls, case: Case) -> "_ProbeSize":
        probe = case.probe
        arguments = dumps([call.arguments for call in probe.calls])
        if probe.logged:
            return cls(case, prompt_size(case), 1, min(probe.max_tokens, _LOGGED_REPLY_TOKENS))
        if probe.workspace:
            turns = min(3, probe.workspace.max_turns)
        elif probe.calls and probe.result != "none":
            turns = 2 + arguments.count(CODE) if probe.parallel else 1 + len(probe.calls)
        else:
            turns = 1
        return cls(case, prompt_size(case), turns, 20 + len(arguments) // 3)


class Estimator:
    def __init__(self, plan: Plan) -> None:
        self._plan = plan
        self._sizes = [_ProbeSize.of(c) for c in plan.suite.cases().values() if not c.probe.skip]

    def route(self, route: Route, done: dict[str, int] | None = None) -> Estimate:
        """Estimates one route's remaining cost. `done` counts each probe's finished trials."""
        plan, quirks = self._plan, Quirks.of(route, self._plan.mode)
        requests = tokens = 0
        expected = worst = 0.0
        for sized in self._sizes if route.lists_tools and not route.problem else []:
            probe = sized.case.probe
            if probe.logged and not probe.logged.may_go_to(route.model):
                continue
            if plan.shortlist and not gates(plan, route, probe):
                continue
            trials = max(plan.trials, gate.SCREENING if guards(plan, route, probe) else 0)
            trials = max(0, trials - (done or {}).get(probe.id, 0))
            for turn in range(sized.turns if trials else 0):
                size = sized.size + turn * _TURN_BYTES
                prompt = size // _BYTES_PER_TOKEN + _TEMPLATE_TOKENS
                output = (20 if turn else sized.output) + _REASONING_TOKENS * bool(quirks.least_cap)
                cap = max(probe.max_tokens, quirks.least_cap, LATER_CAP * bool(turn))
                most = worst_case(route, size + _ENVELOPE_BYTES, cap if quirks.capped else None)
                requests += trials
                tokens += trials * prompt
                expected += trials * route.prices.of(prompt, output) if route.prices else 0
                worst += trials * (most or 0)
        return Estimate(requests, tokens, expected, worst, route.prices is None)
