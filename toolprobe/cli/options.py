"""Options that several commands share."""

from typing import Annotated, Any

import typer

from toolprobe.dialects import DIALECTS
from toolprobe.services import COMPATIBLE, SERVICES
from toolprobe.text import one_of


def option(name: str, panel: str, text: str, metavar: str = "") -> Any:
    """A flag has no `metavar`. With None, the help would show it as taking a `<bool>`."""
    return typer.Option(name, help=text, metavar=metavar, rich_help_panel=panel, show_default=False)


Models = Annotated[
    list[str] | None,
    option(
        "--model", "Selection", "A model id or glob, with an optional @TAG. Repeatable.", "PATTERN"
    ),
]
Providers = Annotated[
    list[str] | None,
    option("--provider", "Selection", "A provider, with all its regions. Repeatable.", "PATTERN"),
]
MaxPrice = Annotated[
    float | None,
    option("--max-price", "Selection", "The most dollars per million output tokens.", "USD"),
]

BaseUrl = Annotated[
    str | None,
    option(
        "--base-url",
        "Connection",
        "The server. Default: TOOLPROBE_BASE_URL, else OpenRouter.",
        "URL",
    ),
]
ServiceName = Annotated[
    str | None,
    option(
        "--service",
        "Connection",
        f"{one_of(SERVICES)}. Default: by host, else {COMPATIBLE.name}.",
        "NAME",
    ),
]
ApiKeyEnv = Annotated[
    str | None, option("--api-key-env", "Connection", "The variable that holds the key.", "NAME")
]
Headers = Annotated[
    list[str] | None,
    option("--header", "Connection", "An extra header, as 'Name: value'. Repeatable.", "TEXT"),
]
Demo = Annotated[bool, option("--demo", "Connection", "Use the simulated service, with no key.")]
# A stored run knows its server. These only check that it is the one that the user means.
StoredBaseUrl = Annotated[str | None, typer.Option("--base-url", hidden=True)]
StoredDemo = Annotated[bool, typer.Option("--demo", hidden=True)]

DialectName = Annotated[
    str | None,
    option("--dialect", "Mode", f"{one_of(DIALECTS)}. Default: the service's own.", "NAME"),
]
Stream = Annotated[bool, option("--stream", "Mode", "Streamed replies.")]
Reasoning = Annotated[
    str | None,
    option("--reasoning", "Mode", "least (the default), default, low, medium or high.", "LEVEL"),
]

MaxCost = Annotated[
    float | None, option("--max-cost", "Limits", "A hard cap on spending. Default: 1.", "USD")
]
Timeout = Annotated[
    float | None,
    option("--timeout", "Limits", "One request's whole deadline. Default: 60.", "SECONDS"),
]

Results = Annotated[
    str | None,
    option(
        "--results",
        "Output",
        "Where runs are kept. Default: TOOLPROBE_RESULTS, else ./results.",
        "DIR",
    ),
]
AsJson = Annotated[bool, option("--json", "Output", "Print JSON.")]
RunId = Annotated[
    str | None,
    typer.Argument(metavar="RUN", help="A run's id. Default: the latest.", show_default=False),
]
