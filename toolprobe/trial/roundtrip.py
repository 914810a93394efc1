"""A probe's conversation: the call, the tool's result, and the answer that must use it."""

from dataclasses import replace
from typing import Any

from toolprobe.dialects.base import Result
from toolprobe.dialects.replay import blame_ids, replay
from toolprobe.dialects.reply import Call, Reply
from toolprobe.jsondata import dumps, loads
from toolprobe.judge.calls import Wanted, matches, odd_ids
from toolprobe.judge.causes import Cause, Finding
from toolprobe.judge.exchange import Expectation
from toolprobe.judge.leaks import find_leak
from toolprobe.judge.prose import split_thinking
from toolprobe.suite.models import CODE
from toolprobe.trial import prompts
from toolprobe.trial.conversation import Conversation, JudgedReply
from toolprobe.trial.quirks import LARGEST_CAP

_NO_CALL = (
    Cause.PROSE,
    Cause.LEAKED_CALL,
    Cause.EMPTY_REPLY,
    Cause.PHANTOM_CALL,
    Cause.CALL_REJECTED,
)
_RETRY_CAP = 512
_WORTH_ASKING_AGAIN = (Cause.RESULT_IGNORED, Cause.PROSE, Cause.EMPTY_REPLY, Cause.PHANTOM_CALL)


async def opening(conversation: Conversation, want: Expectation) -> JudgedReply:
    """The first leg, with its one retry."""
    probe = conversation.case.probe
    conversation.open(*prompts.opening(probe))
    first = await conversation.first_leg(want)
    # A stricter prompt would produce the call by itself, and so hide an ignored `tool_choice`.
    if not want.needs_call or want.choice is not None or first.cause not in _NO_CALL:
        return first
    quirks, evidence = conversation.quirks, conversation.log.artifacts.evidence
    if (
        conversation.forcing and first.cause != Cause.PROSE
    ):  # forcing is itself what breaks some parsers
        conversation.quirks = quirks.unforced(str(first.cause))
    conversation.retried = True
    doubled = min(2 * max(conversation.cap, quirks.least_cap), LARGEST_CAP)
    conversation.cap = max(_RETRY_CAP, 2 * probe.max_tokens, doubled, conversation.cap)
    conversation.open(*prompts.opening(probe, stricter=True))
    judged = await conversation.first_leg(want)
    if judged.finding is None:
        conversation.notes.append(f"Called only on the stricter retry, after {first.cause}.")
    if judged.cause not in _NO_CALL:
        return judged
    conversation.quirks = conversation.session.quirks = quirks
    uninformed = _is_uninformed(conversation, first) and _is_uninformed(conversation, judged)
    if uninformed and (dropped := await _tools_dropped(conversation, first.reply, judged.reply)):
        return JudgedReply(judged.reply, dropped)
    if (
        judged.cause == Cause.PROSE and first.cause != Cause.PROSE
    ):  # the first shows more of what is wrong
        conversation.log.artifacts.evidence = evidence
        return first
    if judged.finding and probe.response_schema:
        advice = "A JSON answer was asked for; leave that out of turns that need a tool."
        return JudgedReply(
            judged.reply, Finding(judged.finding.cause, f"{advice} {judged.finding.detail}")
        )
    return judged


def _is_uninformed(conversation: Conversation, judged: JudgedReply) -> bool:
    """Whether a model that never saw the tools could have replied so, from the prompt alone."""
    if judged.cause != Cause.LEAKED_CALL:
        return judged.cause in (Cause.PROSE, Cause.EMPTY_REPLY)
    leak = find_leak(judged.reply.text, conversation.case.tools)
    return leak is not None and not leak.native


async def _tools_dropped(conversation: Conversation, first: Reply, second: Reply) -> Finding | None:
    """Tells tools that never reached the model from prose, by the prompt's token count."""
    tokens, padding = second.usage.prompt, conversation.case.probe.padding
    # Some servers leave a cached prefix out of the count, which only the retry can have.
    if tokens and padding and max(tokens, first.usage.prompt or 0) < padding * 0.7:
        detail = f"Only {tokens} tokens of a prompt of about {padding} reached the model."
        return Finding(Cause.TOOLS_UNSUPPORTED, f"{detail} Raise the server's context size.")
    # A count that did not grow with the longer retry is not a real count.
    if conversation.quirks.has_called or not tokens or tokens == first.usage.prompt:
        return None
    without = await conversation.prompt_tokens_without_tools()
    if without and abs(tokens - without) <= 4:
        detail = f"The prompt is {tokens} tokens with the tools and {without} without them"
        return Finding(Cause.TOOLS_UNSUPPORTED, f"{detail}, so they never reached the model.")
    return None


class RoundTrip:
    def __init__(self, conversation: Conversation) -> None:
        self._conversation = conversation
        self._probe = probe = conversation.case.probe
        self._pending = [Wanted(call.tool, call.arguments) for call in probe.calls]
        self._answered: list[tuple[Wanted, str]] = []
        """Each call that was made, and the code in its result."""
        self._codes: list[str] = []
        self._ids: list[Any] = []
        self._odd_ids: str | None = None
        self._repeats = 0

    async def run(self) -> Finding | None:
        conversation, probe = self._conversation, self._probe
        tested = None if probe.tool_choice in ("strongest", "auto") else probe.tool_choice
        want = Expectation(
            tools=conversation.case.tools,
            calls=None if tested == "required" and not probe.calls else self._pending,
            needs_call=bool(probe.calls) or tested == "required",
            choice=tested,
            named=probe.calls[0].tool if probe.calls else "",
            one_at_a_time=not probe.parallel,
            prompt=probe.prompt or "",
        )
        judged = await opening(conversation, want)
        if judged.finding or not judged.reply.calls or probe.result == "none" or not probe.calls:
            return judged.finding
        asked_again = False
        while True:
            if judged.reply.calls and (misstep := self._answer(judged.reply)):
                return misstep
            judged = await conversation.later_leg(self._expectation(want))
            finding = judged.finding
            if judged.cause in _WORTH_ASKING_AGAIN and not asked_again:
                asked_again = True
                self._ask_again(judged.reply)
            elif finding:
                return blame_ids(finding, self._odd_ids, probe)
            elif not judged.reply.calls:
                if self._odd_ids:
                    conversation.notes.append(f"{self._odd_ids} The route takes it back.")
                return None

    def _expectation(self, first: Expectation) -> Expectation:
        calls = [*self._pending, *(wanted for wanted, _ in self._answered)]
        codes = [] if self._pending else self._codes
        needs_call = bool(self._pending)
        return replace(first, calls=calls, needs_call=needs_call, codes=codes, choice=None)

    def _answer(self, reply: Reply) -> Finding | None:
        """Gives each call its result. A model may repeat itself once; twice is a loop."""
        conversation, probe = self._conversation, self._probe
        pending, earlier = len(self._pending), len(self._answered)
        codes = [self._code_for(call) for call in reply.calls]
        for wanted, _ in self._answered[earlier:]:
            if CODE in dumps(wanted.arguments):
                detail = (
                    f"Called {wanted.tool} with {CODE} itself, before the result that holds it."
                )
                return Finding(Cause.WRONG_ARGUMENTS, detail)
        progress = pending - len(self._pending)
        if not progress:
            self._repeats += 1
            if self._repeats > 1:
                call = reply.calls[0]
                return Finding(
                    Cause.LOOP, f"Called {call.name} again, after two results: {call.text}"
                )
        if progress < len(codes):
            conversation.notes.append("Repeated a call, which an agent would run twice.")
        if earlier and progress and probe.parallel and not self._depends():
            conversation.notes.append("Made the calls in separate turns, not in parallel.")
        if self._depends() and self._pending:
            self._codes = []  # passing this code on is the proof that it was read
            self._pending[0] = _filled(self._pending[0], codes[-1])
        self._odd_ids = self._odd_ids or odd_ids(reply.calls, self._ids)
        self._ids += [call.id for call in reply.calls]
        turn, ids = replay(reply, conversation.dialect, probe)
        last = len(probe.calls) == 1 or (self._depends() and not self._pending)
        results = [
            Result(
                call_id,
                prompts.result(code, probe.result, last=last, repeated=not progress),
                error=probe.result == "error",
            )
            for call_id, code in zip(ids, codes, strict=True)
        ]
        conversation.answer(turn, results[::-1])  # pairing is by id, so the order must not matter
        return None

    def _code_for(self, call: Call) -> str:
        tool = self._conversation.case.tools[call.name]
        for wanted in self._pending:
            if matches(call, tool, wanted):
                self._pending = [other for other in self._pending if other is not wanted]
                self._codes.append(prompts.new_code())
                self._answered.append((wanted, self._codes[-1]))
                return self._codes[-1]
        return next(code for wanted, code in self._answered if matches(call, tool, wanted))

    def _depends(self) -> bool:
        return any(CODE in dumps(call.arguments) for call in self._probe.calls)

    def _ask_again(self, reply: Reply) -> None:
        conversation = self._conversation
        said = split_thinking(reply.text)[0]
        if said:
            conversation.history += [
                {key: value for key, value in entry.items() if key != "tool_calls"}
                for entry in reply.turn
            ]
        else:
            conversation.history.append(conversation.dialect.say("assistant", prompts.SILENCE))
        if self._pending:
            conversation.retried = True
            conversation.say("user", f"Now call {self._pending[0].tool}. {prompts.STRICTER_PROMPT}")
            conversation.notes.append("Had to be reminded of a later call.")
        else:
            conversation.say("user", prompts.follow_up(len(self._codes)))
            conversation.notes.append("Was asked for the result in a further turn.")
            self._codes = [code for code in self._codes if code.lower() not in said.lower()]


def _filled(wanted: Wanted, code: str) -> Wanted:
    return Wanted(wanted.tool, loads(dumps(wanted.arguments).replace(CODE, code)))
