from typing import Annotated

import typer

from toolprobe.cli import options as o
from toolprobe.cli.options import option
from toolprobe.cli.output import new_page, show, show_json, tell


def explain(
    run: o.RunId = None,
    model: Annotated[
        str | None,
        option("--model", "Selection", "The route that failed, if several did.", "PATTERN"),
    ] = None,
    probe: Annotated[
        str | None, option("--probe", "Selection", "The probe. Default: its first failure.", "ID")
    ] = None,
    max_cost: o.MaxCost = None,
    timeout: o.Timeout = None,
    base_url: o.StoredBaseUrl = None,
    api_key_env: o.ApiKeyEnv = None,
    header: o.Headers = None,
    demo: o.StoredDemo = False,
    results: o.Results = None,
    as_json: o.AsJson = False,
) -> None:
    """Find, by experiment, the smallest change that fixes a stored failure."""
    from toolprobe.cli.waiting import wait_for
    from toolprobe.explain import job
    from toolprobe.reports.explanation import add_explanation, save
    from toolprobe.results.models import public
    from toolprobe.services.connection import reconnect
    from toolprobe.settings import Options
    from toolprobe.store.journal import read_journal
    from toolprobe.store.layout import find_run, results_folder

    options = Options(max_cost=max_cost, timeout=timeout)
    journal = read_journal(find_run(results_folder(results), run))
    route, failed = job.choose(journal, model, probe)
    credentials = reconnect(journal.plan.connection, base_url, api_key_env, header or (), demo=demo)
    found = wait_for(
        job.explain(journal, route, failed, credentials, options, lambda t: tell(t, "dim"))
    )
    save(found)
    if as_json:
        show_json(public(found))
    else:
        page = new_page()
        add_explanation(page, found)
        show(f"\n{page}")
    raise typer.Exit(found.exit_code)
