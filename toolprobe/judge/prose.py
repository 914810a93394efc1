"""Reads a text reply: what a user would see of it, and what it says of the call."""

import re

_KINDS = {
    "Declined": r"\b(?:can(?:no|['’])t|can not|unable to|not able to|won['’]t|will not|sorry"
    r"|(?:do not|don['’]t) have|have no|not (?:allowed|permitted)|refuse|decline|yourself)\b",
    "Claimed to have acted": r"\b(?:done|success\w*|I(?:['’]ve| have)? (?:just |now )?"
    r"(?:ran|wrote|written|made|read|\w{3,}ed)|(?:has|have) been \w+|(?:was|is now) \w+ed)\b",
    "Announced a call": r"\b(?:I['’]ll|I will|let me|going to|calling|one moment|on it)\b",
}


def split_thinking(text: str) -> tuple[str, str]:
    """The visible answer, and the reasoning that some servers leave at its head."""
    head, closing, answer = text.partition("</think>")
    if closing:
        return answer.strip(), head
    return ("", text) if text.lstrip().startswith("<think>") else (text.strip(), "")


def describe(text: str) -> str:
    kind = next((k for k, words in _KINDS.items() if re.search(words, text[:2000], re.I)), None)
    return f"{kind or 'Wrote'}: {text}"
