"""Whole jobs, from options to results. The command line and the Python API both call these."""

from dataclasses import dataclass, replace
from pathlib import Path

from toolprobe.errors import ToolprobeError
from toolprobe.planning.catalogue import Listing
from toolprobe.planning.estimate import Estimate
from toolprobe.planning.planner import make_plan
from toolprobe.results.models import Run
from toolprobe.results.summary import summarise
from toolprobe.runner.events import Watcher
from toolprobe.runner.runner import Runner, remaining
from toolprobe.services.connection import Credentials
from toolprobe.services.route import Route
from toolprobe.services.selection import Selection
from toolprobe.settings import Options
from toolprobe.store import history
from toolprobe.store.cache import Verdict, open_cache
from toolprobe.store.journal import Journal, claim, create_journal, read_journal
from toolprobe.store.mode import Mode
from toolprobe.store.records import Plan, Resumed
from toolprobe.suite import builtin
from toolprobe.transport.client import Client

_RESUMABLE = ("suite", "max_cost", "concurrency", "timeout", "results")


@dataclass(frozen=True)
class Preview:
    """What a run would do."""

    plan: Plan
    estimates: dict[str, Estimate]


async def discover(
    credentials: Credentials, selection: Selection, results: Path
) -> tuple[list[Route], dict[str, Verdict]]:
    """The selected routes, and the last verdict of the smoke suite on those that have one."""
    async with Client(credentials, Plan.timeout) as client:
        routes = await Listing(client).routes(selection)
    gating = builtin.gating("smoke")
    with open_cache(results) as cache:
        known = history.latest(
            cache, credentials.connection.base_url, Mode(client.service.dialect), gating
        )
    last = {route: history.overall(verdicts, gating) for route, verdicts in known.items()}
    return routes, {route: verdict for route, verdict in last.items() if verdict}


async def preview(options: Options, credentials: Credentials) -> Preview:
    async with Client(credentials, options.timeout or Plan.timeout) as client:
        plan = await make_plan(options, client)
    return Preview(plan, remaining(Journal(options.results, plan, 0)))


async def start(options: Options, credentials: Credentials, watch: Watcher) -> Run:
    credentials.require_key()
    # A short --timeout is meant for the model, and must not fail the catalogue.
    async with Client(credentials, max(options.timeout or 0, Plan.timeout)) as client:
        plan = replace(await make_plan(options, client), selection=options.selection)
        client.timeout = plan.timeout
        journal = create_journal(options.results, plan, client.redact)
        with claim(journal.folder):
            await Runner(journal, client, plan.concurrency, watch).run()
    return summarise(journal)


async def resume(
    stored: Journal, options: Options, credentials: Credentials, watch: Watcher
) -> Run:
    if options != Options(**{name: getattr(options, name) for name in _RESUMABLE}):
        raise ToolprobeError(
            "--resume follows the stored plan. It takes only --max-cost, --concurrency,"
            " --timeout, --api-key-env, --header, --results and --json."
        )
    credentials.require_key()
    with claim(stored.folder):
        journal = read_journal(stored.folder)  # as it stands now that nobody else can add to it
        plan = journal.plan
        async with Client(credentials, options.timeout or plan.timeout) as client:
            listed = await _list_again(plan, client)
            runner = Runner(journal, client, options.concurrency or plan.concurrency, watch)
            await runner.run(Resumed(options.max_cost, journal.spending.held, listed))
    return summarise(journal)


async def _list_again(plan: Plan, client: Client) -> dict[str, list[Route]]:
    """The routes of the models whose endpoints could not be listed when the run began."""
    unlisted = [route for route in plan.routes if route.problem]
    if not unlisted:
        return {}
    models = {route.model for route in unlisted}
    catalogue = await Listing(client).catalogue(models.__contains__, plan.selection)
    found = [route for route in catalogue.routes if plan.selection.admits(route)]
    listed = {old.id: [r for r in found if old.id in (r.id, r.model)] for old in unlisted}
    return {name: routes for name, routes in listed.items() if routes}
