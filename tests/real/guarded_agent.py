"""Runs opencode behind the guard, on an Ollama model that refuses tools. Use `in_isolation`."""

import json
import socket
from pathlib import Path

from tests.real import servers
from tests.real.agents import opencode, step

if __name__ == "__main__":
    assert [name for _, name in socket.if_nameindex()] == ["lo"], "Use in_isolation."
    job = opencode("http://127.0.0.1:8787/v1", "bare")
    with servers.ollama() as url:
        where = ["--base-url", url, "--port", 8787]
        steps = [
            step("record", *where, "--", *job),
            step("guard", *where, "--fallback", servers.JSON_MODEL, "--", *job, "--format", "json"),
        ]
    Path("steps.json").write_text(json.dumps(steps))
