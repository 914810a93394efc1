"""The capability cache: each conclusive verdict of each stored run, in SQLite.

It is derived from the journals and from the records of pruned runs, and catches up with them
whenever it is opened. So a run that crashed still counts, and a cache that is lost or corrupt is
rebuilt. Everyday lookups go through an index, so they do not slow down as runs accumulate.
"""

import json
import sqlite3
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from itertools import chain
from operator import attrgetter
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

from toolprobe.errors import ToolprobeError
from toolprobe.services.urls import masked
from toolprobe.store.layout import JOURNAL, NewerFormatError, age_order, stored_runs
from toolprobe.store.mode import Mode
from toolprobe.store.pruned import read_rows
from toolprobe.store.rows import (
    KnownRoute,
    Planned,
    RunRows,
    StoredRun,
    Verdict,
    merged_routes,
    rows_of,
)
from toolprobe.suite.builtin import TRAFFIC_PREFIX, fingerprint

if TYPE_CHECKING:
    from toolprobe.store.journal import Journal

# The cache's schema version is the number of these steps that it has had. Only append to them.
_MIGRATIONS = [
    (
        """CREATE TABLE runs (
            run TEXT PRIMARY KEY, size INTEGER, base_url TEXT, service TEXT, simulated INTEGER,
            origin TEXT)""",
        """CREATE TABLE verdicts (
            base_url TEXT, route TEXT, model TEXT, provider TEXT, dialect TEXT, stream INTEGER,
            reasoning TEXT, probe TEXT, digest TEXT, gating INTEGER, outcome TEXT, cause TEXT,
            detail TEXT, trials INTEGER, passed INTEGER, at REAL, run TEXT, price REAL,
            siblings TEXT, PRIMARY KEY (run, route, probe))""",
        """CREATE TABLE probes (
            run TEXT, probe TEXT, digest TEXT, stage INTEGER, gating INTEGER,
            PRIMARY KEY (run, probe))""",
        "CREATE INDEX verdicts_by_probe ON verdicts (base_url, probe, at)",
    ),
    (
        "ALTER TABLE verdicts ADD first_try INTEGER",
        "ALTER TABLE verdicts ADD help TEXT",
        "ALTER TABLE verdicts ADD settings TEXT",
        "ALTER TABLE verdicts ADD requests INTEGER",
        "ALTER TABLE verdicts ADD seconds REAL",
        "UPDATE verdicts SET first_try = passed",
        "CREATE INDEX verdicts_by_route ON verdicts (base_url, route, at)",
        """CREATE TABLE routes (
            base_url TEXT, route TEXT, model TEXT, provider TEXT, price REAL, siblings TEXT,
            context INTEGER, tier TEXT, expires TEXT, lists_tools INTEGER, seen_at REAL,
            had_tools_at REAL, PRIMARY KEY (base_url, route))""",
        # A `seen_at` of 0 lets any run that is still stored replace these partial facts.
        """INSERT INTO routes
            SELECT base_url, route, model, provider, price, siblings, NULL, '', '', 1, 0, max(at)
            FROM verdicts GROUP BY base_url, route""",
        # The runs that are still stored are read again, to fill the new columns.
        "UPDATE runs SET size = NULL",
    ),
    (
        "ALTER TABLE verdicts ADD temperature REAL",
        "ALTER TABLE verdicts ADD extra_body TEXT NOT NULL DEFAULT ''",
    ),
    # The first release stored a base URL with its secrets, and lookups use the masked one.
    tuple(
        f"UPDATE OR REPLACE {table} SET base_url = masked(base_url)"
        for table in ("runs", "verdicts", "routes")
    ),
    (
        "ALTER TABLE runs ADD started REAL",
        # The time of a run's last verdict, or else of its start. A renamed run's name has no date.
        "ALTER TABLE runs ADD judged_at REAL",
        # Runs with the same probes have the same fingerprint here, so only one of them is read.
        "ALTER TABLE runs ADD probe_list TEXT",
        """UPDATE runs SET
            (started, judged_at) = (SELECT min(at), max(at) FROM verdicts WHERE run = runs.run),
            probe_list = (SELECT fingerprint(group_concat(probe || digest || stage || gating))
                FROM probes WHERE run = runs.run)""",
        "UPDATE runs SET size = NULL WHERE started IS NULL",
        "DROP INDEX verdicts_by_probe",
        """CREATE INDEX verdicts_by_probe ON verdicts (
            base_url, probe, digest, dialect, stream, reasoning, temperature, extra_body, route, at
        )""",
        "DROP INDEX verdicts_by_route",
        """CREATE INDEX verdicts_by_route ON verdicts (
            base_url, route, dialect, stream, reasoning, at)""",
        f"""CREATE INDEX verdicts_on_traffic ON verdicts (base_url, route, at)
            WHERE probe GLOB '{TRAFFIC_PREFIX}*'""",
    ),
    (
        "ALTER TABLE routes ADD provider_name TEXT",
        "ALTER TABLE routes ADD output_price REAL",
        "ALTER TABLE routes ADD quantization TEXT",
        "ALTER TABLE routes ADD zdr INTEGER",
        "UPDATE runs SET size = NULL",
    ),
]
_VERDICT = ", ".join(Verdict._fields)
_RESULT = """probe, digest, temperature, extra_body, cause, trials, passed, first_try, requests,
    help, settings"""
_IS_LOGGED = f"probe GLOB '{TRAFFIC_PREFIX}*'"
_NEWEST_FIRST = "judged_at DESC, run DESC"

Result = TypeVar("Result")


class Cache:
    def __init__(self, results: Path, running: Path | None) -> None:
        self.path = results / "cache.sqlite"
        self._running = running
        self._open()

    def verdicts(self, base_url: str, route: str | None = None) -> list[Verdict]:
        """Returns every verdict at a server, or on one of its routes, oldest first."""
        where = "base_url = :url" + (" AND route = :route" if route else "")
        query = f"SELECT {_VERDICT} FROM verdicts WHERE {where} ORDER BY at"
        return self._verdicts(query, {"url": masked(base_url), "route": route})

    def latest(
        self, base_url: str, mode: Mode, probe: str, digest: str, except_run: str
    ) -> list[Verdict]:
        """Returns each route's newest verdict on a probe's content, and reads no older ones."""
        wanted = {"base_url": masked(base_url), "probe": probe, "digest": digest} | vars(mode)
        where = " AND ".join(f"{column} IS :{column}" for column in wanted)
        query = f"""SELECT {_VERDICT} FROM verdicts WHERE rowid IN (
            SELECT (
                SELECT rowid FROM verdicts INDEXED BY verdicts_by_probe
                WHERE {where} AND route = routes.route AND run != :run ORDER BY at DESC LIMIT 1
            ) FROM routes WHERE base_url = :base_url)"""
        return self._verdicts(query, wanted | {"run": except_run})

    def recent(
        self, base_url: str, route: str, mode: Mode, since: float, limit: int = -1
    ) -> list[Verdict]:
        """Returns a route's verdicts back to a time, newest first, and reads no older ones.

        They have the mode's dialect, streaming and reasoning, and any temperature or extra body.
        A logged request carries its own mode, so its verdicts are always included.
        Nightly runs mostly repeat a result, and reading whole rows is slow. So the repeats of a
        result are returned as copies of the newest one, with their mean `seconds`.
        """
        where = "base_url = :base_url AND route = :route AND at >= :since"
        select = f"SELECT rowid AS id, at, seconds, {_RESULT} FROM verdicts INDEXED BY"
        query = f"""SELECT repeats, mean, {_VERDICT} FROM (
            SELECT id, max(at), count(*) AS repeats, avg(seconds) AS mean FROM (
                {select} verdicts_by_route WHERE {where} AND NOT {_IS_LOGGED}
                    AND dialect = :dialect AND stream = :stream AND reasoning = :reasoning
                UNION ALL {select} verdicts_on_traffic WHERE {where} AND {_IS_LOGGED}
                ORDER BY at DESC LIMIT :limit
            ) GROUP BY {_RESULT}
        ) CROSS JOIN verdicts ON verdicts.rowid = id ORDER BY at DESC"""
        wanted = {"base_url": base_url, "route": route, "since": since, "limit": limit}
        verdicts = []
        for repeats, mean, *row in self._select(query, wanted | vars(mode)):
            verdicts += [Verdict._make(row)._replace(seconds=mean)] * repeats
        return verdicts

    def routes(self, base_url: str) -> list[KnownRoute]:
        """Returns every route that a run at this server has selected."""
        return self._repairing(lambda: _routes(self._db, base_url))

    def runs(self) -> list[StoredRun]:
        """Returns every run that the cache has seen, oldest first."""
        query = f"SELECT {', '.join(StoredRun._fields)} FROM runs WHERE started IS NOT NULL"
        return list(map(StoredRun._make, self._select(f"{query} ORDER BY started, run", [])))

    def latest_server(self, base_url: str | None) -> tuple[str, str] | None:
        """Returns the base URL and service of the latest run there, or of the latest real run."""
        where = "base_url = :url" if base_url else "NOT simulated"
        query = f"SELECT base_url, service FROM runs WHERE {where} ORDER BY {_NEWEST_FIRST} LIMIT 1"
        return next(iter(self._select(query, {"url": base_url})), None)

    def planned(self, base_url: str) -> list[Planned]:
        """Returns the probes of the runs at this server, newest run first.

        Of the runs that had the same arguments and the same probes, only the newest is included.
        """
        query = f"""SELECT run, probe, digest, stage, gating FROM (
            SELECT run, max(ifnull(judged_at, 0)) AS judged_at FROM runs WHERE base_url = ?
            GROUP BY origin, probe_list
        ) CROSS JOIN probes USING (run) ORDER BY {_NEWEST_FIRST}, probes.rowid"""
        return list(map(Planned._make, self._select(query, [base_url])))

    def has_probe(self, base_url: str, prefix: str) -> bool:
        """Returns whether this server has a verdict on any probe whose id has this prefix."""
        query = "SELECT 1 FROM verdicts WHERE base_url = ? AND probe BETWEEN ? AND ? LIMIT 1"
        return bool(self._select(query, [base_url, prefix, f"{prefix}\U0010ffff"]))

    def origin(self, run: str) -> list[str]:
        """Returns the arguments that loaded a run's suite."""
        found = self._select("SELECT origin FROM runs WHERE run = ?", [run])
        return list(json.loads(found[0][0])) if found else []

    def store(self, journal: "Journal", size: int) -> None:
        rows = rows_of(journal)
        self._repairing(lambda: _store(self._db, rows, size))

    def close(self) -> None:
        self._db.close()

    def _verdicts(self, query: str, values: Any) -> list[Verdict]:
        return list(map(Verdict._make, self._select(query, values)))

    def _select(self, query: str, values: Any) -> list[Any]:
        return self._repairing(lambda: self._db.execute(query, values).fetchall())

    def _repairing(self, action: Callable[[], Result]) -> Result:
        """Does the action. If it meets a damaged page, rebuilds the cache and does it again."""
        try:
            return action()
        except sqlite3.DatabaseError as error:
            if not _is_damage(error):
                raise
        self._db.close()
        self._set_aside()
        self._open()
        return action()

    def _open(self) -> None:
        """Opens the file, replacing it if it is damaged. Uses memory if it cannot be written."""
        results = self.path.parent
        if self.path.exists() or (results / "runs").is_dir() or (results / "pruned").is_dir():
            for _ in range(2):
                try:
                    self._db = _connect(self.path, results, self._running)
                    return
                except sqlite3.DatabaseError as error:
                    if not _is_damage(error):
                        break
                    self._set_aside()
        self._db = _connect(":memory:", results, self._running)

    def _set_aside(self) -> None:
        with suppress(OSError):
            self.path.replace(self.path.with_suffix(".damaged"))


@contextmanager
def open_cache(results: Path, running: Path | None = None) -> Iterator[Cache]:
    """Opens the cache and adds any new runs, except `running`, which the caller will store."""
    with closing(Cache(results, running)) as cache:
        try:
            yield cache
        except sqlite3.Error as error:
            raise ToolprobeError(
                f"Cannot use {cache.path}: {error}."
                " Delete it, and it is rebuilt from the stored runs."
            ) from None


def _is_damage(error: sqlite3.DatabaseError) -> bool:
    return getattr(error, "sqlite_errorname", "CORRUPT").endswith(("CORRUPT", "NOTADB", "_ERROR"))


def _connect(path: Path | str, results: Path, running: Path | None) -> sqlite3.Connection:
    database = sqlite3.connect(path, timeout=30, isolation_level=None)
    try:
        database.execute("PRAGMA cell_size_check = ON")  # Each page is checked as it is read.
        database.execute("PRAGMA secure_delete = ON")  # A deleted row may quote a conversation.
        if _version(database) != len(_MIGRATIONS):
            database.create_function("masked", 1, masked)
            database.create_function("fingerprint", 1, fingerprint)
            with database:
                database.execute("BEGIN IMMEDIATE")
                if (version := _version(database)) > len(_MIGRATIONS):
                    raise NewerFormatError(path, version, len(_MIGRATIONS))
                for statement in chain(*_MIGRATIONS[version:]):
                    database.execute(statement)
                database.execute(f"PRAGMA user_version = {len(_MIGRATIONS)}")
        _catch_up(database, results, running)
    except BaseException:
        database.close()
        raise
    return database


def _catch_up(database: sqlite3.Connection, results: Path, running: Path | None) -> None:
    """Stores each run whose file has a size that the cache has not seen, oldest first."""
    sizes = dict(database.execute("SELECT run, size FROM runs"))
    changed = {
        Path(file): size
        for run, (file, size) in stored_runs(results).items()
        if sizes.get(run) != size and not (running and running.name == run)
    }
    for file in sorted(changed, key=lambda each: (each.name == JOURNAL, age_order(each))):
        with suppress(OSError, ToolprobeError):  # One unreadable run must not hide the rest.
            _store(database, read_rows(file), changed[file])


def _store(database: sqlite3.Connection, rows: RunRows, size: int) -> None:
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
        routes = merged_routes(_routes(database, run.base_url), rows.routes)
        _insert(database, "routes", KnownRoute._fields, routes)


def _make_private(database: sqlite3.Connection) -> None:
    """Lets only the user read the file, since a verdict may quote their conversation."""
    _, _, file = database.execute("PRAGMA database_list").fetchone()
    if file:
        with suppress(PermissionError):  # The file belongs to another user.
            Path(file).chmod(0o600)


def _routes(database: sqlite3.Connection, base_url: str) -> list[KnownRoute]:
    query = f"SELECT {', '.join(KnownRoute._fields)} FROM routes WHERE base_url = ?"
    return list(map(KnownRoute._make, database.execute(query, [base_url])))


def _insert(
    database: sqlite3.Connection, table: str, columns: Sequence[str], rows: Iterable[Sequence[Any]]
) -> None:
    names, marks = ", ".join(columns), ", ".join("?" * len(columns))
    database.executemany(f"INSERT OR REPLACE INTO {table} ({names}) VALUES ({marks})", rows)


def _version(database: sqlite3.Connection) -> int:
    return int(database.execute("PRAGMA user_version").fetchone()[0])
