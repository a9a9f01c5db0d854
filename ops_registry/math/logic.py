"""Comparisons, logic and selection."""

from dataclasses import KW_ONLY
from typing import ClassVar

import numpy as np

from ops_registry import ops
from ops_registry.array.filling import zero_of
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
    output,
    port,
    shapes,
)
from ops_registry.math.elementwise import Binary, Elementwise, Unary

__all__ = [
    "ApproximateEqual",
    "Equal",
    "Greater",
    "GreaterEqual",
    "IsFinite",
    "IsInf",
    "IsNan",
    "Less",
    "LessEqual",
    "LogicalAnd",
    "LogicalNot",
    "LogicalOr",
    "NotEqual",
    "Select",
    "SelectV2",
    "ToBool",
]


class Ordering(Binary, registered=False):
    """A comparison of real numbers, which is false if either is NaN."""

    x: Input = port(TypeVariable("T", dtypes.REALS))
    z = output(np.bool_)


class Less(Ordering):
    """`x < y`."""

    reference = staticmethod(np.less)


class LessEqual(Ordering):
    """`x <= y`."""

    reference = staticmethod(np.less_equal)


class Greater(Ordering):
    """`x > y`."""

    reference = staticmethod(np.greater)


class GreaterEqual(Ordering):
    """`x >= y`."""

    reference = staticmethod(np.greater_equal)


class Equality(Binary, registered=False):
    """A comparison of any values. With `incompatible_shape_error=False`, shapes that do not broadcast give a scalar."""

    x: Input = port(TypeVariable("T"))
    _: KW_ONLY
    incompatible_shape_error: bool = True
    z = output(np.bool_)

    if_unequal: ClassVar[bool]

    def infer(self, *inputs: Spec) -> Dims:
        x, y = inputs
        may_be_scalar = not self.incompatible_shape_error and 1 not in (x.size, y.size)
        return () if may_be_scalar and not broadcasts(x.concrete_shape, y.concrete_shape) else super().infer(x, y)

    def reference(self, x: Array, y: Array) -> Array:
        return np.asarray((broadcasts(x.shape, y.shape) and _equal(x, y)) ^ self.if_unequal)


def _equal(x: Array, y: Array) -> Array:
    """A padded batch of strings is mostly one object, which its address shows ten times as fast."""
    if x.dtype != dtypes.string or not x.ndim or y.ndim:
        return np.asarray(x == y)
    same: Array = np.frombuffer(x.tobytes(), np.uintp).reshape(x.shape) == id(y.item())
    return np.equal(x, y, out=same, where=~same)


def broadcasts(first: tuple[int, ...], second: tuple[int, ...]) -> bool:
    return all(a == b or 1 in (a, b) for a, b in zip(reversed(first), reversed(second), strict=False))


class Equal(Equality):
    """`x == y`."""

    if_unequal = False


class NotEqual(Equality):
    """`x != y`."""

    if_unequal = True


class FloatPredicate(Unary, registered=False):
    """A test for a kind of floating-point number."""

    x: Input = port(TypeVariable("T", dtypes.FLOATS))
    y = output(np.bool_)


class IsNan(FloatPredicate):
    """Whether `x` is NaN."""

    reference = staticmethod(np.isnan)


class IsInf(FloatPredicate):
    """Whether `x` is infinite."""

    reference = staticmethod(np.isinf)


class IsFinite(FloatPredicate):
    """Whether `x` is neither infinite nor NaN."""

    reference = staticmethod(np.isfinite)


class BinaryLogical(Elementwise, registered=False):
    """A function of two bools."""

    x: Input = port(np.bool_)
    y: Input = port(np.bool_)
    z = output(np.bool_)


class LogicalAnd(BinaryLogical):
    """`x & y`."""

    reference = staticmethod(np.logical_and)


class LogicalOr(BinaryLogical):
    """`x | y`."""

    reference = staticmethod(np.logical_or)


class LogicalNot(Elementwise):
    """`~x`."""

    x: Input = port(np.bool_)
    y = output(np.bool_)

    reference = staticmethod(np.logical_not)


class SelectV2(Elementwise):
    """`t` where `condition` holds, and `e` elsewhere."""

    condition: Input = port(np.bool_)
    t: Input = port(TypeVariable("T"))
    e: Input = port("T")
    output = output("T")

    reference = staticmethod(np.where)

    def gradient(self, grad: Tensor) -> Gradients:
        return self.unbroadcast(t=SelectV2(self.condition, grad, 0), e=SelectV2(self.condition, 0, grad))


class Select(Operation):
    """`x` where `condition` holds, and `y` elsewhere. `condition` has their shape, or picks rows, or is a scalar."""

    condition: Input = port(np.bool_)
    x: Input = port(TypeVariable("T"), wire="t")
    y: Input = port("T", wire="e")
    output = output("T")

    def infer(self, condition: Spec, x: Spec, y: Spec) -> shapes.Shape:
        shape = shapes.merge("the shapes of x and y", x.shape, y.shape)
        if not condition.shape:
            return shape
        if condition.rank > 1 or shape == ():
            return shapes.merge("the shapes of condition and x", condition.shape, shape)
        if shape is None:
            return None
        return shapes.with_size(shape, 0, shapes.merge_size("the rows of condition and x", condition.dims[0], shape[0]))

    def reference(self, condition: Array, x: Array, y: Array) -> Array:
        return np.where(condition.T, x.T, y.T).T

    def expand(self) -> Operand:
        ones = ops.Fill([ops.Rank(self.x) - ops.Rank(self.condition)], 1)
        return SelectV2(ops.Reshape(self.condition, ops.ConcatV2([ops.Shape(self.condition), ones], 0)), self.x, self.y)

    def gradient(self, grad: Tensor) -> Gradients:
        zeros = ops.ZerosLike(grad)
        return {"x": Select(self.condition, grad, zeros), "y": Select(self.condition, zeros, grad)}


class ApproximateEqual(Operation):
    """Whether tensors of one shape differ by at most `tolerance`."""

    x: Input = port(TypeVariable("T", dtypes.FLOATS))
    y: Input = port("T")
    _: KW_ONLY
    tolerance: float = 1e-5
    z = output(np.bool_)

    def infer(self, x: Spec, y: Spec) -> shapes.Shape:
        return shapes.merge("the shapes of x and y", x.shape, y.shape)

    def reference(self, x: Array, y: Array) -> Array:
        return np.asarray(abs(x - y) <= self.tolerance)

    def expand(self) -> Operand:
        return abs(self.x - self.y) <= self.tolerance


class ToBool(Operation):
    """Whether a scalar is neither zero nor empty, or whether anything larger has elements."""

    input: Input = port(TypeVariable("T"))
    output = output(np.bool_)

    def infer(self, input: Spec) -> Dims:
        return ()

    def reference(self, input: Array) -> bool:
        return bool(input.item() if input.ndim == 0 else input.size)

    def expand(self) -> Operand:
        is_set = NotEqual(ops.Reshape(self.input, [-1]), zero_of(self.input.dtype))
        return ops.Any(is_set | (ops.Rank(self.input) > 0), 0)
