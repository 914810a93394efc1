"""Find out, with evidence, which routes really call your tools.

These names are the whole public API. Each is imported on first use, to keep the command quick.
"""

from importlib import import_module
from typing import TYPE_CHECKING

from toolprobe.version import __version__

__all__ = [
    "Pick",
    "ProbeResult",
    "RouteResult",
    "Run",
    "ToolprobeError",
    "__version__",
    "load_run",
    "pick",
    "run",
    "run_async",
]

if TYPE_CHECKING:
    from toolprobe.advice.picking import Pick
    from toolprobe.api import load_run, pick, run, run_async
    from toolprobe.errors import ToolprobeError
    from toolprobe.store.results import ProbeResult, RouteResult, Run
else:

    def __getattr__(name: str) -> object:
        if name not in __all__:
            raise AttributeError(f"module 'toolprobe' has no attribute {name!r}")
        home = "store.results" if name.endswith("Result") else "api"
        return getattr(import_module(f"toolprobe.{home}"), name)

    def __dir__() -> list[str]:
        return __all__
