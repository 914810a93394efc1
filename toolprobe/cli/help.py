"""Adds examples to each command's help, and keeps Python's type names out of it."""

from typing import Any

import typer
from typer.core import TyperArgument, TyperCommand, TyperGroup

EXAMPLES = {
    "discover": ["discover --model 'openai/*' --sort price", "discover --demo"],
    "run": [
        "run --demo",
        "run --model openai/gpt-oss-20b --tools tools.json",
        "run --traffic traffic.jsonl --exchange failed --trials 3",
    ],
    "record": ["record --output traffic.jsonl -- my-agent 'fix the bug'", "record --port 8080"],
    "inspect": ["inspect traffic.jsonl", "inspect reply.json --request request.json"],
    "explain": ["explain", "explain --model vega/coder-32b@vega --probe schema/nested"],
    "pick": ["pick --model openai/gpt-oss-20b --json", "pick --needs 'tool/*' --format litellm"],
    "report": ["report --output report.html", "report --model acme/atlas-70b@skyhost"],
    "show": ["show --model acme/atlas-70b@skyhost --probe simple-tool"],
    "history": ["history --model 'openai/*'"],
    "prune": ["prune --keep 10 --dry-run", "prune --older-than 30d"],
}


def _without_type_names(parameters: list[Any]) -> list[Any]:
    """Hides labels such as `<bool>`, which typer shows for arguments and for its own switches."""
    for each in parameters:
        if isinstance(each, TyperArgument) or each.metavar is None:
            each.display_type_rich = lambda ctx: None
    return parameters


class PlainGroup(TyperGroup):
    def get_params(self, ctx: Any) -> list[Any]:
        return _without_type_names(super().get_params(ctx))


class CommandWithExamples(TyperCommand):
    def get_params(self, ctx: Any) -> list[Any]:
        return _without_type_names(super().get_params(ctx))

    def format_help(self, ctx: Any, formatter: Any) -> None:
        super().format_help(ctx, formatter)
        lines = [f"  toolprobe {example}" for example in EXAMPLES[str(self.name)]]
        typer.echo("\n".join([" Examples:", *lines]))
