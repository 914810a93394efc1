"""An agent that keeps its cheap model wherever it can, and uses tools only on a proven route.

python examples/agent_runner.py MODEL EXECUTOR 'Create the file notes.txt with ...' FOLDER

It sends OPENROUTER_API_KEY to OpenRouter, or to TOOLPROBE_BASE_URL if that is set.
"""

import json
import logging
import os
import sys
from pathlib import Path
from typing import Any

import httpx

import toolprobe

BASE_URL = os.environ.get("TOOLPROBE_BASE_URL", "https://openrouter.ai/api/v1")
PHASES = {
    "research": "Say what you need to know for this task.",
    "plan": "Write a short plan for this task.",
    "execute": "Carry out this task with the tools.",
    "verify": "Read the files, and mend whatever does not meet this task.",
    "deliver": "Read the files, and report on this task.",
}
NEED_TOOLS = ("execute", "verify", "deliver")
NEEDS = ("simple-tool", "metadata-tool", "edit-tool")
TOOLS = {"read_file": ["path"], "write_file": ["path", "content"]}
MAX_TURNS = 8

log = logging.getLogger("agent")
Json = dict[str, Any]


def tool_route(assigned: str, executor: str) -> Json:
    """The assigned model if it is proven, else the executor. Probes if evidence is lacking."""

    def ask() -> toolprobe.Pick:
        return toolprobe.pick(assigned, needs=NEEDS, fallback=executor, base_url=BASE_URL)

    if (pick := ask()).command:
        models = [assigned] if pick.model else [assigned, executor]
        toolprobe.run(model=models, max_cost=0.05, base_url=BASE_URL, service="openrouter")
        pick = ask()
    if pick.request is None:
        raise SystemExit(pick.reason)
    if pick.switched:
        log.warning("Switching from %s to %s. %s", assigned, pick.model, pick.reason)
    for caveat in pick.caveats:
        log.info("%s", caveat)
    return {**pick.request, "tools": list(map(definition, TOOLS))}


def definition(name: str) -> Json:
    properties = {key: {"type": "string"} for key in TOOLS[name]}
    schema = {"type": "object", "properties": properties, "required": TOOLS[name]}
    return {"type": "function", "function": {"name": name, "parameters": schema}}


def run_tool(folder: Path, call: Json) -> str:
    try:
        arguments = json.loads(call["arguments"])
        path = (folder / arguments["path"]).resolve()
        if call["name"] not in TOOLS or not path.is_relative_to(folder.resolve()):
            return "Error: use read_file or write_file, on a path inside the workspace."
        if call["name"] == "read_file":
            return path.read_text("utf-8")
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(arguments["content"], "utf-8")
    except (OSError, ValueError, LookupError, TypeError) as error:
        return f"Error: {error!r}"
    return "Saved."


def converse(client: httpx.Client, route: Json, prompt: str, folder: Path) -> str:
    messages: list[Json] = [{"role": "user", "content": prompt}]
    for _ in range(MAX_TURNS):
        reply = client.post("/chat/completions", json=route | {"messages": messages})
        message = reply.raise_for_status().json()["choices"][0]["message"]
        if not message.get("tool_calls"):
            return message["content"] or ""
        messages.append(message)
        for call in message["tool_calls"]:
            result = run_tool(folder, call["function"])
            messages.append({"role": "tool", "tool_call_id": call["id"], "content": result})
    raise SystemExit(f"{route['model']} was still calling tools after {MAX_TURNS} turns.")


def main(assigned: str, executor: str, task: str, folder: str) -> None:
    if not (key := os.environ.get("OPENROUTER_API_KEY")):
        raise SystemExit("Set OPENROUTER_API_KEY.")
    with_tools = tool_route(assigned, executor)
    headers = {"Authorization": f"Bearer {key}"}
    notes = ""
    with httpx.Client(base_url=BASE_URL, headers=headers, timeout=120) as client:
        for phase, instruction in PHASES.items():
            route = with_tools if phase in NEED_TOOLS else {"model": assigned}
            log.info("%s: %s", phase, route["model"])
            answer = converse(client, route, f"{instruction}\n{task}\n{notes}", Path(folder))
            notes += f"\n{phase}: {answer}"
    print(answer)


if __name__ == "__main__":
    logging.basicConfig(format="%(message)s")
    log.setLevel(logging.INFO)
    if len(sys.argv) != 5:
        raise SystemExit(__doc__)
    try:
        main(*sys.argv[1:])
    except (toolprobe.ToolprobeError, httpx.HTTPError) as error:
        raise SystemExit(f"Error: {error}") from None
