"""Writes and reads a run's journal: a header, the plan, then a line for each finished trial."""

import json
import re
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter

from toolprobe.dialects.mode import MODES
from toolprobe.errors import ToolprobeError
from toolprobe.files import write_whole
from toolprobe.jsondata import SHAPE_ERRORS, Json, dumps, encode
from toolprobe.judge.causes import Cause
from toolprobe.privacy.redact import Redactor
from toolprobe.privacy.stand_ins import StandIns
from toolprobe.services.route import Route
from toolprobe.store.layout import (
    EXPLAIN_LOCK,
    FORMAT,
    JOURNAL,
    LEDGER,
    MANIFEST,
    RUN_LOCK,
    RUNS,
    NewerFormatError,
    create_results,
    new_folder,
    refuse_newer,
)
from toolprobe.store.records import (
    BlockedProvider,
    Ending,
    Overbilling,
    Plan,
    Resumed,
    Spending,
    Target,
    Trial,
)
from toolprobe.store.references import ByRoute, differences, settled
from toolprobe.store.rows import without_secrets
from toolprobe.store.trust import signature
from toolprobe.store.writer import Writer
from toolprobe.version import __version__

Entry = Trial | BlockedProvider | Resumed | Ending

_KEYS = {
    Plan: "plan",
    Trial: "trial",
    BlockedProvider: "barred",
    Resumed: "resumed",
    Ending: "ending",
}
_ADAPTERS: dict[str, TypeAdapter[Any]] = {key: TypeAdapter(kind) for kind, key in _KEYS.items()}
_UNREADABLE = (*SHAPE_ERRORS, ToolprobeError)


@dataclass
class Journal:
    """The state of a run, built from the entries recorded so far."""

    folder: Path
    plan: Plan
    started: float
    trials: dict[tuple[str, str, str], list[Trial]] = field(default_factory=dict)
    """The trials, by route id, mode name and probe id."""
    ending: Ending | None = None
    seconds: float = 0
    spending: Spending = field(default_factory=Spending)
    cap: float = 0
    """The most that `spending.held` may reach."""
    barred: dict[str, str] = field(default_factory=dict)
    """The reason why each barred route or host gets no more requests."""
    overbilling: dict[str, Overbilling] = field(default_factory=dict)
    """How far each host has billed above its listed prices."""
    missing_apis: dict[str, str] = field(default_factory=dict)
    """What the server said to the request for each optional dialect that it lacks."""
    damaged_lines: int = 0
    signature: str = ""
    has_new_cap: bool = False
    """Whether the run was resumed with a cap of its own."""
    format: int = FORMAT

    def trials_of(self, target: Target, probe: str) -> list[Trial]:
        return self.trials.get((target.route.id, target.mode.name, probe), [])

    def trials_on(self, target: Target) -> list[Trial]:
        """Returns the target's trials of every probe."""
        return [trial for p in self.plan.suite.probes for trial in self.trials_of(target, p.id)]

    @property
    def results(self) -> Path:
        return self.folder.parent.parent

    @property
    def targets(self) -> list[Target]:
        """Returns the plan's targets, without those in an API that the server lacks."""
        return [each for each in self.plan.targets if each.mode.dialect not in self.missing_apis]

    @property
    def all_trials(self) -> list[Trial]:
        return [trial for trials in self.trials.values() for trial in trials]

    @property
    def is_own(self) -> bool:
        """Returns whether this user, on this machine, chose the run's connection and its cap."""
        expected = self.signature and _signature(self.plan, self.started, self.cap)
        return bool(expected) and self.signature == expected

    @cached_property
    def stored_secrets(self) -> StandIns:
        """Returns stand-ins for the secrets that an earlier release stored in logged requests."""
        stand_ins = StandIns()
        for probe in self.plan.suite.probes:
            if probe.logged and "--keep-secrets" not in self.plan.origin:
                stand_ins.in_request(probe.logged.body | {"replies": probe.logged.replies})
        return stand_ins

    def resumption(self, max_cost: float | None, listed: dict[str, list[Route]]) -> Resumed:
        """Returns the entry that resumes this run. Only its maker signs a new cap."""
        spent, signed = self.spending.held, ""
        if not -1e-6 <= spent <= 1e9:
            raise ToolprobeError(f"{self.folder / LEDGER} is damaged: its total is {spent:g}.")
        if max_cost is not None and self.is_own:
            signed = _signature(self.plan, self.started, spent + max_cost)
        return Resumed(max_cost, spent, listed, signed)

    def add(self, entry: Entry) -> None:
        if isinstance(entry, Trial):
            mode = entry.mode or self.plan.mode.name
            self.trials.setdefault((entry.route, mode, entry.probe), []).append(entry)
            if entry.missing_api:
                self.missing_apis[MODES[mode].dialect] = entry.detail
            if entry.excess_tokens:
                self._note_excess(entry)
            if entry.called is not None or entry.suspected:
                self._compare_providers(entry.route.partition("@")[0], mode, entry.probe)
        elif isinstance(entry, BlockedProvider):
            self.barred[entry.route or entry.host] = entry.detail
            self.overbilling[entry.host] = entry.overbilling
        elif isinstance(entry, Ending):
            self.ending = entry
            self.seconds += entry.seconds
        else:
            self.ending = None
            if entry.max_cost is not None:
                self.cap = entry.spent + entry.max_cost
                self.signature, self.has_new_cap = entry.signature, True
                self.barred.clear()
            routes = [new for old in self.plan.routes for new in entry.listed.get(old.id, [old])]
            self.plan = replace(self.plan, routes=routes)
            for trials in self.trials.values():
                trials[:] = [
                    t for t in trials if t.outcome != "inconclusive" or t.cause == Cause.UNSETTLED
                ]

    def _note_excess(self, trial: Trial) -> None:
        known = self.plan.excess_tokens
        for route in self.plan.routes:
            if route.id == trial.route and trial.excess_tokens > known.get(route.host, 0):
                excess = known | {route.host: trial.excess_tokens}
                self.plan = replace(self.plan, excess_tokens=excess)

    def trials_by_provider(self, model: str, mode: str, probe: str) -> ByRoute:
        routes = (route for route in self.plan.routes if route.model == model)
        return {r.provider or "": self.trials.get((r.id, mode, probe), []) for r in routes}

    def _compare_providers(self, model: str, mode: str, probe: str) -> None:
        """Settles again each verdict on this logged request that rests on other providers."""
        probes = self.plan.suite.probes
        peers = self.trials_by_provider(model, mode, probe)
        if logged := next((each.logged for each in probes if each.id == probe), None):
            for tag, difference in differences(peers, logged, len(probes)):
                peers[tag][:] = [settled(trial, difference) for trial in peers[tag]]
        replies = {
            tag: [t.called for t in each if t.called is not None] for tag, each in peers.items()
        }
        for tag, trials in peers.items():
            others = {other: calls for other, calls in replies.items() if other != tag}
            trials[:] = [trial.compared_with(others) for trial in trials]

    def record(self, entry: Entry, writer: Writer) -> None:
        self.add(entry)
        writer.append(f"{self.folder}/{JOURNAL}", _line(entry))

    def record_spending(self, change: Spending, writer: Writer) -> None:
        """Writes at once, so that a request's reservation is on disk before it is sent."""
        numbers = change.requests, change.billed, change.held, change.unpriced
        writer.append_now(f"{self.folder}/{LEDGER}", b"[%d, %r, %r, %d]\n" % numbers)


def _signature(plan: Plan, started: float, cap: float) -> str:
    return signature(plan.connection, plan.mode.extra_body, started, cap)


def _line(entry: Plan | Entry) -> bytes:
    key = _KEYS[type(entry)]
    brief = isinstance(entry, Trial) and entry.packed is not None
    value = _ADAPTERS[key].dump_python(entry, exclude_unset=True, exclude_defaults=brief)
    return encode({key: value}) + b"\n"


def create_journal(results: Path, plan: Plan, redact: Redactor) -> Journal:
    create_results(results)
    folder = new_folder(results / RUNS)
    started = time.time()
    signed = _signature(plan, started, plan.max_cost)
    header = encode(
        {"format": FORMAT, "toolprobe": __version__, "started": started, "signature": signed}
    )
    if plan.suite.is_traffic:
        folder.chmod(0o700)  # The run holds the user's conversation.
    try:
        write_whole(folder / JOURNAL, header + b"\n" + redact.known(_line(plan).decode()).encode())
    except ToolprobeError:
        folder.rmdir()
        raise
    return Journal(folder, plan, started, cap=plan.max_cost, signature=signed)


def read_journal(folder: Path, name: str = JOURNAL) -> Journal:
    """Reads a run's journal, skipping and counting any damaged lines."""
    path = folder / name
    try:
        with path.open("rb") as lines:
            try:
                header = json.loads(lines.readline())
                refuse_newer(path, header)
                started, version = float(header["started"]), int(header["format"])
                plan = _read_plan(lines.readline(), version)
            except NewerFormatError:
                raise
            except _UNREADABLE:
                raise ToolprobeError(f"{path} is damaged: its plan cannot be read.") from None
            signed = str(header.get("signature", ""))
            journal = Journal(
                folder, plan, started, cap=plan.max_cost, signature=signed, format=version
            )
            for line in filter(bytes.strip, lines):
                try:
                    ((key, value),) = json.loads(line).items()
                    value = _upgraded_trial(value, journal) if key == "trial" else value
                    journal.add(_ADAPTERS[key].validate_python(value))
                except _UNREADABLE:
                    journal.damaged_lines += 1
        journal.spending = _read_spending(journal)
    except OSError as error:
        raise ToolprobeError(f"Cannot read {error.filename}: {error.strerror}.") from None
    return journal


def _read_plan(line: bytes, version: int) -> Plan:
    stored = json.loads(line)["plan"]
    if version < 3:  # A run had exactly one mode.
        stored["modes"] = [without_secrets(stored.pop("mode"))]
    plan: Plan = _ADAPTERS["plan"].validate_python(stored)
    if not plan.modes:
        raise ValueError("The plan has no mode.")
    return plan


def _upgraded_trial(stored: Json, journal: Journal) -> Json:
    """Hides the secrets that an earlier release stored, and adds the fields that it lacked."""
    if any(map(stored.get, ("detail", "answer", "suspected"))) and journal.stored_secrets.replaced:
        stored = json.loads(journal.stored_secrets.in_report(dumps(stored)))
    if "http_status" in stored or not (detail := stored.get("detail")):
        return stored
    status = re.match(r"HTTP (\d{3})", detail)
    helps = detail.startswith("A stricter prompt helps")
    return stored | {"http_status": int(status[1]) if status else 0, "stricter_helps": helps}


def _read_spending(journal: Journal) -> Spending:
    """Adds up the ledger, or the finished trials if the ledger is lost or damaged."""
    from_trials, total = Spending(), Spending()
    for trial in journal.all_trials:
        cost = trial.cost or 0
        from_trials.add(Spending(trial.requests, cost, cost, trial.requests * (trial.cost is None)))
    with suppress(FileNotFoundError), (journal.folder / LEDGER).open("rb") as lines:
        for line in lines:
            with suppress(*_UNREADABLE):
                requests, billed, held, unpriced = json.loads(line)
                total.add(Spending(int(requests), float(billed), float(held), int(unpriced)))
    return total if total.requests and total.held >= from_trials.held - 1e-6 else from_trials


class RunningError(ToolprobeError):
    """Another process holds the run's lock."""


@contextmanager
def claim(folder: Path, lock: str = RUN_LOCK) -> Iterator[None]:
    """Locks the run, or the named file in a folder, so that no other process can work there."""
    from filelock import lock_descriptor  # It is slow to import.

    try:
        file = (folder / lock).open("ab")
    except OSError as error:
        raise ToolprobeError(f"Cannot write to {folder}: {error.strerror}.") from None
    with file:
        with suppress(OSError):  # Some file systems have no locks.
            if not lock_descriptor(file.fileno(), blocking=False):
                raise RunningError(f"Another toolprobe is running {folder.name}.")
        yield


@contextmanager
def explaining(folder: Path) -> Iterator[None]:
    """Marks an explanation's folder as in use, so that its run is not pruned."""
    try:
        with claim(folder, EXPLAIN_LOCK):
            yield
    finally:
        (folder / EXPLAIN_LOCK).unlink(missing_ok=True)


def close_torn_lines(folder: Path, writer: Writer) -> None:
    """Ends any line that a crash left incomplete, so that the next entry starts on its own."""
    for path in (folder / JOURNAL, folder / LEDGER, folder / MANIFEST):
        if path.exists() and path.read_bytes()[-1:] not in (b"", b"\n"):
            writer.append_now(str(path), b"\n")
