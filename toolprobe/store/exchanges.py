"""Reads the files of stored trials, whether they are plain or packed."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path

from toolprobe.store.pack import PackedTrial, read_member
from toolprobe.store.records import Trial

Files = dict[str, bytes]
"""A trial's files by name, such as `01-request.json`, `summary.md` or `files/notes.txt`."""


def trial_files(run: Path, trial: Trial) -> Files:
    """Returns a trial's requests, replies, workspace and summary. It is empty if none is stored."""
    return next((files for _, files in files_of_trials(run, [trial])), {})


def files_of_trials(run: Path, trials: Iterable[Trial]) -> Iterator[tuple[Trial, Files]]:
    """Yields each trial that has files, in any order. No part of the pack is read twice."""
    trials = list(trials)
    for trial in trials:
        if trial.folder and trial.packed is None and (files := plain_files(run, trial.folder)):
            yield trial, files
    for trial, packed in packed_trials(run, trials):
        texts = sorted(packed.files.items())
        yield trial, {name: text.encode(errors="surrogateescape") for name, text in texts}


def packed_trials(run: Path, trials: Iterable[Trial]) -> Iterator[tuple[Trial, PackedTrial]]:
    """Yields those of the trials that the pack holds, each with its entry there."""
    members: defaultdict[int, dict[str, Trial]] = defaultdict(dict)
    for trial in trials:
        if trial.folder and trial.packed is not None:
            members[trial.packed][trial.folder] = trial
    for offset, wanted in sorted(members.items()):
        for packed in read_member(run, offset, wanted):
            yield wanted[packed.folder], packed


def plain_files(run: Path, folder: str) -> Files:
    """Returns the files in a trial's folder, without those of the later trials inside it."""
    root = run / folder
    paths = [*root.glob("*"), *root.glob("files/**/*")]
    inside = run.resolve()  # A run may come from someone else, and must not show other files.
    return {
        path.relative_to(root).as_posix(): path.read_bytes()
        for path in sorted(paths)
        if path.is_file() and path.resolve().is_relative_to(inside)
    }
