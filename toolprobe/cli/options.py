"""Turns the fields of a settings class into a command's options."""

from collections.abc import Callable, Sequence
from dataclasses import Field, fields
from functools import wraps
from inspect import Parameter, Signature, signature
from typing import Annotated, Any, get_args

import typer

Command = Callable[..., None]

_PANELS = ("Selection", "Probes", "Acceptance", "Mode", "Limits", "Connection", "Output")


def option(flag: str, panel: str, text: str, metavar: str = "", *, hidden: bool = False) -> Any:
    """Returns a typer option. The empty `metavar` keeps `<bool>` out of a switch's help."""
    return typer.Option(
        flag, help=text, metavar=metavar, rich_help_panel=panel, show_default=False, hidden=hidden
    )


AsJson = Annotated[bool, option("--json", "Output", "Print JSON.")]
RunId = Annotated[
    str | None,
    typer.Argument(metavar="RUN", help="A run's id. Default: the latest.", show_default=False),
]


def with_settings(
    only: Sequence[str] = (), hidden: Sequence[str] = (), after: dict[str, str] | None = None
) -> Callable[[Command], Command]:
    """Replaces a command's `settings` parameter with an option for each field of its class.

    `only` limits the fields, and `hidden` adds some that the help omits. `after={"a": "b"}` lists
    the option a right after the option b.
    """

    def decorate(command: Command) -> Command:
        own = signature(command).parameters
        settings_class = own["settings"].annotation
        declared = [each for each in fields(settings_class) if each.metadata]
        declared.sort(key=lambda each: _PANELS.index(each.metadata["panel"]))
        generated = {
            each.name: _parameter(each, hidden=each.name in hidden)
            for each in declared
            if not only or each.name in (*only, *hidden)
        }
        order = [name for each in own for name in (generated if each == "settings" else [each])]
        for name, previous in (after or {}).items():
            order.remove(name)
            order.insert(order.index(previous) + 1, name)

        @wraps(command)
        def wrapper(**values: Any) -> None:
            given = {name: value for name in generated if (value := values.pop(name)) is not None}
            command(settings=settings_class(**given), **values)

        parameters = [
            (own | generated)[name].replace(kind=Parameter.KEYWORD_ONLY) for name in order
        ]
        vars(wrapper)["__signature__"] = Signature(parameters)
        return wrapper

    return decorate


def _parameter(field: Field[Any], *, hidden: bool) -> Parameter:
    """Returns the field's option, which parses the first of its types and defaults to None."""
    first, about = (get_args(field.type) or [field.type])[0], field.metadata
    parsed: Any = list[str] if first == Sequence[str] else first
    flag = about.get("flag", "--" + field.name.replace("_", "-"))
    info = option(flag, about["panel"], about["text"], about["metavar"], hidden=hidden)
    return Parameter(
        field.name, Parameter.KEYWORD_ONLY, default=None, annotation=Annotated[parsed, info]
    )
