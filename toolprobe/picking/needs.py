"""Resolves `pick --needs` patterns to probes and the digests of their content."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from itertools import groupby, takewhile

from toolprobe.errors import nearest
from toolprobe.store.cache import Cache
from toolprobe.store.rows import Planned, Verdict
from toolprobe.suite import builtin
from toolprobe.suite.tool_files import TOOL_PREFIX
from toolprobe.text import some


@dataclass
class Needs:
    required: dict[str, str] = field(default_factory=dict)
    """The digest of each probe that must have passed. If empty, any basic round trip will do."""
    prerequisites: dict[str, str] = field(default_factory=dict)
    """The basic calls and earlier stages' required probes. A newer failure cancels a pass."""
    suites: dict[tuple[str, ...], list[str]] = field(default_factory=dict)
    """The required probes, grouped by the arguments of `run` that load their suite."""
    unknown: str = ""
    """The message to show if a pattern matches no known probe."""

    @property
    def groups(self) -> list[tuple[str, ...]]:
        """Returns the groups of probes that must have passed. A group's trials count together."""
        if not self.required:
            return [builtin.ROUND_TRIPS]
        return [(probe,) for probe in self.required]

    @property
    def also_rated(self) -> list[tuple[str, ...]]:
        """Returns the groups that need no verdict, but whose pass rate counts if they have one."""
        probes = () if self.required else builtin.BASIC_CALLS
        return [(probe,) for probe in probes if probe not in builtin.ROUND_TRIPS]

    def counts(self, verdict: Verdict) -> bool:
        """Returns whether a verdict is on one of these probes, with the same content."""
        digest = self.required.get(verdict.probe) or self.prerequisites.get(verdict.probe)
        return digest == verdict.digest

    def is_other_version(self, verdict: Verdict) -> bool:
        """Returns whether a verdict is on a required probe whose content has since changed."""
        return verdict.probe in self.required and not self.counts(verdict)

    def __str__(self) -> str:
        return some(list(self.required)) or "a basic round trip"


def resolve_needs(patterns: Sequence[str], cache: Cache, base_url: str) -> Needs:
    """Resolves built-in ids to the shipped probes, and other ids to the version last run.

    A run's id stands for the probes that the run required.
    """
    needs = Needs(prerequisites=dict(builtin.BASIC_CALLS))
    if not patterns:
        needs.suites["smoke",] = []
        return needs
    planned = cache.planned(base_url)
    for pattern in patterns:
        if of_run := [each for each in cache.planned(base_url, pattern) if each.gating]:
            _add(needs, "*", of_run, without_probes(cache.origin(pattern)))
            continue
        found = _add_builtin(needs, pattern)
        if pattern not in found:
            found += _add_last_run(needs, pattern, planned, cache)
        if not found and not pattern.startswith(TOOL_PREFIX):  # a tool's name, as --probe takes it
            found = _add_last_run(needs, TOOL_PREFIX + pattern, planned, cache)
        if not found:
            own = pattern.startswith(TOOL_PREFIX)
            known = [*builtin.every_digest(), *(each.probe for each in planned)]
            known = [probe for probe in known if probe.startswith(TOOL_PREFIX) or not own]
            needs.unknown = f"No stored run has a probe {pattern!r}.{nearest(pattern, known)}"
            source = ("--tools", "FILE") if own else ("SUITE",)
            source = ("--traffic", "LOG") if pattern.startswith(builtin.TRAFFIC_PREFIX) else source
            needs.suites.setdefault(source, []).append(pattern)
    return needs


def without_probes(origin: Sequence[str]) -> tuple[str, ...]:
    """Returns the arguments that load a run's whole suite, which come before any --probe."""
    return tuple(takewhile(lambda word: word != "--probe", origin))


def _matches(pattern: str, probe: str) -> bool:
    return probe == pattern or fnmatchcase(probe, pattern)


def _add_builtin(needs: Needs, pattern: str) -> list[str]:
    found: list[str] = []
    for name in builtin.NAMES if not pattern.startswith(TOOL_PREFIX) else ():
        suite = builtin.read(name)
        digests = builtin.digests(suite)
        rows = [
            Planned("", p["id"], digests[p["id"]], p.get("stage", 1), p.get("gating", True) is True)
            for p in suite["probes"]
        ]
        found += _add(needs, pattern, rows, (name,))
        if pattern in found:
            break
    return found


def _add_last_run(needs: Needs, pattern: str, planned: list[Planned], cache: Cache) -> list[str]:
    """Adds matches from the suite last run. Older runs supply the probes that --probe left out."""
    source: tuple[str, ...] | None = None
    suite: dict[str, Planned] = {}
    for run, group in groupby(planned, lambda each: each.run):
        rows, origin = list(group), tuple(cache.origin(run))
        loads = without_probes(origin)
        if source is None and any(_matches(pattern, each.probe) for each in rows):
            source = loads
        if loads == source:
            suite |= {each.probe: each for each in rows if each.probe not in suite}
            if loads == origin:
                break
    return _add(needs, pattern, list(suite.values()), source or ())


def _add(needs: Needs, pattern: str, suite: list[Planned], origin: tuple[str, ...]) -> list[str]:
    found = [each for each in suite if _matches(pattern, each.probe)]
    for each in found:
        if each.probe not in needs.required:
            needs.required[each.probe] = each.digest
            needs.suites.setdefault(origin, []).append(each.probe)
    last_stage = max((each.stage for each in found), default=0)
    needs.prerequisites |= {e.probe: e.digest for e in suite if e.gating and e.stage < last_stage}
    return [each.probe for each in found]
