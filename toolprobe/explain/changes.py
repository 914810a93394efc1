"""Lists the changes that `explain` tries, mildest first, and defines those that alter no tool."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from typing import Any

from toolprobe.dialects import DIALECTS
from toolprobe.dialects.chat import Chat
from toolprobe.dialects.extra_body import sets_reasoning
from toolprobe.explain import flattening, keywords, parameters, scripted, tools
from toolprobe.explain.shrinking import history_changes
from toolprobe.explain.variant import Remedy, Symptom, Variant
from toolprobe.judge.causes import Cause
from toolprobe.trial.prompts import STRICTER_PROMPT, STRICTER_SYSTEM
from toolprobe.trial.quirks import Quirks

LARGE_CAP = 4096
CHOICES = {
    "auto": 'Send tool_choice "auto", and ask for the tool in the prompt.',
    "required": 'Send tool_choice "required" on a turn that needs a call.',
    "named": "Name the tool in tool_choice on a turn that needs it.",
}
REPLAYS = {
    "as-is": "exactly as it came",
    "empty-content": 'with "content": ""',
    "null-content": 'with "content": null',
    "no-content": "without its content field",
    "no-reasoning": "without its reasoning",
    "reasoning-content": "with a reasoning_content field, even if only a placeholder",
    "standard-fields": "with only role, content, and each call's id, type and function",
}
IDS = {
    "as-is": "Send each call's id back unchanged.",
    "nine-characters": "Replace each call's id with a unique one of nine letters and digits.",
    "client": "Replace each call's id with a unique one that starts with call_.",
}


def _setting(change: str, advice: str, option: str = "", **settings: Any) -> Remedy:
    """Returns a remedy that only applies settings, and so has nothing to bisect."""
    return Remedy(change, lambda v, _: v.with_settings(**settings), lambda _: advice, option=option)


def _larger_cap(variant: Variant, symptom: Symptom) -> Iterator[Remedy]:
    now, quirks = variant.probe.max_tokens, Quirks.of(variant.route, variant.mode)
    cap = min(filter(None, (max(LARGE_CAP, 4 * now), variant.route.max_output)))
    if quirks.capped and cap > now and not (symptom.refused or symptom.history_refused):
        yield _setting("larger-cap", f"Allow {cap:,} output tokens.", str(cap), max_tokens=cap)


def _stricter_prompt(variant: Variant, symptom: Symptom) -> Iterator[Remedy]:
    # Every failure without a call has already been retried with this prompt.
    if symptom.retry_called:
        advice = f'Send a stricter prompt: end a request for a call with "{STRICTER_PROMPT}"'
        if variant.prompt_is_generated and variant.probe.system is None:
            advice += f' Put this in the system message: "{STRICTER_SYSTEM}"'
        yield Remedy("stricter-prompt", lambda v, _: replace(v, stricter=True), lambda _: advice)


def _tool_choice(variant: Variant, symptom: Symptom) -> Iterator[Remedy]:
    now, route = variant.probe.tool_choice, variant.route
    # With no particular call to ask for, another choice would pass only by testing nothing.
    too_late = symptom.history_refused if variant.probe.history else symptom.after_result
    if too_late or not variant.probe.calls or not route.takes("tool_choice"):
        return
    for choice, advice in CHOICES.items():
        same = choice == ("named" if now == "strongest" else now)
        pointless = now == "auto" and symptom.tools_suspected
        if not (same or pointless or choice in route.refused_choices):
            yield _setting("tool-choice", advice, choice, tool_choice=choice)


def _replay_format(variant: Variant, symptom: Symptom) -> Iterator[Remedy]:
    if not symptom.after_result:
        return
    yield from scripted.result_formats(variant)
    if variant.probe.result == "parts":
        advice = "Send a tool's result as one string."
        yield _setting("replay-format", advice, "text", result="text")
    is_chat = isinstance(DIALECTS[variant.mode.dialect], Chat)  # only Chat has the other forms
    for form in REPLAYS if is_chat else ("as-is", "no-reasoning"):
        advice = f"Send the assistant's turn back {REPLAYS[form]}."
        if variant.probe.history and form != "as-is":
            rewrite = partial(history_changes.replayed, form)
            yield from scripted.rewriting(variant, "replay-format", form, advice, rewrite)
        elif form != variant.probe.replay:
            yield _setting("replay-format", advice, form, replay=form)


def _call_id_format(variant: Variant, symptom: Symptom) -> Iterator[Remedy]:
    relevant = symptom.after_result or symptom.cause == Cause.BAD_CALL_ID
    for form, advice in IDS.items():
        if variant.probe.history and form != "as-is":
            rewrite = partial(history_changes.with_call_ids, form)
            yield from scripted.rewriting(variant, "call-id-format", form, advice, rewrite)
        elif relevant and form != variant.probe.call_ids:
            yield _setting("call-id-format", advice, form, call_ids=form)


def _no_stream(variant: Variant, symptom: Symptom) -> Iterator[Remedy]:
    if variant.mode.stream or variant.probe.stream:
        yield _setting("no-stream", "Do not stream a turn that offers tools.", stream=False)


def _no_reasoning(variant: Variant, symptom: Symptom) -> Iterator[Remedy]:
    route, mode = variant.route, variant.mode
    if sets_reasoning(mode.extra):
        return
    can_stop = route.takes("reasoning") and not route.must_reason
    least = "none" if can_stop else Quirks.of(route, replace(mode, reasoning="least")).effort
    if Quirks.of(route, mode).effort != least:
        how = "Turn reasoning off" if can_stop else f"Set the reasoning effort to {least}"
        advice = f"{how} on turns that offer tools."
        yield _setting("no-reasoning", advice, reasoning="least", reasoning_off=can_stop)


def _reasoning_on(variant: Variant, symptom: Symptom) -> Iterator[Remedy]:
    route, mode = variant.route, variant.mode
    can_start = route.takes("reasoning") and not (route.must_reason or sets_reasoning(mode.extra))
    if can_start and Quirks.of(route, mode).effort in (None, "none"):
        advice = "Turn reasoning on, at low effort or higher, on turns that offer tools."
        yield _setting("reasoning-on", advice, reasoning="low")


def _drop_setting(variant: Variant, symptom: Symptom) -> Iterator[Remedy]:
    """Leaves out one of the user's own settings. `no-reasoning` covers a level that reasons."""
    for setting, name in variant.mode.asked_for().items():
        if setting != "reasoning" or variant.mode.reasoning == "none":
            yield _without(setting, name)


def _without(setting: str, name: str) -> Remedy:
    return Remedy(
        "drop-setting",
        lambda variant, _: replace(variant, mode=variant.mode.without(setting)),
        lambda _: f"Leave out the setting that you gave as {name}.",
        option=setting.removeprefix("extra."),
    )


def _other_dialect(variant: Variant, symptom: Symptom) -> Iterator[Remedy]:
    # A dialect that dropped the tools would pass a probe that wants no call.
    probe = variant.probe
    wants_call = probe.calls or probe.workspace or probe.tool_choice == "required"
    for name, dialect in DIALECTS.items():
        expressible = name in (probe.dialects or DIALECTS)
        if (wants_call or probe.history) and expressible and name != variant.mode.dialect:
            advice = f"Use the {name} dialect, at {dialect.path}."
            yield _setting("other-dialect", advice, name, dialect=name)


CHANGES: dict[str, Callable[[Variant, Symptom], Iterator[Remedy]]] = {
    "larger-cap": _larger_cap,
    "stricter-prompt": _stricter_prompt,
    "tool-choice": _tool_choice,
    "replay-format": _replay_format,
    "call-id-format": _call_id_format,
    "role-order": scripted.role_order,
    "keep-tools": scripted.keep_tools,
    "no-stream": _no_stream,
    "no-reasoning": _no_reasoning,
    "drop-setting": _drop_setting,
    "reasoning-on": _reasoning_on,
    "flat-namespaces": tools.flat_namespaces,
    "open-object": parameters.open_object,
    "required-first": parameters.required_first,
    "neutral-arguments": tools.neutral_arguments,
    "neutral-name": tools.neutral_name,
    "drop-keyword": keywords.drop_keyword,
    "rename-parameter": parameters.rename_parameter,
    "flat-schema": flattening.flat_schema,
    "drop-tool": tools.drop_tool,
    "other-dialect": _other_dialect,
}


def remedies(variant: Variant, symptom: Symptom) -> list[Remedy]:
    """Returns the remedies that could affect the symptom and would alter the request."""
    return [r for propose in CHANGES.values() for r in propose(variant, symptom) if r.parts]
