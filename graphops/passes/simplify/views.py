"""Removing reshapes, slices and paddings that change nothing, and merging chains of reshapes or concatenations."""

from typing import Any

from graphops.internal_ops.computation import Replacement
from graphops.internal_ops.shape_check import Check
from graphops.passes.simplify.context import Context
from graphops.passes.simplify.sizes import dims_of, elements_of
from ops_registry import Operation, Tensor, ops
from ops_registry.array.shaping import Reshaping

WHOLE_AXIS = slice(None), slice(None, None, 1), slice(0, None, 1)
_MAX_JOINED = 64  # A longer chain would take quadratic time to flatten.


def drop_idle_reshape(op: ops.Reshape, context: Context) -> Replacement:
    x = op.tensor
    if not x.shape or op.shape.shape != (len(x.shape),):
        return None
    return x if elements_of(op.shape) == dims_of(x) else None


def join_reshapes(op: Reshaping, context: Context) -> Replacement:
    """Merge two reshapes, but only where all sizes are known, since a run could yet refuse one that is not."""
    x, result = op.input_tensors[0], op.as_tensor()
    source = x.op.input_tensors[0] if isinstance(x.op, Reshaping) and x.op.built_in else x
    if not (source.spec.size and x.spec.size and result.spec.size):
        return None
    if source.shape == result.shape:
        return source
    return None if source is x or not result.shape else ops.Reshape(source, result.shape)


def drop_whole_slice(op: ops.StridedSlice, context: Context) -> Replacement:
    key = constant_key(op)
    return op.input if key is not None and all(entry in WHOLE_AXIS for entry in key) else None


def constant_key(op: ops.StridedSlice) -> list[Any] | None:
    """Return a slice's NumPy index, if its bounds and the rank of its input are known."""
    bounds = [tensor.spec for tensor in (op.begin, op.end, op.strides)]
    if op.input.shape is None or not all(spec.has_value and spec.rank == 1 for spec in bounds):
        return None
    return op.key(len(op.input.shape), *(spec.integers for spec in bounds))


def drop_empty_border(op: ops.PadV2, context: Context) -> Replacement:
    is_checked = op.input.shape is not None and op.constant_values.shape is not None
    return op.input if is_checked and op.paddings.spec.has_value and not op.paddings.spec.array.any() else None


def flatten_concatenations(op: ops.ConcatV2, context: Context) -> Replacement:
    """Merge nested concatenations along one axis, whose inner operands would otherwise be copied twice."""
    axis = joined_axis(op.output)
    inner = [value.op for value in op.values if joined_axis(value) == axis and context.is_private(value)]
    if axis is None or not inner or len(op.values) + sum(len(part.input_tensors) for part in inner) > _MAX_JOINED:
        return None
    parts = [part for value in op.values for part in (value.op.input_tensors[:-1] if value.op in inner else [value])]
    flat = ops.ConcatV2(parts, axis)
    flat.origin = op.origin.absorbing(*(part.origin for part in inner))
    return flat


def joined_axis(tensor: Tensor) -> int | None:
    """Return the axis along which a concatenation made this tensor, if one did and it is known."""
    op = tensor.op
    if type(op) is not ops.ConcatV2 or not op.axis.spec.has_value or not tensor.shape:
        return None
    return op.axis.spec.integer("axis") % len(tensor.shape)


def drop_settled_check(op: Check, context: Context) -> Replacement:
    """Drop the Check of a BiasAdd whose rank and channels are known, since its shape rule looks at nothing else."""
    checked: Operation = op.checked
    if type(checked) is not ops.BiasAdd:
        return None
    value, bias = op.checked_specs([tensor.spec for tensor in op.input_tensors])
    channels = value.shape and value.shape[1 if checked.data_format == "NCHW" else -1]
    return [] if channels and bias.shape == (channels,) else None
