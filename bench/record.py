"""Measures how much longer a large streamed request takes through `record`."""

import json
import statistics
import subprocess
import sys
import time
from contextlib import closing
from http.client import HTTPConnection
from pathlib import Path
from tempfile import TemporaryDirectory
from urllib.parse import urlsplit

LATENCY, ROUNDS, SIZE = 0.1, 50, 100_000
MODEL = "maker0/model-0"


def conversation() -> bytes:
    """Returns an agent's request: rounds that each read a file, until it has the wanted size."""
    schema = {"type": "object", "properties": {"path": {"type": "string"}}, "required": ["path"]}
    tool = {"type": "function", "function": {"name": "read_file", "parameters": schema}}
    messages: list[object] = [{"role": "user", "content": "Read the project."}]
    body = {"model": MODEL, "stream": True, "tools": [tool], "tool_choice": "required"}
    while len(data := json.dumps(body | {"messages": messages}).encode()) < SIZE:
        function = {"name": "read_file", "arguments": '{"path": "app.py"}'}
        call = {"id": f"call{len(messages)}", "type": "function", "function": function}
        messages.append({"role": "assistant", "content": None, "tool_calls": [call]})
        messages.append({"role": "tool", "tool_call_id": call["id"], "content": "x = 1\n" * 500})
    return data


def median_seconds(url: str, body: bytes) -> float:
    """Sends requests with no pause, so that each competes with the judging of the one before."""
    parts, times = urlsplit(url), []
    with closing(HTTPConnection(parts.netloc)) as connection:
        for _ in range(ROUNDS):
            started = time.monotonic()
            connection.request("POST", f"{parts.path}/chat/completions", body)
            if b"[DONE]" not in connection.getresponse().read():
                raise SystemExit(f"{url} did not stream a reply.")
            times.append(time.monotonic() - started)
    return statistics.median(times)


def main() -> None:
    pipe, body = subprocess.PIPE, conversation()
    serve = [sys.executable, "-m", "bench.serve", "1", str(LATENCY)]
    with (
        TemporaryDirectory() as scratch,
        subprocess.Popen(serve, stdin=pipe, stdout=pipe, text=True) as server,
    ):
        url, log = server.stdout.readline().strip(), Path(scratch, "log.jsonl")
        record = [sys.executable, "-m", "toolprobe", "record", "--base-url", url, "--output", log]
        record += ["--", "sh", "-c", "echo $OPENAI_BASE_URL; cat"]
        with subprocess.Popen(record, stdin=pipe, stdout=pipe, stderr=pipe, text=True) as proxy:
            proxied = proxy.stdout.readline().strip()
            direct, through = median_seconds(url, body), median_seconds(proxied, body)
            if f"{ROUNDS} pass" not in (summary := proxy.communicate()[1]):
                raise SystemExit(summary)
    ratio, working = through / direct, f"{through * 1000:.1f} ms over {direct * 1000:.1f} ms"
    verdict = f"{'<=' if ratio <= 1.05 else 'MISSES'} 1.05"
    print(f"{'A request through record':<34}{ratio:7.2f}  {verdict:<11} {working}")


if __name__ == "__main__":
    main()
