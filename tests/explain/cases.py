"""Tools, simulated faults, and the two commands that lead from them to an explanation."""

import json
import re
from dataclasses import replace
from pathlib import Path

from tests.support.command import toolprobe
from toolprobe.demo.model import obey, wanted_calls
from toolprobe.demo.routes import upstream
from toolprobe.demo.turn import Answer

TEXT, NUMBER = {"type": "string"}, {"type": "integer"}
NO = Answer("I would rather not.")
BAD_SCHEMA = upstream(400, "Invalid JSON schema in a tool.")
OPAQUE = upstream(400, "Bad input")


def thing(**properties):
    return {"type": "object", "properties": properties, "required": list(properties)}


def tool(name, /, **properties):
    return {"name": name, "description": "Does a job.", "parameters": thing(**properties)}


PATCH = tool(
    "patch",
    path={"type": "string", "examples": ["/etc/hosts"]},
    edits={"type": "array", "items": thing(line={"type": "integer", "minimum": 1}, text=TEXT)},
)
TOOLS = [PATCH, tool("find", query=TEXT), tool("count", query=TEXT)]


def probing(tools=TOOLS):
    """The arguments of `run` that offer these tools, and call the first."""
    Path("tools.json").write_text(json.dumps(tools))
    return ["--tools", "tools.json", "--probe", f"tool/{tools[0]['name']}"]


def explain(*args):
    return toolprobe("explain", "--json", *args)


def explained(server, *args, tools=TOOLS):
    server.run(*probing(tools), *args)
    return explain()


def fix_of(ran):
    assert ran.code == 0, ran.err
    (fix,) = ran.json["fixes"]
    assert (fix["passed"], fix["trials"]) == (5, 5)
    return fix


def changed_lines(fix):
    return "\n".join(line for line in fix["diff"].splitlines() if line[0] in "+-")


def when(condition, answer=NO):
    return lambda turn: answer if condition(turn) else None


def both(*faults):
    return lambda turn: next(filter(None, (fault(turn) for fault in faults)), None)


def asks(text):
    return lambda turn: text in turn.prompts[0]


def offers(text):
    return lambda turn: text in json.dumps(turn.body.get("tools"))


def strict(turn):
    return "Make the tool call now" in turn.prompts[0]


def never_calls(turn):
    return NO


def rambles(turn):
    return None if turn.results else replace(obey(turn), text="Let me think. " * 300)


def cuts_streams(turn):
    if turn.stream and wanted_calls(turn):
        return replace(obey(turn), fragments=['{"pa', '{"path"', '{"path": 1}'])
    return None


def leaks_while_reasoning(turn):
    if turn.body.get("reasoning", {}).get("effort") == "high" and wanted_calls(turn):
        return Answer('<tool_call>\n{"name": "patch", "arguments": {}}\n</tool_call>')
    return None


def refuses_null_content(turn):
    return OPAQUE if any(entry.get("content", "") is None for entry in turn.history) else None


def wants_short_ids(turn):
    if all(re.fullmatch("[a-zA-Z0-9]{9}", each) for each in turn.call_ids):
        return None
    return upstream(400, "Tool call id must have a length of 9.")


refuses_results = when(lambda turn: turn.results, OPAQUE)
needs_a_stricter_prompt = when(lambda turn: not strict(turn))
declines_the_path = when(asks("/etc/"))
declines_the_name = when(asks("Call patch"))
declines_nesting = when(asks("[{"))
refuses_minimum = when(offers('"minimum"'), BAD_SCHEMA)
