"""Settles the verdicts on a logged request that depend on what other providers did with it.

A claim to have acted may be true, and a refused request may be malformed. Either becomes a
failure only when other providers of the model show that a call was due, or that the request is
sound.
"""

from collections.abc import Mapping, Sequence

from toolprobe.judge.causes import Cause
from toolprobe.text import some

Replies = Mapping[str, Sequence[bool]]
"""For each other provider, whether each reply that it gave held a call. Errors are left out."""


def evidence_against(cause: Cause, others: Replies) -> str:
    """Returns a sentence on how other providers show this route to be at fault, if they do."""
    answered = {name: calls for name, calls in others.items() if calls}
    if cause != Cause.PROSE:
        return f"The same request is accepted at {some(list(answered))}." if answered else ""
    callers = [name for name, calls in answered.items() if 2 * sum(calls) > len(calls)]
    if 2 * len(callers) <= len(answered):
        return ""
    return f"Most other providers of the model made a call here: {some(callers)}."
