"""Unpacks a compressed reply in small steps, so that a size limit can stop it in time."""

import zlib
from collections.abc import AsyncIterable, AsyncIterator

_STEP = 64 * 1024
_MAX_LAYERS = 16


class TooLargeError(Exception):
    """A body, or one of the layers that it is packed in, is larger than the limit."""


def unpacked(stream: AsyncIterable[bytes], encodings: str, limit: int) -> AsyncIterator[bytes]:
    """Yields the body. After the piece that takes any layer past `limit`, raises TooLargeError.

    toolprobe asks for no compression, so anything but gzip and deflate is left as it is.
    """
    names = [name.strip() for name in encodings.lower().split(",")]
    layers = sum(name in ("gzip", "x-gzip", "deflate") for name in names)
    if layers > _MAX_LAYERS:
        raise TooLargeError
    for _ in range(layers):
        stream = _inflated(_limited(stream, limit))
    return _limited(stream, limit)


async def _limited(stream: AsyncIterable[bytes], room: int) -> AsyncIterator[bytes]:
    async for chunk in stream:
        yield chunk
        if (room := room - len(chunk)) < 0:
            raise TooLargeError


async def _inflated(stream: AsyncIterable[bytes]) -> AsyncIterator[bytes]:
    inflater = None
    async for data in stream:
        while data or inflater:
            if inflater is None:
                # Some servers send deflate without its zlib header.
                has_header = data[0] == 0x1F or data[0] & 0x0F == zlib.DEFLATED
                inflater = zlib.decompressobj(
                    32 + zlib.MAX_WBITS if has_header else -zlib.MAX_WBITS
                )
            piece = inflater.decompress(data, _STEP)
            data = inflater.unconsumed_tail
            if piece:
                yield piece
            if inflater.eof:  # Another gzip member may follow, or padding.
                data, inflater = inflater.unused_data.lstrip(b"\0\r\n"), None
            elif not (piece or data):
                break
