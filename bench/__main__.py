"""Measures a sweep in both layouts against its latency floor and a bare loop.

Without --quick, it goes on to the disk, start-up, shrinking, an outage and scaling.
"""

import os
import shutil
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
LAYOUTS = ("packed", "files")
CONFORMANCE_ROUTES = 50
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


def sweep(url: str, results: Path, layout: str = "files", suite: str = "smoke") -> Cost:
    where = ["--base-url", url, "--service", "openrouter", "--results", results]
    limits = ["--max-cost", 1000, "--concurrency", CONCURRENCY]
    return measure(TOOLPROBE, "run", suite, "--all", "--artifacts", layout, *limits, *where)


def show(name: str, figure: float, target: float | None, working: str) -> None:
    verdict = "" if target is None else f"{'<=' if figure <= target else 'MISSES'} {target:g}"
    print(f"{name:<34}{figure:7.2f}  {verdict:<11}{working}", flush=True)


def against_the_floor(folder: Path, rounds: int) -> None:
    """Shows the median of each figure, because CPU time varies a lot between rounds."""
    samples: list[list[Cost]] = []
    with serving(ROUTES, LATENCY) as url:
        for _ in range(rounds):
            shutil.rmtree(folder, ignore_errors=True)
            sample = [sweep(url, folder / layout, layout) for layout in LAYOUTS]
            bodies = [file.read_bytes() for file in (folder / "files").rglob("*-request.json")]
            (replay := folder / "requests.jsonl").write_bytes(b"\n".join(bodies))
            loop = [sys.executable, "-m", "bench.bare", f"{url}/chat/completions"]
            samples.append([*sample, measure(*loop, replay, CONCURRENCY)])
    *medians, bare = (
        Cost(*map(statistics.median, zip(*each, strict=True)))
        for each in zip(*samples, strict=True)
    )
    costs = dict(zip(LAYOUTS, medians, strict=True))
    floor = len(bodies) * LATENCY / CONCURRENCY
    print(f"{ROUTES} simulated routes, {len(bodies)} requests, concurrency {CONCURRENCY}")
    show("bare loop: wall over the floor", bare.wall / floor, None, f"{bare.wall:.1f} s")
    for layout, ours in costs.items():
        most_wall, most_cpu = (1.15, 1.5) if layout == "packed" else (1.3, 2)
        walls = f"{ours.wall:.1f} s over {floor:.1f} s"
        show(f"{layout}: wall over the floor", ours.wall / floor, most_wall, walls)
        cpus = f"{ours.cpu:.1f} s over {bare.cpu:.1f} s"
        show(f"{layout}: CPU over the bare loop", ours.cpu / bare.cpu, most_cpu, cpus)
        show(f"{layout}: peak memory, MB", ours.megabytes, 150, "")


def disk(folder: Path) -> None:
    """Compares what a conformance sweep leaves in each layout, with the journal and the cache."""
    with serving(CONFORMANCE_ROUTES, 0) as url:
        for layout in LAYOUTS:
            sweep(url, folder / layout, layout, "conformance")
    packed, plain = (
        [path.stat().st_blocks * 512 / 1e6 for path in (folder / layout).rglob("*")]
        for layout in LAYOUTS
    )
    working = f"{len(packed):,} over {len(plain):,}"
    show("Files and folders, packed, %", 100 * len(packed) / len(plain), 20, working)
    working = f"{sum(packed):.1f} MB over {sum(plain):.1f} MB"
    show("Bytes on disk, packed, %", 100 * sum(packed) / sum(plain), 20, working)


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
        against_the_floor(Path(scratch, "sweep"), 1 if "--quick" in sys.argv else 3)
        if "--quick" in sys.argv:
            sys.exit()
        disk(Path(scratch, "disk"))
        start_up(Path(scratch, "sweep", "files"))
        requests, sizes = requests_to_shrink(Path(scratch, "shrink"))
        show("Requests to shrink and fix", requests, 99, sizes)
        spent, working = outage.sweep_with_outage(Path(scratch, "outage"))
        show("Dollars, with an outage", spent, outage.CAP, working)
        scaling(Path(scratch))
