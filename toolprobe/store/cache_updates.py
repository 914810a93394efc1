"""Copies the verdicts of stored runs into the cache."""

import sqlite3
from collections.abc import Iterable, Sequence
from contextlib import suppress
from operator import attrgetter
from pathlib import Path
from typing import Any

from toolprobe.errors import ToolprobeError
from toolprobe.store.layout import JOURNAL, age_order, stored_runs
from toolprobe.store.pruned import read_rows
from toolprobe.store.rows import KnownRoute, Planned, RunRows, Verdict, merged_routes
from toolprobe.suite.builtin import TRAFFIC_PREFIX, fingerprint


def catch_up(database: sqlite3.Connection, results: Path, running: Path | None) -> None:
    """Stores each run whose file has a size that the cache has not seen, oldest first."""
    sizes = dict(database.execute("SELECT run, size FROM runs"))
    changed = {
        Path(file): size
        for run, (file, size) in stored_runs(results).items()
        if sizes.get(run) != size and not (running and running.name == run)
    }
    for file in sorted(changed, key=lambda each: (each.name == JOURNAL, age_order(each))):
        with suppress(OSError, ToolprobeError):  # One unreadable run must not hide the rest.
            store_run(database, read_rows(file), changed[file])


def store_run(database: sqlite3.Connection, rows: RunRows, size: int) -> None:
    """Replaces the cache's rows of one run. `size` is that of the file that they came from."""
    run, verdicts = rows.run, rows.verdicts
    if any(each.probe.startswith(TRAFFIC_PREFIX) for each in rows.probes):
        _make_private(database)
    derived = {
        "size": size,
        "judged_at": max((verdict.at for verdict in verdicts), default=run.started),
        "probe_list": fingerprint([each[1:] for each in rows.probes]),
    }
    # A renamed or copied run has been stored before, and must not count twice.
    key = ("base_url", "route", "dialect", "stream", "reasoning", "at", "probe")
    same = " AND ".join(f"{column} = ?" for column in key)
    with database:
        database.execute("BEGIN IMMEDIATE")
        database.execute("DELETE FROM verdicts WHERE run = ?", [run.run])
        database.executemany(
            f"DELETE FROM verdicts INDEXED BY verdicts_by_route WHERE {same}",
            map(attrgetter(*key), verdicts),
        )
        _insert(database, "verdicts", Verdict._fields, verdicts)
        _insert(database, "probes", Planned._fields, rows.probes)
        _insert(database, "runs", [*run._fields, *derived], [[*run, *derived.values()]])
        routes = merged_routes(known_routes(database, run.base_url), rows.routes)
        _insert(database, "routes", KnownRoute._fields, routes)


def _make_private(database: sqlite3.Connection) -> None:
    """Lets only the user read the file, since a verdict may quote their conversation."""
    _, _, file = database.execute("PRAGMA database_list").fetchone()
    if file:
        with suppress(PermissionError):  # The file belongs to another user.
            Path(file).chmod(0o600)


def known_routes(database: sqlite3.Connection, base_url: str) -> list[KnownRoute]:
    """Returns every route that a run at this server has selected."""
    query = f"SELECT {', '.join(KnownRoute._fields)} FROM routes WHERE base_url = ?"
    return list(map(KnownRoute._make, database.execute(query, [base_url])))


def _insert(
    database: sqlite3.Connection, table: str, columns: Sequence[str], rows: Iterable[Sequence[Any]]
) -> None:
    names, marks = ", ".join(columns), ", ".join("?" * len(columns))
    database.executemany(f"INSERT OR REPLACE INTO {table} ({names}) VALUES ({marks})", rows)
