"""Writes files on a thread of its own, in order, so that a slow disk stalls no request."""

import os
from pathlib import Path
from queue import SimpleQueue
from threading import Thread

from toolprobe.errors import ToolprobeError

_CREATE = os.O_WRONLY | os.O_CREAT | getattr(os, "O_BINARY", 0)


class Writer:
    """After a write fails, no later one is tried, so the journal never cites a missing file."""

    def __init__(self) -> None:
        self.error: ToolprobeError | None = None
        self._queue: SimpleQueue[tuple[str, bytes, int] | None] = SimpleQueue()
        self._thread = Thread(target=self._work, daemon=True)
        self._thread.start()

    def write(self, path: str, data: bytes) -> None:
        self._queue.put((path, data, os.O_TRUNC))

    def append(self, path: str, data: bytes) -> None:
        self._queue.put((path, data, os.O_APPEND))

    def close(self) -> None:
        """Waits for every write."""
        self._queue.put(None)
        self._thread.join()

    def _work(self) -> None:
        while (job := self._queue.get()) and not self.error:
            try:
                _write(*job)
            except OSError as error:
                self.error = ToolprobeError(f"Cannot write {job[0]}: {error.strerror}.")


def _write(path: str, data: bytes, flag: int) -> None:
    try:
        file = os.open(path, _CREATE | flag, 0o666)
    except FileNotFoundError:
        Path(path).parent.mkdir(parents=True, exist_ok=True)
        file = os.open(path, _CREATE | flag, 0o666)
    try:
        while data:
            data = data[os.write(file, data) :]
    finally:
        os.close(file)
