"""Reads the built-in suites, and fingerprints the content of probes.

This module is quick to import, because `pick` needs it.
"""

import hashlib
import json
from collections.abc import Iterable
from functools import cache
from pathlib import Path
from typing import Any

from toolprobe.jsondata import Json

TRAFFIC_PREFIX = "traffic/"
NAMES = ("smoke", "conformance", "agent")
FUZZ = "fuzz"
"""The built-in suite whose probes are generated."""

ROUND_TRIPS = ("simple-tool", "basic-call", "write-file")
"""The basic round trip of each of those suites."""
AUTO_CALL = "auto-call"
BASIC_CALLS = {
    "simple-tool": "3106354990ed4d4a",
    "basic-call": "5402e0cfd1cf913c",
    "write-file": "d21debc030305479",
    "metadata-tool": "c3048108599137ab",
    "auto-call": "09bf829a7e6d9c04",
}
"""The probes that every route must pass to be of any use to an agent, with their fingerprints.

A built-in probe never changes, so they are listed here to spare `pick` from parsing every suite.
"""
UNFORCED_CALLS = ("basic-call", "write-file", AUTO_CALL)

# These say why a probe exists and when it runs. They change nothing that is sent or judged.
_LABELS = ("id", "requirement", "basis", "source", "gating", "stage")


def path_of(name: str) -> Path:
    """Returns a suite's path, in the installed package or at the top of a checkout."""
    package = Path(__file__).resolve().parent.parent
    folder = package / "suites" if (package / "suites").is_dir() else package.parent / "suites"
    return folder / f"{name}.yaml"


def fingerprint(value: Any) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:16]


def offered(probe: Json, tools: Iterable[str]) -> list[str]:
    """Returns the names of the tools that a probe offers, out of those in its suite."""
    if probe.get("tools") == "all":
        return list(tools)
    return list(probe.get("tools") or dict.fromkeys(c["tool"] for c in probe.get("calls", [])))


def digests(suite: Json) -> dict[str, str]:
    """Returns each probe's fingerprint, from the suite as it was written."""
    tools = {tool["name"]: fingerprint(tool) for tool in suite["tools"]}
    return {
        probe["id"]: fingerprint(
            [
                _content(probe),
                [tools.get(name) for name in offered(probe, tools)],
            ]
        )
        for probe in suite["probes"]
    }


def _content(probe: Json) -> Any:
    if logged := probe.get("logged"):  # The id of such a probe is a hash of its request.
        return [probe["id"], logged.get("expect", "")]
    return {key: value for key, value in probe.items() if key not in _LABELS}


def read(name: str) -> Json:
    """Returns a built-in suite as it was written, in a copy that the caller may change."""
    suite: Json = json.loads(_as_json(name))
    return suite


@cache
def _as_json(name: str) -> str:
    """Parses the YAML only once, because that takes far longer than parsing JSON."""
    import yaml

    return json.dumps(yaml.load(path_of(name).read_bytes(), yaml.CSafeLoader))


def every_digest() -> dict[str, str]:
    """Returns the fingerprints of all the built-in probes."""
    return {probe: digest for name in NAMES for probe, digest in digests(read(name)).items()}
