"""Looks up the newest verdicts in the cache."""

import time
from collections import defaultdict
from collections.abc import Mapping

from toolprobe.store.cache import Cache
from toolprobe.store.mode import Mode
from toolprobe.store.rows import Verdict

_THIRTY_DAYS = 30 * 86_400

Latest = dict[str, dict[str, Verdict]]
"""The newest verdict, by route and then by probe."""


def latest(
    cache: Cache, base_url: str, mode: Mode, digests: Mapping[str, str], except_run: str = ""
) -> Latest:
    """Returns each route's newest verdicts on the probes that have these fingerprints."""
    known: Latest = defaultdict(dict)
    for probe, digest in digests.items():
        for verdict in cache.latest(base_url, mode, probe, digest, except_run):
            known[verdict.route][probe] = verdict
    return known


def every_latest(cache: Cache, base_url: str) -> list[Verdict]:
    """Returns the newest verdict for each route, mode, probe and fingerprint."""
    every = (v for known in cache.routes(base_url) for v in cache.verdicts(base_url, known.route))
    newest = {verdict.subject: verdict for verdict in every}
    return sorted(newest.values(), key=lambda v: (v.route, v.dialect, v.stream, repr(v.mode)))


def routes_that_had_tools(cache: Cache, base_url: str) -> set[str]:
    """Returns the ids of the routes that listed tools in any run of the last 30 days."""
    since = time.time() - _THIRTY_DAYS
    return {known.route for known in cache.routes(base_url) if known.had_tools_at >= since}
