"""Turns the fields of a settings class, and a command's own parameters, into its options."""

from collections.abc import Callable, Sequence
from dataclasses import Field, fields
from functools import wraps
from inspect import Parameter, Signature, signature
from typing import Annotated, Any, get_args

import typer

from toolprobe.cli.output import tell
from toolprobe.config import Config, load_config
from toolprobe.errors import ToolprobeError
from toolprobe.settings.declarations import check_bounds, flag_of, option

Command = Callable[..., None]

_PANELS = ("Selection", "Probes", "Acceptance", "Requests", "Limits", "Connection", "Output")

AS_JSON = option("Output", "Print JSON.", flag="--json")
MODE = option("Selection", "One of the run's modes. Default: one that failed.", "MODE")
RunId = Annotated[
    str | None,
    typer.Argument(metavar="RUN", help="A run's id. Default: the latest.", show_default=False),
]
_CONFIG_HELP = (
    "Read defaults from this file, and trust all of its settings. Default: toolprobe.toml, or"
    " else pyproject.toml."
)
_CONFIG_OPTIONS = {
    "config_file": (str, option("Config file", _CONFIG_HELP, "FILE", flag="--config")),
    "no_config": (bool, option("Config file", "Read no config file.")),
}


def with_settings(
    only: Sequence[str] = (),
    hidden: Sequence[str] = (),
    after: dict[str, str] | None = None,
    not_from_file: Sequence[str] = (),
) -> Callable[[Command], Command]:
    """Replaces a command's `settings` parameter with an option for each field of its class.

    `only` limits the fields, and `hidden` adds some that the help omits. `after={"a": "b"}` lists
    the option a right after the option b. The config file supplies the fields that were not given,
    except those in `not_from_file`. A command that has a `config` parameter is told which they are.
    A command with no settings may have that parameter too. A parameter of the command's own is
    an option if its default is an `option(...)`.
    """

    def decorate(command: Command) -> Command:
        own = signature(command).parameters
        settings_class: Any = own["settings"].annotation if "settings" in own else None
        every_field = fields(settings_class) if settings_class else ()
        declared = [each for each in every_field if each.metadata]
        declared.sort(key=lambda each: _PANELS.index(each.metadata["panel"]))
        generated = {
            each.name: _parameter(each.name, each.type, each, hidden=each.name in hidden)
            for each in declared
            if not only or each.name in (*only, *hidden)
        }
        options = {name: p.default for name, p in own.items() if isinstance(p.default, Field)}
        order = [name for each in own for name in (generated if each == "settings" else [each])]
        order = [*(name for name in order if name != "config"), *_CONFIG_OPTIONS]
        from_file = {*(only or (each.name for each in every_field))} - {*not_from_file}
        for name, previous in (after or {}).items():
            order.remove(name)
            order.insert(order.index(previous) + 1, name)

        @wraps(command)
        def wrapper(config_file: str | None, no_config: bool | None, **values: Any) -> None:
            given = {name: value for name in generated if (value := values.pop(name)) is not None}
            for name, each in options.items():
                if bounds := each.metadata["bounds"]:
                    check_bounds(name, values[name], *bounds)
            if config_file and no_config:
                raise ToolprobeError("--config and --no-config contradict each other. Give one.")
            config = Config(flags=["--no-config"])
            if not no_config:
                others = {name: value for name, value in values.items() if value}
                config = load_config(config_file, from_file, others | given)
            if config.values:
                tell(f"Using {', '.join(config.values)} from {config.path}.", "dim")
            values |= {"config": config} if "config" in own else {}
            if settings_class:
                values["settings"] = settings_class(**config.values | given)
            command(**values)

        every = {**own, **generated}
        every |= {name: _parameter(name, *each) for name, each in _CONFIG_OPTIONS.items()}
        for name, each in options.items():
            kind = own[name].annotation
            default = False if kind is bool else each.default
            every[name] = _parameter(name, kind, each).replace(default=default)
        parameters = [every[name].replace(kind=Parameter.KEYWORD_ONLY) for name in order]
        vars(wrapper)["__signature__"] = Signature(parameters)
        wrapper.__annotations__ = {}  # Typer would prefer the command's to the signature's.
        return wrapper

    return decorate


def _parameter(name: str, kind: Any, field: Field[Any], *, hidden: bool = False) -> Parameter:
    """Returns the field's option, which parses the first of its types and defaults to None."""
    first, about = (get_args(kind) or [kind])[0], field.metadata
    parsed: Any = list[str] if first == Sequence[str] else first
    info = typer.Option(
        about["flag"] or flag_of(name),
        help=about["text"],
        metavar=about["metavar"],  # An empty one keeps `<bool>` out of a switch's help.
        rich_help_panel=about["panel"],
        show_default=False,
        hidden=hidden,
    )
    return Parameter(name, Parameter.KEYWORD_ONLY, default=None, annotation=Annotated[parsed, info])
