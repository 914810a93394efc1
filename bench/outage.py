"""Runs a sweep whose connections all break for a while, part of the way through."""

import json
import os
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

from bench.serve import catalogue
from tests.support.server import Reset, SeenRequest, Server

ROUTES, CAP = 200, 1.0
OUTAGE_SECONDS, REQUESTS_BEFORE_OUTAGE = 15, 600


class Network:
    """Resets the connection of every request during the outage, and counts those requests."""

    def __init__(self) -> None:
        self.requests = self.broken = 0
        self._down_until = 0.0

    def __call__(self, seen: SeenRequest) -> Reset | None:
        self.requests += seen.method == "POST"
        if self.requests == REQUESTS_BEFORE_OUTAGE and not self._down_until:
            self._down_until = time.monotonic() + OUTAGE_SECONDS
        is_down = time.monotonic() < self._down_until
        self.broken += is_down
        return Reset() if is_down else None


def sweep_with_outage(results: Path) -> tuple[float, str]:
    """Returns the dollars that counted against the cap, and a description of the sweep."""
    network = Network()
    with Server(catalogue(ROUTES), 0.05, network, remember=False) as server:
        command = [sys.executable, "-m", "toolprobe", "run", "--all", "--json"]
        command += ["--max-cost", str(CAP), "--results", str(results)]
        command += ["--base-url", server.url, "--service", "openrouter"]
        env = os.environ | {"OPENROUTER_API_KEY": "sk-or-v1-benchmark"}
        ran = subprocess.run(command, env=env, capture_output=True, text=True, check=False)
    if ran.returncode:
        raise SystemExit(f"The sweep with an outage did not finish:\n{ran.stderr}")
    billed, held = server.service.billed, json.loads(ran.stdout)["unconfirmed_usd"]
    broken = f"${held:.2f} held for {network.broken} broken requests"
    return billed + held, f"all {ROUTES} routes passed; ${billed:.2f} billed, {broken}"


if __name__ == "__main__":
    with TemporaryDirectory() as scratch:
        print(sweep_with_outage(Path(scratch))[1])
