"""The capability cache: each conclusive verdict of each stored run, in SQLite.

It is derived from the journals and from the records of pruned runs, and catches up with them
whenever it is opened. So a run that crashed still counts, and a cache that is lost or corrupt is
rebuilt. Everyday lookups go through an index, so they do not slow down as runs accumulate.
Only the live counts of `record` and `guard` have no other copy.
"""

import json
import sqlite3
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import Any, TypeVar

from toolprobe.dialects.mode import Mode
from toolprobe.errors import ToolprobeError
from toolprobe.services.urls import masked
from toolprobe.store.cache_schema import migrate, same_subject
from toolprobe.store.cache_updates import catch_up, known_routes, store_run
from toolprobe.store.layout import PRUNED, RUNS
from toolprobe.store.rows import KnownRoute, Planned, RunRows, StoredRun, Verdict
from toolprobe.suite.builtin import TRAFFIC_PREFIX

CACHE = "cache.sqlite"
_VERDICT = ", ".join(Verdict._fields)
# Verdicts that agree in these columns are repeats of one result.
_RESULT = """probe, digest, temperature, extra_body, cause, trials, passed, first_try, requests,
    help, settings, text_passes"""
_IS_LOGGED = f"probe GLOB '{TRAFFIC_PREFIX}*'"
_NEWEST_FIRST = "judged_at DESC, run DESC"

Result = TypeVar("Result")


class Cache:
    def __init__(self, results: Path, running: Path | None) -> None:
        self.path = results / CACHE
        self._running = running
        self._open()

    def verdicts(self, base_url: str, route: str) -> list[Verdict]:
        """Returns every verdict on a route, oldest first."""
        query = f"SELECT {_VERDICT} FROM verdicts WHERE base_url = ? AND route = ? ORDER BY at"
        return self._verdicts(query, (masked(base_url), route))

    def changes(self, base_url: str) -> list[tuple[Verdict, Verdict]]:
        """Returns each change at a server, oldest first, as the earlier verdict and the later."""
        columns = ", ".join(
            f"{row}.{name}" for row in ("other", "later") for name in Verdict._fields
        )
        query = f"""SELECT {columns} FROM verdicts AS later INDEXED BY verdicts_changed
            CROSS JOIN {same_subject("later")} AND other.at = later.changed_since
                AND later.base_url = ? AND later.changed_since IS NOT NULL
            ORDER BY later.at"""
        rows, half = self._select(query, [masked(base_url)]), len(Verdict._fields)
        return [(Verdict._make(row[:half]), Verdict._make(row[half:])) for row in rows]

    def failure_rate(self, verdict: Verdict) -> tuple[int, int]:
        """Returns the failed trials and all the trials of every verdict on the same subject."""
        query = f"""SELECT sum(other.trials - other.passed), sum(other.trials) FROM verdicts AS one
            CROSS JOIN {same_subject("one")} AND one.run = :run AND one.route = :route
                AND one.dialect = :dialect AND one.stream = :stream AND one.probe = :probe"""
        [(failed, trials)] = self._select(query, verdict._asdict())
        return failed, trials

    def outcomes(self, routes: list[KnownRoute] | None) -> dict[str, Counter[str]]:
        """Counts each run's verdicts by outcome, on these routes or else on all."""
        if routes is None:
            rows = self._select("SELECT run, outcome, verdicts FROM outcomes WHERE verdicts", [])
        else:
            query = """SELECT run, outcome, count(*) FROM verdicts INDEXED BY verdicts_by_route
                WHERE base_url = ? AND route = ? GROUP BY run, outcome"""
            rows = [row for r in routes for row in self._select(query, (r.base_url, r.route))]
        counts: dict[str, Counter[str]] = defaultdict(Counter)
        for run, outcome, number in rows:
            counts[run][outcome] += number
        return counts

    def latest(
        self, base_url: str, mode: Mode, probe: str, digest: str, except_run: str
    ) -> list[Verdict]:
        """Returns each route's newest verdict on the probe that has this fingerprint."""
        wanted = {"base_url": masked(base_url), "probe": probe, "digest": digest} | vars(mode)
        where = " AND ".join(f"{column} IS :{column}" for column in wanted)
        query = f"""SELECT {_VERDICT} FROM verdicts WHERE rowid IN (
            SELECT (
                SELECT rowid FROM verdicts INDEXED BY verdicts_by_probe
                WHERE {where} AND route = routes.route AND run != :run ORDER BY at DESC LIMIT 1
            ) FROM routes WHERE base_url = :base_url)"""
        return self._verdicts(query, wanted | {"run": except_run})

    def on_traffic(self, base_url: str, since: float) -> list[Verdict]:
        """Returns every route's verdicts on logged requests since a time, oldest first."""
        query = f"""SELECT {_VERDICT} FROM verdicts INDEXED BY verdicts_on_traffic
            WHERE base_url = ? AND at >= ? AND {_IS_LOGGED} ORDER BY at"""
        return self._verdicts(query, (masked(base_url), since))

    def recent(
        self, base_url: str, route: str, mode: Mode, since: float, limit: int = -1
    ) -> list[Verdict]:
        """Returns a route's verdicts since a time, newest first.

        They have the mode's dialect, streaming and reasoning, and any temperature or extra body.
        A logged request carries its own mode, so its verdicts are always included.

        Nightly runs mostly repeat a result, and reading whole rows is slow. So the repeats of a
        result are returned as copies of the newest one, with their mean `seconds`.
        """
        where = "base_url = :base_url AND route = :route AND at >= :since"
        # With max(), SQLite takes `id` from the row that has the maximum.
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

    def live(self, base_url: str | None, after: float) -> list[Any]:
        """Returns the rows of live counts at one server or at all, newest first."""
        query = """SELECT * FROM live WHERE hour > ? AND base_url = ifnull(?, base_url)
            ORDER BY hour DESC"""
        return self._select(query, [after, base_url])

    def routes(self, base_url: str) -> list[KnownRoute]:
        """Returns every route that a run at this server has selected."""
        return self._repairing(lambda: known_routes(self._db, base_url))

    def runs(self) -> list[StoredRun]:
        """Returns every run that the cache has seen, oldest first."""
        query = f"SELECT {', '.join(StoredRun._fields)} FROM runs WHERE started IS NOT NULL"
        return list(map(StoredRun._make, self._select(f"{query} ORDER BY started, run", [])))

    def latest_server(self, base_url: str | None) -> tuple[str, str] | None:
        """Returns the base URL and service of the latest run there, or of the latest real run."""
        where = "base_url = :url" if base_url else "NOT simulated"
        query = f"SELECT base_url, service FROM runs WHERE {where} ORDER BY {_NEWEST_FIRST} LIMIT 1"
        return next(iter(self._select(query, {"url": base_url})), None)

    def planned(self, base_url: str, run: str | None = None) -> list[Planned]:
        """Returns the probes of the runs at this server, or of just one, newest run first.

        Of the runs that had the same arguments and the same probes, only the newest is included.
        """
        query = f"""SELECT run, probe, digest, stage, gating FROM (
            SELECT run, max(ifnull(judged_at, 0)) AS judged_at FROM runs
            WHERE base_url = ? AND run = ifnull(?, run) GROUP BY origin, probe_list
        ) CROSS JOIN probes USING (run) ORDER BY {_NEWEST_FIRST}, probes.rowid"""
        return list(map(Planned._make, self._select(query, [base_url, run])))

    def has_probe(self, base_url: str, prefix: str) -> bool:
        """Returns whether this server has a verdict on any probe whose id has this prefix."""
        query = "SELECT 1 FROM verdicts WHERE base_url = ? AND probe BETWEEN ? AND ? LIMIT 1"
        return bool(self._select(query, [base_url, prefix, f"{prefix}\U0010ffff"]))

    def origin(self, run: str) -> list[str]:
        """Returns the arguments that loaded a run's suite."""
        found = self._select("SELECT origin FROM runs WHERE run = ?", [run])
        return list(json.loads(found[0][0])) if found else []

    def store(self, rows: RunRows, size: int) -> None:
        """Adds a run that has just ended. `size` is that of its journal, in bytes."""
        self._repairing(lambda: store_run(self._db, rows, size))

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
        self._rename_damaged()
        self._open()
        return action()

    def _open(self) -> None:
        """Opens the file, replacing it if it is damaged. Uses memory if it cannot be written."""
        results = self.path.parent
        if self.path.exists() or (results / RUNS).is_dir() or (results / PRUNED).is_dir():
            for _ in range(2):
                try:
                    self._db = _connect(self.path, results, self._running)
                    return
                except sqlite3.DatabaseError as error:
                    if not _is_damage(error):
                        break
                    self._rename_damaged()
        self._db = _connect(":memory:", results, self._running)

    def _rename_damaged(self) -> None:
        """Renames a damaged cache, so that a new one can take its place."""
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
        database.execute("PRAGMA recursive_triggers = ON")  # A replaced row counts as deleted.
        migrate(database, path)
        catch_up(database, results, running)
    except BaseException:
        database.close()
        raise
    return database
