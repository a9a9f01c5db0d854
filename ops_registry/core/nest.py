"""Nests of lists, tuples and dicts."""

from collections.abc import Callable, Iterator, Mapping
from typing import Any


def leaves(nest: Any) -> Iterator[Any]:
    """Yield what a nest holds, in order; a dict's items go by sorted key."""
    if isinstance(nest, Mapping | list | tuple):
        for item in (nest[key] for key in sorted(nest)) if isinstance(nest, Mapping) else nest:
            yield from leaves(item)
    elif nest is not None:
        yield nest


def mapped(nest: Any, convert: Callable[[Any], Any]) -> Any:
    """Return a nest of the same form, with each of its `leaves` converted in their order."""
    if isinstance(nest, Mapping):
        converted = {key: mapped(nest[key], convert) for key in sorted(nest)}
        return {key: converted[key] for key in nest}
    if isinstance(nest, list | tuple):
        collect: Any = getattr(type(nest), "_make", list if isinstance(nest, list) else tuple)
        return collect([mapped(item, convert) for item in nest])
    return None if nest is None else convert(nest)


def outline(nest: Any) -> Any:
    """Return what two nests must share to stand for each other; a list and a tuple do."""
    if isinstance(nest, Mapping):
        return {key: outline(item) for key, item in nest.items()}
    return [outline(item) for item in nest] if isinstance(nest, list | tuple) else None if nest is None else "tensor"
