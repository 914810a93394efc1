"""Shows when each route broke and recovered, for `toolprobe history` and the HTML report."""

import json
from datetime import datetime
from pathlib import Path

from toolprobe.jsondata import Json, pretty
from toolprobe.reports import wording
from toolprobe.reports.changes import change_cells, change_json
from toolprobe.reports.page import Page, Piece
from toolprobe.results.models import Run
from toolprobe.results.timeline import Timeline, changes_before
from toolprobe.services.connection import DEMO_URL
from toolprobe.store.live import Hour
from toolprobe.store.rows import StoredRun, Verdict
from toolprobe.text import count, timestamp

_MOST_EARLIER_CHANGES = 200


def render_history(history: Timeline, page: Page, *, as_json: bool) -> str:
    is_demo = history.base_url == DEMO_URL
    live = [_live_json(*key, hours) for key, hours in history.live.items()]
    if as_json:
        runs = [_run_json(history, run) for run in history.runs]
        changes = [change_json(*pair) for pair in history.changes]
        return pretty({"runs": runs, "changes": changes, "live": live, "simulated": is_demo})
    page.text(wording.SIMULATED if is_demo and (history.runs or live) else "", "inconclusive")
    if history.runs:
        _add_history(page, history)
    else:
        where = f"at {history.base_url}" if history.base_url else "at a real server"
        simulated = not is_demo and any(run.simulated for run in history.stored)
        hint = " To see simulated ones, add --demo." if simulated else ""
        which = " with a verdict on these routes" if history.is_filtered else ""
        page.text(f"No run {where}{which} is stored in {history.results}.{hint}")
    if live:
        _add_live(page, live)
    return str(page)


def earlier_changes(results: Path, run: Run) -> list[str]:
    """Describes how this run's routes fared on its probes in the runs before it, latest first."""
    lines = dict.fromkeys(
        f"{timestamp(new.at)[:10]} {new.route} {new.probe}:"
        f" was {old.cause or 'pass'}, then {new.cause or 'pass'}"
        for old, new in reversed(changes_before(results, run))
    )
    return list(lines)[:_MOST_EARLIER_CHANGES]


def _run_json(history: Timeline, run: StoredRun) -> Json:
    return {
        "run": run.run,
        "started": timestamp(run.started),
        "suite": next(iter(json.loads(run.origin)), "").removeprefix("--"),
        "base_url": run.base_url,
        "passed": history.outcomes[run.run]["pass"],
        "failed": history.outcomes[run.run]["fail"],
        "pruned": history.is_pruned(run),
    }


def _live_json(base_url: str, route: str, hours: list[Hour]) -> Json:
    counts = {"good": sum(h.good for h in hours), "failed": sum(h.failed for h in hours)}
    return {"route": route, "base_url": base_url, **counts, "since": timestamp(hours[-1].start)}


def _add_live(page: Page, live: list[Json]) -> None:
    several_servers = len({each["base_url"] for each in live}) > 1
    rows: list[list[Piece]] = [["LIVE TRAFFIC", "FAILED"]]
    for each in live:
        calls, since = each["good"] + each["failed"], datetime.fromisoformat(each["since"])
        percent = 100 * each["failed"] / calls
        rate = f"{percent:.0f}" if 1 <= percent <= 99 else f"{round(percent, 2):g}"
        route = each["route"] + (f" at {each['base_url']}" if several_servers else "")
        rows.append([route, f"{rate}% of {count(calls, 'call')} since {since:%A %H:%M} UTC"])
    page.gap()
    page.table(rows)


def _add_history(page: Page, history: Timeline) -> None:
    several_servers = len({run.base_url for run in history.runs}) > 1

    def heading(new: Verdict) -> str:
        return f"{new.route} ({new.mode}{f', at {new.base_url}' if several_servers else ''})"

    if changes := sorted(history.changes, key=lambda pair: heading(pair[1])):
        rows: list[list[Piece]] = [["WHEN (UTC)", "PROBE", "CHANGE", "WAS", "NOW", "RUN"]]
        for old, new in changes:
            rows.append([_minute(new.at), *change_cells(old, new), (new.run, "dim")])
        page.gap()
        page.table(rows, headings=[heading(new) for _, new in changes])
        page.gap()
    for verdict, (failed, trials) in history.flapping.items():
        rate = f"{failed} of {count(trials, 'trial')} ({failed / trials:.0%})"
        page.text(f"{verdict.route} ({verdict.mode}) has failed {verdict.probe} in {rate}.")
    first, last = (_minute(history.runs[end].started) for end in (0, -1))
    span = f"from {first} to {last}" if first != last else f"at {first}"
    changed = count(len(changes), "change") if changes else "No verdict changed"
    page.text(f"{changed} in {count(len(history.runs), 'run')}, {span} UTC.")


def _minute(at: float) -> str:
    return timestamp(at)[:16].replace("T", " ")
