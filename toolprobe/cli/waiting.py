"""Runs a job to its end, or until the user or a CI system asks it to stop."""

import asyncio
import signal
from collections.abc import Coroutine
from typing import Any, TypeVar

T = TypeVar("T")


def wait_for(job: Coroutine[Any, Any, T]) -> T:
    """Raises KeyboardInterrupt on Ctrl-C or SIGTERM, once the job has stored what it can."""
    try:
        return asyncio.run(_until_terminated(job))
    except asyncio.CancelledError:
        raise KeyboardInterrupt from None


async def _until_terminated(job: Coroutine[Any, Any, T]) -> T:
    # SIGTERM cannot be passed on as SIGINT, which a script's background jobs ignore.
    task, loop = asyncio.ensure_future(job), asyncio.get_running_loop()
    previous = signal.signal(signal.SIGTERM, lambda *_: loop.call_soon_threadsafe(task.cancel))
    try:
        return await task
    finally:
        signal.signal(signal.SIGTERM, previous)
