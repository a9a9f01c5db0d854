"""Quotients and remainders."""

import numpy as np

from ops_registry import ops
from ops_registry.core import (
    Array,
    Gradients,
    Input,
    InvalidArgumentError,
    Operand,
    Tensor,
    TypeVariable,
    dtypes,
    port,
    precise,
)
from ops_registry.math.elementwise import Binary, Unary

__all__ = [
    "Div",
    "DivNoNan",
    "FloorDiv",
    "FloorMod",
    "Inv",
    "Mod",
    "RealDiv",
    "Reciprocal",
    "TruncateDiv",
    "TruncateMod",
    "Xdivy",
]


class Reciprocal(Unary):
    """Reciprocal, `1 / x`, elementwise."""

    reference = staticmethod(np.reciprocal)

    def gradient(self, grad: Tensor) -> Gradients:
        return {"x": ops.ReciprocalGrad(self.y, grad)}


class Inv(Reciprocal):
    """Reciprocal, `1 / x`, elementwise: the older name of `Reciprocal`."""

    def expand(self) -> Operand:
        return Reciprocal(self.x)


class RealDiv(Binary):
    """True division of floats or complex numbers, `x / y`, elementwise with broadcasting (`tf.realdiv`)."""

    x: Input = port(TypeVariable("T", dtypes.INEXACT))
    reference = staticmethod(np.divide)

    def gradient(self, grad: Tensor) -> Gradients:
        return self.unbroadcast(x=grad / self.y, y=-grad * (self.z / self.y))


class DivNoNan(Binary):
    """Safe division: `x / y` with broadcasting, or 0 where `y` is 0 (`tf.math.divide_no_nan`)."""

    x: Input = port(TypeVariable("T", dtypes.INEXACT))

    def reference(self, x: Array, y: Array) -> Array:
        return np.where(y == 0, 0, precise(x) / precise(y))

    def gradient(self, grad: Tensor) -> Gradients:
        return self.unbroadcast(x=DivNoNan(grad, self.y), y=-grad * DivNoNan(self.z, self.y))


class Xdivy(Binary):
    """Division that gives 0 wherever `x` is 0, and `x / y` elsewhere, with broadcasting (`tf.math.xdivy`)."""

    x: Input = port(TypeVariable("T", dtypes.INEXACT))

    def reference(self, x: Array, y: Array) -> Array:
        return np.where(x == 0, 0, precise(x) / precise(y))

    def gradient(self, grad: Tensor) -> Gradients:
        return self.unbroadcast(x=grad / self.y, y=-grad * Xdivy(self.z, self.y))


class Division(Binary, registered=False):
    """Base of the quotients and remainders that take integers too, for which a `y` of zero is an error."""

    x: Input = port(TypeVariable("T", dtypes.REALS))

    @property
    def on_integers(self) -> bool:
        return dtypes.is_in(self.y.dtype, dtypes.INTEGERS)

    def reference(self, x: Array, y: Array) -> Array:
        if self.on_integers and x.size and not y.all():
            raise InvalidArgumentError("y holds 0, and integers cannot be divided by zero")
        return self.divided(x, y)

    def divided(self, x: Array, y: Array) -> Array:
        raise NotImplementedError


class Div(Division):
    """Division as in C, with broadcasting: `x / y`, rounded toward zero for integers, whose `y` must not be 0."""

    x: Input = port(TypeVariable("T", dtypes.NUMBERS))

    def divided(self, x: Array, y: Array) -> Array:
        return toward_zero(x, y) if self.on_integers else x / y

    def expand(self) -> Operand:
        return TruncateDiv(self.x, self.y) if self.on_integers else RealDiv(self.x, self.y)


class FloorDiv(Division):
    """Floor division, `x // y`, elementwise with broadcasting (`np.floor_divide`).

    For floats it is `floor(x / y)`, the floor of the rounded quotient. An integer `y` of 0 is an error.
    """

    def divided(self, x: Array, y: Array) -> Array:
        return x // y if self.on_integers else np.floor(x / y)

    def expand(self) -> Operand | None:
        return None if self.on_integers else ops.Floor(self.x / self.y)

    def gradient(self, grad: Tensor) -> Gradients:
        return {"x": ops.ZerosLike(self.x), "y": ops.ZerosLike(self.y)}


class TruncateDiv(Division):
    """Truncating division: `x / y` rounded toward zero, with broadcasting. An integer `y` of 0 is an error."""

    def divided(self, x: Array, y: Array) -> Array:
        return toward_zero(x, y) if self.on_integers else np.trunc(x / y)

    def expand(self) -> Operand | None:
        if self.on_integers:
            return None
        quotient = self.x / self.y
        return ops.SelectV2(quotient < 0, ops.Ceil(quotient), ops.Floor(quotient))

    def gradient(self, grad: Tensor) -> Gradients:
        return {"x": ops.ZerosLike(self.x), "y": ops.ZerosLike(self.y)}


class FloorMod(Division):
    """Modulo as in Python, `x % y`: the remainder of floor division, which has the sign of `y` (`np.mod`).

    The inputs broadcast. An integer `y` of 0 is an error.
    """

    def divided(self, x: Array, y: Array) -> Array:
        return precise(x) % precise(y)

    def gradient(self, grad: Tensor) -> Gradients:
        return self.unbroadcast(x=grad, y=-grad * (self.x // self.y))


class TruncateMod(Division):
    """Remainder as in C: that of truncating division, which has the sign of `x` (`np.fmod`).

    The inputs broadcast. An integer `y` of 0 is an error.
    """

    x: Input = port(TypeVariable("T", dtypes.INDICES | dtypes.FLOATS))

    def divided(self, x: Array, y: Array) -> Array:
        return np.fmod(precise(x), precise(y))

    def gradient(self, grad: Tensor) -> Gradients:
        return self.unbroadcast(x=grad, y=-grad * TruncateDiv(self.x, self.y))


class Mod(TruncateMod):
    """Remainder as in C, with the sign of `x`: the older name of `TruncateMod`. Python's `%` is `FloorMod`."""


def toward_zero(x: Array, y: Array) -> Array:
    """Return the quotient of integers, rounded toward zero."""
    return np.asarray((x - np.fmod(x, y)) // y)
