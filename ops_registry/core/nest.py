"""Nested structures (pytrees, as in `tf.nest`): lists, tuples, dicts and records, with anything at the leaves."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import replace
from typing import Any, ClassVar, Self

from ops_registry.core.errors import InvalidArgumentError


class Record:
    """The base of a dataclass that is a nested structure, like a named tuple, and so is fed and fetched whole.

    The fields named in `settings` are static metadata and not leaves: two records must agree in them.
    """

    __dataclass_fields__: ClassVar[dict[str, Any]]
    __match_args__: ClassVar[tuple[str, ...]]
    settings: ClassVar[tuple[str, ...]] = ()

    def members(self) -> dict[str, Any]:
        """Return the fields that hold values, by name, which leaves out the settings."""
        return {name: getattr(self, name) for name in self.__match_args__ if name not in self.settings}

    def with_members(self, members: Mapping[str, Any]) -> Self:
        """Return a copy with the fields in `members` replaced."""
        return replace(self, **members)

    def form(self) -> str:
        """Describe the type and the settings, which a record must share with this one to be fed in its place."""
        settings = ", ".join(f"{name}={getattr(self, name)}" for name in self.settings)
        return f"{type(self).__name__}({settings})" if settings else type(self).__name__


NESTS = (Mapping, list, tuple, Record)


def leaves(nest: Any) -> Iterator[Any]:
    """Flatten a structure: yield its leaves in order. A dict's items go by sorted key."""
    if isinstance(nest, Mapping | list | tuple):
        for item in (nest[key] for key in sorted(nest)) if isinstance(nest, Mapping) else nest:
            yield from leaves(item)
    elif isinstance(nest, Record):
        yield from leaves(list(nest.members().values()))
    elif nest is not None:
        yield nest


def mapped(nest: Any, convert: Callable[[Any], Any]) -> Any:
    """Return a structure of the same form, with each of its `leaves` converted in their order."""
    if isinstance(nest, Mapping):
        converted = {key: mapped(nest[key], convert) for key in sorted(nest)}
        return {key: converted[key] for key in nest}
    if isinstance(nest, list | tuple):
        collect: Any = getattr(type(nest), "_make", list if isinstance(nest, list) else tuple)
        return collect([mapped(item, convert) for item in nest])
    if isinstance(nest, Record):
        return nest.with_members({name: mapped(item, convert) for name, item in nest.members().items()})
    return None if nest is None else convert(nest)


def outline(nest: Any) -> Any:
    """Return a structure without its leaves (its treedef), for comparing. A list and a tuple count as alike."""
    if isinstance(nest, Mapping):
        return {key: outline(item) for key, item in nest.items()}
    if isinstance(nest, Record):
        return {nest.form(): outline(nest.members())}
    return [outline(item) for item in nest] if isinstance(nest, list | tuple) else None if nest is None else "tensor"


def at_leaves(nest: Any, given: Any) -> Iterator[Any]:
    """Yield what `given` holds in the place of each of the `leaves` of `nest`, even where that is a list."""
    if not isinstance(nest, NESTS):
        if nest is not None:
            yield given
        return
    pairs: Iterable[tuple[Any, Any]]
    if isinstance(nest, Record) and isinstance(given, Record) and nest.form() == given.form():
        pairs = zip(nest.members().values(), given.members().values(), strict=True)
    elif isinstance(nest, Mapping) and isinstance(given, Mapping) and nest.keys() == given.keys():
        pairs = ((nest[key], given[key]) for key in sorted(nest))
    elif isinstance(nest, list | tuple) and isinstance(given, list | tuple) and len(nest) == len(given):
        pairs = zip(nest, given, strict=True)
    else:
        found = outline(given) if isinstance(given, NESTS) else type(given).__name__
        raise InvalidArgumentError(f"expected a value of the form {outline(nest)}, but got {found}")
    for pair in pairs:
        yield from at_leaves(*pair)
