"""Carries out `discover` and `run`, for both the command line and the Python API."""

from collections.abc import Callable
from dataclasses import fields, replace
from functools import partial
from pathlib import Path

from toolprobe.config import Config
from toolprobe.dialects.mode import Mode
from toolprobe.errors import ToolprobeError
from toolprobe.planning.catalogue import CatalogueClient
from toolprobe.planning.estimate import Estimate, Estimator
from toolprobe.planning.planner import make_plan
from toolprobe.planning.usage import with_past_usage
from toolprobe.results.comparison import basic_verdict
from toolprobe.results.models import Run
from toolprobe.results.summary import summarise
from toolprobe.runner.reconnecting import credentials_for
from toolprobe.runner.runner import Runner, Watcher, expected_work, remaining
from toolprobe.services.connection import Credentials
from toolprobe.services.pricing import with_prices
from toolprobe.services.route import Route
from toolprobe.services.selection import ORDERS
from toolprobe.settings import ConnectionSettings, DiscoverSettings, RunSettings
from toolprobe.store import lookups
from toolprobe.store.cache import open_cache
from toolprobe.store.journal import Journal, claim, create_journal, read_journal
from toolprobe.store.layout import find_run
from toolprobe.store.records import Plan
from toolprobe.store.rows import Verdict
from toolprobe.suite import builtin
from toolprobe.traffic.probes import without_secrets
from toolprobe.transport.client import Client

_NO_CONFIG = Config()
_RESUMABLE = ("suite", "extra_body", "max_cost", "concurrency", "timeout")


async def discover(
    settings: DiscoverSettings, warn: Callable[[str], None]
) -> tuple[list[Route], dict[str, Verdict]]:
    """Returns the selected routes, and the latest verdict on each one's basic calls."""
    async with Client(settings.credentials(), Plan.timeout) as client:
        selection = settings.selection
        lister = CatalogueClient(client, settings.folder, zdr=selection.zdr)
        catalogue = await lister.catalogue(selection.wants)
    routes = selection.apply(catalogue)
    for warning in selection.idle_exclusions(catalogue.routes, catalogue.models):
        warn(warning)
    if settings.sort:
        routes.sort(key=ORDERS[settings.sort])
    mode = Mode(client.service.dialect)
    with open_cache(settings.folder) as cache:
        known = lookups.latest(cache, client.connection.base_url, mode, builtin.BASIC_CALLS)
    last = {route: basic_verdict(verdicts) for route, verdicts in known.items()}
    return routes, {route: verdict for route, verdict in last.items() if verdict}


async def preview(settings: RunSettings, watch: Watcher) -> tuple[Plan, dict[str, Estimate]]:
    """Returns the plan that a run would follow, and the estimate for each route."""
    async with Client(settings.credentials(), settings.timeout or Plan.timeout) as client:
        plan = await _plan(settings, client, watch)
    journal = Journal(settings.folder, plan, 0)
    return plan, expected_work(journal, remaining(journal))


async def start(settings: RunSettings, watch: Watcher, config: Config = _NO_CONFIG) -> Run:
    credentials = settings.credentials()
    credentials.require_key()
    # A short --timeout is meant for the model, and must not fail the catalogue.
    async with Client(credentials, max(settings.timeout or 0, Plan.timeout)) as client:
        plan = replace(await _plan(settings, client, watch), selection=settings.selection)
        plan = replace(plan, config_flags=list(config.flags), options=settings.fingerprint)
        if config.untrusted_size and credentials.secrets:
            estimates = map(Estimator(plan).remaining, plan.targets)
            config.check_uncapped(sum(each.requests for each in estimates if each.uncapped))
        client.timeout = plan.timeout
        journal = create_journal(settings.folder, plan, client.redact)
        with claim(journal.folder):
            await Runner(journal, client, plan.concurrency, watch).run()
    return summarise(journal)


async def resume(
    settings: RunSettings, run: str | None, watch: Watcher, config: Config = _NO_CONFIG
) -> Run:
    stored = read_journal(find_run(settings.folder, run))
    credentials = credentials_for(stored, settings, resuming=True)
    allowed = [*_RESUMABLE, *(each.name for each in fields(ConnectionSettings))]
    if settings.artifacts == stored.plan.artifacts:
        allowed.append("artifacts")
    if settings != RunSettings(**{name: getattr(settings, name) for name in allowed}):
        raise ToolprobeError(
            "--resume follows the stored plan. It takes only --max-cost, --concurrency,"
            " --timeout, --base-url, --api-key-env, --header, --results, --json and the run's own"
            " --extra-body."
        )
    settings.require_extra_body(stored.plan.mode)
    credentials.require_key()
    with claim(stored.folder):
        journal = _reopen(stored.folder, config)  # read it again, now that we hold the lock
        if journal.stored_secrets.replaced:  # An earlier release stored them.
            journal.plan = replace(journal.plan, suite=without_secrets(journal.plan.suite))
        capped = journal.has_new_cap or journal.cap != Plan.max_cost
        price = partial(_priced, credentials, capped=capped or settings.max_cost is not None)
        plan = journal.plan = replace(journal.plan, routes=price(journal.plan.routes))
        async with Client(credentials, settings.timeout or plan.timeout) as client:
            listed = {
                old: price(new)
                for old, new in (await _list_again(plan, client, settings.folder)).items()
            }
            runner = Runner(journal, client, settings.concurrency or plan.concurrency, watch)
            await runner.run(journal.resumption(settings.max_cost, listed))
    return summarise(journal)


def interrupted(settings: RunSettings, run: str, config: Config) -> Run:
    """Returns what a run stored before it was interrupted."""
    return summarise(_reopen(find_run(settings.folder, run), config))


def _reopen(folder: Path, config: Config) -> Journal:
    """Reads a run, so that the commands that it suggests use this command's config file."""
    journal = read_journal(folder)
    journal.plan = replace(journal.plan, config_flags=config.flags_after(journal.plan.config_flags))
    return journal


async def _plan(settings: RunSettings, client: Client, watch: Watcher) -> Plan:
    plan = await make_plan(settings, client, watch.notice)
    service = client.service
    is_official = plan.connection.base_url.startswith(service.url)
    if settings.concurrency is None and not (service.has_endpoints or is_official):
        # The server may have one slot, where time spent in its queue would count as a timeout.
        plan = replace(plan, concurrency=1)
    routes = _priced(client.credentials, plan.routes, capped=settings.max_cost is not None)
    plan = replace(plan, routes=routes, artifacts=settings.artifacts or plan.artifacts)
    return with_past_usage(plan, settings.folder)


def _priced(credentials: Credentials, routes: list[Route], *, capped: bool) -> list[Route]:
    return [with_prices(route, credentials.connection.base_url, capped=capped) for route in routes]


async def _list_again(plan: Plan, client: Client, results: Path) -> dict[str, list[Route]]:
    """Lists the routes of the models whose endpoints could not be listed when the run began."""
    unlisted = [route for route in plan.routes if route.problem]
    if not unlisted:
        return {}
    models = {route.model for route in unlisted}
    lister = CatalogueClient(
        client,
        results,
        {route.id for route in unlisted if route.provider},
        zdr=plan.selection.zdr,
    )
    catalogue = await lister.catalogue(models.__contains__)
    found = [route for route in catalogue.routes if plan.selection.admits(route)]
    listed = {old.id: [r for r in found if old.id in (r.id, r.model)] for old in unlisted}
    return {name: routes for name, routes in listed.items() if routes}
