"""Judges one reply against its request. Live replies and logged replies both come here."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from difflib import get_close_matches

from toolprobe.dialects import DIALECTS
from toolprobe.dialects.reply import LEGACY_CALL, Reply
from toolprobe.dialects.request import Choice, Tool
from toolprobe.dialects.view import View
from toolprobe.jsondata import dumps, parses
from toolprobe.judge import prose
from toolprobe.judge.calls import Wanted, endless, judge_arguments, judge_name, overlong, shared_id
from toolprobe.judge.causes import Cause, Finding, Group
from toolprobe.judge.leaks import Leak, asked_for, find_leak, opens_a_call
from toolprobe.judge.refusals import ErrorFinding, classify, in_reply_to

_Tools = Mapping[str, Tool] | None


@dataclass(frozen=True)
class Expectation:
    """What a probe knows about the right reply, beyond what the request itself says."""

    calls: Sequence[Wanted] | None = None
    """The calls that may be made. None allows any call."""
    needs_call: bool = False
    codes: Sequence[str] = ()
    """The code words from tool results that the answer must contain."""
    prompt: str | None = None
    """The user's own words, where the request also holds text that toolprobe dictated."""
    live: bool = False
    """Whether we saw the reply on the wire. A log may store a stream as one JSON reply."""
    own_probe: bool = False
    """Whether toolprobe wrote the request, as opposed to the user's agent."""
    binds_choice: bool = True
    """Whether the reply must obey a forced choice. One that was sent only to help need not be."""
    provider: str = ""
    tag: str | None = None


def judge_exchange(
    request: View | None, reply: Reply, want: Expectation | None = None
) -> Finding | None:
    """Returns what is wrong with a reply, or None if an ordinary client could use it.

    Without the request, names and arguments are checked only for their form.
    """
    tools = {tool.name: tool for tool in request.tools} if request else None
    request, want = request or DIALECTS["chat"].view({}), want or Expectation()
    if reply.error:
        refusal = classify(in_reply_to(reply.error, request.body), want.tag)
        about_tools = refusal.cause in Group.REFUSAL and refusal.cause != Cause.CHOICE_REJECTED
        if about_tools and request.body and not (want.own_probe or request.involves_tools):
            return ErrorFinding(Cause.REQUEST_REJECTED, refusal.detail)
        return refusal
    if request.may_have_other_tools and not set(reply.called) <= set(tools or ()):
        tools = None
    if want.provider and reply.provider and _plain(reply.provider) != _plain(want.provider):
        return Finding(Cause.WRONG_PROVIDER, f"{reply.provider} answered, not {want.provider}.")
    if _choice(request, want) in ("required", "named"):
        want = replace(want, needs_call=True)
    finding = (_judge_calls if reply.called else _judge_text)(request, tools, reply, want)
    if finding and _ended_by_stop_sequence(request, reply, finding):
        return Finding(Cause.TRUNCATED, "The request's own stop sequence ended the reply.")
    if (loop := endless(reply.calls, want.calls or ())) and is_cut(reply, request.cap):
        return loop
    if finding and finding.cause in Group.MAY_BE_TRUNCATION and is_cut(reply, request.cap):
        return overlong(reply.calls, want.calls or ()) or _truncated("inside a call", request)
    if finding is None and reply.stop == "abandoned":
        detail = f"The call came with stop reason {dumps(reply.finish)}, so the SDK never runs it."
        return Finding(Cause.WRONG_STOP_REASON, detail)
    wrong_framing = request.stream != reply.streamed and not reply.is_one_event
    if finding is None and want.live and wrong_framing:
        came, asked = ("an event stream", "JSON") if reply.streamed else ("JSON", "a stream")
        return Finding(Cause.BAD_STREAM, f"The reply is {came}, but {asked} was asked for.")
    return finding


def _choice(request: View, want: Expectation) -> Choice | None:
    return request.choice if want.binds_choice else None


def _ended_by_stop_sequence(request: View, reply: Reply, finding: Finding) -> bool:
    if reply.stop == "sequence":
        return finding.cause == Cause.EMPTY_REPLY or finding.cause in Group.MAY_BE_TRUNCATION
    # Chat gives the same finish reason for a stop sequence as for an ordinary end.
    may_be = request.has_stop_sequences and reply.finish in ("stop", "STOP")
    return may_be and finding.cause == Cause.EMPTY_REPLY


def is_cut(reply: Reply, cap: int | None) -> bool:
    """Returns whether the token cap ended the reply, even if the finish reason hides that."""
    if reply.stop == "length" or cap is None:
        return reply.stop == "length"
    output, thought = reply.usage.output or 0, reply.usage.reasoning or 0
    if output or thought:  # Servers differ on whether the count and the cap include reasoning.
        return any(abs(spent - cap) <= 1 for spent in (output, output + thought, output - thought))
    # With no token count, only length can tell: a token is at least one character.
    return any(len(call.text) >= cap and not parses(call.text) for call in reply.calls)


def _plain(name: str) -> str:
    return re.sub(r"\W", "", name).lower()


def _truncated(where: str, request: View) -> Finding:
    at = f", at {request.cap} tokens" if request.cap else ""
    return Finding(Cause.TRUNCATED, f"The reply was cut off {where}{at}.")


def _judge_calls(request: View, tools: _Tools, reply: Reply, want: Expectation) -> Finding | None:
    if reply.stream_faults:
        sample = "".join(f" They join to {call.name} {call.text}" for call in reply.calls[:1])
        return Finding(Cause.BAD_STREAM, reply.stream_faults[0] + sample)
    if _choice(request, want) == "none":
        return Finding(Cause.CHOICE_IGNORED, f'Called {reply.called[0]} under tool_choice "none".')
    if request.one_at_a_time and len(reply.calls) > 1:
        return Finding(
            Cause.CHOICE_IGNORED, f"Made {len(reply.calls)} calls with parallel calls off."
        )
    is_legacy = any(call.legacy for call in reply.calls)
    if is_legacy and tools is not None and not request.uses_legacy_functions:
        return Finding(Cause.PHANTOM_CALL, LEGACY_CALL)
    if finding := _judge_actions(request, tools, reply, want):
        return finding
    for call in reply.calls:
        if finding := judge_name(call.name, tools):
            return finding
        if _choice(request, want) == "named" and call.name != request.named:
            return Finding(
                Cause.CHOICE_IGNORED, f"Called {call.name}, not the forced {request.named}."
            )
        wanted = [w for w in want.calls or () if w.tool == call.name]
        if want.calls is not None and not wanted:
            instead = f"instead of {want.calls[0].tool}" if want.calls else "when none was needed"
            return Finding(Cause.WRONG_TOOL, f"Called {call.name} {instead}.")
        if finding := judge_arguments(call, (tools or {}).get(call.name), wanted):
            return finding
    return shared_id(reply.calls)


def _judge_actions(request: View, tools: _Tools, reply: Reply, want: Expectation) -> Finding | None:
    """Checks the calls to custom and built-in tools, whose input has no schema to check."""
    for action in (action for action in reply.actions if action.for_client):
        if want.own_probe:  # toolprobe's own probes offer only functions.
            return Finding(
                Cause.WRONG_TOOL, f"The model made a {action.type} instead of a function call."
            )
        if action.type.startswith("custom") and (finding := judge_name(action.name, tools)):
            return finding
        if _choice(request, want) == "named" and action.name != request.named:
            detail = f"Called {action.name}, not the forced {request.named}."
            return Finding(Cause.CHOICE_IGNORED, detail)
    return None


def _judge_text(request: View, tools: _Tools, reply: Reply, want: Expectation) -> Finding | None:
    text, thinking = prose.split_thinking(reply.text)
    thinking += reply.reasoning
    missing = [code for code in want.codes if not mentions(text, code)]
    if want.codes and not missing:
        return None
    if reply.stop == "malformed":
        return Finding(Cause.CALL_REJECTED, "The finish reason says that the call was malformed.")
    if reply.stop == "filtered":
        return Finding(Cause.ACCOUNT, f"A content filter ended the reply ({reply.finish}).")
    leak, place = _leak_in(text, thinking, tools, request, want)
    if is_cut(reply, request.cap):
        # A few words after long reasoning show only that the cap left no room for an answer.
        thought = thinking or reply.usage.reasoning
        if not text or (thought and len(text) < 200):
            return _truncated("inside reasoning" if thought else "before any output", request)
        if leak or opens_a_call(text):
            return _truncated("inside a call", request)
        if want.codes or (want.calls is None and not want.needs_call):
            return _truncated("before the answer ended", request)
    if leak:
        return Finding(Cause.LEAKED_CALL, f"{leak.format} call in the {place}: {leak.text}")
    if reply.stream_faults and (want.needs_call or not text):
        return Finding(Cause.BAD_STREAM, reply.stream_faults[0])
    if reply.stop == "calls":
        return Finding(Cause.PHANTOM_CALL, f"Finished with {dumps(reply.finish)} and no call.")
    if reply.actions and not (want.needs_call or missing):
        return None  # The output is a hosted tool's work, or audio or an image.
    if not text and missing and all(mentions(reply.reasoning, code) for code in missing):
        detail = "The result was read, but the server misfiled the answer as reasoning"
        return Finding(Cause.ANSWER_IN_REASONING, f"{detail}, with no content: {reply.reasoning}")
    if not text and missing:
        return Finding(Cause.RESULT_IGNORED, "The model said nothing after the tool's result.")
    if not text:
        return Finding(Cause.EMPTY_REPLY, "Only reasoning came back." if thinking else "No output.")
    if _choice(request, want) in ("required", "named"):
        return Finding(
            Cause.CHOICE_IGNORED, f"No call under tool_choice {request.choice}. Wrote: {text}"
        )
    if want.needs_call:
        return Finding(Cause.PROSE, prose.describe(text))
    if missing:
        return Finding(Cause.RESULT_IGNORED, _describe_missing(missing[0], text))
    return None


def _describe_missing(code: str, answer: str) -> str:
    """Describes a missing code word. A near miss shows that the result did reach the model."""
    words = re.findall(r"[A-Z0-9]{6,10}", answer[:2000].upper())
    what = f"The answer leaves out the code word {code}, which the tool's result held."
    if get_close_matches(code, words, 1, 0.75):
        what = f"The result reached the model, which miscopied the code word {code}."
    return f"{what} The answer: {answer}"


def mentions(text: str, code: str) -> bool:
    """Returns whether text holds a code. An ordinary word, such as a colour, must stand alone."""
    if code in text and not code.isalpha():
        return True  # Each code is new, and compiling a pattern for it is slow.
    return bool(re.search(rf"\b{code}\b" if code.isalpha() else re.escape(code), text, re.I))


def _leak_in(
    text: str, thinking: str, tools: _Tools, request: View, want: Expectation
) -> tuple[Leak | None, str]:
    """Returns a call that arrived as text, and whether it is in the text or the reasoning."""
    prompt = request.user_text if want.prompt is None else want.prompt
    if tools is not None and not tools:
        return None, ""
    leak = find_leak(text, tools)
    # Once a call is answered, the model may quote it in its answer, which is not a leak.
    recalled = leak and want.codes and not leak.native and leak.text != text
    if leak and (want.needs_call or not (leak.quoted or recalled or asked_for(leak, prompt))):
        return leak, "text"
    # A model may draft a call in its reasoning and then decide to answer in words.
    leak = find_leak(thinking, tools) if thinking and not want.codes else None
    if leak and (not text or (leak.native and want.needs_call)):
        return leak, "reasoning"
    return None, ""
