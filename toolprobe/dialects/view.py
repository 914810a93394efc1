"""Gives a typed view of a request's body, in which each part knows its place in the body.

The body stays the truth. A view reads it only as far as it is asked to, and an edit through the
view changes only its own places, so every other spelling reaches the server as it was written.
"""

import re
from collections import defaultdict, deque
from collections.abc import Collection, Iterable, Mapping
from functools import cached_property
from typing import TYPE_CHECKING, Any

from toolprobe.dialects.parts import Definition, Node, PastCall, PastResult, Turn
from toolprobe.dialects.request import Choice, Request, Setting, Tool
from toolprobe.jsondata import Json, as_amount, as_count, as_list, as_text, dumps
from toolprobe.jsonedits import REMOVE, Edits, Place, edited, removal, value_at, walk

if TYPE_CHECKING:
    from toolprobe.dialects.base import Dialect

_SIGNED = re.compile(
    r'"(?:\w*[sS]ignature|encrypted_content)": "(?!skip_thought_signature)[^"]'
    r'|"type": "(?:redacted_thinking|reasoning\.encrypted)"'
)
# Base64 inside a text is billed as text, so only a whole JSON value counts as an attachment.
_ATTACHMENT = re.compile(
    r'"(?:data:[\w/+.-]+;base64,|(?:(?:file_)?data|encrypted_content|signature|result)": "'
    r'|images": \[")'
    r'[A-Za-z0-9+/=_-]{2000,}"'
)
_ATTACHMENT_BYTES = 4000
_DATA_POLICY = ("provider", "store", "zdr", "data_collection", "prompt_cache_retention")
_Waiting = defaultdict[str, deque[int]]
"""For each call id, the positions in `View.pairs` of the calls that have no result yet."""


class View:
    """Reads one request. Methods that return `Edits` describe a change, and `apply` makes it."""

    def __init__(self, dialect: "Dialect", body: Json) -> None:
        self.dialect, self.body = dialect, body
        self.root = Node((), body)

    def apply(self, *edits: Edits) -> "View":
        """Returns the view of an edited copy of the body."""
        together = {place: value for each in edits for place, value in each.items()}
        return View(self.dialect, edited(self.body, together)) if together else self

    # The conversation

    @cached_property
    def history(self) -> list[Json]:
        """Returns the entries of the history as they are written, one for each of `turns`."""
        history = self.root.child(self.dialect.history_key)
        if isinstance(history.value, str):
            return [self.dialect.say("user", history.value)]
        return [entry.value for entry in history.objects()]

    @cached_property
    def turns(self) -> list[Turn]:
        history = self.root.child(self.dialect.history_key)
        if isinstance(history.value, str):
            return [Turn(history.place, "user", "user", [history])]
        return [self.dialect.read_turn(entry) for entry in history.objects()]

    @cached_property
    def model_spans(self) -> list[slice]:
        """Returns the range of `turns` that each of the model's replies takes up."""
        spans: list[slice] = []
        for number, turn in enumerate(self.turns):
            if turn.role == "assistant" or not (turn.role or turn.results):
                joins = self.dialect.joins_entries and spans and spans[-1].stop == number
                spans.append(slice(spans.pop().start if joins else number, number + 1))
        return spans

    @cached_property
    def system(self) -> list[Node]:
        """Returns the texts of the system prompt, wherever the request keeps them."""
        inside = [text for turn in self.turns if turn.kind == "system" for text in turn.texts]
        return [*self.dialect.read_system(self.root), *inside]

    @property
    def user_text(self) -> str:
        return "\n".join(turn.text for turn in self.turns if turn.role == "user")

    @cached_property
    def calls(self) -> list[PastCall]:
        return [call for turn in self.turns for call in turn.calls]

    @cached_property
    def results(self) -> list[PastResult]:
        return [result for turn in self.turns for result in turn.results]

    @property
    def holds_calls(self) -> bool:
        """Returns whether the history holds any call or any result."""
        return any(turn.calls or turn.results for turn in self.turns)

    @cached_property
    def pairs(self) -> list[tuple[PastCall | None, PastResult | None]]:
        """Pairs each result with the earliest call that awaits it. One left alone gets None."""
        pairs: list[tuple[PastCall | None, PastResult | None]] = []
        waiting: _Waiting = defaultdict(deque)
        for turn in self.turns:
            for result in turn.results:
                if queue := self._calls_awaiting(result, waiting):
                    # Without an id, a result answers the earliest call to the tool that it names.
                    name = None if result.id.value else result.name.text
                    named = (n for n in queue if (call := pairs[n][0]) and call.tool == name)
                    queue.remove(number := next(named, queue[0]) if name else queue[0])
                    pairs[number] = (pairs[number][0], result)
                else:
                    pairs.append((None, result))
            for call in turn.calls:
                waiting[dumps(call.id.value)].append(len(pairs))
                pairs.append((call, None))
        return pairs

    def _calls_awaiting(self, result: PastResult, waiting: _Waiting) -> deque[int]:
        """Returns the unanswered calls that this result could answer."""
        same_id = waiting[dumps(result.id.value)]
        if same_id or self.dialect.needs_call_ids:
            return same_id
        if result.id.value:  # Ids are optional here, so its call may have had none.
            return waiting[dumps(None)]
        return min(filter(None, waiting.values()), default=same_id)

    @property
    def is_paired(self) -> bool:
        """Returns whether every call has a result, and every result follows its call."""
        return all(call and result for call, result in self.pairs)

    @property
    def is_signed(self) -> bool:
        """Returns whether the history holds reasoning that only its own provider can verify."""
        # A tool may have a parameter, or a field in its result, that is named `signature`.
        of_tools = [*(c.arguments for c in self.calls), *(r.content for r in self.results)]
        rest = self.apply(removal(node.place for node in of_tools))
        return bool(_SIGNED.search(dumps(rest.history)))

    @property
    def is_stored_on_server(self) -> bool:
        """Returns whether the request refers to history that a server keeps."""
        return any(self.body.get(key) for key in self.dialect.stored_history_keys) or any(
            entry.get("type") == "item_reference" or entry.keys() == {"id"}  # The type is optional.
            for entry in self.history
        )

    @property
    def prompt_bytes(self) -> int:
        """Returns the request's size, counting each inline image or file as about 1,000 tokens."""
        return len(_ATTACHMENT.sub(lambda found: found[0][:_ATTACHMENT_BYTES], dumps(self.body)))

    def set_history(self, entries: Iterable[Json]) -> Edits:
        new = list(entries)
        return {} if new == self.history else {(self.dialect.history_key,): new}

    def keep_opening(self) -> Edits:
        """Cuts the history after the user's last message before any call."""
        end = 0
        for number, turn in enumerate(self.turns, 1):
            if turn.calls or turn.results:
                break
            end = number if turn.role == "user" else end
        return removal(turn.place for turn in self.turns[end:])

    def remove_reasoning(self) -> Edits:
        return removal(each.place for turn in self.turns for each in turn.reasoning)

    def set_call_ids(self, ids: Iterable[str]) -> Edits:
        """Gives each call the next of these ids, and gives its result the same."""
        pairs = [pair for pair in self.pairs if pair[0] and not pair[0].is_legacy]
        numbered = zip(pairs, ids, strict=False)
        return {part.id.place: new for pair, new in numbered for part in pair if part}

    def spell_out_arguments(self) -> Edits:
        """Writes each call's arguments as JSON text, where the dialect sends them as text."""
        unwritten = (call.arguments for call in self.calls if not call.arguments.text)
        if self.dialect.object_arguments:
            return {}
        return {at: dumps(value or {}) for at, value in unwritten if at[-1] == "arguments"}

    # The tools

    @cached_property
    def definitions(self) -> list[Definition]:
        return list(self.dialect.read_tools(self.root))

    @cached_property
    def tools(self) -> list[Tool]:
        """Returns the tools that have a name, once each."""
        tools: dict[str, Tool] = {}
        for each in self.definitions:
            if name := each.name.text:
                schema = self.dialect.json_schema(each)
                # Two namespaces may use one name, and then neither schema is sure to apply.
                schema = {} if name in tools and tools[name].parameters != schema else schema
                strict = each.strict.value is True
                tools[name] = Tool(name, each.description.text, schema, strict, each.namespace)
        return list(tools.values())

    @property
    def involves_tools(self) -> bool:
        return bool(self.definitions) or self.holds_calls

    @property
    def uses_legacy_functions(self) -> bool:
        return "functions" in self.body

    @property
    def may_have_other_tools(self) -> bool:
        """Returns whether a prompt or history that the server stores could offer further tools."""
        stored = any(self.body.get(key) for key in self.dialect.stored_history_keys)
        return stored or isinstance(self.body.get("prompt"), dict)

    def set_tools(self, tools: Collection[Tool]) -> Edits:
        """Replaces all the tools. With none, the settings that need tools go too."""
        spelled = self.dialect.encode(Request(tools=list(tools)))
        edits: Edits = {(key,): spelled.get(key, REMOVE) for key in self.dialect.tool_keys}
        return edits if tools else edits | self.remove_choice()

    def add_tools(self, tools: Collection[Tool]) -> Edits:
        key, spelled = self.dialect.tool_keys[0], self.dialect.encode(Request(tools=list(tools)))
        return {(key,): [*as_list(self.body.get(key)), *spelled[key]]}

    def remove_namespaces(self, names: Collection[str]) -> Edits:
        """Offers the tools of these namespaces as plain tools, and respells their calls."""
        offered = as_list(self.body.get("tools"))
        groups = (
            value_at(e, ("tools",), [e]) if value_at(e, ("name",)) in names else [e]
            for e in offered
        )
        places = ((*call.place, "namespace") for call in self.calls)
        edits = removal(place for place in places if value_at(self.body, place) in names)
        return edits | {("tools",): [tool for group in groups for tool in group]}

    def remove_choice(self) -> Edits:
        """Removes the settings that say which tools to call, and how many at once."""
        return removal([*self.dialect.settings["choice"], *self.dialect.settings["one_at_a_time"]])

    def remove_tools(self, tools: Collection[Definition]) -> Edits:
        gone = removal(tool.place for tool in tools)
        return gone if len(gone) < len(self.definitions) else gone | self.set_tools([])

    def rename_tools(self, names: Mapping[str, str]) -> Edits:
        """Renames tools in their definitions, in the history and in a forced choice."""
        parts: list[Definition | PastCall | PastResult]
        parts = [*self.definitions, *self.calls, *self.results]
        nodes = [*(part.name for part in parts), *self.dialect.chosen_names(self.root)]
        return {node.place: names[node.text] for node in nodes if node.text in names}

    # The settings

    def setting(self, name: Setting) -> Node | None:
        """Returns a setting in the spelling that this request uses, if it has the setting."""
        nodes = (Node(at, value_at(self.body, at)) for at in self.dialect.settings[name])
        return next((node for node in nodes if node.value is not None), None)

    def set(self, name: Setting, value: Any) -> Edits:
        """Changes a setting to a value that `Request` takes for it. None removes the setting."""
        if value is not None and name in ("cap", "temperature") and (now := self.setting(name)):
            return {now.place: value}
        kept = Request(choice=self.choice, named=self.named, one_at_a_time=self.one_at_a_time)
        spelled = self.dialect.encode(kept._replace(model=self.model, **{name: value}))
        edits = removal(self.dialect.settings[name])
        for place in self.dialect.settings[name]:
            if (new := value_at(spelled, place, REMOVE)) is not REMOVE:
                edits[self.dialect.respelled(place, self.root)] = new
        return edits

    def nest_effort(self) -> Edits:
        """Respells an effort that is a bare word as the object that a gateway takes."""
        if (effort := self.setting("effort")) and effort.text:
            return {effort.place: REMOVE, ("reasoning",): {"effort": effort.text}}
        return {}

    def remove_cache_marks(self) -> Edits:
        places = (at for at, _ in walk(self.body) if at[-1:] == (self.dialect.cache_key,))
        return removal(at for at in places if at[-2:-1] != ("properties",))

    @property
    def optional_settings(self) -> list[Place]:
        """Returns the top-level fields that the request can do without.

        The data policy is never among them. Nor is the token cap, since a request that has none is
        given one when it is sent.
        """
        dialect = self.dialect
        needed = {"model", dialect.history_key, *dialect.tool_keys, *_DATA_POLICY}
        needed |= {str(at[0]) for at in dialect.settings["cap"] if at[-1] in dialect.cap_keys}
        return [(key,) for key in self.body if key not in needed]

    @property
    def data_policy(self) -> Json:
        """Returns the fields that say who may see or keep the conversation."""
        return {key: value for key, value in self.body.items() if key in _DATA_POLICY}

    @property
    def model(self) -> str:
        return as_text(self.body.get("model"))

    @cached_property
    def cap(self) -> int | None:
        counts = (as_count(value_at(self.body, place)) for place in self.dialect.settings["cap"])
        return next(filter(None, counts), None)

    @property
    def temperature(self) -> float | None:
        given = self.setting("temperature")
        return as_amount(given.value) if given else None

    @property
    def stream(self) -> bool:
        given = self.body.get("stream")
        return self.dialect.streams_by_default if given is None else given is True

    @property
    def runs_in_background(self) -> bool:
        """Returns whether the server only acknowledges the request, and gives its reply later."""
        return self.body.get("background") is True

    @property
    def has_stop_sequences(self) -> bool:
        return any(value_at(self.body, place) for place in self.dialect.stop_places)

    @property
    def one_at_a_time(self) -> bool:
        if not self.dialect.settings["one_at_a_time"]:
            return False
        serial = value_at(self.body, ("tool_choice", "disable_parallel_tool_use")) is True
        return serial or self.body.get("parallel_tool_calls") is False

    @cached_property
    def choice(self) -> Choice | None:
        """Returns the choice of tool that the request states, if it binds the reply."""
        choice = self.dialect.read_choice(self.root)
        # A tool that the server runs satisfies forcing too, and leaves no call for the client.
        built_in = [each.name.text for each in self.definitions if each.is_built_in]
        satisfied = built_in and (self.named in built_in or not self.named)
        return None if choice in ("required", "named") and satisfied else choice

    @cached_property
    def named(self) -> str:
        """Returns the name of the tool that the request forces, if it forces one."""
        forces_one = self.dialect.read_choice(self.root) == "named"
        return self.dialect.chosen_names(self.root)[0].text if forces_one else ""

    @property
    def irregularities(self) -> list[str]:
        """Returns the empty or stray fields for which a strict server would refuse the request."""
        tools = as_list(self.body.get("tools"))
        checks = {
            "stream options with no stream": "stream_options" in self.body and not self.stream,
            "an empty namespace": any(value_at(tool, ("tools",)) == [] for tool in tools),
            "a message with no parts": any(
                entry.get("content", entry.get("parts")) == [] for entry in self.history
            ),
            "an empty list of calls": any(entry.get("tool_calls") == [] for entry in self.history),
        }
        return [flaw for flaw, found in checks.items() if found]
