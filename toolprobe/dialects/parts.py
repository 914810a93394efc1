"""Defines the parts of a request's body: its turns, calls, results and tools."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal, NamedTuple

from toolprobe.jsondata import Json, as_dict, as_list, as_parsed, as_text
from toolprobe.jsonedits import Place

Kind = Literal["system", "user", "assistant", "call", "reasoning", "result", "summary", "other"]
MODEL_KINDS = ("assistant", "call", "reasoning")


class Node(NamedTuple):
    """A value in a body, with its place. A value that is absent is None, at the place for it."""

    place: Place
    value: Any

    def child(self, *spellings: str) -> "Node":
        """Returns the first of these keys that is present, or else the first of them."""
        fields = as_dict(self.value)
        for key in spellings:
            if key in fields:
                return Node((*self.place, key), fields[key])
        return Node((*self.place, spellings[0]), None)

    def objects(self) -> Iterator["Node"]:
        """Yields each object in this list."""
        for number, item in enumerate(as_list(self.value)):
            if isinstance(item, dict):
                yield Node((*self.place, number), item)

    @property
    def text(self) -> str:
        return as_text(self.value)


@dataclass(frozen=True)
class PastCall:
    """A call in a request's history."""

    place: Place
    id: Node
    name: Node
    arguments: Node
    type: str = "function"
    """The kind of tool. A built-in tool, such as a shell, has a type and no name."""

    @property
    def tool(self) -> str:
        return self.name.text or self.type

    @property
    def is_legacy(self) -> bool:
        """Returns whether it is in Chat's old `function_call` field, where a call has no id."""
        return self.place[-1] == "function_call"

    @cached_property
    def parsed(self) -> Any:
        """Returns the arguments as a value, even if they were sent as JSON text."""
        return as_parsed(self.arguments.value)


class PastResult(NamedTuple):
    """A tool's result in a request's history."""

    place: Place
    id: Node
    """The id of the call that it answers."""
    name: Node
    content: Node
    texts: list[Node]
    is_text: bool
    """Whether the content is nothing but text, in one string or in blocks."""

    @property
    def text(self) -> str:
        return "".join(each.text for each in self.texts)


class Turn(NamedTuple):
    """One entry of a request's history."""

    place: Place
    kind: Kind
    role: str
    """The speaker, as system, user, assistant or tool. It is empty if the entry names none."""
    texts: Sequence[Node] = ()
    calls: Sequence[PastCall] = ()
    """The calls that the client must answer."""
    hosted_calls: Sequence[PastCall] = ()
    """The calls that the server ran itself."""
    results: Sequence[PastResult] = ()
    reasoning: Sequence[Node] = ()
    """The fields and blocks that hold reasoning, or the entry itself if it is nothing else."""
    optional: Sequence[Place] = ()
    """The fields and blocks without which the entry would keep its calls and results."""

    @property
    def text(self) -> str:
        return "".join(each.text for each in self.texts)


class Definition(NamedTuple):
    """A tool that a request offers."""

    place: Place
    name: Node
    description: Node
    schema: Node
    strict: Node
    type: str = "function"
    optional: Sequence[Place] = ()
    """The fields without which the tool could still be called."""
    namespace: Json | None = None
    """The name and description of the tool's group."""

    @property
    def label(self) -> str:
        return self.name.text or self.type

    @property
    def parameters(self) -> Json:
        return as_dict(self.schema.value)

    @property
    def is_built_in(self) -> bool:
        """Returns whether the server defines the tool, and so may run it without a call."""
        return self.type not in ("function", "custom")
