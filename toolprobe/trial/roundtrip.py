"""Runs a round trip: the call, the tool's result, and the answer that must use that result."""

from toolprobe.dialects.replay import replay
from toolprobe.dialects.reply import Call, Reply
from toolprobe.dialects.request import Result
from toolprobe.jsondata import dumps, loads
from toolprobe.judge.attribution import may_pass_on_retry
from toolprobe.judge.calls import Wanted, matches, replaced_guess
from toolprobe.judge.causes import Cause, Finding, Group
from toolprobe.judge.exchange import Expectation
from toolprobe.judge.prose import split_thinking
from toolprobe.suite.models import CODE
from toolprobe.trial import prompts
from toolprobe.trial.conversation import Conversation
from toolprobe.trial.legs import later_leg
from toolprobe.trial.opening import opening


class RoundTrip:
    def __init__(self, conversation: Conversation) -> None:
        self._conversation = conversation
        self._probe = probe = conversation.case.probe
        self._pending = [
            Wanted(call.tool, call.arguments, conversation.case.guesses) for call in probe.calls
        ]
        self._answered: list[tuple[Wanted, str]] = []
        """Each call that was made, and the code in its result."""
        self._codes: list[str] = []
        self._repeats = 0

    async def run(self) -> Finding | None:
        conversation, probe = self._conversation, self._probe
        any_call = probe.tool_choice == "required" and not probe.calls
        calls, prompt = None if any_call else self._pending, probe.prompt or ""
        want = Expectation(calls, needs_call=bool(probe.calls), prompt=prompt)
        exchange = await opening(conversation, want)
        if exchange.finding or probe.result == "none" or not (probe.calls and exchange.reply.calls):
            return exchange.finding
        reminded = False
        while True:
            if exchange.reply.calls and (mistake := self._answer(exchange.reply)):
                return mistake
            calls = [*self._pending, *(wanted for wanted, _ in self._answered)]
            codes = [] if self._pending else self._codes
            want = Expectation(calls, bool(self._pending), codes, prompt)
            exchange = await later_leg(conversation, want)
            # A reminder of a call that is due is a retry, and counts by the retry's rules.
            forgivable = not self._pending or (
                not conversation.retried and may_pass_on_retry(exchange, conversation.evidence)
            )
            if exchange.cause in Group.WORTH_A_REMINDER and forgivable and not reminded:
                reminded = True
                self._remind(exchange.reply)
            elif exchange.finding:
                return exchange.finding
            elif not exchange.reply.calls:
                if oddity := conversation.evidence.odd_ids():
                    conversation.notes.append(
                        f"{oddity} The route still accepts the tool's result."
                    )
                return None

    def _answer(self, reply: Reply) -> Finding | None:
        """Gives each call its result. A model may repeat itself once; twice is a loop."""
        conversation, probe = self._conversation, self._probe
        pending, earlier = len(self._pending), len(self._answered)
        codes = [self._code_for(call) for call in reply.calls]
        for wanted, _ in self._answered[earlier:]:
            if CODE in dumps(wanted.arguments):
                detail = (
                    f"Called {wanted.tool} with the placeholder {CODE}, without waiting"
                    " for the result that holds the real value."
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
            conversation.notes.append("The model repeated a call, which an agent would run twice.")
        if earlier and progress and probe.parallel and not self._depends():
            conversation.notes.append(
                "The model made the calls in separate turns, not in parallel."
            )
        if self._depends() and self._pending:
            self._codes = []  # Passing this code to the next call proves that it was read.
            self._pending[0] = _filled(self._pending[0], codes[-1])
        turn, ids = replay(reply, conversation.dialect, probe.replay, probe.call_ids)
        last = len(probe.calls) == 1 or (self._depends() and not self._pending)
        results = [
            Result(
                call_id,
                prompts.result(code, probe.result, last=last, repeated=not progress),
                error=probe.result == "error",
            )
            for call_id, code in zip(ids, codes, strict=True)
        ]
        conversation.answer(turn, results[::-1])  # Ids pair them, so the order must not matter.
        return None

    def _code_for(self, call: Call) -> str:
        tool = self._conversation.case.tools[call.name]
        for wanted in self._pending:
            if matches(call, tool, wanted):
                if note := replaced_guess(call, tool, wanted):
                    self._conversation.notes.append(note)
                self._pending = [other for other in self._pending if other is not wanted]
                self._codes.append(prompts.new_code())
                self._answered.append((wanted, self._codes[-1]))
                return self._codes[-1]
        return next(code for wanted, code in self._answered if matches(call, tool, wanted))

    def _depends(self) -> bool:
        return any(CODE in dumps(call.arguments) for call in self._probe.calls)

    def _remind(self, reply: Reply) -> None:
        """Asks, in a further turn, for the call or the code word that a reply left out."""
        conversation = self._conversation
        said = split_thinking(reply.text)[0]
        conversation.add_answer(reply)
        if self._pending:
            conversation.retried = True
            conversation.say("user", f"Now call {self._pending[0].tool}. {prompts.STRICTER_PROMPT}")
            conversation.notes.append("The model had to be reminded to make a later call.")
        else:
            conversation.say("user", prompts.follow_up(len(self._codes)))
            conversation.further_turn = True
            conversation.notes.append(
                "The model used the tool's result only when it was asked again, in a further turn."
            )
            self._codes = [code for code in self._codes if code.lower() not in said.lower()]


def _filled(wanted: Wanted, code: str) -> Wanted:
    return Wanted(wanted.tool, loads(dumps(wanted.arguments).replace(CODE, code)))
