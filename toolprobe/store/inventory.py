"""Separates the files that toolprobe wrote in a run's folder from any that the user put there."""

import json
import re
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath, PureWindowsPath

from toolprobe.store.artifacts import workspace_file
from toolprobe.store.journal import Journal
from toolprobe.store.layout import (
    DATED_FOLDER,
    EXPLAIN_FILES,
    EXPLANATIONS,
    RUN_FILES,
    safe_name,
)

_TRIAL_FILE = re.compile(r"\d{2,}-(request\.json|response\.(json|sse|txt))|summary\.md")
_PATH_ARGUMENT = re.compile(r'"path"\s*:\s*("(?:[^"\\]|\\.)*")')

Walk = Callable[[Path], None]


@dataclass
class Inventory:
    files: list[Path] = field(default_factory=list)
    """The files that toolprobe wrote, in the order in which to delete them."""
    folders: list[Path] = field(default_factory=list)
    """The folders that toolprobe made, each after those inside it."""
    foreign: list[Path] = field(default_factory=list)
    """Everything else, including every link."""


def take_inventory(journal: Journal) -> Inventory:
    """Classifies everything in a run's folder. The journal itself is listed as foreign."""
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
        workspaces = [probe.workspace for probe in plan.suite.probes if probe.workspace]
        self._given_files = [name for each in workspaces for name in each.files | each.expect]

    def run(self, folder: Path) -> None:
        def inner(name: str) -> Walk | None:
            explained = self._explanations if name == EXPLANATIONS else None
            return self._route if name in self._routes else explained

        self._classify(folder, RUN_FILES.__contains__, inner)

    def _route(self, folder: Path) -> None:
        self._classify(folder, None, lambda name: self._trial if name in self._probes else None)

    def _explanations(self, folder: Path) -> None:
        self._classify(folder, None, _named(DATED_FOLDER, self._explanation))

    def _explanation(self, folder: Path) -> None:
        self._classify(folder, EXPLAIN_FILES.__contains__, _named(r"\d{3,}-[\w@-]+", self._trial))

    def _trial(self, folder: Path) -> None:
        later = _named(r"trial-\d+", self._trial)
        self._classify(
            folder,
            _TRIAL_FILE.fullmatch,
            lambda name: self._workspace if name == "files" else later(name),
        )

    def _workspace(self, root: Path) -> None:
        """Counts as ours the files that the probe supplied, and those that the model named."""
        names, summary = list(self._given_files), root.with_name("summary.md")
        if summary.is_file() and not summary.is_symlink():
            for quoted in _PATH_ARGUMENT.findall(summary.read_text("utf-8", "replace")):
                with suppress(ValueError):
                    names.append(PureWindowsPath(json.loads(quoted)).as_posix())
        files = {root.parent / PurePosixPath(workspace_file(name)) for name in names}
        folders = {parent for file in files for parent in file.parents}

        def walk(folder: Path) -> None:
            self._classify(
                folder,
                lambda name: folder / name in files,
                lambda name: walk if folder / name in folders else None,
            )

        walk(root)

    def _classify(
        self,
        folder: Path,
        is_ours: Callable[[str], object] | None,
        inner: Callable[[str], Walk | None],
    ) -> None:
        """Adds a folder's entries to the inventory.

        `is_ours` tests a file's name. `inner` takes a subfolder's name, and returns the method that
        walks it, or None if toolprobe did not make it.
        """
        files = []
        for path in sorted(folder.iterdir()):
            if path.is_symlink():
                self.found.foreign.append(path)
            elif path.is_dir() and (walk := inner(path.name)):
                walk(path)
                self.found.folders.append(path)
            elif path.is_file() and is_ours and is_ours(path.name):
                files.append(path)
            else:
                self.found.foreign.append(path)
        # A summary is deleted after its workspace, since an interrupted prune reads it again.
        self.found.files += files


def _named(pattern: str, walk: Walk) -> Callable[[str], Walk | None]:
    return lambda name: walk if re.fullmatch(pattern, name) else None
