"""Finds the values in a request's body by their place, and edits them in a copy."""

from collections.abc import Iterable, Iterator
from typing import Any

from toolprobe.jsondata import Json, as_dict
from toolprobe.schema.walk import Place

REMOVE = object()
Edits = dict[Place, Any]
"""The new value for each place, or REMOVE."""


def edited(value: Any, edits: Edits) -> Any:
    """Returns a copy with the edits made. Each place refers to the value as it was before."""
    on_the_way = {place[:depth] for place in edits for depth in range(len(place))}

    def copy(node: Any, place: Place) -> Any:
        if place in edits or place not in on_the_way:
            return edits.get(place, node)
        children = {key: copy(child, (*place, key)) for key, child in _children(node)}
        kept = {key: child for key, child in children.items() if child is not REMOVE}
        return list(kept.values()) if isinstance(node, list) else kept

    return copy(value, ())


def removal(places: Iterable[Place]) -> Edits:
    return dict.fromkeys(places, REMOVE)


def walk(value: Any, place: Place = ()) -> Iterator[tuple[Place, Any]]:
    """Yields the value and everything inside it, parents first."""
    yield place, value
    for key, child in _children(value):
        yield from walk(child, (*place, key))


def objects(body: Json, key: str) -> Iterator[tuple[Place, Json]]:
    """Yields every object under one key of a body."""
    return ((at, node) for at, node in walk(body.get(key), (key,)) if isinstance(node, dict))


def _children(value: Any) -> Iterable[tuple[Any, Any]]:
    return enumerate(value) if isinstance(value, list) else as_dict(value).items()
