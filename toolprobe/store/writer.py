"""Writes files on a thread of its own, so that only `append_now` can keep a request waiting."""

import os
import time
from collections import defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path
from queue import SimpleQueue
from threading import Thread

from toolprobe.errors import ToolprobeError

_CREATE = os.O_WRONLY | os.O_CREAT | getattr(os, "O_BINARY", 0)
_GATHER = 0.01
"""Seconds to collect writes for. Waking this thread for each one slows the event loop."""

_Job = tuple[str, bytes, int]


class Writer:
    """After a write fails, no later one is tried, so the journal never cites a missing file."""

    def __init__(self) -> None:
        self.error: ToolprobeError | None = None
        self._queue: SimpleQueue[_Job | None] = SimpleQueue()
        self._open: dict[str, int] = {}
        self._thread = Thread(target=self._work, daemon=True)
        self._thread.start()

    def write(self, path: str, data: bytes) -> None:
        self._queue.put((path, data, os.O_TRUNC))

    def append(self, path: str, data: bytes) -> None:
        self._queue.put((path, data, os.O_APPEND))

    def append_now(self, path: str, data: bytes) -> None:
        """For a short line that must outlive the process. It costs one system call."""
        if self.error:
            return
        try:
            if path not in self._open:
                self._open[path] = _open(path, os.O_APPEND)
            _put(self._open[path], data)
        except OSError as error:
            self._fail(path, error)

    def close(self) -> None:
        """Waits for every write."""
        self._queue.put(None)
        self._thread.join()
        while self._open:
            os.close(self._open.popitem()[1])

    def _fail(self, path: str, error: OSError) -> None:
        self.error = self.error or ToolprobeError(f"Cannot write {path}: {error.strerror}.")

    def _work(self) -> None:
        jobs: list[_Job | None] = []
        while None not in jobs and not self.error:
            jobs = [self._queue.get()]
            time.sleep(_GATHER)
            jobs += [self._queue.get() for _ in range(self._queue.qsize())]
            for job in _joined(filter(None, jobs)):
                try:
                    _write(*job)
                except OSError as error:
                    self._fail(job[0], error)
                    break


def _joined(jobs: Iterable[_Job]) -> Iterator[_Job]:
    """Whole files first, then each file's new lines, which may cite them, in one piece."""
    lines: defaultdict[str, list[bytes]] = defaultdict(list)
    for path, data, flag in jobs:
        if flag == os.O_APPEND:
            lines[path].append(data)
        else:
            yield path, data, flag
    yield from ((path, b"".join(parts), os.O_APPEND) for path, parts in lines.items())


def _open(path: str, flag: int) -> int:
    try:
        return os.open(path, _CREATE | flag, 0o666)
    except FileNotFoundError:
        Path(path).parent.mkdir(parents=True, exist_ok=True)
        return os.open(path, _CREATE | flag, 0o666)


def _put(file: int, data: bytes) -> None:
    while data:
        data = data[os.write(file, data) :]


def _write(path: str, data: bytes, flag: int) -> None:
    file = _open(path, flag)
    try:
        _put(file, data)
    finally:
        os.close(file)
