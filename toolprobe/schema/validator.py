"""A JSON Schema validator that never fetches a `$ref`.

Importing this takes longer than a healthy smoke run spends on judging, so do it when needed.
"""

import re
from collections.abc import Callable, Iterator
from functools import lru_cache
from typing import Any

from jsonschema import Draft4Validator, Draft7Validator, Draft202012Validator, ValidationError
from jsonschema.exceptions import UnknownType
from jsonschema.validators import extend
from referencing import Registry
from referencing.exceptions import Unresolvable

from toolprobe.jsondata import Json, as_dict
from toolprobe.schema.patterns import search

UNUSABLE = (
    Unresolvable,
    UnknownType,
    re.error,
    RecursionError,
    TypeError,
    AttributeError,
    ValueError,
    ArithmeticError,
)
"""What validating raises when the schema itself makes no sense."""

Matcher = Callable[[str, str], Any]
_LATEST, _DRAFT_7, _DRAFT_4 = (
    draft.VALIDATORS for draft in (Draft202012Validator, Draft7Validator, Draft4Validator)
)


def _may_match(pattern: str, text: str) -> bool:
    """A pattern convicts only where we can read all of it."""
    return ("\\p" in pattern and not text.isascii()) or search(pattern, text)


def validator_of(
    schema: Json, matcher: Matcher = _may_match, step: Callable[[], None] = lambda: None
) -> Any:
    """`matcher(pattern, text)` decides patterns. `step` may raise, to bound the work."""
    return _mixed(matcher, step)(schema, registry=Registry())


@lru_cache(maxsize=4)
def _mixed(matcher: Matcher, step: Callable[[], None]) -> Any:
    """Tool schemas mix drafts, and OpenAPI's `nullable`, whatever their `$schema` says."""

    def items(validator: Any, rule: Any, value: Any, parent: Json) -> Any:
        draft = _DRAFT_7 if isinstance(rule, list) else _LATEST
        return draft["items"](validator, rule, value, parent)

    def typed(validator: Any, rule: Any, value: Any, parent: Json) -> Any:
        nullable = value is None and parent.get("nullable") is True
        return () if nullable else _LATEST["type"](validator, rule, value, parent)

    def pattern(validator: Any, rule: Any, value: Any, parent: Json) -> Iterator[ValidationError]:
        if isinstance(value, str) and not matcher(rule, value):
            yield ValidationError(f"{value!r} does not match {rule!r}")

    def patterned(validator: Any, rule: Any, value: Any, parent: Json) -> Any:
        for key, item in as_dict(value).items():
            for schema in (schema for each, schema in rule.items() if matcher(each, key)):
                yield from validator.descend(item, schema, path=key)

    def additional(validator: Any, rule: Any, value: Any, parent: Json) -> Any:
        patterns = parent.get("patternProperties", ())
        rest = {k: v for k, v in as_dict(value).items() if not any(matcher(p, k) for p in patterns)}
        declared = {"properties": parent.get("properties", {})}
        return _LATEST["additionalProperties"](validator, rule, rest, declared)

    def bound(name: str) -> Any:
        def check(validator: Any, rule: Any, value: Any, parent: Json) -> Any:
            old = isinstance(parent.get(f"exclusiveM{name[-6:]}"), bool)
            if isinstance(rule, bool):
                return ()
            return (_DRAFT_4 if old else _LATEST)[name](validator, rule, value, parent)

        return check

    bounds = ("minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum")
    keywords = {"items": items, "type": typed, "pattern": pattern} | {b: bound(b) for b in bounds}
    keywords |= {"patternProperties": patterned, "additionalProperties": additional}
    keywords |= {name: _DRAFT_7[name] for name in ("additionalItems", "dependencies")}
    mixed = extend(Draft202012Validator, keywords)  # type: ignore[no-untyped-call]
    evolve = mixed.evolve

    def stay_mixed(self: Any, **changes: Any) -> Any:
        step()
        if isinstance(schema := changes.get("schema"), dict) and "$schema" in schema:
            changes["schema"] = {key: value for key, value in schema.items() if key != "$schema"}
        return evolve(self, **changes)

    mixed.evolve = stay_mixed
    return mixed
