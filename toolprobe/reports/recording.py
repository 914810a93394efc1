"""Shows what `record` and `guard` print: the addresses, a line for each event, and a summary."""

from collections import Counter
from collections.abc import Mapping, Sequence

from toolprobe.judge.client import NO_TOOLS
from toolprobe.proxy.addresses import base_url_variables
from toolprobe.proxy.ledger import Ledger, Switch
from toolprobe.proxy.logfile import LogFile
from toolprobe.proxy.recorder import Recorded, Recording
from toolprobe.reports.page import Page
from toolprobe.services import DEFAULT
from toolprobe.services.connection import DEMO_URL, Connection, connection_arguments
from toolprobe.text import command_line, count, dollars, one_line

_STYLES = {"pass": "pass", "fail": "fail", "suspect": "fail"}
_MOST_LISTED = 5
_REASONS = {
    "known-to-fail": "could reach a route that is known to fail",
    "suspect": "seemed to claim an action without a call",
    "announced-call": "announced a call without making it",
}


def add_addresses(page: Page, base_url: str, log: str, variables: Mapping[str, str]) -> None:
    server = "the simulated service" if base_url == DEMO_URL else base_url
    page.line(f"Forwarding to {server}, and logging to {log}. Point your agent here:")
    page.gap()
    for name, value in variables.items():
        page.line(f"  export {name}={value}")
    page.gap()
    page.line("Press Ctrl-C to stop.")


def bypass_warning(base_url: str, command: str, exit_code: int) -> str:
    failed = f"failed first, since it exited with {exit_code}, or " if exit_code else ""
    return (
        f"Warning: The command sent no request to a model through {command}, so it may have"
        f" {failed}bypassed the proxy. If it has a base URL setting of its own, give --port"
        f" 8787, and put {base_url_variables(base_url, 8787)['OPENAI_BASE_URL']} in that setting."
    )


def add_exchange(page: Page, exchange: Recorded) -> None:
    outcome = (exchange.outcome, _STYLES.get(exchange.outcome, "inconclusive"))
    rest = one_line(f"{exchange.route}  {exchange.detail}")
    page.line(f"{exchange.number:>3}  ", outcome, "  ", rest)
    if exchange.client_rule:
        page.text(f"The fault is the client's. {exchange.client_rule}", lead=" " * 5)


def add_summary(
    page: Page, recording: Recording, base_url: str, config_flags: Sequence[str]
) -> None:
    exchanges, log = recording.exchanges, str(recording.log.path)
    if not exchanges:
        page.text("Nothing was recorded.", "bold")
        return
    tally = ", ".join(f"{n} {name}" for name, n in Counter(e.outcome for e in exchanges).items())
    label = "Simulated. " if base_url == DEMO_URL else ""
    page.line((f"{label}Recorded {count(len(exchanges), 'exchange')} in {log}: {tally}.", "bold"))
    wrong = [each for each in exchanges if each.outcome in ("fail", "suspect")]
    listed = wrong or [each for each in exchanges if each.outcome == "inconclusive"]
    for each in listed[:_MOST_LISTED]:
        add_exchange(page, each)
    if len(listed) > _MOST_LISTED:
        page.line(f"     and {len(listed) - _MOST_LISTED} more")
    if not any(each.uses_tools for each in exchanges):
        page.text(NO_TOOLS, "bold")
    page.gap()
    path = f"./{log}" if log.startswith("-") else log
    if any(each.uses_tools and not each.client_rule for each in wrong):
        is_gateway = any(each.service == DEFAULT.name for each in exchanges)
        server = Connection(base_url, DEFAULT.name if is_gateway else wrong[0].service)
        where = [*connection_arguments(server), *config_flags]
        words = ["run", "--traffic", path, "--exchange", "failed", *where]
        page.line(f"To try the failed requests on other routes: {command_line(words)}")
    else:
        words = ["inspect", path, *config_flags]
        page.line(f"To see each exchange: {command_line(words)}")


def switch_line(switch: Switch) -> str:
    then = "asked it again" if switch.new == switch.old else f"switched to {switch.new}"
    return f"{switch.old}: {_REASONS.get(switch.cause, switch.cause)}, so {then}"


def add_guard_summary(
    page: Page, ledger: Ledger, log: LogFile, base_url: str, config_flags: Sequence[str]
) -> None:
    label, switches = "Simulated. " * (base_url == DEMO_URL), ledger.switches.total()
    page.text(
        f"{label}Guarded {count(ledger.requests, 'request')} with tools: {ledger.rescued} rescued,"
        f" {ledger.failed} failed. {switches} {'switch' if switches == 1 else 'switches'} added"
        f" {dollars(max(0, round(ledger.added_cost, 12)))}.",
        "bold",
    )
    for switch, times in ledger.switches.most_common():
        page.text(switch_line(switch), lead=f"{times:>3}  ")
    if log.is_file and log.entries and (ledger.rescued or ledger.failed):
        path = f"./{log.path}" if str(log.path).startswith("-") else str(log.path)
        page.gap()
        page.line(f"To see the failed replies: {command_line(['inspect', path, *config_flags])}")
