"""A JSON Schema validator that never fetches a `$ref`.

This module is slow to import, so import it only where it is needed.
"""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

from jsonschema import Draft4Validator, Draft7Validator, Draft202012Validator, ValidationError
from jsonschema.exceptions import UnknownType
from jsonschema.validators import extend
from referencing import Registry
from referencing.exceptions import Unresolvable

from toolprobe.jsondata import SHAPE_ERRORS, Json, as_dict
from toolprobe.schema.patterns import is_simple, search
from toolprobe.schema.walk import subschemas

UNUSABLE = (Unresolvable, UnknownType, *SHAPE_ERRORS)
"""The errors that validation raises when the schema itself is broken."""

# Under these keywords, a subschema that passes can make the value fail.
_NEGATING = ("not", "oneOf", "if", "contains", "unevaluatedItems", "unevaluatedProperties")
_LATEST, _DRAFT_7, _DRAFT_4 = (
    draft.VALIDATORS for draft in (Draft202012Validator, Draft7Validator, Draft4Validator)
)


def validator_of(root: Json, step: Callable[[], None] = lambda: None) -> Any:
    """Returns a validator that accepts any mix of drafts. `step` may raise, to bound the work.

    It reports no error that depends on a pattern which could not be evaluated.
    """
    undecided: list[str] = []

    def matches(pattern: str, text: str) -> bool | None:
        # A pattern that timed out is not tried again, so a long array costs one timeout.
        if (found := None if pattern in undecided else search(pattern, text)) is None:
            undecided.append(pattern)
        return found

    def negating(name: str, validator: Any, rule: Any, value: Any, parent: Json) -> Any:
        before = len(undecided)
        if name == "unevaluatedProperties":
            # Here jsonschema would match the patterns itself, with `re` and no timeout.
            rules = (as_dict(node.get("patternProperties")) for _, node in subschemas(root))
            undecided.extend(each for rule in rules for each in rule if not is_simple(each))
        errors = [] if undecided[before:] else list(_LATEST[name](validator, rule, value, parent))
        return [] if undecided[before:] else errors

    def items(validator: Any, rule: Any, value: Any, parent: Json) -> Any:
        draft = _DRAFT_7 if isinstance(rule, list) else _LATEST
        return draft["items"](validator, rule, value, parent)

    def nullable_type(validator: Any, rule: Any, value: Any, parent: Json) -> Any:
        nullable = value is None and parent.get("nullable") is True
        return () if nullable else _LATEST["type"](validator, rule, value, parent)

    def pattern(validator: Any, rule: Any, value: Any, parent: Json) -> Iterator[ValidationError]:
        if isinstance(value, str) and matches(rule, value) is False:
            yield ValidationError(f"{value!r} does not match {rule!r}")

    def pattern_properties(validator: Any, rule: Any, value: Any, parent: Json) -> Any:
        for key, item in as_dict(value).items():
            for schema in (schema for each, schema in rule.items() if matches(each, key)):
                yield from validator.descend(item, schema, path=key)

    def additional_properties(validator: Any, rule: Any, value: Any, parent: Json) -> Any:
        patterns = parent.get("patternProperties", ())
        fields = as_dict(value).items()
        rest = {k: v for k, v in fields if all(matches(p, k) is False for p in patterns)}
        declared = {"properties": parent.get("properties", {})}
        return _LATEST["additionalProperties"](validator, rule, rest, declared)

    def bound(name: str, validator: Any, rule: Any, value: Any, parent: Json) -> Any:
        draft = _DRAFT_4 if isinstance(parent.get(f"exclusiveM{name[-6:]}"), bool) else _LATEST
        return () if isinstance(rule, bool) else draft[name](validator, rule, value, parent)

    bounds = ("minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum")
    keywords: Json = {"items": items, "type": nullable_type, "pattern": pattern}
    keywords |= {name: partial(bound, name) for name in bounds}
    keywords |= {name: partial(negating, name) for name in _NEGATING}
    keywords |= {
        "patternProperties": pattern_properties,
        "additionalProperties": additional_properties,
    }
    keywords |= {name: _DRAFT_7[name] for name in ("additionalItems", "dependencies")}
    validator_class = extend(Draft202012Validator, keywords)  # type: ignore[no-untyped-call]
    evolve = validator_class.evolve

    def evolve_ignoring_draft(self: Any, **changes: Any) -> Any:
        step()
        if isinstance(schema := changes.get("schema"), dict) and "$schema" in schema:
            changes["schema"] = {key: value for key, value in schema.items() if key != "$schema"}
        return evolve(self, **changes)

    validator_class.evolve = evolve_ignoring_draft
    return validator_class(root, registry=Registry())
