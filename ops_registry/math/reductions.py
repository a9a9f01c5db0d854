"""Reductions, which combine the elements of a tensor along some of its axes."""

from dataclasses import KW_ONLY
from math import prod
from typing import ClassVar

import numpy as np

from ops_registry import ops
from ops_registry.core import (
    Array,
    Dims,
    Gradients,
    Input,
    Operand,
    Operation,
    Spec,
    Tensor,
    TypeVariable,
    dtypes,
    index_type,
    output,
    port,
    precise,
    shapes,
)
from ops_registry.core.dtypes import DType

__all__ = ["All", "Any", "Max", "Mean", "Min", "Prod", "Sum"]


def value_range(dtype: DType) -> tuple[float, float]:
    """Return the lowest and the highest value of a real or bool dtype."""
    if dtype.kind in "iu":
        return np.iinfo(dtype).min, np.iinfo(dtype).max
    return (False, True) if dtype.kind == "b" else (-np.inf, np.inf)


class Reduction(Operation, registered=False):
    """Base of the reductions, which combine `input` along each of `axis` with a NumPy `ufunc`."""

    input: Input = port(TypeVariable("T", dtypes.NUMBERS))
    axis: Input = port(index_type("Tidx"), static=True, wire="reduction_indices")
    _: KW_ONLY
    keep_dims: bool = False
    output = output("T")

    ufunc: ClassVar[np.ufunc]

    @property
    def identity(self) -> float:
        """The result of combining no elements."""
        return int(self.ufunc.identity)

    def infer(self, input: Spec, axis: Spec) -> Dims:
        if self.keep_dims and not axis.has_value:
            return (None,) * input.rank
        axes = shapes.distinct_axes(axis.integers, input.rank)
        if self.keep_dims:
            return tuple(1 if position in axes else size for position, size in enumerate(input.dims))
        return tuple(size for position, size in enumerate(input.dims) if position not in axes)

    def reference(self, input: Array, axis: Array) -> Array:
        # NumPy's sums are pairwise, and so accurate, only along the innermost axis.
        axes, outer = axis.ravel().tolist(), input.ndim - axis.size
        moved = np.moveaxis(precise(input), axes, range(outer, input.ndim))
        rows = np.ascontiguousarray(moved).reshape(*moved.shape[:outer], prod(moved.shape[outer:]))
        result = np.asarray(self._combine_rows(rows)).astype(input.dtype)
        return np.expand_dims(result, axes) if self.keep_dims else result

    def _combine_rows(self, rows: Array) -> Array:
        return np.asarray(self.ufunc.reduce(rows, -1, initial=self.identity))

    def _is_combined(self) -> Operand:
        """Build a flag for each axis of `input`."""
        rank, axes = ops.Rank(self.input), ops.Reshape(ops.Cast(self.axis, DstT=np.int32), [-1, 1])
        return ops.Any(ops.Equal(axes % ops.Maximum(rank, 1), ops.Range(0, rank, 1)), 0)

    def _with_kept_dims(self, result: Operand) -> Operand:
        """Give a tensor shaped like the output the shape that `keep_dims` would."""
        if self.keep_dims:
            return result
        if self.input.shape is None or not self.axis.spec.has_value:
            return ops.Reshape(result, ops.SelectV2(self._is_combined(), 1, ops.Shape(self.input)))
        for position in sorted(shapes.distinct_axes(self.axis.spec.integers, len(self.input.shape))):
            result = ops.ExpandDims(result, position)
        return result

    def _spread(self, result: Operand) -> Operand:
        """Repeat each element of a tensor shaped like the output for all the inputs that it combines."""
        return ops.BroadcastTo(self._with_kept_dims(result), ops.Shape(self.input))

    def _terms(self) -> Operand:
        """Build the number of inputs to each output, which is 0 if there is no output."""
        inputs, outputs = (ops.Size(tensor, out_type=np.int64) for tensor in (self.input, self.output))
        return inputs // ops.Maximum(outputs, 1)


class Sum(Reduction):
    """Sum reduction along axes (`tf.reduce_sum`, `np.sum`).

    `axis` is one axis or a vector of distinct ones, and negative axes count from the end. An empty vector reduces
    nothing. The reduced axes are removed, or kept with size 1 if `keep_dims` is set.

    The CPU accumulates floats in float64, and integers wrap around in the input's dtype. The sum of no elements is 0.
    """

    ufunc = np.add

    def gradient(self, grad: Tensor) -> Gradients:
        return {"input": self._spread(grad)}


class Mean(Reduction):
    """Mean (average) reduction along axes (`tf.reduce_mean`, `np.mean`).

    `axis` and `keep_dims` work as in `Sum`. It accumulates in 64 bits, and has the input's dtype: the mean of integers
    is rounded toward zero. The mean of no elements is NaN for floats, and 0 for integers.
    """

    ufunc = np.add

    def _combine_rows(self, rows: Array) -> Array:
        total, terms = super()._combine_rows(rows), rows.shape[-1]
        if total.dtype.kind not in "iu":
            return np.asarray(total / terms)
        return np.asarray((total - np.fmod(total, max(terms, 1))) // max(terms, 1))

    def gradient(self, grad: Tensor) -> Gradients:
        if not dtypes.is_in(grad.dtype, dtypes.HALVES):
            return {"input": self._spread(grad / ops.Cast(self._terms(), DstT=grad.dtype))}
        share = ops.Cast(grad, DstT=np.float32) / ops.Cast(self._terms(), DstT=np.float32)  # A half cannot count far.
        return {"input": self._spread(ops.Cast(share, DstT=grad.dtype))}


class Prod(Reduction):
    """Product reduction along axes (`tf.reduce_prod`, `np.prod`).

    `axis` and `keep_dims` work as in `Sum`. The CPU accumulates floats in float64. The product of no elements is 1.
    """

    ufunc = np.multiply

    def gradient(self, grad: Tensor) -> Gradients:
        """Multiply what precedes each factor by what follows it, since dividing it out would fail at zero."""

        def ascending(keys: Operand) -> Tensor:
            return ops.TopKV2(-keys, ops.Rank(self.input)).indices

        order = ascending(ops.Cast(self._is_combined(), DstT=np.int32))
        moved = ops.Transpose(self.input, order)
        rows = ops.Reshape(moved, [ops.Size(self.output, out_type=np.int64), self._terms()])
        others = ops.Cumprod(rows, 1, exclusive=True) * ops.Cumprod(rows, 1, exclusive=True, reverse=True)
        restored = ops.Transpose(ops.Reshape(others, ops.Shape(moved)), ascending(order))
        return {"input": restored * self._with_kept_dims(grad)}


class Extreme(Reduction, registered=False):
    """Base of `Max` and `Min`, which propagate NaN. Elements that tie share the gradient equally."""

    input: Input = port(TypeVariable("T", dtypes.REALS))

    def gradient(self, grad: Tensor) -> Gradients:
        picked = ops.Cast(ops.Equal(self.input, self._with_kept_dims(self.output)), DstT=grad.dtype)
        return {"input": picked * self._with_kept_dims(grad / ops.Sum(picked, self.axis, keep_dims=self.keep_dims))}


class Max(Extreme):
    """Maximum reduction along axes (`tf.reduce_max`, `np.max`, `torch.amax`).

    `axis` and `keep_dims` work as in `Sum`. A NaN among the elements gives NaN. The maximum of no elements is -inf, or
    the dtype's lowest integer. Elements that tie share the gradient equally.
    """

    ufunc = np.maximum

    @property
    def identity(self) -> float:
        return value_range(self.input.dtype)[0]


class Min(Extreme):
    """Minimum reduction along axes (`tf.reduce_min`, `np.min`, `torch.amin`).

    `axis` and `keep_dims` work as in `Sum`. A NaN among the elements gives NaN. The minimum of no elements is inf, or
    the dtype's highest integer. Elements that tie share the gradient equally.
    """

    ufunc = np.minimum

    @property
    def identity(self) -> float:
        return value_range(self.input.dtype)[1]


class LogicalReduction(Reduction, registered=False):
    """Base of the reductions of bools."""

    input: Input = port(np.bool_)
    output = output(np.bool_)


class All(LogicalReduction):
    """Logical AND reduction: whether all elements along the axes are true (`tf.reduce_all`, `np.all`).

    `axis` and `keep_dims` work as in `Sum`. No elements give true.
    """

    ufunc = np.logical_and


class Any(LogicalReduction):
    """Logical OR reduction: whether any element along the axes is true (`tf.reduce_any`, `np.any`).

    `axis` and `keep_dims` work as in `Sum`. No elements give false.
    """

    ufunc = np.logical_or
