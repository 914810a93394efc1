"""Short, neutral strings and numbers, as candidates for a schema's value."""

import math
import re
from collections.abc import Iterator, Sequence
from fractions import Fraction
from itertools import chain
from typing import Any
from zlib import crc32

from toolprobe.jsondata import Json, as_text
from toolprobe.suite.own.patterns import matching

MOST = 200
"""The most items in an array or an object, and the most candidates of one kind."""
_LONGEST = 10_000

_WORDS = ("amber", "birch", "cedar", "delta", "fern", "hazel", "maple", "olive", "pearl", "reed")
_FORMATS = {
    "date-time": "20{n:02}-01-15T09:30:00Z",
    "date": "20{n:02}-01-15",
    "time": "09:{n:02}:00Z",
    "duration": "PT{n}M",
    "email": "{word}@example.com",
    "idn-email": "{word}@example.com",
    "name-email": "{word} <{word}@example.com>",
    "hostname": "{word}.example.com",
    "idn-hostname": "{word}.example.com",
    "ipv4": "192.0.2.{n}",
    "ipvanyaddress": "192.0.2.{n}",
    "ipv6": "2001:db8::{n}",
    "cidrv4": "192.0.2.{n}/32",
    "ipv4network": "192.0.2.{n}/32",
    "uri": "https://example.com/{word}",
    "url": "https://example.com/{word}",
    "iri": "https://example.com/{word}",
    "uri-reference": "/{word}",
    "json-pointer": "/{word}",
    "uuid": "1b4e28ba-2fa1-41d2-883f-0016d3cca{n:03}",
    "uuid4": "1b4e28ba-2fa1-41d2-883f-0016d3cca{n:03}",
    "guid": "1b4e28ba-2fa1-41d2-883f-0016d3cca{n:03}",
    "byte": "bm90ZT{n}",
    "base64": "bm90ZT{n}",
    "int64": "{n}",
    "decimal": "{n}.5",
    "path": "/tmp/{word}.txt",
    "file-path": "/tmp/{word}.txt",
    "directory-path": "/tmp/{word}",
}
# A model may balk at, or correct, a value that makes no sense for its name.
_BY_NAME = {
    r"url|uri|link|endpoint": "uri",
    r"dir|directory|folder|cwd|repo path": "directory-path",
    r"path|file|filename|filepath": "path",
    r"email": "email",
    r"date": "date",
}


def _bound(parts: Sequence[Json], key: str) -> list[Any]:
    return [part[key] for part in parts if type(part.get(key)) in (int, float)]


def limits(parts: Sequence[Json], what: str, most: int) -> tuple[int, int]:
    """The tightest of `minItems` and `maxItems`, say, for `what` = "Items"."""
    least = max([0, *_bound(parts, f"min{what}")])
    return int(least), int(min([most, *_bound(parts, f"max{what}")]))


def strings(parts: Sequence[Json], name: str) -> Iterator[str]:
    shortest, longest = limits(parts, "Length", _LONGEST)
    if shortest > longest:
        return
    patterns = [part["pattern"] for part in parts if isinstance(part.get("pattern"), str)]
    formats = [_FORMATS[f] for part in parts if (f := as_text(part.get("format"))) in _FORMATS]
    words = re.sub(r"(?<=[a-z])(?=[A-Z])|[\W_]+", " ", name).lower()
    hinted = [_FORMATS[f] for end, f in _BY_NAME.items() if re.search(rf"\b(?:{end})s?$", words)]
    start = crc32(name.encode(errors="replace"))

    def filled(template: str, many: int) -> Iterator[str]:
        for n in range(many):
            word = _WORDS[(start + n) % len(_WORDS)] + str(n // len(_WORDS) or "")
            yield template.format(word=word, n=25 + n % 35)

    many = 1 if patterns else MOST
    for template in (formats or hinted)[:1]:
        yield from filled(template, many)
    for word in filled("{word}", many):
        yield (word * (shortest // len(word) + 1))[: min(longest, max(shortest, len(word)))]
    yield from chain.from_iterable(matching(each, shortest, longest) for each in patterns)


def numbers(parts: Sequence[Json], *, whole: bool) -> Iterator[int | float]:
    """Outward from a small number, or from the bound that is nearest to it."""

    def exact(*keys: str) -> list[Fraction]:
        return [Fraction(str(value)) for key in keys for value in _bound(parts, key)]

    low = max(exact("minimum", "exclusiveMinimum"), default=None)
    high = min(exact("maximum", "exclusiveMaximum"), default=None)
    steps = [step for step in exact("multipleOf") if step > 0] + [Fraction(1)] * whole
    if steps:
        tops, bottoms = zip(*(step.as_integer_ratio() for step in steps), strict=True)
        step = Fraction(math.lcm(*tops), math.gcd(*bottoms))
    else:
        step = Fraction(1, 2)
        while low is not None and high is not None and 0 < high - low < 4 * step:
            step /= 10
    target = Fraction(3 if whole else 2.5)
    if low is not None and high is not None and not low < target < high and high - low <= 10:
        target = (low + high) / 2
    elif low is not None and target < low:
        target = low
    elif high is not None and target > high:
        target = high
    centre = round(target / step) or 1
    around = ((centre + offset * sign) * step for offset in range(MOST) for sign in (1, -1))
    for value in chain(around, [target] * (not whole)):
        if (low is None or value >= low) and (high is None or value <= high):
            yield int(value) if value.denominator == 1 else float(value)
