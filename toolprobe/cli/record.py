"""The commands that run an agent behind the proxy: `record` and `guard`."""

import os
import sys
from collections.abc import Callable
from contextlib import closing
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from toolprobe.cli.options import with_settings
from toolprobe.cli.output import show, showing, tell, warn
from toolprobe.config import Config
from toolprobe.errors import ToolprobeError
from toolprobe.files import MEGABYTE
from toolprobe.services.connection import DEMO_URL, url_to_send_to
from toolprobe.services.urls import masked
from toolprobe.settings import ConnectionSettings
from toolprobe.settings.declarations import option
from toolprobe.text import count

if TYPE_CHECKING:
    from toolprobe.proxy.forwarding import Proxy
    from toolprobe.proxy.recorder import Recording
    from toolprobe.transport.client import Client

_COMMAND_HELP = "The agent to run. Without one, the proxy runs until you press Ctrl-C."
_FAILURES_HELP = "The log to append failed requests to. Default: guard.jsonl."
_FALLBACK_HELP = "A model to ask after the request's own. Add @TAG to name one route. Repeatable."
_COST_HELP = "The most to add to the bill in any 24 hours, in dollars. Default: 1."
_NO_HOLD_HELP = "Stream each reply as it arrives. A bad one then reaches the agent."
_MAX_GUARD_LOG = 20 * MEGABYTE

Command = Annotated[
    list[str] | None,
    typer.Argument(metavar="-- COMMAND", help=_COMMAND_HELP, show_default=False),
]
_PORT = option("Connection", "The port to listen on. Default: a free one.", "N", 0)
_KEEP_SECRETS = option("Output", "Log the conversation's secrets, instead of stand-ins.")


@with_settings(only=("base_url", "demo", "results"))
def record(
    command: Command = None,
    *,
    settings: ConnectionSettings,
    config: Config,
    port: int = _PORT,
    output: str = option(
        "Output", "The log to append to. Default: traffic.jsonl.", "FILE", "traffic.jsonl"
    ),
    keep_secrets: bool = _KEEP_SECRETS,
) -> None:
    """Log and judge your agent's traffic, through a proxy on this machine."""
    from toolprobe.proxy.forwarding import Proxy
    from toolprobe.proxy.logfile import LogFile
    from toolprobe.proxy.recorder import Recorded, Recording
    from toolprobe.reports.recording import add_exchange, add_summary, bypass_warning

    def show_exchange(exchange: Recorded) -> None:
        with showing() as page:
            add_exchange(page, exchange)

    def start() -> Recording:
        # While a command runs, the screen belongs to it.
        listeners = (_ignore, _ignore) if command else (show_exchange, warn)
        return Recording(LogFile(Path(output)), *listeners, keep_secrets=keep_secrets)

    def app(recording: Recording, client: "Client") -> Proxy:
        return Proxy(client, recording.add, recording.prepare)

    url = _checked_url(settings, command, output)
    recording, code = _serve(url, settings.folder, port, command, start, app)
    with showing(sys.stderr) as page:
        add_summary(page, recording, masked(url), config.flags)
    if recording.lost:
        tell(f"Error: Lost {count(recording.lost, 'exchange')}, in whole or in part.", "fail")
    elif command and not (recording.exchanges or recording.problems):
        tell(bypass_warning(url, "record", code), "fail")
    raise typer.Exit(ToolprobeError.exit_code if recording.lost and not command else code)


@with_settings(only=("base_url", "demo", "results"))
def guard(
    command: Command = None,
    *,
    fallback: list[str] | None = option("Selection", _FALLBACK_HELP, "MODEL"),
    max_cost: float | None = option("Limits", _COST_HELP, "USD", bounds=(0, 1e9)),
    no_hold: bool = option("Requests", _NO_HOLD_HELP),
    settings: ConnectionSettings,
    config: Config,
    port: int = _PORT,
    output: str = option("Output", _FAILURES_HELP, "FILE", "guard.jsonl"),
    keep_secrets: bool = _KEEP_SECRETS,
) -> None:
    """Keep your agent working: send each request whose reply fails to another route."""
    from toolprobe.proxy.guard import Guard
    from toolprobe.proxy.ledger import Ledger
    from toolprobe.proxy.logfile import LogFile
    from toolprobe.proxy.recorder import Recording
    from toolprobe.proxy.router import Router
    from toolprobe.reports.recording import add_guard_summary, bypass_warning, switch_line

    def start() -> Recording:
        try:
            log = LogFile(Path(output), _MAX_GUARD_LOG)
        except ToolprobeError as error:  # The agent needs the guard more than it needs the log.
            warn(f"Failed requests will not be logged. {error}")
            log = LogFile(Path(os.devnull))
        return Recording(log, _ignore, _ignore if command else warn, keep_secrets=keep_secrets)

    def app(recording: Recording, client: "Client") -> Guard:
        capped = max_cost is not None
        router = Router(url, fallback or (), results, recording.report, capped=capped)
        on_switch = _ignore if command else lambda switch: tell(switch_line(switch))
        return Guard(client, recording, router, ledger, on_switch, holds=not no_hold)

    if not all(map(str.strip, fallback or ())):
        raise ToolprobeError("--fallback takes a model's id.")
    url, results = _checked_url(settings, command, output), settings.folder
    ledger = Ledger(1 if max_cost is None else max_cost, None if url == DEMO_URL else results, warn)
    recording, code = _serve(url, results, port, command, start, app)
    with showing(sys.stderr) as page:
        add_guard_summary(page, ledger, recording.log, masked(url), config.flags)
    if command and not (ledger.requests or ledger.forwarded or recording.problems):
        tell(bypass_warning(url, "guard", code), "fail")
    raise typer.Exit(code)


def _checked_url(settings: ConnectionSettings, command: list[str] | None, output: str) -> str:
    """Checks the arguments that both commands take, and returns the server's base URL."""
    from toolprobe.proxy.addresses import default_base_url
    from toolprobe.proxy.command import check_command

    url = url_to_send_to(settings.base_url, demo=settings.demo) or default_base_url(os.environ)
    if command:
        check_command(command)
    elif sys.argv[-1] == "--":
        raise ToolprobeError(
            "No command follows --. Give one, or leave -- out to run only the proxy."
        )
    if output in ("", "-"):
        raise ToolprobeError("--output takes the name of a file.")
    return url


def _serve(
    url: str,
    results: Path,
    port: int,
    command: list[str] | None,
    start: Callable[[], "Recording"],
    app: Callable[["Recording", "Client"], "Proxy"],
) -> tuple["Recording", int]:
    """Runs the proxy until the command ends or Ctrl-C is pressed. Also returns the exit code."""
    from toolprobe.proxy.addresses import base_url_variables
    from toolprobe.proxy.command import Foreground
    from toolprobe.proxy.counting import LiveCounter
    from toolprobe.proxy.server import listen, serving
    from toolprobe.reports.recording import add_addresses

    foreground, code = Foreground(), 0
    with listen(port, url) as listener, foreground.handling_signals():
        variables = base_url_variables(url, listener.getsockname()[1])
        recording = start()
        recording.counter = counter = LiveCounter(results, masked(url), recording.report)
        with closing(counter), closing(recording), serving(listener, url, partial(app, recording)):
            if command:
                code = foreground.run(command, variables)
            else:
                with showing(sys.stderr) as page:
                    add_addresses(page, masked(url), str(recording.log.path), variables)
                foreground.wait_for_signal()
    show("\n", sys.stderr)
    for problem in recording.problems if command else ():
        warn(problem)
    return recording, code


def _ignore(_: object) -> None:
    pass
