"""Layout conversion: convolutions and pools take their channels last, as their kernels do.

Each gets a transposition on either side. The later one sinks through the ops that follow, until it cancels against the
next layer's.
"""

from collections.abc import Sequence

import numpy as np

from graphops.internal_ops.computation import Replacement
from graphops.passes.simplify.context import Context
from graphops.passes.simplify.transposes import CHANNELS_FIRST, order_of, source_of, transposed
from graphops.passes.simplify.views import joined_axis
from ops_registry import Tensor, ops
from ops_registry.math.reductions import Reduction
from ops_registry.nn.windows import Windowed

_BY_AXIS = "strides", "dilations", "ksize", "explicit_paddings"


def move_channels_last(op: Windowed, context: Context) -> Replacement:
    images, order = op.input_tensors[0], op.channels_last
    if op.channels_back not in CHANNELS_FIRST or images.shape is None:
        return None
    context.keep_checking(op)
    lists = {name: np.reshape(op.attrs[name], (op.rank, -1))[list(order)] for name in _BY_AXIS if op.attrs.get(name)}
    attrs = op.attrs | {name: tuple(entries.ravel().tolist()) for name, entries in lists.items()}
    attrs["data_format"] = "".join(op.axes[axis] for axis in order)
    earlier = order_of(images)
    pixels = source_of(images) if earlier == op.channels_back else ops.Transpose(images, order).y
    moved = op.copy(op.graph, op.graph.unique_name(op.type), [pixels, *op.input_tensors[1:]], (), attrs)
    return ops.Transpose(moved, op.channels_back)


def sink_through_padding(op: ops.PadV2, context: Context) -> Replacement:
    if not (order := _channels_first([op.input])) or not op.paddings.spec.has_value:
        return None
    context.keep_checking(op)
    widths = op.paddings.spec.array[np.argsort(order)]
    return ops.Transpose(ops.PadV2(source_of(op.input), widths, op.constant_values), order)


def raise_through_padding(op: ops.Transpose, context: Context) -> Replacement:
    """A network's first padding must stay next to its layer, which absorbs it."""
    order, padding = order_of(op.y), op.x.op
    if not order or tuple(np.argsort(order)) not in CHANNELS_FIRST or type(padding) is not ops.PadV2:
        return None
    if not context.is_private(op.x) or not padding.paddings.spec.has_value or padding.input.shape is None:
        return None
    context.keep_checking(padding)
    widths = padding.paddings.spec.array[list(order)]
    return ops.PadV2(ops.Transpose(padding.input, order), widths, padding.constant_values)


def sink_through_concatenation(op: ops.ConcatV2, context: Context) -> Replacement:
    if not (order := _channels_first(op.values)) or (axis := joined_axis(op.output)) is None:
        return None
    context.keep_checking(op)
    return ops.Transpose(ops.ConcatV2(list(map(source_of, op.values)), order[axis]), order)


def sink_through_reduction(op: Reduction, context: Context) -> Replacement:
    if not (order := _channels_first([op.input])) or not op.axis.spec.has_value:
        return None
    axes = [order[axis] for axis in op.axis.spec.integers]
    reduced = type(op)(source_of(op.input), np.array(axes, np.int32), keep_dims=op.keep_dims).output
    kept = [axis for axis in order if op.keep_dims or axis not in axes]
    return transposed(reduced, [sorted(kept).index(axis) for axis in kept])


def _channels_first(tensors: Sequence[Tensor]) -> tuple[int, ...] | None:
    """Return the order by which all of some tensors had their channels moved to the front, if they did."""
    first, *others = map(order_of, tensors)
    return first if first in CHANNELS_FIRST and all(order == first for order in others) else None
