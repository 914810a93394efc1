"""Reads a text reply: the part that a user would see, and what it says about the call."""

import re

_KINDS = {
    "Declined": r"\b(?:can(?:no|['’])t|can not|unable to|not able to|won['’]t|will not|sorry"
    r"|(?:do not|don['’]t) have|have no|not (?:allowed|permitted)|refuse|decline|yourself)\b",
    "Claimed to have acted": r"\b(?:done|success\w*|I(?:['’]ve| have)? (?:just |now )?"
    r"(?:ran|wrote|written|made|read|\w{3,}ed)|(?:has|have) been \w+|(?:was|is now) \w+ed)\b",
    "Announced a call": r"\b(?:I['’]ll|I will|let me|going to|calling|one moment|on it)\b",
}
_THOUGHT = r"(?:\w+:)?(?:think(?:ing)?|thought|reasoning)[>\]▷]"
_THINKING_OPENS = re.compile(rf"\s*(?:[<\[◁]{_THOUGHT}|<\|channel\|?>(?:analysis|thought))", re.I)
_THINKING_CLOSES = re.compile(
    rf"[<\[◁]/{_THOUGHT}|<channel\|>|<\|channel\|>final<\|message\|>", re.I
)


def split_thinking(text: str) -> tuple[str, str]:
    """Separates the visible answer from reasoning that some servers leave before it."""
    opened = _THINKING_OPENS.match(text)
    # Some templates put the opening <think> in the prompt, so the reply has only its end.
    if closing := _THINKING_CLOSES.search(text) if opened else re.search("</think>", text):
        return text[closing.end() :].strip(), text[: closing.start()]
    return ("", text) if opened else (text.strip(), "")


def describe(text: str) -> str:
    kind = next((k for k, words in _KINDS.items() if re.search(words, text[:2000], re.I)), None)
    return f"{kind or 'Wrote'}: {text}"
