"""The changes that `explain` knows, least invasive first, and those that alter no tool."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial

from toolprobe.dialects import DIALECTS
from toolprobe.dialects.chat import Chat
from toolprobe.explain import flattening, keywords, tools
from toolprobe.explain.variant import Remedy, Symptom, Variant, plain, probe_remedy
from toolprobe.judge.causes import Cause
from toolprobe.trial.quirks import Quirks

_ROOMY = 4096
_CHOICES = {
    "auto": 'Send tool_choice "auto", and ask for the tool in the prompt.',
    "required": 'Send tool_choice "required" on a turn that needs a call.',
    "named": "Name the tool in tool_choice on a turn that needs it.",
}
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


def _larger_cap(setup: Variant, symptom: Symptom) -> Iterator[Remedy]:
    now, quirks = setup.probe.max_tokens, Quirks.of(setup.route, setup.mode)
    cap = min(filter(None, (max(_ROOMY, 4 * now), setup.route.max_output)))
    if quirks.capped and cap > now and not (symptom.turned_away or symptom.about_the_turn):
        yield probe_remedy("larger-cap", f"Allow {cap:,} output tokens.", "max_tokens", cap)


def _tool_choice(setup: Variant, symptom: Symptom) -> Iterator[Remedy]:
    now, route = setup.probe.tool_choice, setup.route
    # With no particular call to ask for, another choice would pass only by testing nothing.
    if symptom.after_result or not setup.probe.calls or not route.takes("tool_choice"):
        return
    for choice, advice in _CHOICES.items():
        same = choice == ("named" if now == "strongest" else now)
        pointless = now == "auto" and symptom.refused
        if not (same or pointless or choice in route.refused_choices):
            yield probe_remedy("tool-choice", advice, "tool_choice", choice)


def _replay_format(setup: Variant, symptom: Symptom) -> Iterator[Remedy]:
    if not symptom.after_result:
        return
    if setup.probe.result == "parts":
        yield probe_remedy("replay-format", "Send a tool's result as one string.", "result", "text")
    is_chat = isinstance(DIALECTS[setup.mode.dialect], Chat)  # the other forms are of its messages
    for form in _REPLAYS if is_chat else ("as-is", "no-reasoning"):
        if form != setup.probe.replay:
            advice = f"Send the assistant's turn back {_REPLAYS[form]}."
            yield probe_remedy("replay-format", advice, "replay", form)


def _call_id_format(setup: Variant, symptom: Symptom) -> Iterator[Remedy]:
    for form, advice in _IDS.items():
        if form != setup.probe.call_ids and (
            symptom.after_result or symptom.cause == Cause.BAD_CALL_ID
        ):
            yield probe_remedy("call-id-format", advice, "call_ids", form)


def _no_stream(setup: Variant, symptom: Symptom) -> Iterator[Remedy]:
    def apply(setup: Variant) -> Variant:
        return replace(setup.with_probe(stream=False), mode=replace(setup.mode, stream=False))

    if setup.mode.stream or setup.probe.stream:
        yield plain("no-stream", apply, "Do not stream a turn that offers tools.")


def _no_reasoning(setup: Variant, symptom: Symptom) -> Iterator[Remedy]:
    def apply(setup: Variant) -> Variant:
        return replace(setup, mode=replace(setup.mode, reasoning="least"), reasoning_off=can_stop)

    route = setup.route
    can_stop = route.takes("reasoning") and not route.must_reason
    least = "none" if can_stop else Quirks.of(route, apply(setup).mode).effort
    if Quirks.of(route, setup.mode).effort != least:
        how = "Turn reasoning off" if can_stop else f"Set the reasoning effort to {least}"
        yield plain("no-reasoning", apply, f"{how} on turns that offer tools.")


def _other_dialect(setup: Variant, symptom: Symptom) -> Iterator[Remedy]:
    def apply(name: str, setup: Variant) -> Variant:
        return replace(setup, mode=replace(setup.mode, dialect=name))

    # A dialect that dropped the tools would pass a probe that wants no call.
    wants_call = setup.called or setup.probe.workspace or setup.probe.tool_choice == "required"
    for name, dialect in DIALECTS.items():
        if wants_call and name != setup.mode.dialect:
            advice = f"Use the {name} dialect, at {dialect.path}."
            yield plain("other-dialect", partial(apply, name), advice, name)


CHANGES: dict[str, Callable[[Variant, Symptom], Iterator[Remedy]]] = {
    "larger-cap": _larger_cap,
    "tool-choice": _tool_choice,
    "replay-format": _replay_format,
    "call-id-format": _call_id_format,
    "no-stream": _no_stream,
    "no-reasoning": _no_reasoning,
    "neutral-arguments": tools.neutral_arguments,
    "neutral-name": tools.neutral_name,
    "drop-keyword": keywords.drop_keyword,
    "flat-schema": flattening.flat_schema,
    "drop-tool": tools.drop_tool,
    "other-dialect": _other_dialect,
}


def remedies(setup: Variant, symptom: Symptom) -> list[Remedy]:
    """Those that could bear on the symptom, and that would alter the request."""
    return [each for propose in CHANGES.values() for each in propose(setup, symptom) if each.parts]
