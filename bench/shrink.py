"""Counts the requests that `explain` needs for a 40-message conversation with one bad message."""

import json
import os
import subprocess
import sys
from pathlib import Path

from tests.support.server import Server
from toolprobe.demo.routes import Endpoint
from toolprobe.demo.turn import RawReply, TurnRequest, refuse
from toolprobe.dialects import DIALECTS
from toolprobe.dialects.request import Request, Result, Tool
from toolprobe.jsondata import Json

_SCHEMA = {"type": "object", "properties": {"path": {"type": "string", "minLength": 1}}}


def conversation(results: list[str], dialect_name: str = "chat") -> Json:
    """Returns a request with ten tools, and one round of a call and its result for each text."""
    dialect = DIALECTS[dialect_name]
    history = [dialect.say("user", "Find out why the build is slow. " * 20)]
    for number, text in enumerate(results):
        key, call = f"call_{number}", {"name": "read_0", "arguments": '{"path": "a.py"}'}
        calls = [{"id": key, "type": "function", "function": call}]
        block = {"type": "tool_use", "id": key, "name": "read_0", "input": {"path": "a.py"}}
        turns: dict[str, Json] = {
            "chat": {"role": "assistant", "content": None, "tool_calls": calls},
            "messages": {"role": "assistant", "content": [block]},
            "responses": {"type": "function_call", "call_id": key, **call},
        }
        history += [turns[dialect_name], *dialect.results([Result(key, [text])])]
    tools = [Tool(f"read_{number}", "Reads a file.", _SCHEMA) for number in range(10)]
    system = "Work with care. " * 100
    return dialect.encode(Request("lab/model", system, history, tools, cap=500, temperature=0.5))


def refuses_empty_results(turn: TurnRequest) -> RawReply | None:
    return refuse(400, "Bad input.") if "" in turn.results else None


def requests_to_shrink(folder: Path) -> tuple[int, str]:
    """Returns the requests to both simulated providers, and a description of the result."""
    folder.mkdir()
    results = ["A line of the file. " * 40] * 19
    results[12] = ""
    (log := folder / "log.json").write_text(json.dumps(conversation(results)))
    healthy = Endpoint("lab/model", "healthy", lambda _: None)
    with Server([healthy, Endpoint("lab/model", "strict", refuses_empty_results)]) as server:
        where = ["--base-url", server.url, "--results", str(folder), "--json"]
        env = os.environ | {"OPENROUTER_API_KEY": "sk-or-v1-benchmark"}
        for words in (["run", "--traffic", str(log), "--service", "openrouter"], ["explain"]):
            command = [sys.executable, "-m", "toolprobe", *words, *where]
            done = subprocess.run(command, env=env, capture_output=True, check=False)
    found = json.loads(done.stdout)
    before, after = (found["shrunk"][key]["messages"] for key in ("before", "after"))
    return found["requests"], f"{before} messages to {after}; {found['fixes'][0]['change']}"
