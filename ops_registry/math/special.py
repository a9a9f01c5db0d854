"""Special functions that are integrals or their inverses, and the base classes of all special functions."""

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
    """Base of the special functions. Each is a `function` of `numerics`, computed in float64 whatever the dtype."""

    runs_in_numpy = "it is a long series, which few models need"
    function: ClassVar[Callable[..., Any]]

    def reference(self, *inputs: Array) -> Array:
        return np.asarray(type(self).function(*map(precise, inputs)))


class UnarySpecial(Special, registered=False):
    """Base of the special functions of one argument. `slope` builds the derivative."""

    x: Input = port(TypeVariable("T", dtypes.FLOATS))
    y = output("T")

    def slope(self) -> Operand:
        raise NotImplementedError

    def gradient(self, grad: Tensor) -> Gradients:
        return {"x": grad * self.slope()}


class Erfinv(UnarySpecial):
    """Inverse error function, elementwise (`scipy.special.erfinv`). It is NaN outside `[-1, 1]`."""

    function = integrals.erfinv

    def slope(self) -> Operand:
        return math.sqrt(math.pi) / 2 * ops.Exp(ops.Square(self.y))


class Ndtri(UnarySpecial):
    """Quantile function (inverse CDF, probit) of the standard normal distribution. It is NaN outside `[0, 1]`."""

    function = integrals.ndtri

    def slope(self) -> Operand:
        return math.sqrt(2 * math.pi) * ops.Exp(ops.Square(self.y) / 2)


class Dawsn(UnarySpecial):
    """Dawson's integral: `exp(-x ** 2)` times the integral of `exp(t ** 2)` from 0 to `x`."""

    function = integrals.dawsn

    def slope(self) -> Operand:
        return 1 - 2 * self.x * self.y


class Expint(UnarySpecial):
    """Exponential integral Ei (`scipy.special.expi`), or NaN for a negative `x`."""

    function = integrals.expint

    def slope(self) -> Operand:
        return ops.Exp(self.x) / self.x


class FresnelCos(UnarySpecial):
    """Fresnel cosine integral: the integral of `cos(pi * t ** 2 / 2)` from 0 to `x`."""

    function = staticmethod(lambda x: integrals.fresnel(x).real)

    def slope(self) -> Operand:
        return ops.Cos(math.pi / 2 * ops.Square(self.x))


class FresnelSin(UnarySpecial):
    """Fresnel sine integral: the integral of `sin(pi * t ** 2 / 2)` from 0 to `x`."""

    function = staticmethod(lambda x: integrals.fresnel(x).imag)

    def slope(self) -> Operand:
        return ops.Sin(math.pi / 2 * ops.Square(self.x))


class Spence(UnarySpecial):
    """Spence's function, the dilogarithm of `1 - x`: the integral of `log(t) / (1 - t)` from 1 to `x`."""

    function = integrals.spence

    def slope(self) -> Operand:
        return ops.SelectV2(ops.Equal(self.x, 1), -1, ops.Log(self.x) / (1 - self.x))
