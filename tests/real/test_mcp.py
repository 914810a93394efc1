"""Lists the tools of the real filesystem and git MCP servers, with no network but loopback."""

import json
import os
import subprocess
import sys

import pytest

from tests.real.servers import REAL
from tests.suite.test_tool_probes import HEALTHY, outcomes
from tests.support.command import ROOT, CommandResult

pytestmark = pytest.mark.real


def test_every_tool_of_two_real_servers_is_probed(tmp_path):
    subprocess.run(["git", "init", "--quiet"], check=True)
    files = {"command": "${PROGRAMS}/node_modules/.bin/mcp-server-filesystem", "args": ["."]}
    git = {"command": "${PROGRAMS}/git/bin/mcp-server-git", "args": ["--repository", "."]}
    (tmp_path / ".mcp.json").write_text(json.dumps({"mcpServers": {"files": files, "git": git}}))
    script = 'ip link set lo up && exec "$0" -m toolprobe run --mcp .mcp.json --json "$@"'
    command = ["unshare", "--net", "--map-root-user", "sh", "-c", script, sys.executable, *HEALTHY]
    env = {"PATH": os.environ["PATH"], "HOME": str(tmp_path), "PYTHONPATH": str(ROOT)}
    env["PROGRAMS"] = str(REAL / "mcp")
    done = subprocess.run(command, env=env, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    found = outcomes(CommandResult(0, done.stdout, done.stderr))
    assert {"tool/read_text_file", "tool/edit_file", "tool/git_commit"} <= found.keys()
    assert set(found.values()) == {"pass"}
