"""Snapshots of a user's kernel: private copies of the function and of the helpers that it calls.

Numba freezes a function's globals when it first compiles it, so a helper that is edited later, as in a notebook, would
go unnoticed. A snapshot compiles afresh, and knows when it is out of date.
"""

import operator
from collections.abc import Callable, Hashable, Iterator
from functools import partial
from types import CellType, CodeType, FunctionType, ModuleType
from typing import Any

import numpy as np

from graphops.cpu.compiler.numba_adapter.dispatchers import decorated_like, is_numba_function, options_of, source_of

_FROZEN_BYTES = 10**6  # Numba copies a global array up to this size into the code, and reads a larger one in place.


class FunctionSnapshot:
    """`function` is the jitted copy. With `check_bounds`, it and its helpers check every index."""

    def __init__(self, original: Callable[..., Any], check_bounds: bool) -> None:
        self.original = original
        self.cfuncs: dict[Hashable, Any] = {}  # native entries into `function`, by the types of its arguments
        self._forced = {"boundscheck": True} if check_bounds else {}
        self._copies: dict[object, Any] = {}
        self._seen: list[tuple[Callable[[], object], object]] = []
        self._frozen: list[tuple[np.ndarray[Any, Any], bytes]] = []
        self.function = self._copy(original)

    def is_current(self) -> bool:
        """Return whether every name that the functions use still means the same object, and no array was refilled."""
        are_same = all(look() is value for look, value in self._seen)
        return are_same and all(array.tobytes() == contents for array, contents in self._frozen)

    def is_forced_check(self, error: Exception) -> bool:
        """Return whether `error` is from a bounds check that the original would not have made."""
        unasked = bool(self._forced) and not options_of(self.original).get("boundscheck")
        return unasked and isinstance(error, IndexError) and str(error) == "index is out of bounds"

    def _watched(self, look: Callable[[], Any]) -> Any:
        self._seen.append((look, value := look()))
        return value

    def _copy(self, original: Any) -> Any:
        if original in self._copies:
            return self._copies[original]
        source = source_of(original)
        code = self._watched(lambda: source.__code__)  # IPython's autoreload swaps it in place.
        namespace, cells = dict(source.__globals__), tuple(CellType() for _ in source.__closure__ or ())
        function = FunctionType(code, namespace, source.__name__, source.__defaults__, cells)
        self._copies[original] = decorated_like(original, function, **self._forced)

        names = set(_names_in(code))
        namespace |= self._globals_used(source.__globals__, names, ())
        for cell, given in zip(cells, source.__closure__ or (), strict=True):
            cell.cell_contents = self._converted(self._watched(partial(getattr, given, "cell_contents")), names, ())
        return self._copies[original]

    def _globals_used(
        self, namespace: dict[str, Any], names: set[str], within: tuple[ModuleType, ...]
    ) -> dict[str, Any]:
        values = {name: self._watched(partial(namespace.get, name)) for name in names & namespace.keys()}
        return {name: self._converted(value, names, within) for name, value in values.items()}

    def _converted(self, value: Any, names: set[str], within: tuple[ModuleType, ...]) -> Any:
        """Copy a helper, and a tuple or a module through which one is reached."""
        if is_numba_function(value):
            return self._copy(value)
        if isinstance(value, np.ndarray) and (value.nbytes <= _FROZEN_BYTES or not value.flags.forc):
            self._frozen.append((value, value.tobytes()))
        if type(value) is tuple:
            items = tuple(self._converted(item, names, within) for item in value)
            return value if all(map(operator.is_, items, value)) else items
        if not isinstance(value, ModuleType) or value in within:
            return value
        used = self._globals_used(vars(value), names, (*within, value))
        if all(item is vars(value)[name] for name, item in used.items()):
            return value
        module = ModuleType(value.__name__)
        vars(module).update(vars(value) | used)
        return module


def _names_in(code: CodeType) -> Iterator[str]:
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _names_in(constant)
