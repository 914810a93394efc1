"""Measures a sweep against its latency floor and a bare loop, then start-up, then scaling."""

import os
import statistics
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

from bench import outage
from bench.shrink import requests_to_shrink

ROUTES, LATENCY, CONCURRENCY = 936, 0.5, 128
TOOLPROBE = Path(sys.executable).with_name("toolprobe")
EMPTY_APP = "import typer; app = typer.Typer(); app.command()(lambda: None); app()"


class Cost(NamedTuple):
    wall: float
    cpu: float
    megabytes: float


def measure(*command: object) -> Cost:
    env = os.environ | {"OPENROUTER_API_KEY": "sk-or-v1-benchmark"}
    quiet = subprocess.DEVNULL
    started = time.monotonic()
    process = subprocess.Popen(list(map(str, command)), env=env, stdout=quiet, stderr=quiet)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise SystemExit(f"Failed: {' '.join(map(str, command))}")
    peak = usage.ru_maxrss / (1e6 if sys.platform == "darwin" else 1e6 / 1024)
    return Cost(time.monotonic() - started, usage.ru_utime + usage.ru_stime, peak)


@contextmanager
def serving(routes: int, latency: float) -> Iterator[str]:
    command = [sys.executable, "-m", "bench.serve", str(routes), str(latency)]
    pipe = subprocess.PIPE
    with subprocess.Popen(command, stdin=pipe, stdout=pipe, text=True) as server:
        assert server.stdout
        yield server.stdout.readline().strip()


def sweep(url: str, results: Path) -> Cost:
    where = ["--base-url", url, "--service", "openrouter", "--results", results]
    limits = ["--max-cost", 1000, "--concurrency", CONCURRENCY]
    return measure(TOOLPROBE, "run", "--all", *limits, *where)


def show(name: str, figure: float, target: float | None, working: str) -> None:
    verdict = "" if target is None else f"{'<=' if figure <= target else 'MISSES'} {target:g}"
    print(f"{name:<34}{figure:7.2f}  {verdict:<11}{working}", flush=True)


def against_the_floor(results: Path) -> None:
    with serving(ROUTES, LATENCY) as url:
        ours = sweep(url, results)
        bodies = [file.read_bytes() for file in results.rglob("*-request.json")]
        (replay := results / "requests.jsonl").write_bytes(b"\n".join(bodies))
        url += "/chat/completions"
        bare = measure(sys.executable, "-m", "bench.bare", url, replay, CONCURRENCY)
    floor = len(bodies) * LATENCY / CONCURRENCY
    print(f"{ROUTES} simulated routes, {len(bodies)} requests, concurrency {CONCURRENCY}")
    walls = f"{ours.wall:.1f} s over {floor:.1f} s; the bare loop took {bare.wall:.1f} s"
    show("Wall time over the floor", ours.wall / floor, 1.3, walls)
    show(
        "CPU over the bare loop", ours.cpu / bare.cpu, 2, f"{ours.cpu:.1f} s over {bare.cpu:.1f} s"
    )
    show("Peak memory, MB", ours.megabytes, 150, "")


def start_up(results: Path) -> None:
    commands = [
        [sys.executable, "-c", EMPTY_APP, "--help"],
        [TOOLPROBE, "--help"],
        [sys.executable, "-c", EMPTY_APP],
        [TOOLPROBE, "pick", "--results", results],
    ]
    rounds = [[measure(*command).wall for command in commands] for _ in range(15)]
    empty_help, our_help, empty, pick = map(statistics.median, zip(*rounds, strict=True))
    for name, ours, theirs, target in (
        ("--help", our_help, empty_help, 1.5),
        ("pick", pick, empty, 2.5),
    ):
        working = f"{ours * 1000:.0f} ms over {theirs * 1000:.0f} ms"
        show(f"{name} over an empty typer app", ours / theirs, target, working)


def scaling(folder: Path) -> None:
    costs = []
    for routes in (ROUTES, 10 * ROUTES):
        results = folder / str(routes)
        with serving(routes, 0) as url:
            run = sweep(url, results)
        report = measure(TOOLPROBE, "report", "--format", "html", "--results", results)
        costs.append([1000 * cost.wall / routes for cost in (run, report)])
    for name, small, large in zip(("run", "report"), *costs, strict=True):
        show(f"{name} per route, at 10x", large / small, 1.2, f"{large:.2f} ms over {small:.2f} ms")


if __name__ == "__main__":
    with TemporaryDirectory() as scratch:
        against_the_floor(Path(scratch, "sweep"))
        start_up(Path(scratch, "sweep"))
        requests, sizes = requests_to_shrink(Path(scratch, "shrink"))
        show("Requests to shrink and fix", requests, 99, sizes)
        spent, working = outage.sweep_with_outage(Path(scratch, "outage"))
        show("Dollars, with an outage", spent, outage.CAP, working)
        if "--quick" not in sys.argv:
            scaling(Path(scratch))
