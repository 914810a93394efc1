"""Serves a generated catalogue on loopback until standard input closes: ROUTES LATENCY."""

import sys
from random import Random

from tests.support.server import Server
from toolprobe.demo.routes import Endpoint

PROVIDERS = 70


def catalogue(size: int) -> list[Endpoint]:
    """Like OpenRouter's: a few endpoints for each model, and a few providers with the most."""
    random = Random(0)
    weights = [1 / (rank + 3) for rank in range(PROVIDERS)]
    endpoints: list[Endpoint] = []
    while len(endpoints) < size:
        model = f"maker{len(endpoints) % 40}/model-{len(endpoints)}"
        hosts = random.choices(range(PROVIDERS), weights, k=random.choice([1, 1, 2, 3, 4, 12]))
        endpoints += [Endpoint(model, f"host{h}", price=random.uniform(0.1, 5)) for h in set(hosts)]
    return endpoints[:size]


if __name__ == "__main__":
    with Server(catalogue(int(sys.argv[1])), float(sys.argv[2]), remember=False) as server:
        print(server.url, flush=True)
        sys.stdin.read()
