"""Deriving inputs of other sizes from a sample, so that its tapes are traced on some sizes and run on others."""

from collections.abc import Iterator, Mapping
from copy import copy

import numpy as np

from graphops.testing.trial import OpArguments
from ops_registry.core import Array

_MOST_EMPTIED = 4  # sizes
_MOST_DOUBLED = 20_000  # elements
_LARGEST_SIZE = 1000  # A larger element of a static input is not taken for a size.


def other_sizes(call: OpArguments) -> Iterator[OpArguments]:
    """Yield a call with all sizes doubled, then with one grown, one shrunk and one 1, and then with each 0.

    Equal sizes change together, so that the shapes are likely to agree still. Where a static input, such as a shape or
    the paddings, holds such a number, the call comes again with that changed too, unless only to empty an axis.
    """
    axes = {size for port, array in call.inputs if not port.static for size in array.shape if size}
    numbers = {n for port, array in call.inputs if _holds_sizes(port.static, array) for n in array.ravel().tolist()}
    numbers = {number for number in numbers if 1 < number <= _LARGEST_SIZE}
    changes = [{size: 2 * size for size in axes | numbers if size > 1}]
    if any(array.size << sum(size > 1 for size in array.shape) > _MOST_DOUBLED for _, array in call.inputs):
        changes = []
    sizes = sorted(axes or numbers)
    changes += [{size: size + 1} for size in sizes[-1:]] + [{size: size - 1} for size in sizes[-2:][:1] if size > 2]
    changes += [{size: 1} for size in sizes if size > 1][:1] + [{size: 0} for size in sizes[:_MOST_EMPTIED]]
    for change in changes:
        if not axes.isdisjoint(change):
            yield _changed(call, change, {})
        if not numbers.isdisjoint(change) and (0 not in change.values() or not axes):
            yield _changed(call, change, change)


def _holds_sizes(is_static: bool, array: Array) -> bool:
    return is_static and array.dtype.kind == "i" and array.itemsize >= 4


def _changed(call: OpArguments, axes: Mapping[int, int], numbers: Mapping[int, int]) -> OpArguments:
    def changed(is_static: bool, array: Array) -> Array:
        if _holds_sizes(is_static, array):
            return np.array([numbers.get(n, n) for n in array.ravel().tolist()], array.dtype).reshape(array.shape)
        return array if is_static else _stretched(array, axes)

    variant = copy(call)
    variant.inputs = [(port, changed(port.static, array)) for port, array in call.inputs]
    return variant


def _stretched(array: Array, sizes: Mapping[int, int]) -> Array:
    """Repeat or drop elements evenly, which keeps their range and their order.

    >>> _stretched(np.array([[1, 2], [3, 4], [5, 6]]), {2: 3, 3: 2}).tolist()
    [[1, 1, 2], [3, 3, 4]]
    """
    for axis, size in enumerate(array.shape):
        if size in sizes:
            array = array.take(np.arange(sizes[size]) * size // max(sizes[size], 1), axis)
    return array
