"""Says whose fault a failure is, from other providers, other modes and control requests."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

from toolprobe.dialects.mode import Mode
from toolprobe.judge.causes import Cause, Group
from toolprobe.results.models import Culprit, ModeDifference, ProbeResult, RouteResult
from toolprobe.text import count, some

MODELS_TO_BLAME_THE_PROVIDER = 3
_PROVIDERS_TO_BLAME_THE_MODEL = 3
_BY_CAUSE: dict[str | None, tuple[Culprit, str]] = {
    Cause.ACCOUNT: ("account", "The reply names the account's credit, policy or permissions."),
    Cause.WRONG_PROVIDER: (
        "gateway",
        "The request named one provider, and a different one answered it.",
    ),
}

_ByMode = dict[Mode, ProbeResult]
_Results = Sequence[tuple[RouteResult, ProbeResult]]


def with_culprits(routes: list[RouteResult]) -> list[RouteResult]:
    """Fills in `culprit` and `culprit_basis` wherever the run holds evidence for them."""
    by_model: defaultdict[object, list[tuple[RouteResult, ProbeResult]]] = defaultdict(list)
    for route in routes:
        for probe in route.probes:
            if probe.outcome in ("pass", "fail") and probe.cause not in Group.CLIENT:
                by_model[route.model, route.target.mode, probe.probe].append((route, probe))
    # For each provider and cause, these are the models that fail there and pass elsewhere.
    spread: defaultdict[object, set[str]] = defaultdict(set)
    for peers in filter(_passing, by_model.values()):
        for route, probe in peers:
            spread[route.target.route.host, probe.cause].add(route.model)

    def blamed(route: RouteResult, probe: ProbeResult) -> ProbeResult:
        found = _BY_CAUSE.get(probe.cause)
        if (trial := probe.deciding) and trial.client_rule:
            found = "client", f"{trial.client_rule} {trial.control}".strip()
        elif probe.outcome == "fail":
            peers = by_model[route.model, route.target.mode, probe.probe]
            found = _culprit(route, probe, peers, len(spread[route.target.route.host, probe.cause]))
        return replace(probe, culprit=found[0], culprit_basis=found[1]) if found else probe

    return [replace(route, probes=[blamed(route, p) for p in route.probes]) for route in routes]


def _passing(peers: _Results) -> list[str]:
    """Returns the providers which show that the model can pass. One that never called does not."""
    able = (pair for pair in peers if pair[1].calls != 0)
    return [peer.provider or "" for peer, result in able if result.first_try == result.trials]


def _culprit(
    route: RouteResult, probe: ProbeResult, peers: _Results, models: int
) -> tuple[Culprit, str] | None:
    """`peers` holds this probe's verdict at each route of the model in this mode, this one too.

    `models` counts those that fail with this cause at this provider, and pass elsewhere.
    """
    providers = {(peer.provider or "").partition("/")[0] for peer, _ in peers}
    shared = all(result.cause == probe.cause for _, result in peers)
    if shared and len(providers) >= _PROVIDERS_TO_BLAME_THE_MODEL:
        return "model", f"All {len(providers)} providers of this model fail in the same way."
    passing = _passing(peers)
    if passing and models >= MODELS_TO_BLAME_THE_PROVIDER:
        host = route.target.route.host
        return "provider", f"{models} models fail in this way at {host}, and pass elsewhere."
    control = probe.deciding and probe.deciding.control
    if probe.trigger:  # Other providers were sent the whole case, and not this trigger.
        return ("provider", control) if control else None
    if control and probe.deciding and (probe.deciding.suspected or probe.deciding.answer):
        return "provider", control  # It already names the other providers.
    if passing and (repeats := control.rstrip(".") if control else _repeats(route, probe)):
        return "provider", f"{repeats}, while the same model passes at {some(passing)}."
    return ("provider", control) if control else None


def _repeats(route: RouteResult, probe: ProbeResult) -> str | None:
    """Describes how a failure was seen more than once on its route, if it was."""
    if (failures := probe.trials - probe.passed) > 1:
        return f"It failed {failures} of {probe.trials} trials here"
    if (probes := sum(other.cause == probe.cause for other in route.probes)) > 1:
        return f"It failed in the same way in {count(probes, 'probe')} here"
    # A trial repeats a refused request before it believes the refusal.
    refused = probe.cause in Group.REFUSAL or probe.cause in Group.REFUSED_HISTORY
    sent_again = probe.deciding and probe.deciding.http_status and probe.deciding.requests > 1
    return "The request was refused repeatedly here" if refused and sent_again else None


def compare_modes(routes: list[RouteResult]) -> tuple[list[RouteResult], list[ModeDifference]]:
    """Finds the probes that pass in one mode and fail in another, and blames the server."""
    results: defaultdict[tuple[str, str], _ByMode] = defaultdict(dict)
    for route in routes:
        for probe in route.probes:
            results[route.route, probe.probe][route.target.mode] = probe
    found: dict[tuple[str, str], ModeDifference] = {}
    for key, by_mode in results.items():
        passes = [m for m, p in by_mode.items() if p.outcome == "pass" and p.first_try == p.trials]
        fails = [mode for mode, probe in by_mode.items() if probe.outcome == "fail"]
        if passes and fails:
            good, bad = ([mode.name for mode in modes] for modes in (passes, fails))
            confirmed = _is_beyond_luck(by_mode, passes, fails)
            found[key] = ModeDifference(*key, good, bad, _contrast(passes, fails), confirmed)

    def blamed(route: RouteResult, probe: ProbeResult) -> ProbeResult:
        difference = found.get((route.route, probe.probe))
        if not (difference and difference.confirmed and probe.outcome == "fail"):
            return probe
        if probe.culprit not in (None, "model", "provider"):
            return probe
        # The model was blamed because every provider fails in this mode. They share the gateway.
        culprit: Culprit = "gateway" if probe.culprit == "model" else "provider"
        basis = f"The same route {difference.summary}. {probe.culprit_basis or ''}"
        return replace(probe, culprit=culprit, culprit_basis=basis.strip())

    routes = [replace(r, probes=[blamed(r, probe) for probe in r.probes]) for r in routes]
    return routes, list(found.values())


def _follows(setting: str, passes: list[Mode], fails: list[Mode]) -> bool:
    """Returns whether this setting alone tells the failing modes from the passing ones."""
    return {getattr(m, setting) for m in fails}.isdisjoint(getattr(m, setting) for m in passes)


def _is_beyond_luck(results: _ByMode, passes: list[Mode], fails: list[Mode]) -> bool:
    """Returns whether the failure was repeated, or is of a kind that no model slips into."""
    if len(fails) > 1 and any(_follows(each, passes, fails) for each in ("stream", "dialect")):
        return True
    # A model that has to be asked twice for a result wherever it passes may well miss it twice.
    forgetful = all("further-turn" in results[mode].help for mode in passes)
    slips = (Cause.RESULT_IGNORED,) if forgetful else ()
    return any(
        (Cause(probe.cause or "").usual_culprit != "model" and probe.cause not in slips)
        or (not probe.passed and probe.trials > 1)
        or (not probe.passed and probe.retried and not probe.all_trials[0].stricter_helps)
        for probe in map(results.__getitem__, fails)
    )


def _contrast(passes: list[Mode], fails: list[Mode]) -> str:
    """Says how the failing modes differ from the passing ones, in the fewest words."""
    failing, passing = (list(dict.fromkeys(m.dialect for m in each)) for each in (fails, passes))
    if _follows("dialect", passes, fails):
        return f"passes in {', '.join(passing)}, fails in {', '.join(failing)}"
    if len({mode.stream for mode in fails}) > 1:
        return f"fails in {', '.join(mode.name for mode in fails)}, passes in other modes"
    good, bad = ("unstreamed", "streamed") if fails[0].stream else ("streamed", "unstreamed")
    where = "" if _follows("stream", passes, fails) else f" in {', '.join(failing)}"
    return f"passes {good}, fails {bad}{where}"
