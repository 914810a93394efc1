"""Lists the control requests that can show why a route refused a request or crashed on it.

A control is a simpler request, or one that the route has accepted before. Each list is in the
order in which `Requester.settle` tries it, and `judge/attribution.py` draws the conclusion.
"""

from collections.abc import Iterable, Iterator

from toolprobe.dialects.view import View
from toolprobe.judge.attribution import Exchange, Role, TrialEvidence
from toolprobe.judge.refusals import is_server_error
from toolprobe.variations import simplifications as simpler

Control = tuple[Role, View]


def for_opening(
    refused: Exchange,
    evidence: TrialEvidence,
    without_tools: Control,
    without_settings: Iterable[Control],
) -> Iterator[Control]:
    """Asks whether the trouble is the tools, and if not, whether it is the user's settings."""
    request = refused.request
    if not refused.is_in_doubt:
        return
    if not evidence.tests_choice:
        yield Role.PLAIN_TOOL, simpler.plain_tool(request)
        yield without_tools
    elif is_server_error(refused.reply.error):
        yield Role.WITHOUT_CHOICE, request.apply(request.remove_choice())
    elif evidence.route_has_called or not refused.is_unexplained:
        return
    if refused.is_unexplained or evidence.exchanges[-1].may_be_about_request:
        yield from without_settings


def for_script(refused: Exchange) -> Iterator[Control]:
    """Tells a route that refuses this scripted history from one that refuses every such history."""
    yield Role.PLAIN_HISTORY, simpler.plain_conversation(refused.request, with_call=True)
    yield Role.PLAIN_TOOL, simpler.plain_conversation(refused.request, with_call=False)


def for_result(refused: Exchange, evidence: TrialEvidence) -> Iterator[Control]:
    """Asks whether other call ids would do, and if not, whether the route still answers at all."""
    yield Role.FRESH_IDS, simpler.fresh_ids(refused.request)
    if refused.is_unexplained or is_server_error(refused.reply.error):
        assert evidence.opening
        yield Role.OPENING_AGAIN, evidence.opening.request


def for_logged(refused: Exchange, *, same_provider: bool) -> Iterator[Control]:
    """Leaves out ever more of a logged request."""
    request = refused.request
    if request.is_signed and not same_provider:
        yield Role.WITHOUT_REASONING, request.apply(request.remove_reasoning())
    if request.holds_calls and (opening := request.apply(request.keep_opening())).turns:
        request = opening
        yield Role.OPENING_AGAIN, request
    if request.tools and refused.is_in_doubt:
        if request.choice not in (None, "auto") or request.one_at_a_time:
            yield Role.WITHOUT_CHOICE, request.apply(request.remove_choice())
        yield Role.PLAIN_TOOL, simpler.plain_tool(request)
        yield Role.WITHOUT_TOOLS, simpler.no_tools(request)
