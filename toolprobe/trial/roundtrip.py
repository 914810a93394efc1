"""A probe's conversation: the call, the tool's result, and the answer that must use it."""

from dataclasses import replace
from typing import Any

from toolprobe.dialects.base import Result
from toolprobe.dialects.replay import blame_ids, replay
from toolprobe.dialects.reply import Call, Reply
from toolprobe.jsondata import dumps, loads
from toolprobe.judge.calls import Wanted, matches, odd_ids
from toolprobe.judge.causes import Finding
from toolprobe.judge.exchange import Expectation
from toolprobe.judge.leaks import find_leak
from toolprobe.judge.prose import split_thinking
from toolprobe.suite.models import CODE
from toolprobe.trial import prompts
from toolprobe.trial.conversation import Heard, Talk
from toolprobe.trial.quirks import LARGEST_CAP

_NO_CALL = ("prose", "leaked-call", "empty-reply", "phantom-call", "call-rejected")
_RETRY_CAP = 512
_WORTH_ASKING_AGAIN = ("result-ignored", "prose", "empty-reply", "phantom-call")


async def opening(talk: Talk, want: Expectation) -> Heard:
    """The first leg, with its one retry."""
    probe = talk.case.probe
    talk.open(*prompts.opening(probe))
    first = await talk.first_leg(want)
    # A stricter prompt would produce the call by itself, and so hide an ignored `tool_choice`.
    if not want.needs_call or want.choice is not None or first.cause not in _NO_CALL:
        return first
    habits, evidence = talk.habits, talk.tab.artifacts.evidence
    if talk.forcing and first.cause != "prose":  # forcing is itself what breaks some parsers
        talk.habits = habits.unforced(str(first.cause))
    talk.retried = True
    doubled = min(2 * max(talk.cap, habits.least_cap), LARGEST_CAP)
    talk.cap = max(_RETRY_CAP, 2 * probe.max_tokens, doubled, talk.cap)
    talk.open(*prompts.opening(probe, stricter=True))
    heard = await talk.first_leg(want)
    if heard.finding is None:
        talk.notes.append(f"Called only on the stricter retry, after {first.cause}.")
    if heard.cause not in _NO_CALL:
        return heard
    talk.habits = talk.visit.habits = habits
    uninformed = _is_uninformed(talk, first) and _is_uninformed(talk, heard)
    if uninformed and (dropped := await _tools_dropped(talk, first.reply, heard.reply)):
        return Heard(heard.reply, dropped)
    if heard.cause == "prose" and first.cause != "prose":  # the first shows more of what is wrong
        talk.tab.artifacts.evidence = evidence
        return first
    if heard.finding and probe.response_schema:
        advice = "A JSON answer was asked for; leave that out of turns that need a tool."
        return Heard(heard.reply, Finding(heard.finding.cause, f"{advice} {heard.finding.detail}"))
    return heard


def _is_uninformed(talk: Talk, heard: Heard) -> bool:
    """Whether a model that never saw the tools could have replied so, from the prompt alone."""
    if heard.cause != "leaked-call":
        return heard.cause in ("prose", "empty-reply")
    leak = find_leak(heard.reply.text, talk.case.tools)
    return leak is not None and not leak.native


async def _tools_dropped(talk: Talk, first: Reply, second: Reply) -> Finding | None:
    """Tells tools that never reached the model from prose, by the prompt's token count."""
    tokens, padding = second.usage.prompt, talk.case.probe.padding
    # Some servers leave a cached prefix out of the count, which only the retry can have.
    if tokens and padding and max(tokens, first.usage.prompt or 0) < padding * 0.7:
        detail = f"Only {tokens} tokens of a prompt of about {padding} reached the model."
        return Finding("tools-unsupported", f"{detail} Raise the server's context size.")
    # A count that did not grow with the longer retry is not a real count.
    if talk.habits.has_called or not tokens or tokens == first.usage.prompt:
        return None
    without = await talk.prompt_tokens_without_tools()
    if without and abs(tokens - without) <= 4:
        detail = f"The prompt is {tokens} tokens with the tools and {without} without them"
        return Finding("tools-unsupported", f"{detail}, so they never reached the model.")
    return None


class RoundTrip:
    def __init__(self, talk: Talk) -> None:
        self._talk = talk
        self._probe = probe = talk.case.probe
        self._pending = [Wanted(call.tool, call.arguments) for call in probe.calls]
        self._answered: list[tuple[Wanted, str]] = []
        """Each call that was made, and the code in its result."""
        self._codes: list[str] = []
        self._ids: list[Any] = []
        self._odd_ids: str | None = None
        self._repeats = 0

    async def run(self) -> Finding | None:
        talk, probe = self._talk, self._probe
        tested = None if probe.tool_choice in ("strongest", "auto") else probe.tool_choice
        want = Expectation(
            tools=talk.case.tools,
            calls=None if tested == "required" and not probe.calls else self._pending,
            needs_call=bool(probe.calls) or tested == "required",
            choice=tested,
            named=probe.calls[0].tool if probe.calls else "",
            one_at_a_time=not probe.parallel,
            prompt=probe.prompt or "",
        )
        heard = await opening(talk, want)
        if heard.finding or not heard.reply.calls or probe.result == "none" or not probe.calls:
            return heard.finding
        asked_again = False
        while True:
            if heard.reply.calls and (misstep := self._answer(heard.reply)):
                return misstep
            heard = await talk.later_leg(self._expectation(want))
            finding = heard.finding
            if heard.cause in _WORTH_ASKING_AGAIN and not asked_again:
                asked_again = True
                self._ask_again(heard.reply)
            elif finding:
                return blame_ids(finding, self._odd_ids, probe)
            elif not heard.reply.calls:
                if self._odd_ids:
                    talk.notes.append(f"{self._odd_ids} The route takes it back.")
                return None

    def _expectation(self, first: Expectation) -> Expectation:
        calls = [*self._pending, *(wanted for wanted, _ in self._answered)]
        codes = [] if self._pending else self._codes
        needs_call = bool(self._pending)
        return replace(first, calls=calls, needs_call=needs_call, codes=codes, choice=None)

    def _answer(self, reply: Reply) -> Finding | None:
        """Gives each call its result. A model may repeat itself once; twice is a loop."""
        talk, probe = self._talk, self._probe
        pending, earlier = len(self._pending), len(self._answered)
        codes = [self._code_for(call) for call in reply.calls]
        for wanted, _ in self._answered[earlier:]:
            if CODE in dumps(wanted.arguments):
                detail = (
                    f"Called {wanted.tool} with {CODE} itself, before the result that holds it."
                )
                return Finding("wrong-arguments", detail)
        progress = pending - len(self._pending)
        if not progress:
            self._repeats += 1
            if self._repeats > 1:
                call = reply.calls[0]
                return Finding("loop", f"Called {call.name} again, after two results: {call.text}")
        if progress < len(codes):
            talk.notes.append("Repeated a call, which an agent would run twice.")
        if earlier and progress and probe.parallel and not self._depends():
            talk.notes.append("Made the calls in separate turns, not in parallel.")
        if self._depends() and self._pending:
            self._codes = []  # passing this code on is the proof that it was read
            self._pending[0] = _filled(self._pending[0], codes[-1])
        self._odd_ids = self._odd_ids or odd_ids(reply.calls, self._ids)
        self._ids += [call.id for call in reply.calls]
        turn, ids = replay(reply, talk.dialect, probe)
        last = len(probe.calls) == 1 or (self._depends() and not self._pending)
        results = [
            Result(
                call_id,
                prompts.result(code, probe.result, last=last, repeated=not progress),
                error=probe.result == "error",
            )
            for call_id, code in zip(ids, codes, strict=True)
        ]
        talk.answer(turn, results[::-1])  # pairing is by id, so the order must not matter
        return None

    def _code_for(self, call: Call) -> str:
        tool = self._talk.case.tools[call.name]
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
        talk = self._talk
        said = split_thinking(reply.text)[0]
        if said:
            talk.history += [
                {key: value for key, value in entry.items() if key != "tool_calls"}
                for entry in reply.turn
            ]
        else:
            talk.history.append(talk.dialect.say("assistant", prompts.SILENCE))
        if self._pending:
            talk.retried = True
            talk.say("user", f"Now call {self._pending[0].tool}. {prompts.STRICTER_PROMPT}")
            talk.notes.append("Had to be reminded of a later call.")
        else:
            talk.say("user", prompts.follow_up(len(self._codes)))
            talk.notes.append("Was asked for the result in a further turn.")
            self._codes = [code for code in self._codes if code.lower() not in said.lower()]


def _filled(wanted: Wanted, code: str) -> Wanted:
    return Wanted(wanted.tool, loads(dumps(wanted.arguments).replace(CODE, code)))
