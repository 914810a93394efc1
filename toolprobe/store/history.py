"""Looks up the newest verdicts in the cache."""

from collections import defaultdict
from collections.abc import Mapping

from toolprobe.store.cache import Cache, Verdict
from toolprobe.store.mode import Mode

Latest = dict[str, dict[str, Verdict]]
"""The newest verdict, by route and then by probe."""


def latest(
    cache: Cache, base_url: str, mode: Mode, digests: Mapping[str, str], except_run: str = ""
) -> Latest:
    """Returns each route's newest verdicts on the probes that have these fingerprints."""
    known: Latest = defaultdict(dict)
    for probe, digest in digests.items():
        for verdict in cache.verdicts(base_url, mode, probe):
            if verdict.digest == digest and verdict.run != except_run:
                known[verdict.route][probe] = verdict
    return known


def everything(cache: Cache, base_url: str) -> list[Verdict]:
    """Returns the newest verdict for each route, mode, probe and fingerprint."""
    newest = {
        (v.route, v.dialect, v.stream, v.reasoning, v.probe, v.digest): v
        for v in cache.verdicts(base_url)
    }
    return sorted(newest.values(), key=lambda v: (v.route, v.dialect, v.stream, v.reasoning))
