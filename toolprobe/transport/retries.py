"""Sets how often, and after what delay, a request is retried after a transient error."""

import random

ATTEMPTS = 5
MAX_TIMEOUTS = 2
"""A request that times out gets fewer attempts, because each is probably billed."""
FIRST_DELAY = 0.5
MAX_BACKOFF = 28.0
"""The most seconds of backoff that a route gets between two answers."""
MAX_ACCOUNT_WAITS = 2
"""How often one route's long rate limit may pause the whole run between two of its answers."""
MAX_UNANSWERED_TRIALS = 3
"""After this many trials in a row with no answer, a route is sent nothing further."""
FAILURES_UNTIL_DOWN = 6
"""After this many requests in a row run out of attempts, a provider gets no retries."""


def delay(attempt: int, retry_after: float | None) -> float:
    """Returns the seconds to wait after the attempt with this number, counted from zero."""
    if retry_after is not None:
        return retry_after + FIRST_DELAY * attempt * random.random()
    return float(FIRST_DELAY * 2**attempt * random.uniform(0.7, 1.1))
