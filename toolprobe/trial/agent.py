"""A probe in which tools really run. The verdict comes from the files, not from the model."""

from collections import Counter
from dataclasses import replace

from toolprobe.dialects.base import Result
from toolprobe.dialects.replay import blame_ids, replay
from toolprobe.dialects.reply import Call
from toolprobe.jsondata import dumps
from toolprobe.judge import prose
from toolprobe.judge.calls import arguments_of, odd_ids
from toolprobe.judge.causes import Cause, Finding
from toolprobe.judge.exchange import Expectation
from toolprobe.suite.models import Workspace
from toolprobe.text import clip
from toolprobe.trial.conversation import Conversation
from toolprobe.trial.roundtrip import opening
from toolprobe.trial.sandbox import Sandbox, ToolError, sandbox

# An agent reports these to the model, which may then do better.
_RECOVERABLE = (Cause.WRONG_TOOL, Cause.SCHEMA_MISMATCH)
# A last reply that is flawed only in these ways does not undo a finished job.
_ENDINGS = (Cause.LEAKED_CALL, Cause.PHANTOM_CALL)
_LOOP = 3


async def run_agent(conversation: Conversation, spec: Workspace) -> Finding | None:
    with sandbox(spec) as box:
        try:
            return await _work(conversation, spec, box)
        finally:
            conversation.log.artifacts.files(box.files())


async def _work(conversation: Conversation, spec: Workspace, box: Sandbox) -> Finding | None:
    want = Expectation(tools=conversation.case.tools, needs_call=True)
    judged = await opening(conversation, want)
    made: Counter[tuple[str, str]] = Counter()
    slip: Finding | None = None
    seen_ids: list[object] = []
    oddity: str | None = None
    ran_a_good_call = False
    for turn_number in range(1, spec.max_turns + 1):
        reply, finding = judged.reply, judged.finding
        # Silence is a fair way to end a job whose point was a side effect.
        if made and not reply.calls and judged.cause in (None, Cause.EMPTY_REPLY, *_ENDINGS):
            missing = _verdict(conversation, spec, box, slip, prose.split_thinking(reply.text)[0])
            if judged.cause not in _ENDINGS:
                return slip if missing and not ran_a_good_call else missing
            if not missing:
                conversation.notes.append(f"The job was done, and then came {judged.cause}.")
            return finding if missing else None
        if finding and finding.cause not in _RECOVERABLE:
            return blame_ids(finding, oddity, conversation.case.probe)
        slip, ran_a_good_call = slip or finding, ran_a_good_call or not finding
        oddity = oddity or odd_ids(reply.calls, seen_ids)
        seen_ids += [call.id for call in reply.calls]
        turn, ids = replay(reply, conversation.dialect, conversation.case.probe)
        conversation.answer(
            turn, [_run(conversation, box, *pair) for pair in zip(reply.calls, ids, strict=True)]
        )
        made.update({(call.name, call.text) for call in reply.calls})
        if turn_number < spec.max_turns:
            judged = await conversation.later_leg(replace(want, needs_call=False))
    if not ran_a_good_call:
        return slip
    (name, arguments), times = made.most_common(1)[0]
    if times >= _LOOP:
        return Finding(
            Cause.LOOP, f"Made one call {times} times and never stopped: {name} {arguments}"
        )
    conversation.notes.append(f"Was still calling tools at the limit of {spec.max_turns} turns.")
    return _verdict(conversation, spec, box, slip, "")


def _run(conversation: Conversation, box: Sandbox, call: Call, call_id: object) -> Result:
    arguments = arguments_of(call)
    try:
        if call.name not in conversation.case.tools:
            raise ToolError(
                f"There is no such tool. Use one of: {', '.join(conversation.case.tools)}."
            )
        if isinstance(arguments, Finding):
            raise ToolError("The arguments must be a JSON object.")
        return Result(call_id, [box.run(call.name, arguments) or "(empty)"])
    except ToolError as error:
        return Result(call_id, [f"Error: {error}"], error=True)


def _verdict(
    conversation: Conversation, spec: Workspace, box: Sandbox, slip: Finding | None, last_words: str
) -> Finding | None:
    files, wanted = box.files(), spec.files | spec.expect
    for name, content in wanted.items():
        if name not in files:
            problem = f"{name} does not exist."
        elif files[name].rstrip("\n") != content.rstrip("\n"):
            problem = (
                f"{name} holds {clip(dumps(files[name]), 120)}, not {clip(dumps(content), 120)}."
            )
        else:
            continue
        if slip:
            problem += f" One call was bad ({slip.cause})."
        return Finding(
            Cause.EFFECT_MISSING, f"{problem} {last_words and prose.describe(last_words)}"
        )
    if slip:
        conversation.notes.append(f"Recovered from a bad call ({slip.cause}).")
    if extra := files.keys() - wanted.keys():
        conversation.notes.append(f"Also wrote {', '.join(sorted(extra))}.")
    return None
