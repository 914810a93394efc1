"""Deletes the folders of old runs, after keeping their verdicts.

A run is pruned in three steps, so that an interruption loses nothing. Its record is saved. Its
journal is renamed, which stops it from being a run. Then its files are deleted, the journal last.
"""

import time
from collections.abc import Iterator
from contextlib import ExitStack, nullcontext
from dataclasses import dataclass, field
from pathlib import Path

from filelock import FileLock, Timeout

from toolprobe.errors import ToolprobeError
from toolprobe.store.cache import open_cache
from toolprobe.store.inventory import take_inventory
from toolprobe.store.journal import Journal, RunningError, claim, read_journal
from toolprobe.store.layout import (
    EXPLAIN_LOCK,
    EXPLANATIONS,
    JOURNAL,
    PRUNED,
    RUN_LOCK,
    RUNS,
    age_order,
    record_path,
    run_folders,
)
from toolprobe.store.pruned import read_rows, write_record
from toolprobe.store.rows import rows_of

_RENAMED_JOURNAL = "pruning.jsonl"


@dataclass(frozen=True)
class Pruned:
    """What pruning did to one run, or would do."""

    run: str
    size: int = 0
    """The bytes in the deleted files."""
    foreign: list[Path] = field(default_factory=list)
    """What stays in the run's folder, because toolprobe did not write it as it now is."""
    skipped: str = ""
    """Why the run was left alone, if it was."""
    error: str = ""
    """Why the run could not be pruned, if something went wrong."""


def prune(results: Path, keep: int, seconds: float | None, *, dry_run: bool) -> Iterator[Pruned]:
    """Prunes all but the newest `keep` runs, or only those with no trial in the last `seconds`."""
    runs, records = results / RUNS, results / PRUNED
    for folder in (runs, records):
        if folder.is_symlink():
            raise ToolprobeError(f"{folder} is a link, and prune does not follow links.")
    if not runs.is_dir():
        return
    before = float("inf") if seconds is None else time.time() - seconds
    try:
        with nullcontext() if dry_run else FileLock(records / "lock", timeout=0):
            for journal in _journals_to_prune(results, keep, before):
                yield _try_to_prune(journal, before, dry_run)
    except Timeout:
        raise ToolprobeError(f"Another toolprobe is pruning {results}.") from None
    if not dry_run:
        # Opening the cache reloads these runs from their records, which quote no conversation.
        with open_cache(results):
            pass


def _journals_to_prune(results: Path, keep: int, before: float) -> list[Path]:
    """Returns the journals that an interrupted prune left, and then those of the old runs."""
    stored = run_folders(results)
    unfinished = [
        journal
        for journal in sorted(results.glob(f"{RUNS}/*/{_RENAMED_JOURNAL}"))
        if record_path(results, journal.parent.name).exists() and journal.parent not in stored
    ]
    old = [folder / JOURNAL for folder in stored[: max(0, len(stored) - keep)]]
    return [*unfinished, *(journal for journal in old if age_order(journal)[0] < before)]


def _try_to_prune(file: Path, before: float, dry_run: bool) -> Pruned:
    folder = file.parent
    if any(path.is_symlink() for path in (folder, file, folder / RUN_LOCK)):
        return Pruned(folder.name, skipped="It is a link, and prune does not follow links.")
    try:
        if file.name == _RENAMED_JOURNAL:
            return _delete(read_journal(folder, file.name), dry_run)
        with ExitStack() as locks:
            if not dry_run or (folder / RUN_LOCK).exists():
                locks.enter_context(claim(folder))
            for lock in folder.glob(f"{EXPLANATIONS}/*/{EXPLAIN_LOCK}"):
                locks.enter_context(claim(lock.parent, lock.name))
            journal = read_journal(folder)
            if any(trial.at >= before for trial in journal.all_trials):
                return Pruned(folder.name, skipped="Its last trial is too recent.")
            _keep_verdicts(journal, dry_run)
        return _delete(journal, dry_run)
    except RunningError:
        return Pruned(folder.name, skipped="It is in progress, or is being explained.")
    except ToolprobeError as error:
        return Pruned(folder.name, error=str(error))
    except OSError as error:
        return Pruned(folder.name, error=f"{error.filename or folder}: {error.strerror}.")


def _keep_verdicts(journal: Journal, dry_run: bool) -> None:
    """Saves the run's record, and then renames its journal."""
    folder, results = journal.folder, journal.results
    record = record_path(results, folder.name)
    if record.exists() and read_rows(record).run.started != journal.started:
        raise ToolprobeError("Another run was pruned under this name. Rename this one's folder.")
    if not dry_run:
        write_record(results, rows_of(journal), journal.plan.connection, is_own=journal.is_own)
        (folder / JOURNAL).replace(folder / _RENAMED_JOURNAL)


def _delete(journal: Journal, dry_run: bool) -> Pruned:
    folder = journal.folder
    renamed = folder / _RENAMED_JOURNAL
    journal_file = renamed if renamed.exists() else folder / JOURNAL  # A dry run renames nothing.
    found = take_inventory(journal, journal_file)
    size = sum(path.lstat().st_size for path in [*found.files, journal_file])
    if not dry_run:
        for path in found.files:
            path.unlink(missing_ok=True)
        for path in found.folders:
            if not any(path.iterdir()):
                path.rmdir()
        journal_file.unlink()
        if not any(folder.iterdir()):
            folder.rmdir()
    return Pruned(folder.name, size, found.foreign)
