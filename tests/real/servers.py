"""Starts the servers that install.sh put in .real/, on loopback.

`python -m tests.real.servers ollama llama` keeps some running, for trying things by hand.
"""

import os
import secrets
import signal
import socket
import subprocess
import sys
import time
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from urllib.parse import urlsplit

import httpx

REAL = Path(__file__).resolve().parents[2] / ".real"
MODEL = "granite"
JSON_MODEL = "granite-json"
LITELLM_KEY = f"sk-{secrets.token_hex(24)}"

# Ollama ignores the template inside a GGUF file. This is Granite's chat format, as a Go template.
_TEMPLATE = """\
<|start_of_role|>system<|end_of_role|>{{ with .System }}{{ . }}

{{ end }}{{ with .Tools }}You are a helpful assistant with access to the following tools.
<tools>{{ range . }}
{{ . }}{{ end }}
</tools>
For each tool call, return a json object with function name and arguments within \
<tool_call></tool_call> XML tags:
<tool_call>
{"name": <function-name>, "arguments": <args-json-object>}
</tool_call>{{ end }}<|end_of_text|>
{{ range .Messages }}{{ if eq .Role "system" }}{{ else if eq .Role "tool" }}\
<|start_of_role|>user<|end_of_role|>
<tool_response>
{{ .Content }}
</tool_response><|end_of_text|>
{{ else }}<|start_of_role|>{{ .Role }}<|end_of_role|>{{ .Content }}{{ if .ToolCalls }}\
{{ range .ToolCalls }}<tool_call>
{"name": "{{ .Function.Name }}", "arguments": {{ .Function.Arguments }}}
</tool_call>{{ end }}{{ end }}<|end_of_text|>
{{ end }}{{ end }}<|start_of_role|>assistant<|end_of_role|>"""


def _free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def _environment(**more):
    """Sends any call home to a loopback port where nothing listens."""
    nowhere = f"http://127.0.0.1:{_free_port()}"
    proxies = {"HTTP_PROXY": nowhere, "HTTPS_PROXY": nowhere, "NO_PROXY": "127.0.0.1,localhost"}
    (REAL / "home").mkdir(exist_ok=True)
    return {"PATH": os.environ["PATH"], "HOME": str(REAL / "home")} | proxies | more


@contextmanager
def _serving(command, port, ready, env):
    program = REAL / command[0]
    if not program.exists():
        raise RuntimeError(f"{program} is not installed. Run `make test-real`.")
    log = REAL / f"{program.name}.log"
    with log.open("ab") as output:
        words = [program, *map(str, command[1:])]
        process = subprocess.Popen(
            words, cwd=REAL, env=env, stdout=output, stderr=output, start_new_session=True
        )
    try:
        deadline = time.monotonic() + 300
        while not _answers(f"http://127.0.0.1:{port}{ready}"):
            if process.poll() is not None or time.monotonic() > deadline:
                raise RuntimeError(f"{program.name} did not start. See {log}.")
            time.sleep(0.2)
        yield f"http://127.0.0.1:{port}/v1"
    finally:
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()


def _answers(url):
    try:
        return httpx.get(url, trust_env=False).is_success
    except httpx.HTTPError:
        return False


@contextmanager
def ollama():
    """Serves the same weights with three templates, which docs/real-servers.md compares.

    `granite` prints tools in Go's notation, `granite-json` as JSON, and `bare` not at all.
    """
    templates = {
        MODEL: _TEMPLATE,
        JSON_MODEL: _TEMPLATE.replace(
            "{{ . }}{{ end }}\n</tools>", "{{ json . }}{{ end }}\n</tools>"
        ),
        "bare": "{{ .Prompt }}",
    }
    port = _free_port()
    env = _environment(OLLAMA_HOST=f"127.0.0.1:{port}", OLLAMA_NO_CLOUD="1")
    with ExitStack() as stack:
        # Two servers may run at once, so each keeps its own models.
        env["OLLAMA_MODELS"] = folder = stack.enter_context(TemporaryDirectory())
        url = stack.enter_context(
            _serving(["ollama/bin/ollama", "serve"], port, "/api/version", env)
        )
        for name, template in templates.items():
            recipe = f'FROM {REAL}/granite.gguf\nPARAMETER num_thread 1\nTEMPLATE """{template}"""'
            Path(folder, "Modelfile").write_text(recipe)
            create = [REAL / "ollama/bin/ollama", "create", name]
            subprocess.run(create, cwd=folder, env=env, check=True, capture_output=True)
        yield url


def llama(*flags):
    port = _free_port()
    command = ["llama/bin/llama-server", "--model", "granite.gguf", "--alias", MODEL, *flags]
    command += ["--host", "127.0.0.1", "--port", port, "--ctx-size", 4096, "--parallel", 1]
    return _serving([*command, "--threads", 1, "--offline"], port, "/health", _environment())


def litellm(upstream):
    (config := REAL / f"litellm-{urlsplit(upstream).port}.yaml").write_text(
        f"model_list:\n- model_name: {MODEL}\n"
        f"  litellm_params: {{model: openai/{MODEL}, api_base: '{upstream}', api_key: none}}\n"
    )
    return litellm_with(config)


def litellm_with(config, **variables):
    port = _free_port()
    fetched = "MODEL_COST_MAP ANTHROPIC_BETA_HEADERS AUTOROUTER_PRESETS BLOG_POSTS POLICY_TEMPLATES"
    local = {f"LITELLM_LOCAL_{name}": "True" for name in fetched.split()}
    command = ["litellm/bin/litellm", "--config", config, "--host", "127.0.0.1"]
    env = _environment(LITELLM_MASTER_KEY=LITELLM_KEY, **local, **variables)
    return _serving([*command, "--port", port], port, "/health/liveliness", env)


if __name__ == "__main__":
    signal.signal(signal.SIGTERM, lambda *_: sys.exit())
    with ExitStack() as stack, suppress(KeyboardInterrupt):
        urls = {}
        for name in sys.argv[1:]:
            if name == "litellm":
                server = litellm(urls.get("llama") or stack.enter_context(llama()))
                print(f"TOOLPROBE_API_KEY={LITELLM_KEY}")
            else:
                server = {"ollama": ollama, "llama": llama}[name]()
            urls[name] = stack.enter_context(server)
            print(name, urls[name], flush=True)
        signal.pause()
