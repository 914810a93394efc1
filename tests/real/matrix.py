"""Prints what `make test-real` found, as the tables of docs/real-servers.md."""

import toolprobe
from tests.real.probing import MODES
from tests.real.servers import REAL

SERVERS = {"ollama": "Ollama", "llama": "llama.cpp", "litellm": "LiteLLM"}


def probes(server, name):
    run = toolprobe.load_run(results=REAL / "results" / server / name)
    return {probe.probe: probe.cause for probe in run.routes[0].probes}


def table(head, rows):
    for row in (head, ["---"] * len(head), *rows):
        print(f"| {' | '.join(row)} |")
    print()


def smoke(server, dialect, stream):
    causes = probes(server, f"smoke-{dialect}{'-stream' * stream}")
    return next((f"`{name}`: {cause}" for name, cause in causes.items() if cause), "pass")


if __name__ == "__main__":
    rows = [[d + ", streamed" * s, *(smoke(server, d, s) for server in SERVERS)] for d, s in MODES]
    table(["Mode", *SERVERS.values()], rows)
    both = [probes(s, "conformance-chat") | probes(s, "agent-chat") for s in ("ollama", "llama")]
    bad = [name for name in both[0] if any(causes[name] for causes in both)]
    rows = [[f"`{name}`", *(causes[name] or "pass" for causes in both)] for name in bad]
    table(["Probe", "Ollama", "llama.cpp"], rows)
    print(f"The other {len(both[0]) - len(bad)} probes passed on both.")
