"""Slice hoisting: a slice moves before the concatenation that it reads, so that less is copied.

At each step, Transformers' `generate` appends a token to its key/value cache, cuts the two apart again, and writes the
token into the cache. With these rules the update reads the cache itself, and so can be made in place.
"""

from collections.abc import Sequence
from itertools import accumulate, takewhile
from typing import Any

from graphops.internal_ops.computation import Replacement
from graphops.internal_ops.shaping import ConcatPrefix
from graphops.passes.simplify.context import Context
from graphops.passes.simplify.views import WHOLE_AXIS, constant_key, joined_axis
from ops_registry import Tensor, ops
from ops_registry.core import dtypes


def slice_concatenation(op: ops.StridedSlice, context: Context) -> Replacement:
    """A slice that is one operand of a concatenation is that operand, also through a stack of concatenations."""
    if (cut := _only_cut(op)) is None:
        return None
    (axis, span), source = cut, op.input.op
    if type(source) is not ops.Pack:
        if (operand := _operand_at(op.input, axis, span)) is not None:
            context.keep_checking(source)
        return operand
    stacked = source.axis % op.input.spec.rank
    operands = [_operand_at(value, axis - (axis > stacked), span) for value in source.values]
    if axis == stacked or any(operand is None for operand in operands):
        return None
    for checked in (*(value.op for value in source.values), source):
        context.keep_checking(checked)
    return ops.Pack([operand for operand in operands if operand is not None], axis=stacked)


def update_concatenation_prefix(op: ops.XlaDynamicUpdateSlice, context: Context) -> Replacement:
    """Leave it to binding to see that the tensor to update is a concatenation's first operand, if sizes are unknown."""
    sliced = op.input.op
    if type(sliced) is not ops.StridedSlice or (cut := _only_cut(sliced)) is None:
        return None
    axis, span = cut
    if span.start or span.stop is None or joined_axis(sliced.input) != axis:
        return None
    prefix = ConcatPrefix(sliced.input, sliced.input.op.input_tensors[0], axis=axis, stop=span.stop)
    return ops.XlaDynamicUpdateSlice(prefix, op.update, op.indices)


def restack(op: ops.Pack, context: Context) -> Replacement:
    """Stacking all that an Unpack gave restores its input, and stacking one tensor only reshapes it."""
    source = op.values[0].op
    if type(source) is ops.Unpack and tuple(op.values) == source.output_tensors and op.output.shape:
        rank = len(op.output.shape)
        if source.value.shape is not None and source.axis % rank == op.axis % rank:
            context.keep_checking(source)
            return source.value
    is_data = not dtypes.is_in(op.output.dtype, dtypes.INDICES)
    return ops.ExpandDims(op.values[0], op.axis) if len(op.values) == 1 and is_data else None


def _only_cut(op: ops.StridedSlice) -> tuple[int, slice] | None:
    """Return the axis and the span of a slice that takes adjacent elements of one axis, and all of the others."""
    cuts: list[tuple[int, Any]] = [
        (a, entry) for a, entry in enumerate(constant_key(op) or ()) if entry not in WHOLE_AXIS
    ]
    return cuts[0] if len(cuts) == 1 and isinstance(cuts[0][1], slice) and cuts[0][1].step == 1 else None


def _operand_at(joined: Tensor, axis: int, span: slice) -> Tensor | None:
    """Return the operand of a concatenation that is sure to fill `span` of an axis."""
    operands = joined.op.input_tensors[:-1]
    if joined_axis(joined) != axis or any(len(operand.shape or ()) != joined.spec.rank for operand in operands):
        return None
    lengths = [operand.spec.dims[axis] for operand in operands]
    seams = dict(_offsets(lengths))  # from a bound to the number of operands before it
    seams |= {-offset: len(operands) - count for offset, count in _offsets(lengths[::-1]) if offset}
    first, last = seams.get(span.start or 0), len(operands) if span.stop is None else seams.get(span.stop)
    return operands[first] if first is not None and last == first + 1 else None


def _offsets(lengths: Sequence[int | None]) -> list[tuple[int, int]]:
    """Return the sum of each run of known lengths from the first, with the number of its terms."""
    known = [length or 0 for length in takewhile(lambda length: length is not None, lengths)]
    return [(offset, count) for count, offset in enumerate(accumulate(known, initial=0))]
