"""Lists the ways to make a request smaller. Each function yields edits that are independent."""

from collections.abc import Iterator
from contextlib import suppress
from itertools import pairwise

from toolprobe.dialects.base import Dialect
from toolprobe.explain.shrinking import structure
from toolprobe.explain.shrinking.edits import Edits, edited, objects, removal, walk
from toolprobe.explain.shrinking.structure import MODEL_KINDS, kind_of
from toolprobe.jsondata import Json, as_dict, as_list, dumps, loads
from toolprobe.schema.walk import Place, subschemas

LONG = 120
_KEPT = 60
_TEXT_KEYS = ("content", "text", "output", "description", "system", "instructions", "input")
_NEEDED_FIELDS = (
    *("role", "type", "content", "tool_calls", "tool_call_id", "function_call"),
    *("call_id", "name", "arguments", "input", "output"),
)


def _kinds(body: Json, dialect: Dialect) -> list[str]:
    return [kind_of(as_dict(entry)) for entry in as_list(body.get(dialect.history_key))]


def rounds(body: Json, dialect: Dialect) -> Iterator[Edits]:
    """Removes a turn of the model together with the results, or the message, that answer it."""
    kinds = ["start", *_kinds(body, dialect)]
    starts = [
        number
        for number, (before, kind) in enumerate(pairwise(kinds))
        if kind in MODEL_KINDS and before not in MODEL_KINDS
    ]
    for start, end in pairwise([*starts, len(kinds) - 1]):
        yield removal((dialect.history_key, number) for number in range(start, end))


def messages(body: Json, dialect: Dialect) -> Iterator[Edits]:
    """Removes a message that holds no call or result. A question goes with its plain answer."""
    kinds = [*_kinds(body, dialect), "end"]
    for number, (kind, following) in enumerate(pairwise(kinds)):
        if kind not in ("call", "result"):
            length = 2 if (kind, following) == ("user", "assistant") else 1
            yield removal((dialect.history_key, number + n) for n in range(length))


def calls(body: Json, dialect: Dialect) -> Iterator[Edits]:
    """Removes one of several parallel calls, with its result."""
    answers = list(structure.results(body, dialect))
    for place, call, key in structure.calls(body, dialect):
        matching = [at for at, result, its in answers if result.get(its) == call.get(key)]
        yield removal([place, *[at for at in matching if at > place][:1]])


def message_parts(body: Json, dialect: Dialect) -> Iterator[Edits]:
    """Removes an optional field of a message, or a block that is neither a call nor a result."""
    for place, node in objects(body, dialect.history_key):
        if len(place) == 2 and node.get("type") != "reasoning":
            yield from (removal([(*place, key)]) for key in node if key not in _NEEDED_FIELDS)
        is_block = len(place) == 4 and place[2] == "content"
        if is_block and node.get("type") not in ("tool_use", "tool_result"):
            yield removal([place])


def tools(body: Json, dialect: Dialect) -> Iterator[Edits]:
    """Removes a tool that the history does not call and that `tool_choice` does not name."""
    made = [call.get("function") or call for _, call, _ in structure.calls(body, dialect)]
    used = [as_dict(call).get("name") for call in made]
    used += [node.get("name") for _, node in objects(body, "tool_choice")]
    for place, tool in structure.definitions(body):
        if not tool.get("name") or tool["name"] not in used:
            yield removal([place[:-1] if place[-1] == "function" else place])


def parameters(body: Json, dialect: Dialect) -> Iterator[Edits]:
    return (removal([(key,)]) for key in structure.parameters(body, dialect))


def schema_keywords(body: Json, dialect: Dialect) -> Iterator[Edits]:
    """Removes a property or a keyword of a schema, or an optional field of a tool."""
    for start, tool in structure.definitions(body):
        optional = ("description", "strict", "cache_control")
        yield from (removal([(*start, key)]) for key in optional if key in tool)
        needed = ["type", "properties", "items", "required"]
        needed += ["additionalProperties"] if tool.get("strict") else []
        key = structure.schema_key(tool)
        for place, node in subschemas(as_dict(tool.get(key)), (*start, key)):
            required = list(enumerate(as_list(node.get("required"))))
            for name in as_dict(node.get("properties")):
                listed = [(*place, "required", n) for n, each in required if each == name]
                yield removal([(*place, "properties", name), *listed])
            yield from (removal([(*place, key)]) for key in node if key not in needed)


def long_texts(body: Json) -> Iterator[tuple[Place, str]]:
    """Yields each long text. Ids, signatures, signed reasoning and files are not texts."""
    for place, value in walk(body):
        if isinstance(value, str) and len(value) > LONG and "reasoning_details" not in place:
            is_argument = place[:1] == ("messages",) and place[4:5] == ("input",)
            if place[-1] in (*_TEXT_KEYS, "reasoning", "reasoning_content") or is_argument:
                yield place, value


def texts(body: Json, dialect: Dialect) -> Iterator[Edits]:
    """Cuts a long text, or the long strings in a call's arguments, to the first few words."""
    yield from ({place: _start_of(text)} for place, text in long_texts(body))
    for place, node in objects(body, dialect.history_key):
        if isinstance(text := node.get("arguments"), str):
            with suppress(ValueError):
                value = loads(text)
                long = [(at, v) for at, v in walk(value) if isinstance(v, str) and len(v) > LONG]
                if long:
                    short = edited(value, {at: _start_of(each) for at, each in long})
                    yield {(*place, "arguments"): dumps(short)}


def _start_of(text: str) -> str:
    return (text.lstrip() or text)[:_KEPT]
