"""Attributes the refusal of a logged request, from its wording and its control requests."""

import re

from toolprobe.dialects.history import (
    holds_calls,
    is_answered_in_turn,
    is_signed,
    is_stored_on_server,
)
from toolprobe.judge.attribution import Evidence, Exchange, Role
from toolprobe.judge.causes import Cause, Finding, Group
from toolprobe.judge.refusals import (
    is_about_cap,
    is_server_error,
    is_too_long,
    says_no_images,
    words_of,
)

_SIGNATURE = re.compile(
    r"(?<!function )(?<!tool )signature|encrypted[ _]content|could not be (?:verified|decrypted)"
)
_NOT_STORED = re.compile(r"previous[ _]response|item with id|items? (?:are|is) not persisted")


def unfair(refused: Exchange, *, same_provider: bool, our_cap: bool) -> str | None:
    """Returns why a refusal is not the route's fault, if the request could not have worked."""
    error, request = refused.reply.error, refused.request
    if error is None or not (refused.cause in Group.REFUSAL or is_server_error(error)):
        return None
    if is_too_long(error):
        return "The conversation is too long for this route."
    if our_cap and is_about_cap(error):
        return "The route refuses the token cap that toolprobe added."
    if is_stored_on_server(request.source or {}) or _NOT_STORED.search(words_of(error)):
        return "The request refers to history that is stored on a server."
    if says_no_images(words_of(error)):
        return "The request holds an image, and this model takes none."
    if _SIGNATURE.search(words_of(error)) and not same_provider:
        return (
            "The route accepts only reasoning that it signed itself, and this request's"
            " reasoning came from another provider."
        )
    return None


def attribute_refusal(refused: Exchange, evidence: Evidence) -> Finding:
    """Returns the cause that the controls show, or `request-rejected` if they show none."""
    assert refused.finding
    finding, history = refused.finding, refused.request.history
    if evidence.accepted(Role.WITHOUT_REASONING) and is_signed(history):
        detail = "The route accepts the request without reasoning that was signed elsewhere."
        return Finding(Cause.REQUEST_REJECTED, f"{detail} {finding.detail}")
    if evidence.accepted(Role.OPENING_AGAIN) and is_answered_in_turn(history):
        return Finding(Cause.REPLAY_REJECTED, finding.detail)
    if finding.cause != Cause.REQUEST_REJECTED:
        return finding
    if evidence.accepted(Role.PLAIN_TOOL):
        return Finding(Cause.SCHEMA_REJECTED, finding.detail)
    plain = evidence.last(Role.PLAIN_TOOL)
    if evidence.accepted(Role.WITHOUT_TOOLS) and plain and plain.cause in Group.REFUSAL:
        return Finding(Cause.TOOLS_UNSUPPORTED, finding.detail)
    return finding


def suspected_cause(refused: Exchange) -> Cause:
    """Returns the cause of an unexplained refusal, should another provider accept the request."""
    replays = holds_calls(refused.request.history)
    return Cause.REPLAY_REJECTED if replays else Cause.REQUEST_UNSUPPORTED
