"""The least that sending a sweep's requests can cost, one client to a worker: URL FILE WORKERS."""

import asyncio
import sys
from collections.abc import Iterator
from pathlib import Path

import httpx


async def main(url: str, bodies: Iterator[bytes], workers: int) -> None:
    tls = httpx.create_ssl_context()

    async def work() -> None:
        async with httpx.AsyncClient(verify=tls, timeout=60, trust_env=False) as client:
            for body in bodies:
                (await client.post(url, content=body)).raise_for_status().json()

    await asyncio.gather(*(work() for _ in range(workers)))


if __name__ == "__main__":
    with Path(sys.argv[2]).open("rb") as lines:
        asyncio.run(main(sys.argv[1], lines, int(sys.argv[3])))
