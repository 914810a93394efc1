"""Why an outcome is not `pass`. Every report and the manual take their wording from here."""

from dataclasses import dataclass
from typing import Literal

Outcome = Literal["pass", "fail", "inconclusive", "skipped"]
OUTCOMES: tuple[Outcome, ...] = ("pass", "fail", "inconclusive", "skipped")


@dataclass(frozen=True)
class Cause:
    outcome: Outcome
    meaning: str
    culprit: str
    next_step: str


@dataclass(frozen=True)
class Finding:
    """A cause, and what was seen. The detail may quote the model or the server."""

    cause: str
    detail: str

    @property
    def outcome(self) -> Outcome:
        return CAUSES[self.cause].outcome


CAUSES = {
    "prose": Cause(
        "fail",
        "The model wrote text instead of calling the tool.",
        "model",
        "Do not take this route's word that it acted. `toolprobe explain` looks for a change"
        " that makes it call the tool.",
    ),
    "leaked-call": Cause(
        "fail",
        "The call arrived as text, in the model's own markup, so no client would run it.",
        "provider",
        "Use another provider of this model. On your own server, pick the tool parser and chat"
        " template made for it.",
    ),
    "empty-reply": Cause(
        "fail",
        "The reply held no call and no visible answer.",
        "provider",
        "Use another provider of this model; its parser probably swallows the call.",
    ),
    "phantom-call": Cause(
        "fail",
        "The stop reason promises a call that is not there.",
        "provider",
        "Branch on the calls, not the stop reason, and report this to the provider.",
    ),
    "tools-unsupported": Cause(
        "fail",
        "The route refuses tools, or drops them before the model sees them.",
        "provider",
        "Use another route. On your own server, switch tools on: --jinja in llama.cpp,"
        " --enable-auto-tool-choice in vLLM, a template with .Tools in Ollama.",
    ),
    "schema-rejected": Cause(
        "fail",
        "The route refuses a tool's definition.",
        "provider",
        "`toolprobe explain` finds the tool and the keyword that it refuses.",
    ),
    "choice-rejected": Cause(
        "fail",
        "The route refuses this tool_choice.",
        "provider",
        "Send tool_choice auto to this route, and ask for the tool in the prompt.",
    ),
    "choice-ignored": Cause(
        "fail",
        "The route accepts this tool_choice and disobeys it.",
        "provider",
        "Check each reply yourself. To forbid calls, send no tools; to force one, offer only"
        " that tool and ask for it.",
    ),
    "call-rejected": Cause(
        "fail",
        "The provider rejected its own model's call.",
        "model",
        "Simplify the schema or use another route. `toolprobe explain` tries simpler ones.",
    ),
    "wrong-tool": Cause(
        "fail",
        "The model called another tool, or made a call that nobody wanted.",
        "model",
        "Offer fewer tools, with names and descriptions that differ more, or use another model.",
    ),
    "bad-name": Cause(
        "fail",
        "The tool's name came back with something added or changed.",
        "provider",
        "Use another provider of this model, or clean the name before you look it up.",
    ),
    "invalid-json": Cause(
        "fail",
        "The arguments are not JSON text that a client can parse.",
        "provider",
        "Use another provider of this model. If the reply was streamed, try it unstreamed.",
    ),
    "schema-mismatch": Cause(
        "fail",
        "The arguments break the tool's schema.",
        "model",
        "Validate arguments before you run a tool. `toolprobe explain` tries a flatter schema.",
    ),
    "wrong-arguments": Cause(
        "fail",
        "The arguments fit the schema but differ from what was asked.",
        "model",
        "Validation cannot catch this, so keep exact values such as edits off this route. If"
        " other providers of the model pass, this one's parser is at fault.",
    ),
    "bad-call-id": Cause(
        "fail",
        "The call ids break the round trip.",
        "provider",
        "Give each call a unique id of nine letters and digits before you send it back.",
    ),
    "bad-stream": Cause(
        "fail",
        "The streamed deltas do not assemble into the call.",
        "provider",
        "Do not stream tool turns on this route, and report this to the provider.",
    ),
    "replay-rejected": Cause(
        "fail",
        "The route refuses the request that returns the tool's result.",
        "provider",
        "`toolprobe explain` looks for a form of the assistant's turn that it accepts.",
    ),
    "result-ignored": Cause(
        "fail",
        "The answer does not use the tool's result.",
        "provider",
        "Use another provider of this model. On your own server, check that the chat template"
        " renders tool messages.",
    ),
    "loop": Cause(
        "fail",
        "The model repeats a call that was already answered.",
        "provider",
        "Limit your agent's turns, and check that the chat template renders tool messages.",
    ),
    "effect-missing": Cause(
        "fail",
        "The tools ran, and the files are not as asked.",
        "model",
        "Check the files, never the model's word, and give such work to a stronger model.",
    ),
    "rate-limited": Cause(
        "inconclusive",
        "The route was too busy to answer.",
        "provider",
        "Run `toolprobe run --resume` later, or lower --concurrency.",
    ),
    "unavailable": Cause(
        "inconclusive",
        "The route was down, or its reply did not arrive whole.",
        "provider",
        "Run `toolprobe run --resume` later.",
    ),
    "timeout": Cause(
        "inconclusive",
        "The reply did not finish within the deadline.",
        "provider",
        "Raise --timeout, or run `toolprobe run --resume` later.",
    ),
    "account": Cause(
        "inconclusive",
        "The account's credits, data policy, region or guardrails stopped the request.",
        "account",
        "Change the setting that the message names, then run `toolprobe run --resume`.",
    ),
    "truncated": Cause(
        "inconclusive",
        "The reply was still cut off at the largest token cap.",
        "model",
        "Ask for less reasoning, or raise the probe's max_tokens.",
    ),
    "wrong-provider": Cause(
        "inconclusive",
        "Someone other than the pinned provider answered.",
        "gateway",
        "Check the account's provider keys and presets, which can override a pin.",
    ),
    "request-rejected": Cause(
        "inconclusive",
        "The request was refused for a reason that says nothing sure about tools.",
        "provider",
        "Read the message. `toolprobe explain` looks for a request that is accepted.",
    ),
    "budget": Cause(
        "inconclusive",
        "The cost cap was reached first, or could not be kept with this provider.",
        "nobody",
        "Run `toolprobe run --resume` with a larger --max-cost.",
    ),
    "unfinished": Cause(
        "inconclusive",
        "The run stopped before this probe finished.",
        "nobody",
        "Run `toolprobe run --resume`.",
    ),
    "earlier-stage": Cause(
        "skipped",
        "A gating probe of an earlier stage did not pass.",
        "nobody",
        "Deal with that probe first, or run this one alone with --probe.",
    ),
    "not-applicable": Cause(
        "skipped",
        "The probe was not sent, since the route or the tool's schema lacks something it needs.",
        "nobody",
        "The detail says what is missing.",
    ),
}
