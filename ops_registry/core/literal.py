"""The value of a constant, which a file's reader decodes only when it is needed."""

from collections.abc import Callable
from functools import cached_property, partial
from typing import Any

import numpy as np

from ops_registry.core import shapes
from ops_registry.core.arrays import as_array
from ops_registry.core.dtypes import Array, DType, DTypeLike, name_of


class Literal:
    """An immutable array. `np.asarray` accepts it."""

    def __init__(self, dtype: DType, shape: tuple[int, ...], load: Callable[[], Array]) -> None:
        self.dtype, self.shape, self._load = dtype, shape, load

    @classmethod
    def of(cls, array: Array) -> "Literal":
        """Wrap an array that nobody else will write to."""
        return cls(array.dtype, array.shape, array.view)

    @classmethod
    def holding(cls, array: Array) -> "Literal":
        """Wrap an array so that `array` is that very object, which becomes read-only."""
        return cls(array.dtype, array.shape, partial(np.asarray, array))

    @cached_property
    def array(self) -> Array:
        array = self._load()
        array.flags.writeable = False
        return array

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> Array:
        return np.array(self.array, dtype, copy=copy)

    def __reduce__(self) -> tuple[Any, ...]:
        return Literal, (self.dtype, self.shape, self._load)

    def __repr__(self) -> str:
        return f"<Literal {name_of(self.dtype)}{shapes.show(self.shape)}>"


def as_literal(value: object, dtype: DType | None = None) -> Literal:
    """Return a snapshot of `value`, so that changing the array later does not change the graph."""
    if isinstance(value, Literal) and (dtype is None or dtype == value.dtype):
        return value
    return Literal.of(as_array(value, dtype).copy())
