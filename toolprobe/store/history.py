"""Questions that the cache answers: what is known of a route, and what has changed."""

from collections import defaultdict
from collections.abc import Iterable, Mapping

from toolprobe.store.cache import Cache, Verdict
from toolprobe.store.mode import Mode

Latest = dict[str, dict[str, Verdict]]
"""The newest verdict, by route and then by probe."""


def latest(
    cache: Cache, base_url: str, mode: Mode, digests: Mapping[str, str], except_run: str = ""
) -> Latest:
    """Only for these probes, with this content."""
    known: Latest = defaultdict(dict)
    for probe, digest in digests.items():
        for verdict in cache.verdicts(base_url, mode, probe):
            if verdict.digest == digest and verdict.run != except_run:
                known[verdict.route][probe] = verdict
    return known


def overall(verdicts: Mapping[str, Verdict], needs: Iterable[str]) -> Verdict | None:
    """The verdict that decides: a failure, or else the oldest pass if every probe has one."""
    found = [verdicts.get(probe) for probe in needs]
    known = [verdict for verdict in found if verdict]
    failed = next((verdict for verdict in known if verdict.outcome == "fail"), None)
    if failed or not known or len(known) < len(found):
        return failed
    return min(known, key=lambda verdict: verdict.at)


def everything(cache: Cache, base_url: str) -> list[Verdict]:
    """The newest verdict of each route, mode, probe and content."""
    newest = {
        (v.route, v.dialect, v.stream, v.reasoning, v.probe, v.digest): v
        for v in cache.verdicts(base_url)
    }
    return sorted(newest.values(), key=lambda v: (v.route, v.dialect, v.stream, v.reasoning))
