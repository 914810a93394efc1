"""Validates values against a JSON Schema of any draft, and never fetches a `$ref`.

jsonschema is slow to import, and most runs validate nothing, so each function imports it.
"""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

from toolprobe.jsondata import SHAPE_ERRORS, Json, as_dict
from toolprobe.jsonedits import edited, removal, walk
from toolprobe.schema.misused import without_misused
from toolprobe.schema.patterns import is_simple, search
from toolprobe.schema.walk import subschemas

# Under these keywords, a subschema that passes can make the value fail.
_NEGATING = ("not", "oneOf", "if", "contains", "unevaluatedItems", "unevaluatedProperties")


def violation(value: Any, schema: Json) -> str | None:
    """Describes how a value breaks a schema, if it does. A broken keyword is passed over."""
    if (error := worst_error(value, schema)) is None:
        return None
    return f"{place}: {error.message}" if (place := place_of(error)) else str(error.message)


def worst_error(value: Any, schema: Json) -> Any:
    """Returns jsonschema's most telling error about a value, or None."""
    from jsonschema.exceptions import best_match

    try:
        validator = validator_of(without_drafts(without_misused(schema)), skips_broken=True)
        return best_match(validator.iter_errors(value))
    except schema_errors():
        return None


def place_of(error: Any) -> str:
    return str(error.json_path).removeprefix("$").removeprefix(".")


def schema_errors() -> tuple[type[Exception], ...]:
    """Returns the errors that validation raises when the schema itself is broken."""
    from jsonschema.exceptions import UnknownType
    from referencing.exceptions import Unresolvable

    return Unresolvable, UnknownType, *SHAPE_ERRORS


def without_drafts(schema: Json) -> Json:
    """Returns a copy with no `$schema`, at which jsonschema would switch to its own validator."""
    named = (at for at, value in walk(schema) if at[-1:] == ("$schema",) and type(value) is str)
    return as_dict(edited(schema, removal(at for at in named if not {"const", "enum"} & set(at))))


def validator_of(
    root: Json, step: Callable[[], None] = lambda: None, *, skips_broken: bool = False
) -> Any:
    """Returns a validator that accepts any mix of drafts. `step` may raise, to bound the work.

    It reports no error that depends on a pattern which could not be evaluated. With `skips_broken`,
    the same holds for any keyword, such as an unknown type or a `$ref` that points to nothing. The
    schema must have been through `without_drafts`.
    """
    from jsonschema import ValidationError, validators
    from referencing import Registry

    latest = validators.Draft202012Validator.VALIDATORS
    draft_7, draft_4 = validators.Draft7Validator.VALIDATORS, validators.Draft4Validator.VALIDATORS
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
        errors = [] if undecided[before:] else list(latest[name](validator, rule, value, parent))
        return [] if undecided[before:] else errors

    def items(validator: Any, rule: Any, value: Any, parent: Json) -> Any:
        draft = draft_7 if isinstance(rule, list) else latest
        return draft["items"](validator, rule, value, parent)

    def nullable_type(validator: Any, rule: Any, value: Any, parent: Json) -> Any:
        nullable = value is None and parent.get("nullable") is True
        return () if nullable else latest["type"](validator, rule, value, parent)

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
        return latest["additionalProperties"](validator, rule, rest, declared)

    def bound(name: str, validator: Any, rule: Any, value: Any, parent: Json) -> Any:
        draft = draft_4 if isinstance(parent.get(f"exclusiveM{name[-6:]}"), bool) else latest
        return () if isinstance(rule, bool) else draft[name](validator, rule, value, parent)

    def counted(name: str, validator: Any, rule: Any, value: Any, parent: Json) -> Any:
        if name == next(filter(keywords.get, parent), None):  # This is once for each subschema.
            step()
        try:
            yield from keywords[name](validator, rule, value, parent) or ()
        except schema_errors() as error:
            # Going on after an endless `$ref` could take exponential time.
            if not skips_broken or isinstance(error, RecursionError):
                raise
            undecided.append(f"the keyword {name}")

    bounds = ("minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum")
    keywords: Json = {**latest, "items": items, "type": nullable_type, "pattern": pattern}
    keywords |= {name: partial(bound, name) for name in bounds}
    keywords |= {name: partial(negating, name) for name in _NEGATING}
    keywords |= {
        "patternProperties": pattern_properties,
        "additionalProperties": additional_properties,
    }
    keywords |= {name: draft_7[name] for name in ("additionalItems", "dependencies")}
    counting = {name: partial(counted, name) for name in keywords}
    extended = validators.extend(validators.Draft202012Validator, counting)  # type: ignore[no-untyped-call]
    return extended(root, registry=Registry())
