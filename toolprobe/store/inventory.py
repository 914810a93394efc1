"""Tells the files that toolprobe wrote in a run's folder from any that the user put there."""

import json
import re
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath, PureWindowsPath

from toolprobe.store.artifacts import workspace_file
from toolprobe.store.journal import Journal
from toolprobe.store.layout import EXPLAIN_LOCK, LEDGER, PACK, safe_name

_RUN_FILES = (LEDGER, PACK, "run.lock")
_EXPLAIN_FILES = ("explanation.json", "bug-report.md", "repro.json", EXPLAIN_LOCK)
_TRIAL_FILE = re.compile(r"\d{2,}-(request\.json|response\.(json|sse|txt))|summary\.md")
_PATH_ARGUMENT = re.compile(r'"path"\s*:\s*("(?:[^"\\]|\\.)*")')

Visit = Callable[[Path], None]


@dataclass
class Inventory:
    files: list[Path] = field(default_factory=list)
    """The files that toolprobe wrote, in the order in which to delete them."""
    folders: list[Path] = field(default_factory=list)
    """The folders that toolprobe made, each after those inside it."""
    foreign: list[Path] = field(default_factory=list)
    """Everything else, including every link."""


def take_inventory(journal: Journal) -> Inventory:
    """Sorts all that is in a run's folder. The journal itself is listed as foreign."""
    walker = _Walker(journal)
    walker.run(journal.folder)
    return walker.found


class _Walker:
    """Has one method for each kind of folder in a run."""

    def __init__(self, journal: Journal) -> None:
        plan = journal.plan
        self.found = Inventory()
        routes = {route.id for route in plan.routes} | {route for route, _ in journal.trials}
        self._routes = set(map(safe_name, routes))
        self._probes = {safe_name(probe.id) for probe in plan.suite.probes}
        spaces = [probe.workspace for probe in plan.suite.probes if probe.workspace]
        self._given_files = [name for space in spaces for name in space.files | space.expect]

    def run(self, folder: Path) -> None:
        def inner(name: str) -> Visit | None:
            explained = self._explanations if name == "_explain" else None
            return self._route if name in self._routes else explained

        self._sort(folder, _RUN_FILES.__contains__, inner)

    def _route(self, folder: Path) -> None:
        self._sort(folder, None, lambda name: self._trial if name in self._probes else None)

    def _explanations(self, folder: Path) -> None:
        self._sort(folder, None, _named(r"\d{8}-\d{6}-[0-9a-f]{4}", self._explanation))

    def _explanation(self, folder: Path) -> None:
        self._sort(folder, _EXPLAIN_FILES.__contains__, _named(r"\d{3,}-[\w@-]+", self._trial))

    def _trial(self, folder: Path) -> None:
        later = _named(r"trial-\d+", self._trial)
        self._sort(
            folder,
            _TRIAL_FILE.fullmatch,
            lambda name: self._workspace if name == "files" else later(name),
        )

    def _workspace(self, root: Path) -> None:
        """Takes the files that the probe supplied, and those that the model's calls named."""
        names, summary = list(self._given_files), root.with_name("summary.md")
        if summary.is_file() and not summary.is_symlink():
            for quoted in _PATH_ARGUMENT.findall(summary.read_text("utf-8", "replace")):
                with suppress(ValueError):
                    names.append(PureWindowsPath(json.loads(quoted)).as_posix())
        files = {root.parent / PurePosixPath(workspace_file(name)) for name in names}
        folders = {parent for file in files for parent in file.parents}

        def visit(folder: Path) -> None:
            self._sort(
                folder,
                lambda name: folder / name in files,
                lambda name: visit if folder / name in folders else None,
            )

        visit(root)

    def _sort(
        self,
        folder: Path,
        is_ours: Callable[[str], object] | None,
        inner: Callable[[str], Visit | None],
    ) -> None:
        """Sorts a folder's entries. `inner` gives the method for a folder that toolprobe made."""
        files = []
        for path in sorted(folder.iterdir()):
            if path.is_symlink():
                self.found.foreign.append(path)
            elif path.is_dir() and (visit := inner(path.name)):
                visit(path)
                self.found.folders.append(path)
            elif path.is_file() and is_ours and is_ours(path.name):
                files.append(path)
            else:
                self.found.foreign.append(path)
        self.found.files += files  # A summary must outlast the workspace that it names.


def _named(pattern: str, visit: Visit) -> Callable[[str], Visit | None]:
    return lambda name: visit if re.fullmatch(pattern, name) else None
