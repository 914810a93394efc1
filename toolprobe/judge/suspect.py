"""Marks a reply that claims an action which no call in the conversation performed."""

from toolprobe.dialects.reply import Reply
from toolprobe.dialects.request import Request
from toolprobe.judge.prose import claims_action, split_thinking


def is_suspect(request: Request, reply: Reply) -> bool:
    return not reply.calls and claims_action(split_thinking(reply.text)[0])
