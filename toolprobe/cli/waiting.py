"""Runs a job to its end, or until the user or a CI system asks it to stop."""

import asyncio
import signal
from collections.abc import Coroutine
from typing import Any, TypeVar

T = TypeVar("T")


def wait_for(job: Coroutine[Any, Any, T]) -> T:
    """Raises KeyboardInterrupt on Ctrl-C or SIGTERM, once the job has stored what it can."""
    previous = signal.signal(signal.SIGTERM, lambda *_: signal.raise_signal(signal.SIGINT))
    try:
        return asyncio.run(job)
    finally:
        signal.signal(signal.SIGTERM, previous)
