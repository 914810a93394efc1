"""The capability cache: each conclusive verdict of each stored run, in SQLite.

It is derived from the journals, and catches up with them whenever it is opened. So a run that
crashed still counts, and a cache that is lost or corrupt is rebuilt.
"""

import json
import sqlite3
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, Any

from toolprobe.errors import ToolprobeError
from toolprobe.services.urls import masked
from toolprobe.store.layout import JOURNAL, NewerFormatError, run_folders
from toolprobe.store.mode import Mode
from toolprobe.store.rows import KnownRoute, Planned, Verdict, routes_of, verdicts_of
from toolprobe.suite.builtin import TRAFFIC_PREFIX, digests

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
]
_NEWEST_FIRST = "(SELECT max(at) FROM verdicts WHERE verdicts.run = runs.run) DESC, runs.run DESC"
"""Orders runs by their verdicts' times, because a renamed run's name says nothing of its age."""
_RUN_COLUMNS = ("run", "size", "base_url", "service", "simulated", "origin")


class Cache:
    def __init__(self, database: sqlite3.Connection) -> None:
        self._db = database

    def verdicts(
        self, base_url: str, mode: Mode | None = None, probe: str | None = None
    ) -> Iterator[Verdict]:
        """Returns the matching verdicts, oldest first."""
        wanted = {"base_url": masked(base_url)} | (vars(mode) if mode else {})
        wanted |= {"probe": probe} if probe else {}
        where = " AND ".join(f"{column} IS :{column}" for column in wanted)
        query = f"SELECT {', '.join(Verdict._fields)} FROM verdicts WHERE {where} ORDER BY at"
        return map(Verdict._make, self._db.execute(query, wanted))

    def recent(self, base_url: str, route: str, mode: Mode, since: float) -> Iterator[Verdict]:
        """Yields a route's verdicts back to a time, newest first, and reads no older ones.

        They have the mode's dialect, streaming and reasoning, and any temperature or extra body.
        """
        query = f"""SELECT {", ".join(Verdict._fields)} FROM verdicts INDEXED BY verdicts_by_route
            WHERE base_url = :base_url AND route = :route AND at >= :since AND (
                dialect = :dialect AND stream = :stream AND reasoning = :reasoning
                OR probe GLOB '{TRAFFIC_PREFIX}*'  -- A logged request carries its own mode.
            ) ORDER BY at DESC"""
        wanted = {"base_url": base_url, "route": route, "since": since} | vars(mode)
        return map(Verdict._make, self._db.execute(query, wanted))

    def routes(self, base_url: str) -> list[KnownRoute]:
        """Returns every route that a run at this server has selected."""
        query = f"SELECT {', '.join(KnownRoute._fields)} FROM routes WHERE base_url = ?"
        return list(map(KnownRoute._make, self._db.execute(query, [base_url])))

    def latest_server(self, base_url: str | None) -> tuple[str, str] | None:
        """Returns the base URL and service of the latest run there, or of the latest real run."""
        where = "base_url = :url" if base_url else "NOT simulated"
        query = f"SELECT base_url, service FROM runs WHERE {where} ORDER BY {_NEWEST_FIRST}"
        row: tuple[str, str] | None = self._db.execute(query, {"url": base_url}).fetchone()
        return row

    def planned(self, base_url: str) -> list[Planned]:
        """Returns the probes of every run at this server, newest run first."""
        query = "SELECT run, probe, digest, stage, gating FROM probes JOIN runs USING (run)"
        query += f" WHERE base_url = ? ORDER BY {_NEWEST_FIRST}, probes.rowid"
        return list(map(Planned._make, self._db.execute(query, [base_url])))

    def has_probe(self, base_url: str, prefix: str) -> bool:
        """Returns whether this server has a verdict on any probe whose id has this prefix."""
        query = "SELECT 1 FROM verdicts WHERE base_url = ? AND probe BETWEEN ? AND ?"
        return bool(self._db.execute(query, [base_url, prefix, f"{prefix}\U0010ffff"]).fetchone())

    def origin(self, run: str) -> list[str]:
        """Returns the arguments that loaded a run's suite."""
        (origin,) = self._db.execute("SELECT origin FROM runs WHERE run = ?", [run]).fetchone()
        return list(json.loads(origin))

    def store(self, journal: "Journal", size: int) -> None:
        plan, run = journal.plan, journal.folder.name
        server, digest = plan.connection, digests(plan.suite.written())
        sendable = [probe for probe in plan.suite.probes if not (probe.logged and probe.skip)]
        probes = [(run, p.id, digest[p.id], p.stage, p.gating is True) for p in sendable]
        row = (
            run,
            size,
            masked(server.base_url),
            server.service,
            server.demo,
            json.dumps(plan.origin),
        )
        if any(probe.logged for probe in plan.suite.probes):
            self._make_private()
        with self._db:
            self._db.execute("BEGIN IMMEDIATE")
            self._db.execute("DELETE FROM verdicts WHERE run = ?", [run])
            # A renamed or copied run has been stored before, and must not count twice.
            verdicts = list(verdicts_of(journal))
            same = "DELETE FROM verdicts WHERE base_url = ? AND route = ? AND probe = ? AND at = ?"
            self._db.executemany(same, [(v.base_url, v.route, v.probe, v.at) for v in verdicts])
            self._insert("verdicts", Verdict._fields, verdicts)
            self._insert("probes", Planned._fields, probes)
            self._insert("runs", _RUN_COLUMNS, [row])
            self._insert("routes", KnownRoute._fields, self._merged_routes(journal))

    def _make_private(self) -> None:
        """Lets only the user read the file, since a verdict may quote their conversation."""
        _, _, file = self._db.execute("PRAGMA database_list").fetchone()
        if file:
            with suppress(PermissionError):  # The file belongs to another user.
                Path(file).chmod(0o600)

    def _merged_routes(self, journal: "Journal") -> list[KnownRoute]:
        """Returns the newer facts about each of a run's routes. Runs may arrive in any order."""
        base_url = masked(journal.plan.connection.base_url)
        stored = {known.route: known for known in self.routes(base_url)}
        merged = []
        for new in routes_of(journal):
            old = stored.get(new.route, new)
            newer = new if new.seen_at >= old.seen_at else old
            merged.append(newer._replace(had_tools_at=max(old.had_tools_at, new.had_tools_at)))
        return merged

    def _insert(self, table: str, columns: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
        names, marks = ", ".join(columns), ", ".join("?" * len(columns))
        self._db.executemany(f"INSERT OR REPLACE INTO {table} ({names}) VALUES ({marks})", rows)

    def catch_up(self, results: Path, running: Path | None) -> None:
        sizes = dict(self._db.execute("SELECT run, size FROM runs"))
        for folder in run_folders(results):
            with suppress(OSError, ToolprobeError):  # one unreadable run must not hide the rest
                size = (folder / JOURNAL).stat().st_size
                if folder != running and sizes.get(folder.name) != size:
                    from toolprobe.store.journal import read_journal  # slow, and seldom needed

                    self.store(read_journal(folder), size)


@contextmanager
def open_cache(results: Path, running: Path | None = None) -> Iterator[Cache]:
    """Opens the cache and adds any new runs, except `running`, which the caller will store."""
    path = results / "cache.sqlite"
    with closing(_open(path, results, running)) as database:
        try:
            yield Cache(database)
        except sqlite3.Error as error:
            raise ToolprobeError(
                f"Cannot use {path}: {error}. Delete it, and it is rebuilt from the stored runs."
            ) from None


def _open(path: Path, results: Path, running: Path | None) -> sqlite3.Connection:
    """Opens the file, replacing it if it is damaged. Uses memory if it cannot be written."""
    if path.exists() or (results / "runs").is_dir():
        for _ in range(2):
            try:
                return _connect(path, results, running)
            except sqlite3.DatabaseError as error:
                kind = getattr(error, "sqlite_errorname", "CORRUPT")
                if not kind.endswith(("CORRUPT", "NOTADB", "_ERROR")):
                    break
                with suppress(OSError):
                    path.replace(path.with_suffix(".damaged"))
    return _connect(":memory:", results, running)


def _connect(path: Path | str, results: Path, running: Path | None) -> sqlite3.Connection:
    database = sqlite3.connect(path, timeout=30, isolation_level=None)
    try:
        if _version(database) != len(_MIGRATIONS):
            database.create_function("masked", 1, masked)
            with database:
                database.execute("BEGIN IMMEDIATE")
                if (version := _version(database)) > len(_MIGRATIONS):
                    raise NewerFormatError(path, version, len(_MIGRATIONS))
                for statement in chain(*_MIGRATIONS[version:]):
                    database.execute(statement)
                database.execute(f"PRAGMA user_version = {len(_MIGRATIONS)}")
        # Reading every page finds damage now, while a rebuild is still easy.
        if database.execute("PRAGMA quick_check(1)").fetchone() != ("ok",):
            raise sqlite3.DatabaseError("the file fails SQLite's own check")
        Cache(database).catch_up(results, running)
    except BaseException:
        database.close()
        raise
    return database


def _version(database: sqlite3.Connection) -> int:
    return int(database.execute("PRAGMA user_version").fetchone()[0])
