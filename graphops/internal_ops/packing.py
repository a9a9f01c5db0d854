"""The shapes of weights that are packed into panels for a GEMM micro-kernel."""

from collections.abc import Sequence
from math import prod

import numpy as np

from ops_registry import Tensor, constant, ops
from ops_registry.core import Array, Dims, Spec, shapes
from ops_registry.core.limits.memory import is_addressable
from ops_registry.core.sizes import less, memoized, select

# What a tile costs beyond its steps, in steps
TILE_COST = 6
_RUN_COST = 1
_FOLD_COST = 2  # for each halving of the columns
_STEPS_PER_EXTRA = 20  # So many grouped steps cost as much as one more.


@memoized
def panel_dims(runs: int, length: shapes.Size, columns: shapes.Size, width: int, grouped: bool) -> Dims:
    """Return the shape `[panels, steps, columns of a panel, group]` in which a matrix is multiplied fastest.

    >>> panel_dims(1, 100, 32, 16, True), panel_dims(1, 100, 24, 16, True), panel_dims(1, 100, 1, 16, True)
    ((2, 100, 16, 1), (3, 50, 8, 2), (1, 7, 1, 16))
    """
    if length is None or columns is None:
        return (None,) * 4

    def dims(group: int) -> tuple[int, int, int, int]:
        return -(-columns // (width // group)), runs * -(-length // group), width // group, group

    def cost(folds: int) -> int:
        panels, steps, _, _ = dims(1 << folds)
        overhead = runs * _RUN_COST + folds * _FOLD_COST + TILE_COST
        return panels * (steps * (_STEPS_PER_EXTRA + bool(folds)) + overhead * _STEPS_PER_EXTRA)

    best, least = 1, cost(0)  # The choice is arithmetic, so that one trace serves all sizes.
    for folds in range(1, width.bit_length() if grouped else 1):
        is_better = less(cost(folds), least) * less((1 << folds) - 1, length)
        best, least = select(is_better, 1 << folds, best), select(is_better, cost(folds), least)
    return dims(best)


def tile_cost(runs: int, dims: Dims) -> float:
    """Return what a row of a product costs, in steps, given its panels' shape."""
    panels, steps, _, group = (size or 0 for size in dims)
    return panels * (steps + runs * _RUN_COST + (group.bit_length() - 1) * _FOLD_COST + TILE_COST)


def unpacked(shape: Sequence[int], transposed: bool, panels: Array) -> Array:
    """Return the matrix or the filter that was packed, without groups, into some panels."""
    rows = panels.reshape(panels.shape[-4:-1]).swapaxes(0, 1).reshape(panels.shape[-3], -1)
    return np.ascontiguousarray(rows[:, : shape[-2]].T if transposed else rows[:, : shape[-1]])


def outline_of(weights: Tensor, is_read: bool = False) -> Tensor:
    """Return what tells a node the shape of weights that it reads from panels. It has one more axis, in front.

    If the shape is known it is empty, so that the weights themselves need not be kept.
    """
    if is_read or weights.spec.size is None or not is_addressable(weights.spec):
        return ops.ExpandDims(weights, 0).output
    return constant(np.empty((0, *weights.spec.concrete_shape), weights.dtype))


def outlined(outline: Spec) -> Spec:
    return Spec(outline.dtype, outline.shape and outline.shape[1:])


def filter_panels_dims(filter: Sequence[int], groups: int, dilation: int, width: int) -> Dims:
    *lengths, depth, outputs = filter
    taps = taps_in_a_run(filter, groups, dilation)
    return (groups, *panel_dims(prod(lengths) // max(1, taps), taps * depth, outputs // groups, width, True))


def taps_in_a_run(filter: Sequence[int], groups: int, dilation: int) -> int:
    """Return how many taps lie on contiguous elements of an image."""
    return filter[-3] if groups == dilation == 1 else 1
