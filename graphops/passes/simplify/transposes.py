"""Transpose sinking: transposes move toward the outputs, until they cancel or a product absorbs them."""

import numpy as np

from graphops.internal_ops.computation import Replacement
from graphops.internal_ops.shape_check import Check
from graphops.passes.expand import values_read
from graphops.passes.simplify.context import Context
from ops_registry import Operation, Tensor, ops
from ops_registry.core import Operand, dtypes
from ops_registry.linalg.matmul import MatrixProduct

CHANNELS_FIRST = (0, 3, 1, 2), (0, 4, 1, 2, 3)
"""The orders that move the channels of images to the front."""


def order_of(tensor: Tensor) -> tuple[int, ...] | None:
    """Return the axes that a Transpose gave this tensor, if it is sure to accept its input."""
    op = tensor.op
    if type(op) is not ops.Transpose or not op.perm.spec.has_value or op.x.shape is None:
        return None
    return tuple(axis % len(op.x.shape) for axis in op.perm.spec.integers)


def source_of(transposed: Tensor) -> Tensor:
    return transposed.op.input_tensors[0]


def compose_transposes(op: ops.Transpose, context: Context) -> Replacement:
    order, earlier = order_of(op.y), order_of(op.x)
    if order is None:
        return None
    if earlier:
        return transposed(source_of(op.x), [earlier[axis] for axis in order])
    return op.x if list(order) == sorted(order) else None


def sink_transposes(op: Operation, context: Context) -> Replacement:
    """`f(transpose(x))` is `transpose(f(x))` for an elementwise op whose varying inputs are all transposed alike.

    Where others read such an input too, that takes one more transposition, unless it sinks through them as well. It
    does in a channels-first network.
    """
    changing = dict.fromkeys(tensor for tensor in op.input_tensors if not context.is_invariant(tensor))
    if not changing or not (order := order_of(first := next(iter(changing)))):
        return None
    result = op.as_tensor()
    if len(result.shape or ()) != len(order) or result.dtype.itemsize > first.dtype.itemsize:
        return None
    if not all(order_of(t) == order and (order in CHANNELS_FIRST or context.is_private(t)) for t in changing):
        return None
    if any(t.spec.size is None for t in op.input_tensors if t not in changing):
        return None
    inputs = [source_of(t) if t in changing else _untransposed(t, order) for t in op.input_tensors]
    early = op.copy(op.graph, op.graph.unique_name(op.type), inputs, ())
    late = ops.Transpose(early, order)
    late.origin = first.op.origin
    return late


def check_untransposed(op: Check, context: Context) -> None:
    """A Transpose that only a Check reads would still count as a reader of its input, and so block fusion."""
    read = set(values_read(op))
    for position, tensor in enumerate(op.input_tensors if op.checked.built_in else ()):
        if tensor not in read and (order := order_of(tensor)):
            op.take_untransposed(position, source_of(tensor), order)


def transpose_in_product(op: MatrixProduct, context: Context) -> Replacement:
    swaps = [_swaps_last_axes(factor) for factor in op.input_tensors]
    if not any(swaps) or not dtypes.is_in(op.input_tensors[0].dtype, dtypes.REALS):
        return None
    names = ("transpose_a", "transpose_b") if isinstance(op, ops.MatMul) else ("adj_x", "adj_y")
    flags = {name: op.attrs[name] != swap for name, swap in zip(names, swaps, strict=True)}
    factors = [source_of(factor) if swap else factor for factor, swap in zip(op.input_tensors, swaps, strict=True)]
    return op.copy(op.graph, op.graph.unique_name(op.type), factors, (), op.attrs | flags)


def _swaps_last_axes(tensor: Tensor) -> bool:
    order = order_of(tensor) or ()
    return order == (*range(len(order) - 2), len(order) - 1, len(order) - 2)


def transposed(x: Tensor, order: list[int]) -> Operand:
    return x if order == sorted(order) else ops.Transpose(x, order)


def _untransposed(values: Tensor, order: tuple[int, ...]) -> Tensor:
    """Return what broadcasts before a transposition as `values` do after it."""
    if not values.shape:
        return values
    ranked = ops.Reshape(values, [*[1] * (len(order) - len(values.shape)), *values.shape])
    return ops.Transpose(ranked, np.argsort(order)).y
