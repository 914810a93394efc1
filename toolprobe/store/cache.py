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
from typing import TYPE_CHECKING, Any, NamedTuple

from toolprobe.errors import ToolprobeError
from toolprobe.store.layout import JOURNAL, NewerFormatError, run_folders
from toolprobe.store.mode import Mode
from toolprobe.suite.builtin import digests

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
    )
]
_RUN_COLUMNS = ("run", "size", "base_url", "service", "simulated", "origin")


class Verdict(NamedTuple):
    base_url: str
    route: str
    model: str
    provider: str | None
    dialect: str
    stream: bool
    reasoning: str
    probe: str
    digest: str
    gating: bool
    outcome: str
    cause: str | None
    detail: str
    trials: int
    passed: int
    at: float
    run: str
    price: float | None
    """Dollars per million prompt tokens plus per million output tokens."""
    siblings: str
    """A JSON list of the tags that this route's tag also matches."""


class Planned(NamedTuple):
    """A probe as one run held it, whether or not that run reached a verdict on it."""

    run: str
    probe: str
    digest: str
    stage: int
    gating: bool


class Cache:
    def __init__(self, database: sqlite3.Connection) -> None:
        self._db = database

    def verdicts(
        self, base_url: str, mode: Mode | None = None, probe: str | None = None
    ) -> Iterator[Verdict]:
        """Returns the matching verdicts, oldest first."""
        wanted = {"base_url": base_url} | (vars(mode) if mode else {})
        wanted |= {"probe": probe} if probe else {}
        where = " AND ".join(f"{column} = :{column}" for column in wanted)
        query = f"SELECT {', '.join(Verdict._fields)} FROM verdicts WHERE {where} ORDER BY at"
        return map(Verdict._make, self._db.execute(query, wanted))

    def latest_server(self, base_url: str | None) -> tuple[str, str] | None:
        """Returns the base URL and service of the latest run there, or of the latest real run."""
        where = "base_url = :url" if base_url else "NOT simulated"
        query = f"SELECT base_url, service FROM runs WHERE {where} ORDER BY run DESC"
        row: tuple[str, str] | None = self._db.execute(query, {"url": base_url}).fetchone()
        return row

    def planned(self, base_url: str) -> list[Planned]:
        """Returns the probes of every run at this server, newest run first."""
        query = "SELECT run, probe, digest, stage, gating FROM probes JOIN runs USING (run)"
        query += " WHERE base_url = ? ORDER BY run DESC, probes.rowid"
        return list(map(Planned._make, self._db.execute(query, [base_url])))

    def origin(self, run: str) -> list[str]:
        """Returns the arguments that loaded a run's suite."""
        (origin,) = self._db.execute("SELECT origin FROM runs WHERE run = ?", [run]).fetchone()
        return list(json.loads(origin))

    def store(self, journal: "Journal", size: int) -> None:
        plan, run = journal.plan, journal.folder.name
        server, digest = plan.connection, digests(plan.suite.written())
        probes = [(run, p.id, digest[p.id], p.stage, p.gating is True) for p in plan.suite.probes]
        row = run, size, server.base_url, server.service, server.demo, json.dumps(plan.origin)
        with self._db:
            self._db.execute("BEGIN IMMEDIATE")
            self._db.execute("DELETE FROM verdicts WHERE run = ?", [run])
            self._insert("verdicts", Verdict._fields, verdicts_of(journal))
            self._insert("probes", Planned._fields, probes)
            self._insert("runs", _RUN_COLUMNS, [row])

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


def verdicts_of(journal: "Journal") -> Iterator[Verdict]:
    plan = journal.plan
    digest = digests(plan.suite.written())
    for route in plan.routes:
        prices = route.prices
        for probe in plan.suite.probes:
            every = journal.trials.get((route.id, probe.id), [])
            if not (trials := [trial for trial in every if trial.outcome in ("pass", "fail")]):
                continue
            deciding = min(trials, key=lambda trial: trial.outcome == "pass")
            yield Verdict(
                base_url=plan.connection.base_url,
                route=route.id,
                model=route.model,
                provider=route.provider,
                **vars(plan.mode),
                probe=probe.id,
                digest=digest[probe.id],
                gating=probe.gating is True,
                outcome=deciding.outcome,
                cause=deciding.cause and str(deciding.cause),
                detail=deciding.detail,
                trials=len(trials),
                passed=sum(trial.outcome == "pass" for trial in trials),
                at=trials[-1].at,
                run=journal.folder.name,
                price=round((prices.prompt + prices.output) * 1e6, 9) if prices else None,
                siblings=json.dumps(route.siblings),
            )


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
