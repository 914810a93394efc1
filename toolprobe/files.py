"""Reads the files that users hand us, in the encodings that their editors save."""

import codecs
import json
import sys
from pathlib import Path

from toolprobe.errors import ToolprobeError

MEGABYTE = 1_000_000


def read_text(path: str | Path, limit: int = 2 * MEGABYTE, *, whole: bool = True) -> str:
    """Returns the text of a UTF-8, UTF-16 or UTF-32 file, or of standard input for `-`.

    With `whole=False`, the file may be cut off in the middle of a character.
    """
    try:
        if path == "-":
            data = sys.stdin.buffer.read(limit + 1)
        else:
            with Path(path).open("rb") as file:
                data = file.read(limit + 1)
    except OSError as error:
        raise ToolprobeError(f"Cannot read {path}: {error.strerror}.") from None
    if len(data) > limit:
        raise ToolprobeError(f"{path} is larger than the limit of {limit // MEGABYTE} MB.")
    try:
        return codecs.getincrementaldecoder(json.detect_encoding(data))().decode(data, whole)
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise ToolprobeError(
            f"{path}, line {line}: not UTF-8 or UTF-16 text. Save the file as UTF-8."
        ) from None
