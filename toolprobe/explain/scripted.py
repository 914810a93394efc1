"""Proposes repairs to a scripted history. Most are those that a logged request gets."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

from toolprobe.dialects import DIALECTS
from toolprobe.dialects.request import Request, Tool
from toolprobe.explain.shrinking import history_changes as history
from toolprobe.explain.variant import Remedy, Rewrite, Symptom, Variant
from toolprobe.trial.script import write_script


def rewriting(
    variant: Variant, change: str, option: str, advice: str, rewrite: Rewrite
) -> Iterator[Remedy]:
    """Yields the rewrite as a remedy, if it would alter the probe's scripted history."""
    probe, dialect = variant.probe, DIALECTS[variant.mode.dialect]
    if not probe.history:
        return
    entries = write_script(probe.history, dialect).history
    if probe.prompt is not None or probe.calls:
        entries.append(dialect.say("user", probe.prompt or "Make the call."))
    body = dialect.encode(Request(system=probe.system or "", history=entries))
    if rewrite(body, dialect) != body:
        yield Remedy(
            change,
            lambda each, _: replace(each, rewrites=(*each.rewrites, rewrite)),
            lambda _: advice,
            option=option,
        )


def result_formats(variant: Variant) -> Iterator[Remedy]:
    steps = variant.probe.history
    advice = f'Send "{history.NO_OUTPUT}" in place of an empty tool result.'
    filled = partial(history.with_results, "filled")
    yield from rewriting(variant, "replay-format", "filled", advice, filled)
    if not any(step.has_image for step in steps):  # The image holds the answer.
        advice, text = "Send a tool's result as one string.", partial(history.with_results, "text")
        yield from rewriting(variant, "replay-format", "text", advice, text)
    advice = 'Send each call\'s arguments back as JSON text, and "{}" if there are none.'
    yield from rewriting(variant, "replay-format", "arguments", advice, history.with_arguments)
    if any(step.reverse_results for step in steps):
        ordered = [step.model_copy(update={"reverse_results": False}) for step in steps]
        yield Remedy(
            "replay-format",
            lambda each, _: each.with_settings(history=ordered),
            lambda _: "Send the results in the order of their calls.",
            option="in order",
        )


def role_order(variant: Variant, symptom: Symptom) -> Iterator[Remedy]:
    advice = "Send one message with the role system, and put it first."
    yield from rewriting(variant, "role-order", "system", advice, history.one_system_message)
    advice = "Add a short message wherever the user and the assistant do not take turns."
    yield from rewriting(variant, "role-order", "alternate", advice, history.alternating)


def keep_tools(variant: Variant, symptom: Symptom) -> Iterator[Remedy]:
    called = dict.fromkeys(call.tool for step in variant.probe.history for call in step.calls)
    if missing := [Tool(name) for name in called if name not in variant.tools]:
        yield Remedy(
            "keep-tools",
            lambda each, _: each.with_tools([*each.tools.values(), *missing]),
            lambda _: "Keep offering every tool that the history has called.",
        )
