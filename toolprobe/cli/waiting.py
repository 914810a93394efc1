"""Runs a job to its end, or until the user or a CI system asks it to stop."""

import asyncio
import signal
from collections.abc import Coroutine
from typing import Any, TypeVar

T = TypeVar("T")

_STOP_SIGNALS = [each for each in signal.Signals if each.name in ("SIGTERM", "SIGHUP")]


def wait_for(job: Coroutine[Any, Any, T]) -> T:
    """Raises KeyboardInterrupt on Ctrl-C, SIGTERM or SIGHUP, once the job has cleaned up."""
    try:
        return asyncio.run(_until_terminated(job))
    except asyncio.CancelledError:
        raise KeyboardInterrupt from None


async def _until_terminated(job: Coroutine[Any, Any, T]) -> T:
    # SIGTERM cannot be passed on as SIGINT, which a script's background jobs ignore.
    task, loop = asyncio.ensure_future(job), asyncio.get_running_loop()
    previous = {
        each: signal.signal(each, lambda *_: loop.call_soon_threadsafe(task.cancel))
        for each in _STOP_SIGNALS
        if each == signal.SIGTERM or signal.getsignal(each) != signal.SIG_IGN  # as under nohup
    }
    try:
        return await task
    finally:
        for each, handler in previous.items():
            signal.signal(each, handler)
