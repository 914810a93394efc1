"""Writes and reads a run's pack: one compressed file with a line of JSON for each packed trial.

The file is a series of gzip members. Trials share a member, because they repeat each other, and
the compressor is flushed after each trial, so a member that a crash left open can still be read.
The journal has the offset of each trial's member, so reading one trial never reads the whole file.
"""

import json
import struct
import zlib
from collections.abc import Collection, Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from toolprobe.jsondata import SHAPE_ERRORS
from toolprobe.store.layout import PACK
from toolprobe.store.writer import Writer

_HEADER = b"\x1f\x8b\x08\x08\0\0\0\0\0\xffexchanges.jsonl\0"
"""A gzip header that names the file, which makes it long enough to mark where a member starts."""
_FLUSHED = b"\0\0\xff\xff"
"""The bytes with which the compressor ends each trial."""
_MEMBER_BYTES = 1 << 19
"""A member is closed once it holds this much text."""
_READ_BYTES = 1 << 16


@dataclass(frozen=True)
class PackedTrial:
    folder: str
    """The folder that the trial would have in the plain layout."""
    files: dict[str, str]
    """The text of each file. A byte that is not UTF-8 is kept as a lone surrogate."""
    transcript: list[tuple[str, str]]


class PackWriter:
    def __init__(self, run: Path, writer: Writer) -> None:
        path = run / PACK
        self._path, self._writer = str(path), writer
        self._size = self._member = path.stat().st_size if path.exists() else 0
        self._compressor = zlib.compressobj(wbits=-zlib.MAX_WBITS)
        self._checksum = self._length = 0

    def add(self, trial: PackedTrial) -> int:
        """Appends a trial, and returns the offset of the member that holds it."""
        if self._length >= _MEMBER_BYTES:
            self.close_member()
        line = json.dumps(vars(trial)).encode() + b"\n"
        data = self._compressor.compress(line) + self._compressor.flush(zlib.Z_SYNC_FLUSH)
        self._append(data if self._length else _HEADER + data)
        self._checksum, self._length = zlib.crc32(line, self._checksum), self._length + len(line)
        return self._member

    def close_member(self) -> None:
        if self._length:
            trailer = struct.pack("<II", self._checksum, self._length % 2**32)
            self._append(self._compressor.flush() + trailer)
            self._compressor = zlib.compressobj(wbits=-zlib.MAX_WBITS)
            self._member, self._checksum, self._length = self._size, 0, 0

    def _append(self, data: bytes) -> None:
        self._writer.append(self._path, data)
        self._size += len(data)


def read_member(run: Path, offset: int, folders: Collection[str]) -> Iterator[PackedTrial]:
    """Yields the trials with these folders from one member. A lost or damaged one is left out."""
    # A line starts with its folder, so the other lines need not be parsed.
    wanted = {json.dumps({"folder": folder}).encode()[:-1] for folder in folders}
    for line in _member_text(run / PACK, offset).split(b"\n"):
        if line[: line.find(b', "files": ')] in wanted:
            with suppress(*SHAPE_ERRORS):
                value = json.loads(line)
                transcript = [(who, text) for who, text in value["transcript"]]
                yield PackedTrial(value["folder"], dict(value["files"]), transcript)


def _member_text(path: Path, offset: int) -> bytes:
    """Returns a member's text, or nothing if it is damaged. An unclosed one has no checksum."""
    try:
        with path.open("rb") as file:
            file.seek(offset)
            data = bytearray(file.read(len(_HEADER)))
            while chunk := file.read(_READ_BYTES):
                searched = max(1, len(data) - len(_HEADER))
                data += chunk
                if (end := data.find(_HEADER, searched)) > 0:
                    del data[end:]
                    break
        # A crash may have left part of the next member's header after the last whole trial. Its
        # first byte identifies it, since no compressed block starts with that byte.
        whole = data.rfind(_FLUSHED) + len(_FLUSHED)
        if data.startswith(_HEADER[:1], whole):
            del data[whole:]
        return zlib.decompressobj(wbits=16 + zlib.MAX_WBITS).decompress(data)
    except (FileNotFoundError, zlib.error):
        return b""
