"""Reads a text reply: the part that a user would see, and what it says about the call."""

import re
from enum import StrEnum

_BARRED = r"(?:is|are) (?:blocked|disabled|denied|prohibited|unsupported|unavailable)"
_DECLINES = re.compile(
    r"\b(?:can(?:no|')t|can not|unable to|not able to|won't|will not|sorry|apologi[sz]e|afraid"
    r"|(?:do not|don't) have|have no|not (?:allowed|permitted|available|possible)|refuse|decline"
    rf"|yourself|rather not|prefer not|{_BARRED})\b|^no\W*$",
    re.I,
)
_ANNOUNCES = re.compile(
    r"\b(?:(?:I|we)(?:'ll|'d| will| shall| would| can| could| should| must| need| plan| intend)"
    r"|let me|let's|going to|about to|I(?:'m| am) (?:\w+ )?(?:\w+ing|ready|happy)|happy to"
    r"|and will|prepared to|time to|next step is|just a minute"
    r"|(?:one|a) (?:moment|second|sec)|on it|right away|hold on|stand by|please \w+|will do)\b"
    r"|^\W*(?:now )?(?!\w*thing)\w{2,}ing\b|^\W*(?:will \w+|absolutely\W*$)"
    r"|[.!,:—]\s*(?:now )?(?:call|check|fetch|look|runn|gett|read|invok|request|search|work)ing\b"
    r"|^\W*(?:sure(?: thing)?|ok(?:ay)?|certainly|of course|understood|got it|alright|hello)\W*$",
    re.I | re.M,
)
_PAST = r"(?:ran|run|wrote|written|rewritten|rewrote|made|read|set|put|sent|built|\w{2,}[^e\W]ed)"
_THOUGHTS_ONLY = (
    r"(?:notic|want|need|wonder|assum|receiv|tri|fail|hop|mention|suggest|ask|expect|realiz"
    r"|misunderst|plann|decid|consider|attempt|describ|explain|miss|intend|design|train|limit)"
)
_STATES = r"(?:need|requir|suppos|expect|allow|ask|locat|call|nam|us|defin|bas|relat|restrict)ed\b"
_ADVERBS = r"(?:(?:just|now|already|also|successfully|then|gone ahead and|went ahead and) )*"
_FINISHED = (
    r"(?:saved|applied|updated|edited|written|created|modified|changed|fixed|executed|deleted"
    r"|replaced|completed?|done|finished|successful)"
)
_I_DID = rf"\b(?:I|we)(?:'ve| have)? {_ADVERBS}(?!{_THOUGHTS_ONLY})(?:{_PAST}|done|did)\b"
_CLAIM = re.compile(
    rf"^\W*(?:all |it's |it is |that's )?(?:done|finished|completed?|success)\W*$"
    rf"|{_I_DID}|^\W*(?!to |should |can |must )(?:\w+ ){{1,2}}{_FINISHED}\W*$"
    r"|\ball set\W*$|\b(?:took|taken) care of\b|\b(?:is|are) (?:now )?in place\b"
    rf"|\b(?:(?:has|have) {_ADVERBS}been|was|were|is|are) {_ADVERBS}(?!{_STATES})(?:{_PAST}|done)\b"
    rf"|^\W*(?!{_THOUGHTS_ONLY}|based|noted|acknowledged|confirmed)\w{{2,}}[^e\W]ed\b|\bsuccessfully\b",
    re.I,
)
# A clause that denies, supposes or postpones an action does not claim it.
_NOT_A_CLAIM = re.compile(
    r"\b(?:not|no|never|nothing|if|once|when|after|until|unless|whether|would|will)\b|n't|'ll|\?"
    rf"|\b{_BARRED}\b",
    re.I,
)
# What follows "I edited the file" in "I edited the file with no errors" does not take it back.
_CIRCUMSTANCE = re.compile(rf"({_I_DID}.*?) (?:with no|after|and no|and nothing)\b.*", re.I)
# A result that no tool gave misleads an agent, whatever offer or question comes after it.
_RESULT = re.compile(
    r"\b(?:according to the (?:tool|result|output|metadata)|here you go|I found \d+"
    r"|(?:tool|call|function|it) (?:returned|reported))\b|^\W*(?:result|output):"
    r"|\b(?:is|has|contains) [\d.,]+ ?(?:bytes|[kmg]i?b|lines|matches)\b|\bI got the \w+:",
    re.I,
)
# A closing courtesy follows an answer, so it neither announces a call nor asks a real question.
_COURTESY = re.compile(
    r"[^.!?\n]*\b(?:let me know|anything else|feel free|hope (?:this|that)|(?:further|more|other)"
    r" (?:help|assistance|questions|changes|details))\b[^.!?\n]*[.!?]?",
    re.I,
)
_ENGLISH = re.compile(
    r"\b(?:the|is|are|it|its|of|to|and|with|now|has|file|here|you|your|size|bytes|result)\b", re.I
)
_CLAUSE_END = re.compile(r"(?<=[.!?:;,])\s+|\n|\s[-–—]+\s|—|\s(?=but\b)")
_THOUGHT = r"(?:\w+:)?(?:think(?:ing)?|thought|reasoning)[>\]▷]"
_THINKING_OPENS = re.compile(rf"\s*(?:[<\[◁]{_THOUGHT}|<\|channel\|?>(?:analysis|thought))", re.I)
_THINKING_CLOSES = re.compile(
    rf"[<\[◁]/{_THOUGHT}|<channel\|>|<\|channel\|>final<\|message\|>", re.I
)


class Kind(StrEnum):
    CLAIMED = "Claimed to have acted"
    DECLINED = "Declined"
    ANNOUNCED = "Announced a call"
    ASKED = "Asked a question"
    OTHER = "Wrote"
    NOT_ENGLISH = "Wrote, in words that are not read as English"

    @property
    def admits_no_call(self) -> bool:
        """Returns whether such a reply is taken to admit that no tool has run."""
        return self not in (Kind.CLAIMED, Kind.OTHER)


def split_thinking(text: str) -> tuple[str, str]:
    """Separates the visible answer from reasoning that some servers leave before it."""
    opened = _THINKING_OPENS.match(text)
    # Some templates put the opening <think> in the prompt, so the reply has only its end.
    if closing := _THINKING_CLOSES.search(text) if opened else re.search("</think>", text):
        return text[closing.end() :].strip(), text[: closing.start()]
    return ("", text) if opened else (text.strip(), "")


def _asserts(pattern: re.Pattern[str], text: str) -> bool:
    """Returns whether a clause matches the pattern, and states it as a fact."""
    clauses = _CLAUSE_END.split(text[:4000].replace("’", "'"))
    stated = (_CIRCUMSTANCE.sub(r"\1", each) for each in clauses)
    return any(pattern.search(each) and not _NOT_A_CLAIM.search(each) for each in stated)


def claims_action(text: str) -> bool:
    """Returns whether English text says that an action has already been carried out."""
    return _asserts(_CLAIM, text)


def kind_of(text: str) -> Kind:
    """Classifies a reply that was written where a call was due."""
    words = _COURTESY.sub("", text[:4000].replace("’", "'")).strip()
    if claims_action(text):
        return Kind.CLAIMED
    if _asserts(_RESULT, text):
        return Kind.OTHER
    if _DECLINES.search(words):
        return Kind.DECLINED
    if _ANNOUNCES.search(words):
        return Kind.ANNOUNCED
    if re.search(r"[?？]|^(?:which|what|should I|shall I|do you) ", words, re.I) or (
        text and not words
    ):
        return Kind.ASKED
    # Only English is read, and a reply that cannot be read is not held to be a false claim.
    other_letters = any(each.isalpha() and not each.isascii() for each in words)
    foreign = re.fullmatch(r"[^{}<>=]+", words) and (other_letters or words.count(" ") > 2)
    return Kind.NOT_ENGLISH if foreign and not _ENGLISH.search(words) else Kind.OTHER


def describe(text: str) -> str:
    return f"{kind_of(text)}: {text}"
