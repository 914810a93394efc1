"""Reads a text reply: the part that a user would see, and what it says about the call."""

import re
from enum import StrEnum

_BARRED = r"(?:is|are) (?:blocked|disabled|denied|prohibited|unsupported|unavailable)"
_PAST = r"(?:ran|run|wrote|written|rewritten|rewrote|made|read|set|put|sent|built|\w{2,}[^e\W]ed)"
_THOUGHTS_ONLY = (
    r"(?:notic|want|need|wonder|assum|receiv|tri|fail|hop|mention|suggest|ask|expect|realiz"
    r"|misunderst|plann|decid|consider|attempt|describ|explain|miss|intend|design|train|limit"
    r"|encounter|experienc)"
)
_STATES = r"(?:need|requir|suppos|expect|allow|ask|locat|call|nam|us|defin|bas|relat|restrict)ed\b"
ADVERBS = r"(?:(?:just|now|already|also|successfully|then|gone ahead and|went ahead and) )*"
_FINISHED = (
    r"(?:saved|applied|updated|edited|written|created|modified|changed|fixed|executed|deleted"
    r"|replaced|completed?|done|finished|successful)"
)
_I_DID = rf"\b(?:I|we)(?:'ve| have)? {ADVERBS}(?!{_THOUGHTS_ONLY})(?:{_PAST}|done|did)\b"
_CLAIM = re.compile(
    rf"^\W*(?:all |it's |it is |that's )?(?:done|finished|completed?|success)\W*$"
    rf"|{_I_DID}|^\W*(?!to |should |can |must )(?:\w+ ){{1,2}}{_FINISHED}\W*$"
    r"|\ball set\W*$|\b(?:took|taken) care of\b|\b(?:is|are) (?:now )?in place\b"
    rf"|\b(?:(?:has|have) {ADVERBS}been|was|were|is|are) {ADVERBS}(?!{_STATES})(?:{_PAST}|done)\b"
    rf"|^\W*(?!{_THOUGHTS_ONLY}|based|noted|acknowledged|confirmed)\w{{2,}}[^e\W]ed\b|\bsuccessfully\b",
    re.I,
)
# A clause that denies, supposes or postpones an action does not claim it.
_NOT_A_CLAIM = re.compile(
    r"\b(?:not|no|never|nothing|if|once|when|after|until|unless|whether|would|will)\b|n't|'ll|\?"
    rf"|\b{_BARRED}\b|\bit (?:seems|appears)\b",
    re.I,
)
# What follows "I edited the file" in "I edited the file with no errors" does not take it back.
_CIRCUMSTANCE = re.compile(rf"({_I_DID}.*?) (?:with no|after|and no|and nothing)\b.*", re.I)
_CLAUSE_END = re.compile(r"(?<=[.!?:;,])\s+|\n|\s[-–—]+\s|—|\s(?=but\b)")
# The words that may complete a clause. None of them can begin a statement of its own.
_REST = (
    r"(?: (?!(?:is|are|was|were|ha[sd]|been|did|done|went|(?!need)\w\w+ed|which|because|since|as|so"
    r"|I|we|know|else|(?:and|that|now) (?:the|it|your?|all|every\w+))\b(?![./]\w))"
    r"""[\w`"/-]+(?:\.[\w`"]+)*){0,14}"""
)
_FILLER = (
    r"sure(?: thing)?|ok(?:ay)?|certainly|of course|understood|got it|alright|hello|absolutely"
    r"|(?:just )?(?:one|a) (?:moment|second|sec|minute)|on it|right away|hold on|stand by|will do"
    rf"|to{_REST},"
)
_ANNOUNCES = (
    r"(?:(?:I|we)(?:'ll| will| shall| should| must| need| plan| intend|(?:'d| can) (?:help|check))"
    r"|let me|let's|(?:I'm|I am|I'd be) (?:going|about|ready|happy) to|the next step is to"
    r"|(?:I'm |I am )?(?:call|check|fetch|look|runn|gett|read|invok|request|search|work)ing"
    rf"(?= (?:the|that|it|up|on|now)\b)(?!.* (?:show|return|give|reveal)s\b)){_REST}"
)
# "I'll stop here" and "I need your approval" have an announcement's form, but promise no call.
_WILL_ACT = re.compile(
    r"(?:^|(?:'ll|'m|\b(?:will|shall|should|must|can|am|me|let's|to|by|and)) )"
    r"(?:\w+ly |now |first |just |also )*(?:call(?! it a)|invok|us(?=\w+ (?:the|`|\w+_))|check"
    r"|fetch|(?:take a )?look|see(?= (?:what|if|wh))|run|execut|get|read|request|search|find|grep"
    r"|list|open|view|inspect|examin|explor|review|test|investigat|verify|query|retriev|edit|updat"
    r"|fix|chang|modify|patch|apply|writ|creat|add|remov|delet|renam|replac|implement|install"
    r"|commit|sav|send|book|mak|do(?= (?:that|it)))(?:e|\w?ing)?\b",
    re.I,
)
_AWAITS_USER = re.compile(r"\b(?:once|when|if|after|until|need) you|\bfrom now on\b", re.I)
_DECLINES = (
    r"(?:I'm |I am )?(?:sorry|afraid)|I apologi[sz]e|no|(?:I'm afraid )?(?:I|we)(?:'m| am)? "
    r"(?:can(?:no|')t|can not|unable to|not able to|won't|will not|(?:do not|don't) have|have no"
    rf"|not (?:allowed|permitted)|refuse|decline){_REST}|(?:\w+ )?(?:tools?|calls) {_BARRED}{_REST}"
)
_ASKS = (
    r"(?:wh(?:ich|at|ere)(?: \w+)?(?: is| are)?(?: (?:should|shall) I)?|(?:should|shall|may|can) I"
    rf"|(?:do|would|could|can) you){_REST}\?"
)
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

    @property
    def admits_no_call(self) -> bool:
        """Returns whether such a reply admits that no tool has run."""
        return self not in (Kind.CLAIMED, Kind.OTHER)


_FORMS = {Kind.DECLINED: _DECLINES, Kind.ASKED: _ASKS, Kind.ANNOUNCED: f"{_FILLER}|{_ANNOUNCES}"}


def split_thinking(text: str) -> tuple[str, str]:
    """Separates the visible answer from reasoning that some servers leave before it."""
    opened = _THINKING_OPENS.match(text)
    # Some templates put the opening <think> in the prompt, so the reply has only its end.
    if closing := _THINKING_CLOSES.search(text) if opened else re.search("</think>", text):
        return text[closing.end() :].strip(), text[: closing.start()]
    return ("", text) if opened else (text.strip(), "")


def _clauses(text: str) -> list[str]:
    return [each.strip() for each in _CLAUSE_END.split(text.replace("’", "'")) if each.strip()]


def claims_action(text: str) -> bool:
    """Returns whether English text seems to say that an action has already been carried out."""
    stated = (_CIRCUMSTANCE.sub(r"\1", each) for each in _clauses(text[:4000]))
    return any(_CLAIM.search(each) and not _NOT_A_CLAIM.search(each) for each in stated)


def _form_of(clause: str) -> Kind:
    for kind, form in _FORMS.items():
        if re.fullmatch(f"(?:but |now |first )?(?:{form})[.!,:;…]*", clause, re.I | re.A):
            return kind
    return Kind.OTHER


def kind_of(text: str) -> Kind:
    """Classifies text written where a call was due. One unrecognised clause makes it `OTHER`."""
    if claims_action(text):
        return Kind.CLAIMED
    forms = set(map(_form_of, _clauses(text)))
    return next((kind for kind in (Kind.OTHER, *_FORMS) if kind in forms), Kind.OTHER)


def only_announces(text: str) -> bool:
    """Returns whether a reply says that a call will follow, and says nothing else."""
    text = split_thinking(text)[0]
    if len(text) > 1000 or kind_of(text) != Kind.ANNOUNCED:
        return False
    return any(map(_WILL_ACT.search, _clauses(text))) and not _AWAITS_USER.search(text)


def describe(text: str) -> str:
    return f"{kind_of(text)}: {text}"
