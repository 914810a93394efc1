"""The table of causes: why an outcome is not `pass`. Reports and the manual quote it."""

from dataclasses import dataclass, field
from enum import Enum, StrEnum
from typing import Any, Literal, Self

Outcome = Literal["pass", "fail", "inconclusive", "skipped"]
OUTCOMES: tuple[Outcome, ...] = ("pass", "fail", "inconclusive", "skipped")

AFTER_A_FINDING = (
    "Avoid the trigger, or use another route. To look for a workaround, run the saved suite,"
    " and explain that run."
)
"""The next step for a finding of `run fuzz`, where `explain` would start from the whole case."""


class Group(Enum):
    """Causes that the code treats alike. Test for one with `cause in Group.REFUSAL`."""

    REFUSAL = "The server refused the request because of something in it."
    REFUSED_HISTORY = "The server refused the request that returns a tool's result."
    MAY_BE_ONE_TOOL = "One tool's definition may be enough to get every request refused."
    TRANSIENT = "The same request may work a moment later."
    NO_CALL = "The reply holds no call that a client could run, so the stricter retry follows."
    MAY_BE_FORCING = "Some servers break a call in this way only when `tool_choice` forces it."
    BROKEN_CALL = "The server meant to deliver a call, and the client would find none."
    WORTH_A_REMINDER = "After a tool's result, the model is asked once more after such a reply."
    RECOVERABLE = "An agent reports this mistake to the model, which may then do better."
    MAY_BE_TRUNCATION = "A call that the token cap cut short can look like this."
    CLIENT = "The fault is in the user's own agent, and says nothing about the route."
    NOT_ATTEMPTED = "Nothing shows that the model tried to call the tool."

    def __contains__(self, cause: str | None) -> bool:
        return cause is not None and self in Cause(cause).groups


class Cause(StrEnum):
    """Each row has the code, its outcome, its meaning, who is usually to blame, and what to do."""

    outcome: Outcome
    meaning: str
    usual_culprit: str
    next_step: str
    groups: tuple[Group, ...]

    def __new__(cls, code: str, *row: Any) -> Self:
        cause = str.__new__(cls, code)
        cause._value_ = code
        cause.outcome, cause.meaning, cause.usual_culprit, cause.next_step = row[:4]
        cause.groups = row[4:]
        return cause

    PROSE = (
        "prose",
        "fail",
        "The model wrote text instead of calling the tool.",
        "model",
        "Have your agent count only a call as work done. `toolprobe explain` looks for a change"
        " that makes the model call the tool.",
        Group.NO_CALL,
        Group.WORTH_A_REMINDER,
        Group.NOT_ATTEMPTED,
    )
    LEAKED_CALL = (
        "leaked-call",
        "fail",
        "The call arrived as text, in the model's own markup, so no client would run it.",
        "provider",
        "Use another provider of this model. On your own server, pick the tool parser and chat"
        " template made for it.",
        Group.NO_CALL,
        Group.BROKEN_CALL,
        Group.MAY_BE_FORCING,
    )
    EMPTY_REPLY = (
        "empty-reply",
        "fail",
        "The reply held no call and no visible answer.",
        "provider",
        "Use another provider of this model. This one's tool parser probably drops the call.",
        Group.NO_CALL,
        Group.WORTH_A_REMINDER,
        Group.NOT_ATTEMPTED,
        Group.MAY_BE_FORCING,
    )
    PHANTOM_CALL = (
        "phantom-call",
        "fail",
        "The stop reason says that a tool was called, but the reply holds no call.",
        "provider",
        "Have your agent send such a request again, or use another provider of this model.",
        Group.NO_CALL,
        Group.BROKEN_CALL,
        Group.WORTH_A_REMINDER,
        Group.MAY_BE_FORCING,
    )
    WRONG_STOP_REASON = (
        "wrong-stop-reason",
        "fail",
        "A Messages reply holds a call, but its stop reason makes the SDK's tool runner end there.",
        "provider",
        "Have your agent run each call whatever the stop reason. Report this to the provider.",
        Group.MAY_BE_FORCING,
    )
    TOOLS_UNSUPPORTED = (
        "tools-unsupported",
        "fail",
        "The route refuses tools, or drops them before the model sees them.",
        "provider",
        "Use another route. On your own server, switch tools on: --jinja in llama.cpp,"
        " --enable-auto-tool-choice in vLLM, a template with .Tools in Ollama.",
        Group.REFUSAL,
    )
    SCHEMA_REJECTED = (
        "schema-rejected",
        "fail",
        "The route refuses a tool's definition.",
        "provider",
        "`toolprobe explain` finds which tool, and which part of its schema, is refused.",
        Group.REFUSAL,
        Group.MAY_BE_ONE_TOOL,
    )
    CHOICE_REJECTED = (
        "choice-rejected",
        "fail",
        "The route refuses the tool_choice value that was sent.",
        "provider",
        "Send tool_choice auto to this route. Where your code chose a tool, offer only that one.",
        Group.REFUSAL,
    )
    CHOICE_IGNORED = (
        "choice-ignored",
        "fail",
        "The route accepts the tool_choice value, but the reply does not obey it.",
        "provider",
        "To forbid calls, send no tools. To force one, offer only that tool, ask for it, and"
        " check the reply.",
    )
    CALL_REJECTED = (
        "call-rejected",
        "fail",
        "The model tried to call a tool, and the server rejected the call as malformed.",
        "model",
        "Simplify the tool's schema, or use another route. `toolprobe explain` tries simpler"
        " schemas.",
        Group.NO_CALL,
        Group.MAY_BE_FORCING,
    )
    WRONG_TOOL = (
        "wrong-tool",
        "fail",
        "The model called the wrong tool, or called one when none was needed.",
        "model",
        "Make the tools' names and descriptions differ more. Failing that, offer fewer tools.",
        Group.RECOVERABLE,
        Group.MAY_BE_TRUNCATION,
    )
    BAD_NAME = (
        "bad-name",
        "fail",
        "The tool's name came back with something added or changed.",
        "provider",
        "Use another provider of this model, or have your agent strip the extra text from the"
        " name.",
        Group.MAY_BE_TRUNCATION,
        Group.MAY_BE_FORCING,
    )
    INVALID_JSON = (
        "invalid-json",
        "fail",
        "The arguments are not JSON text that a client can parse.",
        "provider",
        "Use another provider of this model. If the reply was streamed, try it unstreamed.",
        Group.MAY_BE_TRUNCATION,
        Group.MAY_BE_FORCING,
    )
    SCHEMA_MISMATCH = (
        "schema-mismatch",
        "fail",
        "The arguments do not fit the tool's schema.",
        "model",
        "Validate arguments, and send any error back as the tool's result. `toolprobe explain`"
        " names the argument, and tries simpler schemas.",
        Group.RECOVERABLE,
        Group.MAY_BE_TRUNCATION,
    )
    WRONG_ARGUMENTS = (
        "wrong-arguments",
        "fail",
        "The arguments differ from what was asked.",
        "model",
        "Use a provider at which the model passes, or another model. An agent cannot tell that"
        " a value is wrong if it fits the schema.",
        Group.MAY_BE_TRUNCATION,
    )
    BAD_CALL_ID = (
        "bad-call-id",
        "fail",
        "A call's id is missing, repeated or refused, so its result cannot be sent back.",
        "provider",
        "Give each call a unique id of nine letters and digits before you send it back.",
        Group.REFUSED_HISTORY,
    )
    BAD_STREAM = (
        "bad-stream",
        "fail",
        "The streamed pieces of the reply do not join into a valid call.",
        "provider",
        "Use another provider of this model, or turn streaming off for requests with tools.",
        Group.MAY_BE_FORCING,
    )
    REPLAY_REJECTED = (
        "replay-rejected",
        "fail",
        "The route refuses a conversation that holds an earlier call and its result.",
        "provider",
        "`toolprobe explain` looks for a way to send the conversation that the route accepts.",
        Group.REFUSED_HISTORY,
    )
    REQUEST_UNSUPPORTED = (
        "request-unsupported",
        "fail",
        "The route refuses one of your settings, or a logged request that works elsewhere.",
        "provider",
        "`toolprobe explain` finds the part of the request that it refuses.",
    )
    RESULT_IGNORED = (
        "result-ignored",
        "fail",
        "The answer does not use the tool's result.",
        "provider",
        "Use another provider of this model. On your own server, check that the chat template"
        " renders tool messages.",
        Group.WORTH_A_REMINDER,
    )
    ANSWER_IN_REASONING = (
        "answer-in-reasoning",
        "fail",
        "The model read the tool's result, but the server misfiled the answer as reasoning, so"
        " the reply looks empty.",
        "provider",
        "Use another provider of this model, or change the reasoning setting. On your own server,"
        " pick the model's reasoning parser.",
    )
    LOOP = (
        "loop",
        "fail",
        "The model keeps calling a tool, in one reply or after it has been given the result.",
        "provider",
        "Limit your agent's turns. On your own server, check that the chat template renders tool"
        " messages.",
    )
    EFFECT_MISSING = (
        "effect-missing",
        "fail",
        "The tools ran, but the files did not end up as the task asked.",
        "model",
        "Use a stronger model for such tasks, and check the files even if it reports success.",
    )
    TOOLS_NOT_SENT = (
        "tools-not-sent",
        "fail",
        "The prompt describes tools, but the request offers none, so no call could be run.",
        "client",
        "Send the tools' definitions in the request's `tools` field.",
        Group.CLIENT,
    )
    CALL_NOT_RUN = (
        "call-not-run",
        "fail",
        "The agent got a valid call, and carried on without sending its result.",
        "client",
        "Run each call in a reply, even if it comes with text, and send back both call and result.",
        Group.CLIENT,
    )
    INVALID_HISTORY = (
        "invalid-history",
        "fail",
        "The server refused a request whose calls and results do not pair up.",
        "client",
        "Give each call its own id, and follow it directly with exactly one result.",
        Group.CLIENT,
    )
    REASONING_DROPPED = (
        "reasoning-dropped",
        "fail",
        "The server refused a turn that was sent back without its reasoning or signature.",
        "client",
        "Append each reply to the history as it arrived, with all of its fields.",
        Group.CLIENT,
    )
    RATE_LIMITED = (
        "rate-limited",
        "inconclusive",
        "The route was too busy to answer.",
        "provider",
        "Run `toolprobe run --resume` later, or lower --concurrency.",
        Group.TRANSIENT,
    )
    UNAVAILABLE = (
        "unavailable",
        "inconclusive",
        "The route was down, or its reply did not arrive whole.",
        "provider",
        "Run `toolprobe run --resume` later.",
        Group.TRANSIENT,
    )
    TIMEOUT = (
        "timeout",
        "inconclusive",
        "The reply did not finish within the deadline.",
        "provider",
        "Raise --timeout, or run `toolprobe run --resume` later.",
        Group.TRANSIENT,
    )
    ACCOUNT = (
        "account",
        "inconclusive",
        "The account's credits, data policy, region or guardrails stopped the request.",
        "account",
        "Change the setting that the message names, then run `toolprobe run --resume`.",
    )
    TRUNCATED = (
        "truncated",
        "inconclusive",
        "The reply was cut off, by the limit of your request or the largest that the probe allows.",
        "model",
        "Ask for less reasoning, or raise max_tokens in your request or probe.",
    )
    WRONG_PROVIDER = (
        "wrong-provider",
        "inconclusive",
        "The reply came from a different provider from the one that was asked for.",
        "gateway",
        "Check your account's own provider keys and presets, which can redirect a request.",
    )
    FOREIGN_API = (
        "foreign-api",
        "inconclusive",
        "The server answered in another API than the one that it was asked in.",
        "nobody",
        "Give that API as --dialect, or give --base-url an OpenAI-compatible address.",
    )
    REQUEST_REJECTED = (
        "request-rejected",
        "inconclusive",
        "The request was refused, and it is not clear that the tools were the reason.",
        "provider",
        "Read the server's error. `toolprobe explain` looks for a request that is accepted.",
        Group.REFUSAL,
        Group.MAY_BE_ONE_TOOL,
        Group.NOT_ATTEMPTED,
    )
    BUDGET = (
        "budget",
        "inconclusive",
        "The run reached its cost cap, or this provider's charges could have exceeded it.",
        "nobody",
        "Run `toolprobe run --resume` with a larger --max-cost.",
    )
    UNSETTLED = (
        "unsettled",
        "inconclusive",
        "The route wrote text where its references made a call, but that could still be luck.",
        "model",
        "Test more providers of the model, or require the call with --expect TOOL.",
    )
    UNCONFIRMED = (
        "unconfirmed",
        "inconclusive",
        "A generated case failed, and no trigger was shown to set the failure off.",
        "model",
        "Run this case alone with --probe, which gives its search more requests.",
    )
    UNFINISHED = (
        "unfinished",
        "inconclusive",
        "The run stopped before this probe finished.",
        "nobody",
        "Run `toolprobe run --resume`.",
    )
    EARLIER_STAGE = (
        "earlier-stage",
        "skipped",
        "The probe was not sent, because a more basic probe that is required did not pass.",
        "nobody",
        "Deal with that probe first, or run this one alone with --probe.",
    )
    NOT_APPLICABLE = (
        "not-applicable",
        "skipped",
        "The probe does not apply, because the route or the tool's schema lacks something that it"
        " needs.",
        "nobody",
        "Nothing needs fixing. The probe's detail says what is missing.",
    )


@dataclass(frozen=True)
class Finding:
    """A cause, with a detail that says what was seen. The detail may quote the model or server."""

    cause: Cause
    detail: str
    stricter_helps: bool = field(default=False, kw_only=True)
    """Whether the reply had no call, and the retry with the stricter prompt then made it."""

    @property
    def outcome(self) -> Outcome:
        return self.cause.outcome

    @property
    def culprit(self) -> str | None:
        """Says whose fault this is, where one exchange is enough to show that."""
        if isinstance(self, ClientFault):
            return "client"
        return "account" if self.cause == Cause.ACCOUNT else None


@dataclass(frozen=True)
class ClientFault(Finding):
    """A fault of the user's own agent. The detail names its place, and the change to make."""

    rule: str
    """The rule that was broken, and its source. It never quotes the conversation."""
