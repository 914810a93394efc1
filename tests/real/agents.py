"""Records a real agent's job on Ollama, then inspects its log and sends that to Ollama again.

These agents call outside hosts, so `in_isolation` runs this module in a network namespace that has
only loopback.
"""

import json
import os
import socket
import subprocess
import sys
from pathlib import Path

from tests.real import servers
from tests.real.servers import JSON_MODEL, MODEL, REAL
from tests.support.command import ROOT, spawn

PROGRAMS = REAL / "agents/node_modules/.bin"
KEY = "sk-real-agent-0123456789abcdef"
WORKSPACE = "/srv"
"""Where an agent sees its folder. Its prompt names this path, and the model garbles a long one."""
SYSTEM = "Answer the first request with a tool call, and no text."


def opencode(url, model=JSON_MODEL):
    """Configures a short prompt and one tool, since the server is slow. Returns the command."""
    provider = {"options": {"baseURL": url, "apiKey": KEY}, "models": {model: {}}}
    agent = {"prompt": SYSTEM, "temperature": 0, "steps": 3, "tools": {"*": False, "read": True}}
    config = {"provider": {"openrouter": provider}, "agent": {"build": agent}}
    Path("opencode.json").write_text(json.dumps(config | {"model": f"openrouter/{model}"}))
    for part in ("MODELS_FETCH", "AUTOUPDATE", "DEFAULT_PLUGINS", "LSP_DOWNLOAD"):
        os.environ[f"OPENCODE_DISABLE_{part}"] = "1"
    Path("a.txt").write_text("Hello.")
    prompt = f"Call read with the filePath {WORKSPACE}/a.txt"
    return [PROGRAMS / "opencode", "run", "--title", "test", prompt]


def codex(url):
    Path("instructions.md").write_text(SYSTEM)
    Path(".codex").mkdir()
    Path(".codex/config.toml").write_text(
        f'model = "{MODEL}"\nmodel_provider = "recorded"\nweb_search = "disabled"\n'
        f'model_instructions_file = "{Path("instructions.md").absolute()}"\n'
        "include_permissions_instructions = false\n"
        "[skills]\ninclude_instructions = false\n"
        "[agents]\nenabled = false\n[features]\ngoals = false\n"
        f'[model_providers.recorded]\nname = "recorded"\nbase_url = "{url}"\n'
        'wire_api = "responses"\nenv_key = "AGENT_KEY"\n'
    )
    os.environ["AGENT_KEY"] = KEY
    prompt = 'Call exec_command with these arguments.\n{"cmd": "echo hello"}'
    return [PROGRAMS / "codex", "exec", "--skip-git-repo-check", "--sandbox", "read-only", prompt]


def in_isolation(agent, folder, module="tests.real.agents"):
    """Returns what the module wrote. This one writes the results of its three commands."""
    setup = f"ip link set lo up && mount --bind . {WORKSPACE} && cd {WORKSPACE}"
    script = ["sh", "-c", f'{setup} && exec "$0" -m {module} "$1"', sys.executable, agent]
    command = ["unshare", "--net", "--mount", "--map-root-user", *script]
    env = {"PATH": os.environ["PATH"], "HOME": WORKSPACE, "PYTHONPATH": str(ROOT)}
    subprocess.run(command, cwd=folder, env=env, stdin=subprocess.DEVNULL, check=True)
    return json.loads((folder / "steps.json").read_text())


def step(*args):
    with spawn(*args) as process:
        try:
            out, err = process.communicate(timeout=600)
        except subprocess.TimeoutExpired:
            process.terminate()
            out, err = process.communicate()
    return process.returncode, out, err


if __name__ == "__main__":
    assert [name for _, name in socket.if_nameindex()] == ["lo"], "Use in_isolation."
    port = 8787
    job = {"opencode": opencode, "codex": codex}[sys.argv[1]](f"http://127.0.0.1:{port}/v1")
    with servers.ollama() as url:
        where = ["--base-url", url]
        again = ["--traffic", "traffic.jsonl", "--exchange", "last", "--timeout", 500]
        steps = [
            step("record", *where, "--port", port, "--", *job),
            step("inspect", "traffic.jsonl", "--json"),
            step("run", *again, *where, "--json"),
        ]
    Path("steps.json").write_text(json.dumps(steps))
