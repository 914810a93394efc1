"""Declares the fields of a settings class, and checks their values."""

from collections.abc import Callable, Collection
from dataclasses import field
from inspect import signature
from typing import Any, ParamSpec, TypeVar

from toolprobe.errors import ToolprobeError
from toolprobe.text import one_of

P = ParamSpec("P")
R = TypeVar("R")


def option(
    panel: str,
    text: str,
    metavar: str = "",
    default: object = None,
    *,
    flag: str = "",
    bounds: tuple[float, float] | None = None,
    choices: Collection[str] = (),
    variable: str = "",
    needs_trust: bool | Callable[[Any], bool] = False,
) -> Any:
    """Returns a dataclass field that is also a command-line option and a key of the config file.

    `panel`, `text` and `metavar` appear in the help. `flag` replaces the flag that the field's name
    would give. `bounds` and `choices` limit the value. `variable` names an environment variable
    that overrides the config file. If `needs_trust` is True, or returns True for a value, a config
    file may set that value only when `--config` names the file.
    """
    metadata = {
        "panel": panel,
        "text": text,
        "metavar": metavar,
        "flag": flag,
        "bounds": bounds,
        "choices": choices,
        "variable": variable,
        "needs_trust": needs_trust,
    }
    return field(default=default, repr=False, metadata=metadata)  # A value may be a secret.


def flag_of(name: str) -> str:
    return "--" + name.replace("_", "-")


def check_bounds(name: str, value: float | None, least: float, most: float) -> None:
    if value is not None and not least <= value <= most:
        raise ToolprobeError(f"{flag_of(name)} must be from {least:g} to {most:,.0f}, not {value}.")


def check_choice(name: str, value: str | None, choices: Collection[str]) -> None:
    if value is not None and value not in choices:
        raise ToolprobeError(f"{flag_of(name)} takes {one_of(choices)}, not {value!r}.")


def typed_like(settings: Callable[P, object]) -> Callable[[Callable[..., R]], Callable[P, R]]:
    """Gives a function the parameters of a settings class, for type checkers and for `help`."""

    def decorate(function: Callable[..., R]) -> Callable[P, R]:
        parameters = list(signature(settings).parameters.values())
        vars(function)["__signature__"] = signature(function).replace(parameters=parameters)
        return function

    return decorate
