"""Shows that `inspect --json` needs no more memory for a log that is ten times the size."""

import json
from pathlib import Path
from tempfile import TemporaryDirectory

from bench.__main__ import TOOLPROBE, measure

MAX_GROWTH = 1.1


def log_line() -> str:
    """Returns an exchange of about 100 KB, with 20 earlier calls and a reply that makes another."""
    function = {"name": "read_file", "arguments": '{"path": "app.py"}'}
    turn = {"role": "assistant", "tool_calls": [{"id": "call1", "function": function}]}
    result = {"role": "tool", "tool_call_id": "call1", "content": "print('hello')\n" * 300}
    tools = [{"type": "function", "function": {"name": "read_file"}}]
    request = {"model": "lab/model", "tools": tools, "messages": [turn, result] * 20}
    response = {"choices": [{"message": turn, "finish_reason": "tool_calls"}]}
    return json.dumps({"request": request, "status": 200, "response": response}) + "\n"


def main() -> None:
    peaks, line = [], log_line()
    with TemporaryDirectory() as folder:
        log = Path(folder, "log.jsonl")
        for exchanges in (300, 3_000):
            with log.open("w") as file:
                file.writelines([line] * exchanges)
            cost = measure(TOOLPROBE, "inspect", log, "--json")
            peaks.append(cost.megabytes)
            size = log.stat().st_size / 1e6
            print(f"inspect, {size:.0f} MB log: {cost.megabytes:.0f} MB, {cost.cpu:.1f} s of CPU")
    if peaks[1] > MAX_GROWTH * peaks[0]:
        raise SystemExit("The memory that inspect uses grows with the log.")


if __name__ == "__main__":
    main()
