"""Python loops that a run's `timeout` can stop. Without a time limit they are the plain loops, at the same speed."""

from collections.abc import Callable, Iterable, Iterator
from itertools import chain, islice
from typing import Any, TypeVar

import numpy as np

from ops_registry.core import Array, dtypes
from ops_registry.core.limits.deadline import check_deadline, seconds_left

_Item = TypeVar("_Item")

ELEMENTS = 1024
"""The interval between checks in a loop over single elements, whose steps cost no more than reading the clock."""


def interruptible(items: Iterable[_Item], every: int = 1) -> Iterable[_Item]:
    """Return `items` for one lazy iteration, which checks the deadline before the first of `every` so many."""
    return items if seconds_left() is None else chain.from_iterable(_checked_batches(iter(items), every))


def _checked_batches(items: Iterator[_Item], size: int) -> Iterator[Iterable[_Item]]:
    for first in items:
        check_deadline()
        yield (first,)
        yield islice(items, size - 1)


def map_elements(function: Callable[[Any], object], array: Array, dtype: dtypes.DTypeLike | None = None) -> Array:
    """Apply a Python function to each element, as `np.vectorize` does. By default the result has the array's dtype.

    >>> map_elements(len, np.array([[b"ab", b""]], object), "int32").tolist()
    [[2, 0]]
    """
    results = map(function, interruptible(array.ravel().tolist(), ELEMENTS))
    return np.fromiter(results, array.dtype if dtype is None else dtype, array.size).reshape(array.shape)
