"""Waits for a job, and shows a run's progress: a bar in a terminal, and plain lines elsewhere."""

import asyncio
import signal
import sys
import time
from collections import Counter
from collections.abc import Coroutine
from typing import TYPE_CHECKING, Any, TypeVar

from toolprobe.cli.output import tell
from toolprobe.judge.causes import OUTCOMES, Outcome
from toolprobe.planning.estimate import Estimate
from toolprobe.reports.preview import before_sending, cost_sentence
from toolprobe.runner.runner import Watcher
from toolprobe.store.records import Plan
from toolprobe.text import age, dollars
from toolprobe.transport.pauses import countdown_sentence

if TYPE_CHECKING:
    from rich.live import Live
    from rich.table import Table

_LINE_EVERY = 5.0
_SIGNAL_DELAY = 0.25
T = TypeVar("T")

_STOP_SIGNALS = [each for each in signal.Signals if each.name in ("SIGTERM", "SIGHUP")]


class Display(Watcher):
    def __init__(self) -> None:
        self.run: str | None = None
        self._outcomes: Counter[str] = Counter()
        self._routes, self._done, self._shortlist = 0, 0.0, False
        self._noun = "routes"
        self._cost: float | None = 0
        self._began = self._last_line = time.monotonic()
        self._live: Live | None = None
        self._pause_reason, self._paused_until = "", 0.0

    def close(self) -> None:
        if self._live:
            self._live.stop()

    def paused(self, reason: str, seconds: float) -> None:
        self._pause_reason, self._paused_until = reason, time.monotonic() + seconds
        if not self._live:
            tell(countdown_sentence(reason, seconds), "inconclusive")

    def notice(self, text: str) -> None:
        self.close()
        tell(text, "inconclusive")
        if self._live:
            self._live.start()

    def progressed(self, share: float, cost: float | None, route_outcome: Outcome | None) -> None:
        self._done, self._cost = share, cost
        self._outcomes.update(filter(None, [route_outcome]))
        if not self._live and time.monotonic() - self._last_line > _LINE_EVERY:
            self._last_line = time.monotonic()
            tell(self._status())

    def started(self, run: str, plan: Plan, routes: int, estimate: Estimate, cap: float) -> None:
        self.run, self._routes = run, routes
        self._began = time.monotonic()
        for note in plan.notes:
            tell(f"Note: {note}", "inconclusive")
        if not routes:
            return
        self._shortlist = bool(plan.shortlist)
        self._noun = "results" if plan.modes[1:] else "routes"
        for sentence in before_sending(plan, estimate, cap):
            tell(sentence)
        cost = cost_sentence(estimate, routes, cap, len(plan.modes))
        tell(f"Searching up to {cost}" if plan.search else cost)
        if sys.stderr.isatty():
            from rich.console import Console
            from rich.live import Live

            self._live = Live(
                console=Console(stderr=True),
                get_renderable=self._bar,
                transient=True,
                redirect_stdout=False,
                redirect_stderr=False,
            )
            self._live.start()

    def _share(self) -> float:
        finished = self._outcomes["pass"] if self._shortlist else self._outcomes.total()
        return max(finished / self._routes, min(0.95, self._done))

    def _status(self) -> str:
        parts = [f"{self._outcomes.total():,}/{self._routes:,} {self._noun}"]
        parts += [f"{self._outcomes[each]:,} {each}" for each in OUTCOMES if self._outcomes[each]]
        if self._shortlist:
            found = self._outcomes["pass"]
            parts = [f"{found}/{self._routes} found", f"{self._outcomes.total() - found} left out"]
        if self._cost is not None:
            parts.append(dollars(self._cost))
        if (share := self._share()) > 0.02:
            parts.append(f"{age((time.monotonic() - self._began) * (1 - share) / share)} left")
        return ", ".join(parts)

    def _bar(self) -> "Table":
        from rich.progress_bar import ProgressBar
        from rich.table import Table
        from rich.text import Text

        left = self._paused_until - time.monotonic()
        status = countdown_sentence(self._pause_reason, left) if left > 0 else self._status()
        grid = Table.grid(padding=(0, 1))
        grid.add_row(ProgressBar(1, self._share(), width=12), Text(status))
        return grid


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

    def wake_regularly() -> None:
        """Python misses a signal that comes just as the loop starts to wait, until it wakes."""
        loop.call_later(_SIGNAL_DELAY, wake_regularly)

    wake_regularly()
    try:
        return await task
    finally:
        for each, handler in previous.items():
            signal.signal(each, handler)
