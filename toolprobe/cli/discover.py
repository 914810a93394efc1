import sys

from toolprobe.cli import options as o
from toolprobe.cli.output import new_page, show, show_json, tell


def discover(
    model: o.Models = None,
    provider: o.Providers = None,
    max_price: o.MaxPrice = None,
    base_url: o.BaseUrl = None,
    service: o.ServiceName = None,
    api_key_env: o.ApiKeyEnv = None,
    header: o.Headers = None,
    demo: o.Demo = False,
    results: o.Results = None,
    as_json: o.AsJson = False,
) -> None:
    """List the routes that take tools, with their last smoke verdicts."""
    from toolprobe.cli.waiting import wait_for
    from toolprobe.reports import listings, wording
    from toolprobe.runner import jobs
    from toolprobe.services.connection import connect
    from toolprobe.services.selection import Selection
    from toolprobe.store.layout import results_folder

    credentials = connect(base_url, service, api_key_env, header or (), demo=demo)
    selection = Selection(model or (), provider or (), max_price)
    folder = results_folder(results)
    if sys.stderr.isatty() and not demo:
        tell(f"Asking {credentials.connection.base_url} for its routes.", "dim")
    routes, last = wait_for(jobs.discover(credentials, selection, folder))
    unlisted = [route for route in routes if route.problem]
    for route in unlisted[:5]:
        tell(f"The endpoints of {route.model} could not be listed. {route.problem}", "inconclusive")
    if len(unlisted) > 5:
        tell(f"Nor could those of {len(unlisted) - 5} more models.", "inconclusive")
    if as_json:
        show_json(listings.routes_json(routes, last, simulated=demo))
        return
    page = new_page()
    if len(unlisted) < len(routes):
        listings.add_routes(page, routes, last)
    elif unlisted:
        page.text("No route could be listed.")
    else:
        page.text(f"{credentials.connection.base_url} lists no model that takes tools.")
    if demo:
        page.text(wording.SIMULATED, "inconclusive")
    show(page)
