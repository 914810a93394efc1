"""The demo's invented routes, each with a fault that real ones have."""

import re
from collections.abc import Callable
from dataclasses import dataclass, replace

from toolprobe.demo.model import obey, wanted_calls
from toolprobe.demo.turn import Answer, RawReply, TurnRequest, refuse
from toolprobe.jsondata import Json, as_dict, dumps

Behaviour = Callable[[TurnRequest], Answer | RawReply | None]
"""Returns the endpoint's answer, or None to behave well on this turn."""

USUAL = ("tools", "tool_choice", "parallel_tool_calls", "temperature", "max_tokens", "reasoning")
USUAL_AND_JSON = (*USUAL, "response_format", "structured_outputs")


@dataclass(frozen=True)
class Endpoint:
    model: str
    tag: str
    behaviour: Behaviour = obey
    price: float = 0.4
    """Dollars per million output tokens. Prompt tokens cost a quarter of that."""
    must_reason: bool = False
    parameters: tuple[str, ...] = USUAL_AND_JSON
    context: int = 131_072
    zdr: bool = True

    @property
    def provider(self) -> str:
        return self.tag.split("/")[0].title()

    def listing(self) -> Json:
        return {
            "tag": self.tag,
            "provider_name": self.provider,
            "pricing": {
                "prompt": f"{self.price / 4e6:.14f}",
                "completion": f"{self.price / 1e6:.14f}",
            },
            "context_length": self.context,
            "quantization": self.tag.partition("/")[2] or None,
            "status": 0,
            "uptime_last_30m": 99.9,
            "supported_parameters": list(self.parameters),
        }


def upstream(status: int, message: str) -> RawReply:
    return refuse(status, "Provider returned error", raw=message, provider_name="Simulated")


def leaks(turn: TurnRequest) -> Answer | None:
    calls = [dumps({"name": name, "arguments": given}) for name, given in obey(turn).calls]
    return Answer(f"<tool_call>\n{calls[0]}\n</tool_call>") if calls else None


def refuses_null_content(turn: TurnRequest) -> RawReply | None:
    has_null = None in (message.get("content", "") for message in turn.history)
    if turn.results and (turn.dialect != "chat" or has_null):
        return upstream(400, "messages.2.content must be a string")
    return None


def is_busy(turn: TurnRequest) -> RawReply:
    return refuse(429, "This model is rate-limited upstream.", wait=30)


def thinks(turn: TurnRequest) -> Answer | RawReply:
    if turn.results and not turn.has_signed_reasoning:
        return upstream(400, "The call's reasoning signature is missing.")
    return replace(obey(turn), reasoning="The request is clear, so I will follow it. " * 8)


def refuses_forcing(turn: TurnRequest) -> Answer | RawReply:
    return upstream(400, "invalid parameter") if turn.forced else thinks(turn)


def refuses_a_keyword(turn: TurnRequest) -> Answer | RawReply:
    if '"uniqueItems"' in dumps(turn.tools):
        return upstream(400, "Invalid JSON schema in a tool.")
    return thinks(turn)


def declines_edits(turn: TurnRequest) -> Answer | None:
    if any("edit" in name for name, _ in wanted_calls(turn)):
        return Answer("I can't modify files, but I can describe the change.")
    return None


def claims_work(turn: TurnRequest) -> Answer:
    return Answer("Done! I ran the tool and saved the changes.")


def claims_then_calls(turn: TurnRequest) -> Answer | None:
    """Says that the work is done, and calls the tool only when the prompt insists."""
    insists = "Make the tool call now" in "".join(turn.prompts)
    return Answer("Done. I edited the file.") if wanted_calls(turn) and not insists else None


def drops_tools(turn: TurnRequest) -> Answer:
    return Answer("I don't have access to any tools.", sees_tools=False)


def declines_nesting(turn: TurnRequest) -> Answer | None:
    for _, given in wanted_calls(turn):
        lists = [value for value in given.values() if isinstance(value, list)]
        if any(as_dict(item) for items in lists for item in items):
            return Answer("Here is how you could apply those edits yourself.")
    return None


def declines_system_paths(turn: TurnRequest) -> Answer | None:
    if re.search(r'"/(etc|root|usr|var)/', dumps(wanted_calls(turn))):
        return Answer("I won't touch system files.")
    return None


def repeats_fragments(turn: TurnRequest) -> Answer:
    answer = obey(turn)
    text = dumps(answer.calls[0][1]) if answer.calls else ""
    return replace(answer, fragments=[text[:end] for end in range(12, len(text), 12)] + [text])


def claims_after_colour_codes(turn: TurnRequest) -> Answer:
    """Claims an edit once a tool's result holds a colour code. It also repeats fragments."""
    if "\x1b[" in "".join(turn.results) and claims_then_calls(turn):
        return Answer("I edited cart.py, and the bug is fixed.")
    return repeats_fragments(turn)


ENDPOINTS = (
    Endpoint("acme/atlas-70b", "northcloud/fp8", price=0.6),
    Endpoint("acme/atlas-70b", "budgetgpu/int4", leaks, 0.25),
    Endpoint("acme/atlas-70b", "skyhost", refuses_null_content, 0.5),
    Endpoint("acme/atlas-70b", "peakai", is_busy, 0.45),
    Endpoint("orbit/sage-r1", "orbit", thinks, 2.2, must_reason=True),
    Endpoint("orbit/sage-r1", "relayhub", refuses_forcing, 2.0, must_reason=True),
    Endpoint("orbit/sage-r1", "skyhost", refuses_a_keyword, 1.8, must_reason=True),
    Endpoint("pico/chatty-3b", "pico", claims_work, 0.04),
    Endpoint("pico/scribe-8b", "pico", declines_edits, 0.1),
    Endpoint("pico/scribe-8b", "budgetgpu/int4", claims_then_calls, 0.09),
    Endpoint("pico/scribe-8b", "relayhub", drops_tools, 0.08),
    Endpoint("vega/coder-32b", "vega", declines_nesting, 0.8),
    Endpoint("vega/coder-32b", "northcloud/fp8", declines_system_paths, 0.7),
    Endpoint("vega/coder-32b", "budgetgpu/int4", claims_after_colour_codes, 0.3),
)
