"""Exponentials, logarithms, the circular and hyperbolic functions, and the error function."""

import math

import numpy as np

from ops_registry import ops
from ops_registry.core import (
    Array,
    Gradients,
    Input,
    Operand,
    Tensor,
    TypeVariable,
    dtypes,
    output,
    port,
    precise,
)
from ops_registry.core.limits.interruptible import map_elements
from ops_registry.math.elementwise import Binary, Elementwise, Unary

__all__ = [
    "Acos",
    "Acosh",
    "Asin",
    "Asinh",
    "Atan",
    "Atan2",
    "Atanh",
    "Cos",
    "Cosh",
    "Erf",
    "Erfc",
    "Exp",
    "Expm1",
    "Log",
    "Log1p",
    "Sin",
    "Sinh",
    "Tan",
    "Xlog1py",
    "Xlogy",
]


class Exp(Unary):
    """Exponential function, `e ** x`, elementwise."""

    reference = staticmethod(np.exp)

    def gradient(self, grad: Tensor) -> Gradients:
        return {"x": grad * self.y}


class Expm1(Unary):
    """Exponential minus one, `exp(x) - 1`, elementwise and accurate near zero."""

    reference = staticmethod(np.expm1)

    def gradient(self, grad: Tensor) -> Gradients:
        return {"x": grad * Exp(self.x)}


class Log(Unary):
    """Natural logarithm, elementwise. It is -inf at 0, and NaN for a negative real number."""

    reference = staticmethod(np.log)

    def gradient(self, grad: Tensor) -> Gradients:
        return {"x": grad / self.x}


class Log1p(Unary):
    """Natural logarithm of one plus `x`, `log(1 + x)`, elementwise and accurate near zero."""

    reference = staticmethod(np.log1p)

    def gradient(self, grad: Tensor) -> Gradients:
        return {"x": grad / (1 + self.x)}


class Xlogy(Binary):
    """Product with a logarithm: `x * log(y)` with broadcasting, or 0 where `x` is 0 (`scipy.special.xlogy`)."""

    x: Input = port(TypeVariable("T", dtypes.INEXACT))

    def reference(self, x: Array, y: Array) -> Array:
        return np.where(x == 0, 0, precise(x) * np.log(precise(y)))

    def gradient(self, grad: Tensor) -> Gradients:
        return self.unbroadcast(x=grad * Log(self.y), y=grad * ops.Xdivy(self.x, self.y))


class Xlog1py(Binary):
    """Product with a logarithm: `x * log(1 + y)` with broadcasting, or 0 where `x` is 0 (`scipy.special.xlog1py`)."""

    x: Input = port(TypeVariable("T", dtypes.INEXACT))

    def reference(self, x: Array, y: Array) -> Array:
        return np.where(x == 0, 0, precise(x) * np.log1p(precise(y)))

    def expand(self) -> Operand:
        return ops.MulNoNan(Log1p(self.y), self.x)

    def gradient(self, grad: Tensor) -> Gradients:
        return self.unbroadcast(x=grad * Log1p(self.y), y=grad * ops.Xdivy(self.x, 1 + self.y))


class Sin(Unary):
    """Sine of an angle in radians, elementwise."""

    reference = staticmethod(np.sin)

    def gradient(self, grad: Tensor) -> Gradients:
        return {"x": grad * Cos(self.x)}


class Cos(Unary):
    """Cosine of an angle in radians, elementwise."""

    reference = staticmethod(np.cos)

    def gradient(self, grad: Tensor) -> Gradients:
        return {"x": -grad * Sin(self.x)}


class Tan(Unary):
    """Tangent of an angle in radians, elementwise."""

    reference = staticmethod(np.tan)

    def gradient(self, grad: Tensor) -> Gradients:
        return {"x": grad * (1 + ops.Square(self.y))}


class Asin(Unary):
    """Inverse sine (arcsine) in radians, elementwise (`np.arcsin`)."""

    reference = staticmethod(np.arcsin)

    def gradient(self, grad: Tensor) -> Gradients:
        return {"x": grad * ops.Rsqrt(_one_minus_square(self.x))}


class Acos(Unary):
    """Inverse cosine (arccosine) in radians, elementwise (`np.arccos`)."""

    reference = staticmethod(np.arccos)

    def gradient(self, grad: Tensor) -> Gradients:
        return {"x": -grad * ops.Rsqrt(_one_minus_square(self.x))}


class Atan(Unary):
    """Inverse tangent (arctangent) in radians, elementwise (`np.arctan`)."""

    reference = staticmethod(np.arctan)

    def gradient(self, grad: Tensor) -> Gradients:
        return {"x": grad / (1 + ops.Square(self.x))}


class Atan2(Elementwise):
    """Two-argument arctangent: the angle of the point `(x, y)`, in `[-pi, pi]` (`np.arctan2`). `y` comes first."""

    y: Input = port(TypeVariable("T", dtypes.FLOATS))
    x: Input = port("T")
    z = output("T")

    reference = staticmethod(np.arctan2)

    def gradient(self, grad: Tensor) -> Gradients:
        scaled = grad / (ops.Square(self.x) + ops.Square(self.y))
        return self.unbroadcast(y=scaled * self.x, x=-scaled * self.y)


class Sinh(Unary):
    """Hyperbolic sine, elementwise."""

    reference = staticmethod(np.sinh)

    def gradient(self, grad: Tensor) -> Gradients:
        return {"x": grad * Cosh(self.x)}


class Cosh(Unary):
    """Hyperbolic cosine, elementwise."""

    reference = staticmethod(np.cosh)

    def gradient(self, grad: Tensor) -> Gradients:
        return {"x": grad * Sinh(self.x)}


class Asinh(Unary):
    """Inverse hyperbolic sine, elementwise (`np.arcsinh`)."""

    reference = staticmethod(np.arcsinh)

    def gradient(self, grad: Tensor) -> Gradients:
        return {"x": grad / Cosh(self.y)}


class Acosh(Unary):
    """Inverse hyperbolic cosine, elementwise (`np.arccosh`)."""

    reference = staticmethod(np.arccosh)

    def gradient(self, grad: Tensor) -> Gradients:
        return {"x": grad / Sinh(self.y)}


class Atanh(Unary):
    """Inverse hyperbolic tangent, elementwise (`np.arctanh`)."""

    reference = staticmethod(np.arctanh)

    def gradient(self, grad: Tensor) -> Gradients:
        return {"x": grad / _one_minus_square(self.x)}


class Erf(Unary):
    """Gauss error function, elementwise."""

    x: Input = port(TypeVariable("T", dtypes.FLOATS))

    def reference(self, x: Array) -> Array:
        return map_elements(math.erf, precise(x))

    def gradient(self, grad: Tensor) -> Gradients:
        return {"x": grad * _slope_of_erf(self.x)}


class Erfc(Unary):
    """Complementary error function, `1 - erf(x)`, elementwise and accurate for large `x`."""

    x: Input = port(TypeVariable("T", dtypes.FLOATS))

    def reference(self, x: Array) -> Array:
        return map_elements(math.erfc, precise(x))

    def gradient(self, grad: Tensor) -> Gradients:
        return {"x": -grad * _slope_of_erf(self.x)}


def _one_minus_square(x: Tensor) -> Tensor:
    """Build `1 - x ** 2` as a product, which stays accurate near 1 and -1."""
    return (1 - x) * (1 + x)


def _slope_of_erf(x: Tensor) -> Tensor:
    return 2 / math.sqrt(math.pi) * Exp(-ops.Square(x))
