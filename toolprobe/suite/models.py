"""Defines the shape of a suite file. `docs/suites.md` describes each field."""

from dataclasses import dataclass
from functools import cached_property
from typing import Annotated, Literal

from pydantic import BaseModel, ConfigDict, Field

from toolprobe.dialects import DIALECTS
from toolprobe.dialects.replay import CallIds, Replay
from toolprobe.dialects.request import Capability, Choice, Tool
from toolprobe.dialects.view import View
from toolprobe.jsondata import Json
from toolprobe.judge.client import Context
from toolprobe.schema.guesses import guessed
from toolprobe.schema.misused import CODE as CODE
from toolprobe.suite import builtin
from toolprobe.suite.tool_files import TOOL_PREFIX

WORKSPACE_TOOLS = ("list_files", "read_file", "write_file", "edit_file")

Recipe = list[list[str]]
"""The features of a generated probe, by id: those of its request, then of each argument."""
Name = Annotated[str, Field(min_length=1, max_length=300)]


class _StrictModel(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, strict=True)


class ToolSpec(_StrictModel):
    name: Name
    description: str = ""
    parameters: Json = Field(default_factory=lambda: {"type": "object", "properties": {}})
    strict: bool = False
    namespace: Json | None = None


class CallSpec(_StrictModel):
    tool: Name
    arguments: Json | None = None
    result: str | None = None


class ScriptedCall(_StrictModel):
    """A call in a scripted history, with the result that it got."""

    tool: Name
    arguments: Json | str = Field(default_factory=dict)
    id: str = ""
    result: str | list[str]
    error: bool = False
    image: bool = False


class Step(_StrictModel):
    """One message of a scripted history. An assistant's calls are followed by their results."""

    system: str | None = None
    user: str | list[str] | None = None
    image: bool = False
    assistant: str | None = None
    calls: list[ScriptedCall] = Field(default_factory=list)
    reverse_results: bool = False
    repeat: int = Field(default=1, ge=1, le=200)

    @property
    def has_image(self) -> bool:
        return self.image or any(call.image for call in self.calls)


class Workspace(_StrictModel):
    files: dict[str, str] = Field(default_factory=dict)
    expect: dict[str, str] = Field(min_length=1)
    fail_once: list[str] = Field(default_factory=list)
    max_turns: int = Field(default=8, ge=1, le=50)


class Logged(_StrictModel):
    """A request from the user's log, which a probe sends as it is."""

    body: Json
    dialect: str
    exchange: int = 0
    """Its number in the log, or zero in a run from a release that did not store that."""
    expect: str = ""
    """A tool that the reply must call."""
    model: str = ""
    """The only model that the request may go to, if the user selected none."""
    server: str = ""
    provider: str = ""
    accepted: bool = False
    """Whether the logged reply was anything but an error."""
    called: bool = False
    """Whether the logged reply made a call."""
    named: list[str] = Field(default_factory=list)
    """The providers that the user named, which the request's own routing does not rule out."""
    replies: list[list[Json]] = Field(default_factory=list)
    excused: bool = False

    @property
    def request(self) -> View:
        return DIALECTS[self.dialect].view(self.body)

    @property
    def context(self) -> Context:
        """Returns what the rest of the log showed about the request."""
        return Context(self.replies, self.excused)

    def may_go_to(self, model: str) -> bool:
        return not self.model or model in (self.model, f"{self.model}:latest")


class Probe(_StrictModel):
    id: Name
    requirement: str = ""
    basis: Literal["contract", "expectation"] = "expectation"
    source: str = ""
    gating: Literal[True, False, "known-good", "never"] = True
    stage: int = Field(default=1, ge=1)

    define: list[ToolSpec] = Field(default_factory=list)
    tools: list[Name] | Literal["all"] = Field(default_factory=list)
    system: str | None = None
    history: list[Step] = Field(default_factory=list)
    prompt: str | None = None
    calls: list[CallSpec] = Field(default_factory=list)
    workspace: Workspace | None = None

    tool_choice: Choice | Literal["strongest"] = "strongest"
    max_tokens: int = Field(default=64, ge=16, le=100_000)
    stream: bool = False
    parallel: bool = True
    padding: int = Field(default=0, ge=0, le=200_000)
    response_schema: Json | None = None

    result: Literal["text", "parts", "error", "none"] = "text"
    replay: Replay = "as-is"
    call_ids: CallIds = "as-is"
    dialects: list[str] = Field(default_factory=list)
    skip: str = ""
    control: str = ""
    logged: Logged | None = None
    recipe: Recipe | None = None

    @property
    def has_past_calls(self) -> bool:
        return any(step.calls for step in self.history)

    @property
    def title(self) -> str:
        """Returns its name in a report. A logged request is known by its number, and not its id."""
        return (
            f"exchange {self.logged.exchange}" if self.logged and self.logged.exchange else self.id
        )


@dataclass(frozen=True)
class Case:
    """A probe, with the tools that it offers."""

    probe: Probe
    tools: dict[str, Tool]
    guesses: frozenset[str] = frozenset()
    """The dictated values that toolprobe made up for a user's tool, each as JSON text."""

    @cached_property
    def tools_size(self) -> int:
        """Returns the approximate size of the tools in bytes."""
        return sum(tool.size for tool in self.tools.values())

    @cached_property
    def features(self) -> list[Capability]:
        """Returns what the probe tests, of the things that some dialects cannot express."""
        probe, steps = self.probe, self.probe.history
        in_parts = any(isinstance(call.result, list) for step in steps for call in step.calls)
        # The user's own tools are worth testing even where `strict` cannot be sent with them.
        called = [] if probe.id.startswith(TOOL_PREFIX) else probe.calls
        tested = {
            Capability.CHOICE: probe.tool_choice in ("required", "named", "none"),
            Capability.ONE_AT_A_TIME: not probe.parallel,
            Capability.STRICT: any(self.tools[call.tool].strict for call in called),
            Capability.SYSTEM_MESSAGE: any(step.system is not None for step in steps),
            Capability.USER_PARTS: any(isinstance(step.user, list) for step in steps),
            Capability.RESULT_PARTS: in_parts or probe.result == "parts",
            Capability.ANY_ORDER: any(step.reverse_results for step in steps),
        }
        return [feature for feature, is_tested in tested.items() if is_tested]


class Suite(_StrictModel):
    name: Name
    description: str = ""
    tools: list[ToolSpec]
    probes: list[Probe] = Field(min_length=1)

    @property
    def is_traffic(self) -> bool:
        """Returns whether the probes are logged requests. A suite never mixes them with others."""
        return self.probes[0].logged is not None

    def probe(self, name: str) -> Probe:
        return next(each for each in self.probes if each.id == name)

    def written(self) -> Json:
        """Returns the suite with only the fields that its author wrote."""
        return self.model_dump(exclude_unset=True)

    def cases(self) -> dict[str, Case]:
        """Returns the cases by probe id, in the order in which they run."""
        shared = {t.name: Tool(**dict(t)) for t in self.tools}
        cases = {}
        for probe in sorted(self.probes, key=lambda probe: probe.stage):
            tools = shared | {t.name: Tool(**dict(t)) for t in probe.define}
            names = builtin.offered(probe.model_dump(include={"tools", "calls"}), tools)
            generated = probe.calls if probe.id.startswith(TOOL_PREFIX) else []
            guesses = frozenset[str]().union(
                *(guessed(call.arguments, tools[call.tool].parameters) for call in generated)
            )
            cases[probe.id] = Case(probe, {name: tools[name] for name in names}, guesses)
        return cases
