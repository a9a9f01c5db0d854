"""Named integrals and their inverses, and what all the special functions share."""

import math
from collections.abc import Callable
from typing import Any, ClassVar

import numpy as np

from ops_registry import ops
from ops_registry.core import Array, Gradients, Input, Operand, Tensor, TypeVariable, dtypes, output, port, precise
from ops_registry.math.elementwise import Broadcasting
from ops_registry.math.numerics import integrals

__all__ = ["Dawsn", "Erfinv", "Expint", "FresnelCos", "FresnelSin", "Ndtri", "Spence"]


class Special(Broadcasting, registered=False):
    """A function from `ops_registry.math.numerics`, which computes in float64 whatever the dtype."""

    runs_in_numpy = "it is a long series, which few models need"
    function: ClassVar[Callable[..., Any]]

    def reference(self, *inputs: Array) -> Array:
        return np.asarray(type(self).function(*map(precise, inputs)))


class UnarySpecial(Special, registered=False):
    x: Input = port(TypeVariable("T", dtypes.FLOATS))
    y = output("T")

    def slope(self) -> Operand:
        raise NotImplementedError

    def gradient(self, grad: Tensor) -> Gradients:
        return {"x": grad * self.slope()}


class Erfinv(UnarySpecial):
    """The inverse of the error function."""

    function = integrals.erfinv

    def slope(self) -> Operand:
        return math.sqrt(math.pi) / 2 * ops.Exp(ops.Square(self.y))


class Ndtri(UnarySpecial):
    """The value below which a standard normal variate lies with probability `x`."""

    function = integrals.ndtri

    def slope(self) -> Operand:
        return math.sqrt(2 * math.pi) * ops.Exp(ops.Square(self.y) / 2)


class Dawsn(UnarySpecial):
    """Dawson's integral: `exp(-x ** 2)` times that of `exp(t ** 2)` from 0 to `x`."""

    function = integrals.dawsn

    def slope(self) -> Operand:
        return 1 - 2 * self.x * self.y


class Expint(UnarySpecial):
    """The exponential integral Ei, or NaN for a negative `x`."""

    function = integrals.expint

    def slope(self) -> Operand:
        return ops.Exp(self.x) / self.x


class FresnelCos(UnarySpecial):
    """The integral of `cos(pi * t ** 2 / 2)` from 0 to `x`."""

    function = staticmethod(lambda x: integrals.fresnel(x).real)

    def slope(self) -> Operand:
        return ops.Cos(math.pi / 2 * ops.Square(self.x))


class FresnelSin(UnarySpecial):
    """The integral of `sin(pi * t ** 2 / 2)` from 0 to `x`."""

    function = staticmethod(lambda x: integrals.fresnel(x).imag)

    def slope(self) -> Operand:
        return ops.Sin(math.pi / 2 * ops.Square(self.x))


class Spence(UnarySpecial):
    """The integral of `log(t) / (1 - t)` from 1 to `x`."""

    function = integrals.spence

    def slope(self) -> Operand:
        return ops.SelectV2(ops.Equal(self.x, 1), -1, ops.Log(self.x) / (1 - self.x))
