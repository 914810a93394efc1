"""Groups a route's probes by family, which is the part of a probe's id before the slash."""

from dataclasses import dataclass

from toolprobe.results.models import ProbeResult


@dataclass(frozen=True)
class Family:
    name: str
    probes: list[ProbeResult]

    @property
    def score(self) -> str:
        """Returns the passes out of the probes that were not skipped, such as "21/23"."""
        tried = [probe for probe in self.probes if probe.outcome != "skipped"]
        return f"{sum(p.outcome == 'pass' for p in tried)}/{len(tried)}" if tried else "skipped"

    @property
    def unsuccessful(self) -> list[ProbeResult]:
        return [probe for probe in self.probes if probe.outcome in ("fail", "inconclusive")]


def family_of(probe: str) -> str:
    return probe.partition("/")[0] if "/" in probe else "basic"


def families(probes: list[ProbeResult]) -> list[Family]:
    found: dict[str, list[ProbeResult]] = {}
    for probe in probes:
        found.setdefault(family_of(probe.probe), []).append(probe)
    return [Family(name, members) for name, members in found.items()]
