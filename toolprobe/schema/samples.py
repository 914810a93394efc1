"""Makes short, neutral strings and numbers, as candidates for a schema's value.

A model may refuse, or correct, a value that makes no sense for its property, and the route would
be blamed. So the name and the description guide the choice. `rank` is the property's position:
neighbours get different values, and an end comes after its start.
"""

import math
import re
from collections.abc import Callable, Iterator, Sequence
from fractions import Fraction
from itertools import chain, islice
from random import Random
from typing import Any

from toolprobe.jsondata import Json, as_text
from toolprobe.schema import descriptions
from toolprobe.schema.pattern_examples import matching
from toolprobe.schema.patterns import parse, search

MOST = 200
"""The most items in an array or an object, and the most candidates of one kind."""
_LONGEST = 10_000

_WORDS = ("amber", "birch", "cedar", "delta", "fern", "hazel", "maple", "olive", "pearl", "reed")
_DATE, _TIME = r"\d{4}-(0[1-9]|1[0-2])-[0-3]\d", r"[0-2]\d:[0-5]\d:[0-6]\d(\.\d+)?(Z|[+-]\d\d:\d\d)"
_DAY = "{year}-01-{day}"
_UUID = "1b4e28ba-2fa1-{}1d2-883f-0016d3cca{{n:03}}"
# Each key lists format names. Its row has a regex for that format, then templates for values.
_FORMAT_ROWS = {
    "date-time": (
        f"{_DATE}T{_TIME}",
        *(f"{_DAY}T09:30{end}" for end in (":00Z", ":00.000Z", ":00", "Z")),
    ),
    "date": (_DATE, _DAY),
    "time": (_TIME, "09:{day}:00Z", "09:{day}:00"),
    "duration": (r"P[\dT].*", "PT{n}M"),
    "email idn-email": (r"[^@\s]+@[^@\s]+", "{word}@example.com"),
    "name-email": (".+@.+", "Sam <{word}@example.com>"),
    "hostname idn-hostname": (r"\w[\w.-]*", "{word}.example.com", "{word}"),
    "ipv4": (r"\d+(\.\d+){3}", "192.0.2.{n}"),
    "ipv6": ("[0-9a-fA-F]*:[0-9a-fA-F:.]+", "2001:db8::{n}"),
    "ipvanyaddress": (".+", "192.0.2.{n}"),
    "cidrv4 ipv4network ipv4interface ipvanynetwork ipvanyinterface": (".+", "192.0.2.{n}/32"),
    "cidrv6 ipv6network ipv6interface": (".+", "2001:db8::{n}/128"),
    "uri url iri": (r"[A-Za-z][\w+.-]*:\S+", "https://example.com/{word}", "urn:{word}"),
    "uri-reference iri-reference": (r"\S*", "/{word}"),
    "json-pointer": ("(/.*)?", "/{word}"),
    "relative-json-pointer": (r"\d.*", "0/{word}"),
    "uuid guid": (r"\w{8}(-\w{4}){3}-\w{12}", *map(_UUID.format, "471")),
    **{f"uuid{version}": (".{32,}", _UUID.format(version)) for version in "134567"},
    "byte base64 base64url": (r"[\w+/=-]*", "bm90Z{n:03}"),
    "int32 int64 decimal": (r"-?[\d.]+", "{n}"),
    "path directory-path": (".+", "/tmp/{word}"),
    "file-path": (".+", "/tmp/{word}.txt"),
}
_FORMATS = {name: row for names, row in _FORMAT_ROWS.items() for name in names.split()}
_BY_NAME = {
    "url|uri|link|endpoint": "https://example.com/{word}",
    "file|file ?name|file ?path": "/tmp/{word}.txt",
    "path|dir|directory|folder|cwd": "/tmp/{word}",
    "email": "{word}@example.com",
    "date": _DAY,
    "timestamp|datetime|time|at|since|until": f"{_DAY}T09:30:00Z",
    "time ?zone": "UTC",
    "command|cmd": "echo {word}",
    "city|location": "Lisbon",
}
_FRACTION = "temperature|threshold|ratio|score|probability|confidence|opacity"


def _bound(parts: Sequence[Json], key: str) -> list[Any]:
    return [part[key] for part in parts if type(part.get(key)) in (int, float)]


def limits(parts: Sequence[Json], what: str, most: int) -> tuple[int, int]:
    """Returns the tightest bounds, such as `minItems` and `maxItems` for "Items"."""
    least = max([0, *_bound(parts, f"min{what}")])
    return int(least), int(min([most, *_bound(parts, f"max{what}")]))


def description_of(parts: Sequence[Json]) -> str:
    return " ".join(filter(None, (as_text(part.get("description")) for part in parts)))


def _is_named(name: str, endings: str) -> bool:
    words = re.sub(r"(?<=[a-z])(?=[A-Z])|[\W_]+", " ", name).lower()
    return bool(re.search(rf"\b(?:{endings})s?$", words))


def _formats(parts: Sequence[Json]) -> list[tuple[str, ...]]:
    names = [as_text(part.get(key)) for part in parts for key in ("format", "contentEncoding")]
    return [_FORMATS[name] for name in names if name in _FORMATS]


def in_format(value: Any, parts: Sequence[Json]) -> bool:
    """Returns whether a value looks like the format that its schema names."""
    return not isinstance(value, str) or all(re.fullmatch(f[0], value) for f in _formats(parts))


def strings(
    parts: Sequence[Json], name: str, rank: int, step: Callable[[int], None]
) -> Iterator[str]:
    """Yields candidate strings. `step` receives each attempt's cost, and may raise."""
    shortest, longest = limits(parts, "Length", _LONGEST)
    patterns = [part["pattern"] for part in parts if "pattern" in part]
    if shortest > longest or any(parse(pattern) is None for pattern in patterns):
        return
    described = description_of(parts)
    templates = [template for row in _formats(parts)[:1] for template in row[1:]] or [
        *descriptions.strings(described)[:1],
        *descriptions.exact_formats(described)[:1],
        *[template for endings, template in _BY_NAME.items() if _is_named(name, endings)][:1],
        *descriptions.loose_formats(described)[:1],
        "{word}",
    ]
    ranks = range(rank, rank + (3 if patterns else MOST))
    texts: Iterator[str] = (_filled(t, n, shortest, longest) for t in templates for n in ranks)
    if patterns:
        filler = _word(rank, max(shortest, 64))
        texts = chain(texts, islice(matching(patterns, shortest, longest, filler), 2000))
    seen, off_format = set(), []
    for text in texts:
        step(1 + len(text) // 20)
        if text not in seen and shortest <= len(text) <= longest:
            seen.add(text)
            matched = [search(pattern, text) for pattern in patterns]
            if None in matched:
                raise ValueError("a pattern is too large or too slow to match")
            if all(matched) and in_format(text, parts):
                yield text
            elif all(matched):
                off_format.append(text)
    if patterns:  # If the format and the pattern disagree, the pattern wins.
        yield from off_format


def _word(rank: int, length: int = 0) -> str:
    """Returns a word of at least that length, without repeats that a model would miscount."""
    word, random = _WORDS[rank % len(_WORDS)] + str(rank // len(_WORDS) or ""), Random(rank)
    while len(word) < length:
        word += "".join(random.sample(_WORDS, len(_WORDS)))
    return word


def _filled(template: str, rank: int, shortest: int, longest: int) -> str:
    fields = {"n": 1 + rank % 250, "day": 10 + rank % 20, "year": 2025 + rank // 20}
    around = len(template.format(word="", **fields))
    length = min(longest - around, max(shortest - around, len(_word(rank))))
    return template.format(word=_word(rank, length)[: max(length, 0)], **fields)


def numbers(parts: Sequence[Json], name: str, rank: int, *, whole: bool) -> Iterator[int | float]:
    """Yields candidate numbers, starting with those that the description suggests or allows."""
    described = description_of(parts)
    yield from descriptions.numbers(described)
    bounds = descriptions.bounds(described)
    for usual in descriptions.usual_numbers(described)[:1]:
        if bounds.get("minimum", usual) <= usual + rank <= bounds.get("maximum", math.inf):
            yield usual + rank
    if bounds:
        yield from islice(_in_bounds([*parts, bounds], name, rank, whole=whole), 20)
    yield from _in_bounds(parts, name, rank, whole=whole)


def _in_bounds(
    parts: Sequence[Json], name: str, rank: int, *, whole: bool
) -> Iterator[int | float]:
    """Yields numbers, starting from a small one or from the bound nearest to it.

    Whole numbers come first, since zod and others say `number` for counts too.
    """

    def exact(*keys: str) -> list[Fraction]:
        return [Fraction(str(value)) for key in keys for value in _bound(parts, key)]

    low = max(exact("minimum", "exclusiveMinimum"), default=None)
    high = min(exact("maximum", "exclusiveMaximum"), default=None)
    target = Fraction(1, 2) if not whole and _is_named(name, _FRACTION) else Fraction(3 + rank)
    if low is not None and high is not None and not low < target < high and high - low <= 10:
        target = (low + high) / 2
    elif low is not None and target < low:
        target = low + rank
    elif high is not None and target > high:
        target = high
    multiples = [step for step in exact("multipleOf") if step > 0]
    if whole:
        multiples.append(Fraction(1))
    if multiples:
        numerator = math.lcm(*(step.numerator for step in multiples))
        steps = [Fraction(numerator, math.gcd(*(step.denominator for step in multiples)))]
    else:
        span = 10 if low is None or high is None else high - low
        steps = [Fraction(1)] if span > 2 and target.denominator == 1 else []
        steps += [Fraction(1, 2) if span >= 1 else Fraction(1, 10), Fraction(span) / 100]
    if abs(target) > 2**53:  # past here, a float cannot tell one whole number from the next
        steps.insert(0, steps[0] * 10 ** (len(str(int(target))) - 3))
    for step in filter(None, steps):
        centre = round(target / step) or 1
        for offset in range(MOST):
            for value in ((centre + offset) * step, (centre - offset - 1) * step):
                if (low is None or value >= low) and (high is None or value <= high):
                    yield int(value) if value.denominator == 1 else float(value)
    if not multiples:
        yield float(target)
