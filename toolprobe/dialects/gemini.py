"""Encodes and decodes Gemini's own format, generateContent.

The API takes each key of a request in camel case or in snake case, and its SDK mixes the two.
"""

import re
from collections.abc import Iterator, Mapping, Sequence
from itertools import product
from typing import Any, ClassVar
from urllib.parse import quote, unquote, urlsplit

from toolprobe.dialects.base import Assembler, Dialect, present
from toolprobe.dialects.parts import Definition, Kind, Node, PastCall, PastResult, Turn
from toolprobe.dialects.reply import Action, Call, Failure, Reply, Usage
from toolprobe.dialects.request import Capability, Choice, Request, Result, Setting, text_in
from toolprobe.dialects.sse import Event, EventParser
from toolprobe.jsondata import Json, as_count, as_dict, as_dicts, as_list, as_parsed, as_text
from toolprobe.jsonedits import Place, walk
from toolprobe.text import camel_case

_URL = re.compile(r"(.*?)/models/(.+):(generateContent|streamGenerateContent)/?")
_MODES = {"auto": "AUTO", "required": "ANY", "named": "ANY", "none": "NONE"}
_CHOICES: dict[str, Choice] = {"AUTO": "auto", "VALIDATED": "auto", "NONE": "none"}
_ROLES = {"": "user", "model": "assistant", "function": "tool"}
_BUDGETS = {"minimal": 512, "low": 1024, "medium": 8192, "high": 24576}
"""The thinking tokens for each effort, on the models before Gemini 3, which take no level."""
_UNSIGNED = "skip_thought_signature_validator"
"""What Google accepts as the signature of a call that no model made."""
_COUNT = re.compile(r"(?:min|max)\w+ [0-9]{1,18}")
_HOSTED_PARTS = ("executableCode", "codeExecutionResult", "inlineData", "fileData", "toolCall")
_BAD_CALL = re.compile(r"MALFORMED_\w+|UNEXPECTED_TOOL_CALL|TOO_MANY_TOOL_CALLS")
_FILTERED = re.compile(
    r"SAFETY|RECITATION|LANGUAGE|BLOCKLIST|PROHIBITED_CONTENT|SPII|ESCALATION|OTHER"
    r"|PUP_LIMITED_DISABLED|MODEL_ARMOR|IMAGE_\w+"
)


class _Events(EventParser):
    """Reads lines as the SDK does. A late error may come as bare JSON, over several lines."""

    between_events = True  # The last event needs no blank line after it.

    def read_line(self, line: bytes) -> Event | None:
        if line.startswith(b"{") or (line and self._data and line[:1] in b" }"):
            line = b"data: " + line
        elif line and not line.startswith(b"data: "):  # The SDK raises, even on a comment.
            return "", line.decode(errors="replace")
        return super().read_line(line)


def _spellings(key: str) -> tuple[str, str]:
    return key, re.sub(r"[A-Z]", lambda capital: f"_{capital[0].lower()}", key)


def _child(node: Node, *keys: str) -> Node:
    """Follows these keys in either spelling. Clients write null for a field that they omit."""
    for key in keys:
        given = [each for each in _spellings(key) if as_dict(node.value).get(each) is not None]
        node = node.child(*given, key) if given else node.child(key)
    return node


def _fields(value: Any) -> Json:
    """Returns an object of a reply as on the wire. The SDK dumps it in snake case, with nulls."""
    return {camel_case(key): each for key, each in as_dict(value).items() if each is not None}


def _objects(node: Node) -> list[Node]:
    """Returns the objects in a list. The API also takes a single object in place of a list."""
    return [node] if isinstance(node.value, dict) else list(node.objects())


def _in_config(*keys: str) -> list[Place]:
    places = (product(_spellings("generationConfig"), _spellings(key)) for key in keys)
    return list(dict.fromkeys(place for each in places for place in each))


class Gemini(Dialect):
    name = "gemini"
    own_api = "Gemini's own API (generateContent)"
    path = "/models/MODEL:generateContent"
    history_key = "contents"
    guide = "Google's function calling guide"
    reasoning_guide = "Google's guide to thought signatures"
    tool_keys = ("tools",)
    stored_history_keys = _spellings("cachedContent")
    cap_keys = ("maxOutputTokens",)
    optional_keys = ()
    settings: ClassVar[Mapping[Setting, Sequence[Place]]] = {
        "cap": _in_config("maxOutputTokens"),
        "temperature": _in_config("temperature"),
        "effort": _in_config("thinkingConfig"),
        "stream": [("stream",)],
        "choice": [("toolConfig",), ("tool_config",)],
        "one_at_a_time": [],
        "response_schema": _in_config("responseJsonSchema", "responseSchema", "responseMimeType"),
    }
    stop_places = _in_config("stopSequences")
    needs_call_ids = False
    object_arguments = True
    strict_turns = True
    framing = _Events
    streams_as_array = True
    keep_alive = b"\n"
    lacks = frozenset(Capability) - {Capability.CHOICE, Capability.STRICT, Capability.USER_PARTS}

    def encode(self, request: Request) -> Json:
        declarations = [
            {"name": t.name, "description": t.description, "parametersJsonSchema": t.parameters}
            for t in request.tools
        ]
        mode = _MODES.get(request.choice or "")
        if mode in (None, "AUTO") and any(tool.strict for tool in request.tools):
            mode = "VALIDATED"
        named = [request.named] if request.choice == "named" else None
        config = present(
            maxOutputTokens=request.cap,
            temperature=request.temperature,
            thinkingConfig=request.effort and _thinking(request.effort, request.model),
            responseMimeType=request.response_schema and "application/json",
            responseJsonSchema=request.response_schema,
        )
        calling = present(mode=mode, allowedFunctionNames=named)
        return present(
            model=request.model,
            systemInstruction={"parts": [{"text": request.system}]} if request.system else None,
            contents=list(request.history),
            tools=[{"functionDeclarations": declarations}] if declarations else None,
            toolConfig={"functionCallingConfig": calling} if calling else None,
            generationConfig=config or None,
            stream=request.stream or None,
        )

    def say(self, role: str, text: str | list[Json]) -> Json:
        parts = [{"text": text}] if isinstance(text, str) else text
        untyped = [{key: each for key, each in part.items() if key != "type"} for part in parts]
        return {"role": "model" if role == "assistant" else "user", "parts": untyped}

    def image_part(self, encoded_png: str) -> Json:
        return {"inlineData": {"mimeType": "image/png", "data": encoded_png}}

    def results(self, results: Sequence[Result]) -> list[Json]:
        def part(result: Result) -> Json:
            response = {"error" if result.error else "output": "".join(result.parts)}
            images = as_dicts(self.content((), result.image)) or None
            fields = present(id=result.call_id, name=result.name, response=response, parts=images)
            return {"functionResponse": fields}

        return [self.say("user", list(map(part, results)))]

    def assistant_turn(self, text: str | None, calls: Sequence[Call]) -> list[Json]:
        parts: list[Json] = [{"text": text}] if text else []
        for number, call in enumerate(calls):
            function = present(id=call.id, name=call.name, args=call.arguments)
            signature = None if number else _UNSIGNED
            parts.append(present(functionCall=function, thoughtSignature=signature))
        return [self.say("assistant", parts)]

    def to_wire(self, body: Json) -> tuple[str, Json]:
        model = quote(as_text(body.get("model")).removeprefix("models/"), errors="replace")
        method = "streamGenerateContent?alt=sse" if body.get("stream") else "generateContent"
        sent = {key: value for key, value in body.items() if key not in ("model", "stream")}
        return f"/models/{model}:{method}", sent

    def from_wire(self, url: str, body: Json) -> Json:
        if not (found := _URL.fullmatch(unquote(urlsplit(url).path))):
            return body
        return body | present(model=found[2], stream=found[3].startswith("stream") or None)

    def from_sdk(self, arguments: Json) -> Json:
        """The SDK takes the tools and the settings in `config`, and a prompt as bare text."""
        config, contents = as_dict(arguments.get("config")), arguments.get("contents")
        turns = [self.say("user", contents)] if isinstance(contents, str) else contents
        return {"generationConfig": config} | config | arguments | {"contents": turns}

    def base_of(self, url: str) -> str | None:
        found = _URL.fullmatch(url.replace("%3A", ":"))
        return found[1] if found else None

    def respelled(self, place: Place, body: Node) -> Place:
        return _child(body, *map(str, place)).place

    def recognises_request(self, body: Json) -> bool:
        return "contents" in body

    def read_turn(self, entry: Node) -> Turn:
        role = entry.child("role").text.lower()
        role = _ROLES.get(role, role)
        texts, calls, results, reasoning, optional = [], [], [], [], []
        for part in _objects(entry.child("parts")):
            if (call := _child(part, "functionCall")).value:
                id_, name, arguments = map(call.child, ("id", "name", "args"))
                calls.append(PastCall(part.place, id_, name, arguments))
            elif (result := _child(part, "functionResponse")).value:
                results.append(_result(part.place, result))
            else:
                optional.append(part.place)
            if part.value.get("thought"):
                reasoning.append(part)
            elif (signature := _child(part, "thoughtSignature")).text not in ("", _UNSIGNED):
                reasoning.append(signature)
            if isinstance(part.value.get("text"), str) and not part.value.get("thought"):
                texts.append(part.child("text"))
        speaker: Kind = "assistant" if role == "assistant" else "user"
        kind = "call" if calls else "result" if results else speaker
        return Turn(entry.place, kind, role, texts, calls, [], results, reasoning, optional)

    def read_system(self, body: Node) -> list[Node]:
        parts = _objects(_child(body, "systemInstruction", "parts"))
        return [part.child("text") for part in parts if part.child("text").text]

    def read_tools(self, body: Node) -> Iterator[Definition]:
        for entry in _objects(body.child("tools")):
            declarations = _child(entry, "functionDeclarations")
            for tool in _objects(declarations):
                schema = _child(tool, "parametersJsonSchema")
                if schema.value is None and tool.value.get("parameters"):
                    schema = tool.child("parameters")
                name, description, strict = map(tool.child, ("name", "description", "strict"))
                optional = [description.place] if description.value else []
                yield Definition(tool.place, name, description, schema, strict, optional=optional)
            # Every other key turns on a tool that the server runs, such as googleSearch.
            for tool in map(entry.child, entry.value):
                if tool.value is not None and tool != declarations:
                    unset = tool.child("name")
                    yield Definition(tool.place, unset, unset, unset, unset, str(tool.place[-1]))

    def json_schema(self, tool: Definition) -> Json:
        is_typed = tool.schema.place[-1] == "parameters"
        return _as_json_schema(tool.parameters) if is_typed else tool.parameters

    def read_choice(self, body: Node) -> Choice | None:
        mode = _child(body, "toolConfig", "functionCallingConfig", "mode").text.upper()
        if mode == "ANY":
            return "named" if len(self.chosen_names(body)) == 1 else "required"
        return _CHOICES.get(mode)

    def chosen_names(self, body: Node) -> list[Node]:
        names = _child(body, "toolConfig", "functionCallingConfig", "allowedFunctionNames")
        return [Node((*names.place, n), name) for n, name in enumerate(as_list(names.value))]

    def recognises(self, payload: Json) -> bool:
        own = _fields(payload).keys() & {"candidates", "promptFeedback", "usageMetadata"}
        return bool(own) and "choices" not in payload

    def read(self, body: Json) -> Reply:
        candidate, usage = _candidate(body), _fields(_fields(body).get("usageMetadata"))
        parts = _parts(candidate)
        blocked = as_text(_fields(_fields(body).get("promptFeedback")).get("blockReason"))
        finish = as_text(candidate.get("finishReason")) or blocked
        thoughts = as_count(usage.get("thoughtsTokenCount"))
        output = (as_count(usage.get("candidatesTokenCount")) or 0) + (thoughts or 0)
        reply = Reply(
            text=text_in([part for part in parts if not part.get("thought")]),
            reasoning=text_in([part for part in parts if part.get("thought")]),
            calls=[_call(part["functionCall"]) for part in parts if part.get("functionCall")],
            actions=[Action(key) for part in parts for key in _HOSTED_PARTS if part.get(key)],
            finish=finish or None,
            turn=[{"role": "model", "parts": parts}],
            usage=Usage(as_count(usage.get("promptTokenCount")), output or None, thoughts),
        )
        if finish in ("MAX_TOKENS", "CONTINUATION"):
            reply.stop = "length"
        elif _BAD_CALL.fullmatch(finish):
            reply.stop = "malformed"
        elif blocked or _FILTERED.fullmatch(finish):
            reply.stop = "filtered"
        elif finish == "MISSING_THOUGHT_SIGNATURE":
            reply.error = Failure("error", "A thought signature is missing from the history.", 400)
        return reply

    def assembler(self) -> Assembler:
        return _Assembler()


def _thinking(effort: str, model: str) -> Json:
    if effort == "none" or "gemini-2" in model:
        return {"thinkingBudget": _BUDGETS.get(effort, 0)}
    return {"thinkingLevel": effort.upper()}


def _result(place: Place, result: Node) -> PastResult:
    """Reads a result. Clients wrap a text in an object, under a key such as `output`."""
    content = result.child("response")
    if len(as_dict(content.value)) == 1:
        content = content.child(*content.value)
    texts = [Node(at, each) for at, each in walk(content.value, content.place) if as_text(each)]
    is_text = isinstance(content.value, str) and not result.value.get("parts")
    return PastResult(place, result.child("id"), result.child("name"), content, texts, is_text)


def _as_json_schema(typed: Any) -> Json:
    """Converts a `parameters` schema, whose types are in capitals and whose numbers are strings."""
    schema = {camel_case(key): value for key, value in present(**as_dict(typed)).items()}
    schema |= {k: int(v) for k, v in schema.items() if _COUNT.fullmatch(f"{k} {as_text(v)}")}
    if properties := as_dict(schema.get("properties")):
        schema["properties"] = {name: _as_json_schema(each) for name, each in properties.items()}
    if as_dict(schema.get("items")):
        schema["items"] = _as_json_schema(schema["items"])
    if as_list(schema.get("anyOf")):
        schema["anyOf"] = list(map(_as_json_schema, schema["anyOf"]))
    if (kind := as_text(schema.pop("type", "")).lower()) not in ("", "type_unspecified"):
        schema["type"] = kind
    if kind in ("integer", "number", "boolean") and as_list(schema.get("enum")):
        schema["enum"] = list(map(as_parsed, schema["enum"]))
    if schema.pop("nullable", None) is True:
        return {"anyOf": [schema, {"type": "null"}]}
    return schema


def _candidate(body: Json) -> Json:
    candidates = map(_fields, as_dicts(body.get("candidates")))
    return next((each for each in candidates if not each.get("index")), {})


def _parts(candidate: Json) -> list[Json]:
    return list(map(_fields, as_dicts(as_dict(candidate.get("content")).get("parts"))))


def _call(function: Any) -> Call:
    fields = as_dict(function)
    arguments = {} if fields.get("args") is None else fields["args"]
    name = as_text(fields.get("name"))
    return Call(fields.get("id") or None, name, arguments, encoded=False, needs_id=False)


class _Assembler(Assembler):
    """Nothing marks the last event, so a stream is whole if it closes after a finish reason."""

    def __init__(self) -> None:
        super().__init__()
        self._parts: list[Json] = []
        self._usage: Json = {}
        self._feedback: Json = {}
        self._finish = ""

    def add(self, event: Json) -> None:
        candidate = _candidate(event)
        self._parts += [part for part in _parts(candidate) if part != {"text": ""}]
        self._usage |= _fields(_fields(event).get("usageMetadata"))
        self._feedback |= _fields(_fields(event).get("promptFeedback"))
        self._finish = as_text(candidate.get("finishReason")) or self._finish

    def done_marker(self) -> None:
        self.faults.append("The stream holds `data: [DONE]`, on which the SDK raises an error.")

    def may_end(self) -> bool:
        return bool(self._finish or self._feedback.get("blockReason"))

    def body(self) -> Json:
        candidate = {"content": {"parts": self._parts}, "finishReason": self._finish}
        rest = {"usageMetadata": self._usage, "promptFeedback": self._feedback}
        return {"candidates": [candidate]} | rest
