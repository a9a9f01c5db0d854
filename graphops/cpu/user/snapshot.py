"""A private copy of a function and of the helpers that it calls, as they are now.

Numba freezes a function's globals when it first compiles it, so a helper that is edited later, as in
a notebook, would go unnoticed. A snapshot compiles afresh, and knows when it is out of date.
"""

from collections.abc import Callable, Hashable, Iterator
from functools import partial
from types import CellType, CodeType, FunctionType, ModuleType
from typing import Any

import numba
from numba.extending import is_jitted

_KEPT_OPTIONS = ("fastmath", "error_model", "boundscheck")


class Snapshot:
    """`function` is the jitted copy. With `check_bounds`, it and its helpers check every index."""

    def __init__(self, original: Callable[..., Any], check_bounds: bool) -> None:
        self.original = original
        self.adapters: dict[Hashable, Any] = {}  # native entries into `function`, by the types of its arguments
        self._forced = {"boundscheck": True} if check_bounds else {}
        self._copies: dict[object, Any] = {}
        self._seen: list[tuple[Callable[[], object], object]] = []
        self.function = self._copy(original)

    def is_current(self) -> bool:
        """Return whether every name that the functions use still means the same object."""
        return all(look() is value for look, value in self._seen)

    def _watched(self, look: Callable[[], Any]) -> Any:
        self._seen.append((look, value := look()))
        return value

    def _copy(self, original: Any) -> Any:
        if original in self._copies:
            return self._copies[original]
        source = getattr(original, "py_func", original)
        code = self._watched(lambda: source.__code__)  # IPython's autoreload swaps it in place.
        namespace, cells = dict(source.__globals__), tuple(CellType() for _ in source.__closure__ or ())
        options = {
            name: value for name, value in getattr(original, "targetoptions", {}).items() if name in _KEPT_OPTIONS
        }
        function = FunctionType(code, namespace, source.__name__, source.__defaults__, cells)
        self._copies[original] = numba.njit(function, **options | self._forced)

        names = set(_names_in(code))
        namespace |= self._members(source.__globals__, names, ())
        for cell, given in zip(cells, source.__closure__ or (), strict=True):
            cell.cell_contents = self._converted(self._watched(partial(getattr, given, "cell_contents")), names, ())
        return self._copies[original]

    def _members(self, namespace: dict[str, Any], names: set[str], within: tuple[ModuleType, ...]) -> dict[str, Any]:
        values = {name: self._watched(partial(namespace.get, name)) for name in names & namespace.keys()}
        return {name: self._converted(value, names, within) for name, value in values.items()}

    def _converted(self, value: Any, names: set[str], within: tuple[ModuleType, ...]) -> Any:
        """Copy a jitted helper, and a module through which one is reached."""
        if is_jitted(value):
            return self._copy(value)
        if not isinstance(value, ModuleType) or value in within:
            return value
        members = self._members(vars(value), names, (*within, value))
        if all(member is vars(value)[name] for name, member in members.items()):
            return value
        module = ModuleType(value.__name__)
        vars(module).update(vars(value) | members)
        return module


def _names_in(code: CodeType) -> Iterator[str]:
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _names_in(constant)
