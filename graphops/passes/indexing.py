"""Indexing with a number that only a run will tell, as in `x[:, t]`.

A slice's bounds are sizes, so a loop that changes them runs its size program at each step. A gather's index is not, and
the products of a gathered step can be hoisted.
"""

from typing import cast

import numpy as np

from graphops.internal_ops.computation import Computation, Replacement
from ops_registry import Operation, Tensor, ops
from ops_registry.core import NotKnown, dtypes


def gather_at_indices(computation: Computation) -> bool:
    """Replace slices at unknown indices with gathers, and return whether there were any."""
    return computation.rewrite(_as_gather)


def _as_gather(op: Operation) -> Replacement:
    """Replace a slice whose unknown bounds decide no size: take their axes whole, and gather along them."""
    is_plain = (
        type(op) is ops.StridedSlice and not op.input.dtype.hasobject and dtypes.is_in(op.begin.dtype, dtypes.INDICES)
    )
    return _gather_elements(cast(ops.StridedSlice, op)) if is_plain else None


def _gather_elements(op: ops.StridedSlice) -> Replacement:
    if not (indices := _unknown_indices(op)):
        return None
    bits = sum(1 << entry for entry in indices)
    masks = op.masks()
    masks["begin_mask"] |= bits
    masks["end_mask"] |= bits
    masks["shrink_axis_mask"] &= ~bits
    begin, end = (np.array([bound or 0 for bound in t.spec.sizes], t.dtype) for t in (op.begin, op.end))
    part = ops.StridedSlice(op.input, begin, end, op.strides, **masks).output
    for entry, index in indices.items():
        if op.ellipsis_mask % (1 << entry):  # After an ellipsis, axes are counted from the end.
            axis = -sum(later in indices or not _is_index(op, later) for later in range(entry, len(begin)))
        else:
            axis = sum(not _is_index(op, earlier) for earlier in range(entry))
        size = ops.Shape(part, out_type=index.dtype).output[axis]
        part = ops.GatherV2(part, ops.SelectV2(index < 0, index + size, index), axis).output
    return part


def index_as_given(index: Tensor) -> Tensor:
    """Look through the nodes that count a negative index from the end, and that widen one."""
    if type(choice := index.op) is ops.SelectV2 and type(test := choice.condition.op) is ops.Less:
        index = choice.e if test.x is choice.e else index
    return index.op.x if type(index.op) is ops.Cast else index


def _unknown_indices(op: ops.StridedSlice) -> dict[int, Tensor]:
    """Return them by their entry in the bounds, or none if anything else that matters is unknown."""
    if type(packed := op.begin.op) is not ops.Pack:
        return {}
    try:
        entries = list(
            zip(packed.values, op.begin.spec.sizes, op.end.spec.sizes, op.strides.spec.integers, strict=True)
        )
    except (NotKnown, ValueError):
        return {}
    indices = {}
    for entry, (index, begin, end, stride) in enumerate(entries):
        if begin is None and _is_index(op, entry) and stride == 1 and index.shape == ():
            indices[entry] = index
        elif begin is None or (end is None and not _is_index(op, entry)):
            return {}
    return indices


def _is_index(op: ops.StridedSlice, entry: int) -> bool:
    return bool((op.shrink_axis_mask & ~op.ellipsis_mask & ~op.new_axis_mask) >> entry & 1)
