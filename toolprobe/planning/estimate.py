"""What a plan should cost, and what it could, from the endpoints' prices."""

from collections.abc import Iterable
from dataclasses import dataclass

from toolprobe.jsondata import dumps
from toolprobe.judge import gate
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
_THOUGHT_TOKENS = 150


@dataclass(frozen=True)
class Estimate:
    requests: int = 0
    prompt_tokens: int = 0
    expected: float = 0
    """If each probe passes at the first try."""
    worst: float = 0
    """If each of those requests also used its whole reservation. Retries come on top."""
    unpriced: int = 0
    """Routes that the costs leave out."""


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
class _Shape:
    case: Case
    size: int
    legs: int
    output: int

    @classmethod
    def of(cls, case: Case) -> "_Shape":
        probe = case.probe
        arguments = dumps([call.arguments for call in probe.calls])
        if probe.workspace:
            legs = min(3, probe.workspace.max_turns)
        elif probe.calls and probe.result != "none":
            legs = 2 + arguments.count(CODE) if probe.parallel else 1 + len(probe.calls)
        else:
            legs = 1
        return cls(case, prompt_size(case), legs, 20 + len(arguments) // 3)


class Estimator:
    def __init__(self, plan: Plan) -> None:
        self._plan = plan
        self._shapes = [_Shape.of(c) for c in plan.suite.cases().values() if not c.probe.skip]

    def route(self, route: Route, done: dict[str, int] | None = None) -> Estimate:
        """`done` counts the trials that each probe already has."""
        plan, quirks = self._plan, Quirks.of(route, self._plan.mode)
        requests = tokens = 0
        expected = worst = 0.0
        for shape in self._shapes if not route.problem else []:
            probe = shape.case.probe
            trials = max(plan.trials, gate.SCREENING if plan.guards(route, probe) else 0)
            trials = max(0, trials - (done or {}).get(probe.id, 0))
            for leg in range(shape.legs if trials else 0):
                size = shape.size + leg * _TURN_BYTES
                prompt = size // _BYTES_PER_TOKEN + _TEMPLATE_TOKENS
                output = (20 if leg else shape.output) + _THOUGHT_TOKENS * bool(quirks.least_cap)
                cap = max(probe.max_tokens, quirks.least_cap, LATER_CAP * bool(leg))
                most = worst_case(route, size + _ENVELOPE_BYTES, cap if quirks.capped else None)
                requests += trials
                tokens += trials * prompt
                expected += trials * route.prices.of(prompt, output) if route.prices else 0
                worst += trials * (most or 0)
        return Estimate(requests, tokens, expected, worst, route.prices is None)
