"""The changes that `explain` knows, least invasive first, and those that alter no tool."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial

from toolprobe.advice.explain import keywords, tools
from toolprobe.advice.explain.setup import Remedy, Setup, Symptom, plain, probe_remedy
from toolprobe.dialects import DIALECTS
from toolprobe.engine.habits import Habits

_ROOMY = 4096
_REPLAYS = {
    "as-is": "exactly as it came",
    "empty-content": 'with "content": ""',
    "null-content": 'with "content": null',
    "no-content": "without its content field",
    "no-reasoning": "without its reasoning",
    "reasoning-content": "with a reasoning_content field, even if only a placeholder",
    "standard-fields": "with only role, content, and each call's id, type and function",
}
_IDS = {
    "as-is": "Send each call's id back unchanged.",
    "nine-characters": "Replace each call's id with a unique one of nine letters and digits.",
    "client": "Replace each call's id with a unique one that starts with call_.",
}


def _larger_cap(setup: Setup, symptom: Symptom) -> Iterator[Remedy]:
    cap = max(_ROOMY, 4 * setup.probe.max_tokens)
    if not symptom.refused and symptom.cause not in ("replay-rejected", "choice-rejected"):
        yield probe_remedy("larger-cap", f"Allow {cap:,} output tokens.", max_tokens=cap)


def _tool_choice(setup: Setup, symptom: Symptom) -> Iterator[Remedy]:
    # A probe of one tool_choice would pass under another only by testing nothing.
    now = setup.probe.tool_choice
    if now not in ("strongest", "auto") or symptom.after_result or not setup.probe.calls:
        return
    advice = {
        "auto": 'Send tool_choice "auto", and ask for the tool in the prompt.',
        "required": 'Send tool_choice "required" on a turn that needs a call.',
        "named": "Name the tool in tool_choice on a turn that needs it.",
    }
    for choice in ("auto", "required") if now == "strongest" else ("required", "named"):
        if choice == "auto" or not symptom.refused:
            yield probe_remedy("tool-choice", advice[choice], tool_choice=choice)


def _replay_format(setup: Setup, symptom: Symptom) -> Iterator[Remedy]:
    if not symptom.after_result:
        return
    if setup.probe.result == "parts":
        yield probe_remedy("replay-format", "Send a tool's result as one string.", result="text")
    for form in _REPLAYS if setup.mode.dialect == "chat" else ("as-is", "no-reasoning"):
        if form != setup.probe.replay:
            advice = f"Send the assistant's turn back {_REPLAYS[form]}."
            yield probe_remedy("replay-format", advice, replay=form)


def _call_id_format(setup: Setup, symptom: Symptom) -> Iterator[Remedy]:
    for form, advice in _IDS.items():
        if form != setup.probe.call_ids and (
            symptom.after_result or symptom.cause == "bad-call-id"
        ):
            yield probe_remedy("call-id-format", advice, call_ids=form)


def _no_stream(setup: Setup, symptom: Symptom) -> Iterator[Remedy]:
    def apply(setup: Setup) -> Setup:
        return replace(setup.with_probe(stream=False), mode=replace(setup.mode, stream=False))

    if setup.mode.stream or setup.probe.stream:
        yield plain("no-stream", apply, "Do not stream a turn that offers tools.")


def _no_reasoning(setup: Setup, symptom: Symptom) -> Iterator[Remedy]:
    def apply(setup: Setup) -> Setup:
        return replace(setup, mode=replace(setup.mode, reasoning="least"), reasoning_off=can_stop)

    route = setup.route
    can_stop = route.takes("reasoning") and not route.must_reason
    least = "none" if can_stop else Habits.of(route, apply(setup).mode).effort
    if Habits.of(route, setup.mode).effort != least:
        how = "Turn reasoning off" if can_stop else f"Set the reasoning effort to {least}"
        yield plain("no-reasoning", apply, f"{how} on turns that offer tools.")


def _other_dialect(setup: Setup, symptom: Symptom) -> Iterator[Remedy]:
    def apply(name: str, setup: Setup) -> Setup:
        return replace(setup, mode=replace(setup.mode, dialect=name))

    for name, dialect in DIALECTS.items():
        if name != setup.mode.dialect:
            advice = f"Use the {name} dialect, at {dialect.path}."
            yield plain("other-dialect", partial(apply, name), advice)


_PROPOSERS: tuple[Callable[[Setup, Symptom], Iterator[Remedy]], ...] = (
    _larger_cap,
    _tool_choice,
    _replay_format,
    _call_id_format,
    _no_stream,
    _no_reasoning,
    tools.neutral_arguments,
    tools.neutral_name,
    keywords.drop_keyword,
    tools.flat_schema,
    tools.drop_tool,
    _other_dialect,
)


def remedies(setup: Setup, symptom: Symptom) -> list[Remedy]:
    """Those that could bear on the symptom, and that would alter the request."""
    return [each for propose in _PROPOSERS for each in propose(setup, symptom) if each.parts]
