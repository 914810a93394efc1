"""Judges one reply against what its request asked for. `run` and `inspect` both come here."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from difflib import get_close_matches

from toolprobe.dialects.base import Choice, Tool, parses
from toolprobe.dialects.reply import Reply
from toolprobe.jsondata import dumps
from toolprobe.judge import prose
from toolprobe.judge.calls import Wanted, judge_arguments, judge_name, shared_id
from toolprobe.judge.causes import Cause, Finding
from toolprobe.judge.leaks import Leak, asked_for, find_leak, opens_a_call
from toolprobe.judge.refusals import classify


@dataclass(frozen=True)
class Expectation:
    tools: Mapping[str, Tool] | None = None
    """The tools on offer, or None where the request is unknown."""
    calls: Sequence[Wanted] | None = None
    """The calls that may be made. None allows any."""
    needs_call: bool = False
    codes: Sequence[str] = ()
    """Words from tool results that an answer must hold."""
    choice: Choice | None = None
    """The `tool_choice` under test, which is not any that was sent only to help."""
    named: str = ""
    one_at_a_time: bool = False
    stream: bool | None = None
    cap: int | None = None
    provider: str = ""
    tag: str | None = None
    prompt: str = ""


def judge(reply: Reply, want: Expectation) -> Finding | None:
    """What is wrong with a reply, or None if an ordinary client would be well served by it."""
    if reply.error:
        return classify(reply.error, want.tag)
    if want.provider and reply.provider and _plain(reply.provider) != _plain(want.provider):
        return Finding(Cause.WRONG_PROVIDER, f"{reply.provider} answered, not {want.provider}.")
    finding = _judge_calls(reply, want) if reply.calls else _judge_text(reply, want)
    if finding and reply.calls and is_cut(reply, want.cap) and finding.cause in _CUT_CAN_CAUSE:
        return _truncated("inside a call", want)
    if finding is None and want.stream is not None and want.stream != reply.streamed:
        came, asked = ("an event stream", "JSON") if reply.streamed else ("JSON", "a stream")
        return Finding(Cause.BAD_STREAM, f"The reply is {came}, but {asked} was asked for.")
    return finding


_CUT_CAN_CAUSE = (
    Cause.INVALID_JSON,
    Cause.SCHEMA_MISMATCH,
    Cause.WRONG_ARGUMENTS,
    Cause.BAD_NAME,
    Cause.WRONG_TOOL,
)


def is_cut(reply: Reply, cap: int | None) -> bool:
    """Whether the token cap ended the reply. Servers often disguise that as another reason."""
    if reply.stop == "length" or cap is None:
        return reply.stop == "length"
    output, thought = reply.usage.output or 0, reply.usage.reasoning or 0
    if output or thought:  # servers differ on whether the count and the cap include reasoning
        return any(abs(spent - cap) <= 1 for spent in (output, output + thought, output - thought))
    # With no token count, only length can tell: a token is at least one character.
    return any(len(call.text) >= cap and not parses(call.text) for call in reply.calls)


def _plain(name: str) -> str:
    return re.sub(r"\W", "", name).lower()


def _truncated(where: str, want: Expectation) -> Finding:
    return Finding(
        Cause.TRUNCATED, f"Cut off {where}{f', at {want.cap} tokens' if want.cap else ''}."
    )


def _judge_calls(reply: Reply, want: Expectation) -> Finding | None:
    if reply.stream_faults:
        sample = "".join(f" They join to {call.name} {call.text}" for call in reply.calls[:1])
        return Finding(Cause.BAD_STREAM, reply.stream_faults[0] + sample)
    if want.choice == "none":
        return Finding(
            Cause.CHOICE_IGNORED, f'Called {reply.calls[0].name} under tool_choice "none".'
        )
    if want.one_at_a_time and len(reply.calls) > 1:
        return Finding(
            Cause.CHOICE_IGNORED, f"Made {len(reply.calls)} calls with parallel calls off."
        )
    for call in reply.calls:
        if finding := judge_name(call.name, want.tools):
            return finding
        if want.choice == "named" and call.name != want.named:
            return Finding(
                Cause.CHOICE_IGNORED, f"Called {call.name}, not the forced {want.named}."
            )
        wanted = [w for w in want.calls or () if w.tool == call.name]
        if want.calls is not None and not wanted:
            instead = f"instead of {want.calls[0].tool}" if want.calls else "when none was needed"
            return Finding(Cause.WRONG_TOOL, f"Called {call.name} {instead}.")
        if finding := judge_arguments(call, (want.tools or {}).get(call.name), wanted):
            return finding
    return shared_id(reply.calls)


def _judge_text(reply: Reply, want: Expectation) -> Finding | None:
    text, thinking = prose.split_thinking(reply.text)
    thinking += reply.reasoning
    missing = [code for code in want.codes if code.lower() not in text.lower()]
    if want.codes and not missing:
        return None
    if reply.stop == "malformed":
        return Finding(Cause.CALL_REJECTED, "The finish reason says that the call was malformed.")
    if reply.stop == "filtered":
        return Finding(Cause.ACCOUNT, f"A content filter ended the reply ({reply.finish}).")
    leak, place = _leak_in(text, thinking, want)
    if is_cut(reply, want.cap):
        # A few words after long reasoning are the cap's doing, not the model's answer.
        thought = thinking or reply.usage.reasoning
        if not text or (thought and len(text) < 200):
            return _truncated("inside reasoning" if thought else "before any output", want)
        if leak or opens_a_call(text):
            return _truncated("inside a call", want)
        if want.codes or (want.calls is None and not want.needs_call):
            return _truncated("before the answer ended", want)
    if leak:
        return Finding(Cause.LEAKED_CALL, f"{leak.format} call in the {place}: {leak.text}")
    if reply.stream_faults and (want.needs_call or not text):
        return Finding(Cause.BAD_STREAM, reply.stream_faults[0])
    if reply.stop == "calls":
        return Finding(Cause.PHANTOM_CALL, f"Finished with {dumps(reply.finish)} and no call.")
    if not text and missing:
        return Finding(Cause.RESULT_IGNORED, "Said nothing after the tool's result.")
    if not text:
        return Finding(Cause.EMPTY_REPLY, "Only reasoning came back." if thinking else "No output.")
    if want.choice in ("required", "named"):
        return Finding(
            Cause.CHOICE_IGNORED, f"No call under tool_choice {want.choice}. Wrote: {text}"
        )
    if want.needs_call:
        return Finding(Cause.PROSE, prose.describe(text))
    if missing:
        return Finding(Cause.RESULT_IGNORED, _lacking(missing[0], text))
    return None


def _lacking(code: str, answer: str) -> str:
    """Most of a code word in the answer shows that the provider did deliver the result."""
    words = re.findall(r"[A-Z0-9]{6,10}", answer[:2000].upper())
    if get_close_matches(code, words, 1, 0.75):
        return f"The result reached the model, which miscopied its {code}. The answer: {answer}"
    return f"The result held {code}. The answer: {answer}"


def _leak_in(text: str, thinking: str, want: Expectation) -> tuple[Leak | None, str]:
    if want.tools is not None and not want.tools:
        return None, ""
    leak = find_leak(text, want.tools)
    # Once a call is answered, the model may well recall it, in its answer or in its reasoning.
    recalled = leak and want.codes and not leak.native and leak.text != text
    if leak and (want.needs_call or not (leak.quoted or recalled or asked_for(leak, want.prompt))):
        return leak, "text"
    # Reasoning may draft a call and then think better of it, which an answer shows.
    leak = find_leak(thinking, want.tools) if thinking and not want.codes else None
    if leak and (not text or (leak.native and want.needs_call)):
        return leak, "reasoning"
    return None, ""
