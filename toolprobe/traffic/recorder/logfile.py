"""Appends entries to a log that only the user can read."""

import os
from pathlib import Path

from toolprobe.errors import ToolprobeError
from toolprobe.jsondata import Json, encode

_LINE_START = b'{"url"'


class LogFile:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.entries = 0
        """How many entries the file holds, including those of earlier recordings."""
        self._ends_in_mid_line = False
        try:
            if path.is_file():
                self._read_earlier_entries()
                path.chmod(0o600)
            path.parent.mkdir(parents=True, exist_ok=True)
            self._descriptor = os.open(path, os.O_WRONLY | os.O_APPEND | os.O_CREAT, 0o600)
        except OSError as error:
            raise ToolprobeError(
                f"Cannot write to {path}: {error.strerror}. Choose another file with --output."
            ) from None

    def _read_earlier_entries(self) -> None:
        with self.path.open("rb") as file:
            if not _LINE_START.startswith(file.read(len(_LINE_START))):
                raise ToolprobeError(
                    f"{self.path} exists, and is not a log from `record`."
                    " Choose another file with --output."
                )
            file.seek(0)
            for line in file:
                self.entries += line.rstrip().endswith(b"}")
                self._ends_in_mid_line = not line.endswith(b"\n")

    def append(self, entry: Json) -> int:
        """Writes one line, and returns its number among the log's exchanges."""
        data = b"\n" * self._ends_in_mid_line + encode(entry) + b"\n"
        while data:
            data = data[os.write(self._descriptor, data) :]
            self._ends_in_mid_line = bool(data)
        self.entries += 1
        return self.entries

    def close(self) -> None:
        os.close(self._descriptor)
