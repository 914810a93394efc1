"""How often, and how long, a request that failed for a passing reason is tried again."""

import random

ATTEMPTS = 5
TIMEOUTS = 2
"""Fewer, because a request that timed out is probably billed."""
FIRST_DELAY = 0.5
MAX_BACKOFF = 28.0
"""The most seconds of backoff that a route gets between two answers."""
SILENT_TRIALS = 3
"""After this many trials in a row with no answer, a route is asked no more."""
DEAD_HOST = 6
"""After giving up on this many requests in a row, a provider gets no retries until it answers."""


def delay(attempt: int, retry_after: float | None) -> float:
    """Seconds to wait after the attempt with this number, counted from zero."""
    if retry_after is not None:
        return retry_after + FIRST_DELAY * attempt * random.random()
    return float(FIRST_DELAY * 2**attempt * random.uniform(0.7, 1.1))
