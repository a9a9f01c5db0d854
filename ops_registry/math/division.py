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
    """`1 / x`."""

    reference = staticmethod(np.reciprocal)

    def gradient(self, grad: Tensor) -> Gradients:
        return {"x": ops.ReciprocalGrad(self.y, grad)}


class Inv(Reciprocal):
    """The first name of Reciprocal."""

    def expand(self) -> Operand:
        return Reciprocal(self.x)


class RealDiv(Binary):
    """`x / y`."""

    x: Input = port(TypeVariable("T", dtypes.INEXACT))
    reference = staticmethod(np.divide)

    def gradient(self, grad: Tensor) -> Gradients:
        return self.unbroadcast(x=grad / self.y, y=-grad * (self.z / self.y))


class DivNoNan(Binary):
    """`x / y`, or 0 where `y` is."""

    x: Input = port(TypeVariable("T", dtypes.INEXACT))

    def reference(self, x: Array, y: Array) -> Array:
        return np.where(y == 0, 0, precise(x) / precise(y))

    def gradient(self, grad: Tensor) -> Gradients:
        return self.unbroadcast(x=DivNoNan(grad, self.y), y=-grad * DivNoNan(self.z, self.y))


class Xdivy(Binary):
    """`x / y`, or 0 where `x` is."""

    x: Input = port(TypeVariable("T", dtypes.INEXACT))

    def reference(self, x: Array, y: Array) -> Array:
        return np.where(x == 0, 0, precise(x) / precise(y))

    def gradient(self, grad: Tensor) -> Gradients:
        return self.unbroadcast(x=grad / self.y, y=-grad * Xdivy(self.z, self.y))


class Division(Binary, registered=False):
    """A division that refuses an integer `y` of zero."""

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
    """`x / y`, which for integers is rounded toward zero."""

    x: Input = port(TypeVariable("T", dtypes.NUMBERS))

    def divided(self, x: Array, y: Array) -> Array:
        return toward_zero(x, y) if self.on_integers else x / y

    def expand(self) -> Operand:
        return TruncateDiv(self.x, self.y) if self.on_integers else RealDiv(self.x, self.y)


class FloorDiv(Division):
    """`x // y`. For floats it is the floor of the rounded quotient."""

    def divided(self, x: Array, y: Array) -> Array:
        return x // y if self.on_integers else np.floor(x / y)

    def expand(self) -> Operand | None:
        return None if self.on_integers else ops.Floor(self.x / self.y)

    def gradient(self, grad: Tensor) -> Gradients:
        return {"x": ops.ZerosLike(self.x), "y": ops.ZerosLike(self.y)}


class TruncateDiv(Division):
    """`x / y`, rounded toward zero."""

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
    """`x % y`, which has the sign of `y`."""

    def divided(self, x: Array, y: Array) -> Array:
        return precise(x) % precise(y)

    def gradient(self, grad: Tensor) -> Gradients:
        return self.unbroadcast(x=grad, y=-grad * (self.x // self.y))


class TruncateMod(Division):
    """The remainder of `x / y` that has the sign of `x`."""

    x: Input = port(TypeVariable("T", dtypes.INDICES | dtypes.FLOATS))

    def divided(self, x: Array, y: Array) -> Array:
        return np.fmod(precise(x), precise(y))

    def gradient(self, grad: Tensor) -> Gradients:
        return self.unbroadcast(x=grad, y=-grad * TruncateDiv(self.x, self.y))


class Mod(TruncateMod):
    """The older name of TruncateMod."""


def toward_zero(x: Array, y: Array) -> Array:
    return np.asarray((x - np.fmod(x, y)) // y)
