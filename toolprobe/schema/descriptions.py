"""Reads the values, formats, units and ranges that a parameter's description asks for."""

import re
from typing import Any

from toolprobe.jsondata import Json

_LONGEST = 1000
_NEGATED = re.compile(
    r"\b(?:do not|don't|never|must not|cannot|avoid|except)\b.*?(?:[.;] |$)", re.I | re.M
)
_EXAMPLE = r"\be\.?g\b\.?|\bfor example|\bexamples?:"
_DEFAULT = r"\bdefaults?(?: value)?(?: to| is|:| ?=)"
_OPTIONS = r"\bone of(?: the following)?|\beither|\b(?:options|values)(?: are| include|:)"
_CUE = (
    rf"(?:{_EXAMPLE}|{_DEFAULT}|{_OPTIONS}|\bsuch as|\blike|\b(?:must|can|should) be)[:,]?[\s\[(-]*"
)

# A value that starts with a slash is left alone, since a model may refuse to touch a real path.
_QUOTED = r"""(?P<quote>['"`])(?P<value>[\w*#@+-][^'"`\n{}<>]{0,59})(?P=quote)"""
_WORD = r"[\w*#@+-](?:[\w.:/@*+-]{0,58}[\w*])?"
_PROPER_NAME = r"(?-i:[A-Z]\w+(?: [A-Z]\w+){0,3}(?:, [A-Z]{2}(?![\w,]))?)"
_ITEM = r"\w[\w.+-]{0,29}(?<!\.)"
_END = r"(?=\s*(?:[,;)\n]|\.(?:\s|$)|$| or ))"
_NOT_PROSE = r"(?!(?:an?|the|none|null|empty|all|current|if|when|and|etc)\b)"
_LIST = rf"(?P<value>{_ITEM})(?:(?:, (?:or )?| or | ?\| ?){_ITEM})+{_END}"
_STRINGS = [
    re.compile(pattern, re.I | re.M)
    for pattern in (
        _CUE + _QUOTED,
        rf"(?<!\w){_QUOTED}(?:.{{0,60}}?\bor\b.{{0,40}}|\s*[,|/]\s*)(?P=quote)",
        rf"^\s*[-*] {_QUOTED}",
        rf"(?:{_EXAMPLE})[:,]? (?P<value>{_PROPER_NAME}){_END}",
        rf"(?:{_EXAMPLE}|{_DEFAULT})[:,]? {_NOT_PROSE}(?P<value>{_WORD}){_END}",
        rf"(?:(?:{_OPTIONS}|\b(?:must|can) be):? |: |\(){_NOT_PROSE}{_LIST}",
        r"\((?!owner/)(?P<value>[a-z]{2,20})(?:/[a-z]{2,20})+\)",
    )
]

_DATE_FIELDS = {"YYYY": "{year}", "MM": "01", "DD": "{day}", "HH": "09", "SS": "00"}
_DATE_LAYOUT = re.compile(r"\b(?:YYYY|MM|DD|HH)(?:[-/.:T ]?(?:YYYY|MM|DD|HH|SS))+Z?\b", re.I)

# Each key is a regex for the words that name a format. Its value is a template for `samples`.
_CODES = {
    r"\biso[ -]?639|language code": "en",
    r"\biso[ -]?3166|country code": "PT",
    r"\biso[ -]?4217|currency code": "EUR",
    r"\biata\b|airport code": "LIS",
    r"\biso[ -]?8601 duration": "PT{n}M",
    r"\b(?:unix|epoch) (?:time|seconds)": "17365014{day}",
    r"\bowner/(?:repo|name)": "example/{word}",
    r"\bcron (?:expression|schedule|format|syntax)": "30 9 * * 1",
    r"\bhex(?:adecimal)? colou?r": "#3366cc",
    r"\bjson[ -](?:string|encoded|formatted|object)": '{{"key": "{word}"}}',
}
_KINDS = {
    r"\biso[ -]?8601|\brfc[ -]?3339|\biso (?:date|time|format)": "{year}-01-{day}T09:30:00Z",
    r"\b[ug]uid\b": "1b4e28ba-2fa1-41d2-883f-0016d3cca{n:03}",
    r"\biana\b": "Europe/Lisbon",
    r"\babsolute (?:file )?path": "/tmp/{word}",
    r"^(?:\w+ ){0,2}ur[li]\b": "https://example.com/{word}",
    r"^(?:\w+ ){0,2}e-?mail address": "{word}@example.com",
    r"\bip(?:v4)? address": "192.0.2.{n}",
    r"\bglob\b": "*.txt",
    r"\bbase64\b": "bm90Z{n:03}",
    r"\bsem(?:ver|antic version)": "1.2.{n}",
    r"\b(?:math\w*|arithmetic) expression": "2 + {n}",
    r"\bsql\b.*\b(?:query|statement)": "SELECT {n}",
}
_UNITS = {
    r"\b(?:unix|epoch)\b.*\b(?:milliseconds|ms)\b|milliseconds since": 1_736_501_400_000,
    r"\b(?:unix|epoch)\b": 1_736_501_400,
    r"\b(?:milliseconds|ms)\b": 5000,
    r"\btokens\b": 1000,
    r"^(?:the )?(?:\w+ )?year\b": 2025,
    r"\bport number|^(?:the )?(?:\w+ )?port\b": 8080,
}

_NUMBER = r"(-?(?:\d{1,3}(?:,\d{3}){1,4}|\d{1,15})(?:\.\d{1,9})?)(?![\w:/]|[.,]\d)"
_RANGE = re.compile(
    rf"between {_NUMBER} and {_NUMBER}|(?<![\w.:-]){_NUMBER} ?(?:-|\u2013|to|\.\.) ?{_NUMBER}(?!-)",
    re.I,
)
_BOUNDS = {
    "minimum": r"\bmin(?:imum)?(?: value)?(?: is| of)?|\bat least|>=",
    "maximum": r"\bmax(?:imum)?(?: value)?(?: is| of)?|\bat most|\bup to|\bno more than|<=",
}


def _affirmed(description: str) -> str:
    """Returns the description without the clauses that say what not to send."""
    return _NEGATED.sub("", description[:_LONGEST])


def strings(description: str) -> list[str]:
    """Returns the strings that a description quotes or lists, the surest first."""
    text = _affirmed(description)
    found = (match["value"] for pattern in _STRINGS for match in pattern.finditer(text))
    return [value for value in found if not _DATE_LAYOUT.search(value)]


def exact_formats(description: str) -> list[str]:
    """Returns templates for the formats that say more than a parameter's name can."""
    text = _affirmed(description)
    return [*map(_date_template, _DATE_LAYOUT.findall(text)), *_named(_CODES, text)]


def loose_formats(description: str) -> list[str]:
    """Returns templates for the formats that a description may mention only in passing."""
    return _named(_KINDS, _affirmed(description))


def _named(table: Json, text: str) -> list[Any]:
    return [value for words, value in table.items() if re.search(words, text, re.I)]


def _date_template(layout: str) -> str:
    with_minutes = re.sub("(HH:?)MM", r"\g<1>30", layout.upper())
    return re.sub("|".join(_DATE_FIELDS), lambda found: _DATE_FIELDS[found[0]], with_minutes)


def numbers(description: str) -> list[int | float]:
    """Returns the numbers that a description suggests, except zero, which tests nothing."""
    found = re.findall(
        rf"""(?:{_CUE}|\bdefault )['"`]?{_NUMBER}(?! ?-\d| to \d)""", _affirmed(description), re.I
    )
    return [number for number in map(_number, found) if number]


def usual_numbers(description: str) -> list[int]:
    """Returns numbers of a sensible size for the unit that a description names."""
    return _named(_UNITS, _affirmed(description))


def bounds(description: str) -> Json:
    """Returns the range that a description gives, as `minimum` and `maximum`."""
    text, found = description[:_LONGEST], {}
    if span := _RANGE.search(text):
        found = dict(zip(_BOUNDS, sorted(map(_number, filter(None, span.groups()))), strict=True))
    for keyword, words in _BOUNDS.items():
        if bound := re.search(rf"(?:{words})[:= ]*{_NUMBER}", text, re.I):
            found[keyword] = _number(bound[1])
    return found


def _number(text: str) -> int | float:
    value = float(text.replace(",", ""))
    return int(value) if value.is_integer() else value
