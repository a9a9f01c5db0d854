"""Elementwise arithmetic. Integers wrap around, as in TensorFlow."""

from dataclasses import KW_ONLY
from functools import reduce

import numpy as np

from ops_registry.core import (
    Array,
    DTypeAttr,
    Gradients,
    Input,
    Inputs,
    InvalidArgumentError,
    Operation,
    Spec,
    Tensor,
    TypeVariable,
    attr,
    dtypes,
    output,
    port,
    precise,
    shapes,
)
from ops_registry.elementwise import Binary, Elementwise, Unary

__all__ = [
    "Abs",
    "Add",
    "AddN",
    "AddV2",
    "ComplexAbs",
    "Floor",
    "FloorDiv",
    "FloorMod",
    "Maximum",
    "Minimum",
    "Mul",
    "Neg",
    "Pow",
    "RealDiv",
    "Sub",
]


class Neg(Unary):
    """`-x`."""

    x: Input = port(TypeVariable("T", dtypes.SIGNED | dtypes.INEXACT))
    reference = staticmethod(np.negative)


class Abs(Unary):
    """The absolute value of a real number."""

    x: Input = port(TypeVariable("T", dtypes.SIGNED | dtypes.FLOATS))
    reference = staticmethod(np.abs)


class ComplexAbs(Elementwise):
    """The magnitude of a complex number."""

    x: Input = port(TypeVariable("T", dtypes.COMPLEX, np.complex64))
    _: KW_ONLY
    Tout: DTypeAttr = attr(default=np.float32, allowed=dtypes.FLOATS - dtypes.HALVES)
    y = output("Tout")

    reference = staticmethod(np.abs)


class Floor(Unary):
    """The largest integer not above `x`."""

    x: Input = port(TypeVariable("T", dtypes.FLOATS))
    reference = staticmethod(np.floor)


class AddV2(Binary):
    """`x + y`."""

    reference = staticmethod(np.add)

    def gradient(self, grad: Tensor) -> Gradients:
        return self.unbroadcast(x=grad, y=grad)


class Add(Binary):
    """`x + y`, which also joins strings."""

    x: Input = port(TypeVariable("T", dtypes.SIGNED | dtypes.INEXACT | {"uint8", "string"}))

    def reference(self, x: Array, y: Array) -> Array:
        return np.asarray(x + y, x.dtype)


class Sub(Binary):
    """`x - y`."""

    reference = staticmethod(np.subtract)


class Mul(Binary):
    """`x * y`."""

    reference = staticmethod(np.multiply)

    def gradient(self, grad: Tensor) -> Gradients:
        return self.unbroadcast(x=grad * self.y, y=grad * self.x)


class RealDiv(Binary):
    """`x / y`."""

    x: Input = port(TypeVariable("T", dtypes.INEXACT))
    reference = staticmethod(np.divide)


class Division(Binary, registered=False):
    """A division that refuses an integer `y` of zero."""

    x: Input = port(TypeVariable("T", dtypes.REALS))

    def reference(self, x: Array, y: Array) -> Array:
        if dtypes.is_in(y.dtype, dtypes.INTEGERS) and x.size and not y.all():
            raise InvalidArgumentError("y holds 0, and integers cannot be divided by zero")
        return self.divided(x, y)

    def divided(self, x: Array, y: Array) -> Array:
        raise NotImplementedError


class FloorDiv(Division):
    """`x // y`. For floats it is the floor of the rounded quotient."""

    def divided(self, x: Array, y: Array) -> Array:
        return x // y if dtypes.is_in(x.dtype, dtypes.INTEGERS) else np.floor(x / y)


class FloorMod(Division):
    """`x % y`, which has the sign of `y`."""

    def divided(self, x: Array, y: Array) -> Array:
        return precise(x) % precise(y)


class Pow(Binary):
    """`x ** y`. An integer `y` must not be negative."""

    x: Input = port(TypeVariable("T", dtypes.SIGNED | dtypes.INEXACT))

    def reference(self, x: Array, y: Array) -> Array:
        if dtypes.is_in(y.dtype, dtypes.INTEGERS) and x.size and (y < 0).any():
            raise InvalidArgumentError(f"y holds {y.min()}, and integers cannot be raised to a negative power")
        return precise(x) ** precise(y)


class Maximum(Binary):
    """The larger of `x` and `y`, or NaN if either is."""

    x: Input = port(TypeVariable("T", dtypes.REALS))
    reference = staticmethod(np.maximum)


class Minimum(Binary):
    """The smaller of `x` and `y`, or NaN if either is."""

    x: Input = port(TypeVariable("T", dtypes.REALS))
    reference = staticmethod(np.minimum)


class AddN(Operation):
    """The sum of tensors of one shape."""

    inputs: Inputs = port(TypeVariable("T", dtypes.NUMBERS), count="N")
    sum = output("T")

    def infer(self, inputs: tuple[Spec, ...]) -> shapes.Shape:
        return shapes.merge("the shapes of inputs", *(spec.shape for spec in inputs))

    def reference(self, inputs: tuple[Array, ...]) -> Array:
        return reduce(np.add, inputs)

    def expand(self) -> Tensor:
        return reduce(lambda total, term: total + term, self.inputs)
