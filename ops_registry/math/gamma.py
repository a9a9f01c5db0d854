"""Special functions related to the gamma function: its logarithm and derivatives, zeta, and incomplete integrals."""

from collections.abc import Callable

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
    output,
    port,
    precise,
    shapes,
)
from ops_registry.core.registry import build
from ops_registry.math.elementwise import Unary
from ops_registry.math.numerics import gamma, incomplete
from ops_registry.math.special import Special, UnarySpecial

__all__ = ["Betainc", "Digamma", "Igamma", "IgammaGradA", "Igammac", "Lgamma", "Polygamma", "Zeta"]


T = TypeVariable("T", dtypes.FLOATS - dtypes.HALVES)
_STEP = 1e-5  # of a central difference, relative to the distance over which its function changes


def _in_float64(op: Operation) -> list[Tensor]:
    return [ops.Cast(x, DstT=np.float64).y for x in op.input_tensors]


def _slope(op: Operation, position: int, reach: Callable[[Tensor], Operand]) -> Operand:
    """Build a derivative that has no closed form as a central difference in float64, which keeps about 8 digits."""
    inputs = _in_float64(op)
    x, step = inputs[position], _STEP * reach(inputs[position])
    above, below = (
        build(op.type, *inputs[:position], moved, *inputs[position + 1 :]) for moved in (x + step, x - step)
    )
    return ops.Cast((above - below) / (2 * step), DstT=op.as_tensor().dtype)


class Lgamma(Unary):
    """Log-gamma: the logarithm of the absolute value of the gamma function (`scipy.special.gammaln`)."""

    x: Input = port(TypeVariable("T", dtypes.FLOATS))

    def reference(self, x: Array) -> Array:
        return gamma.lgamma(precise(x))

    def gradient(self, grad: Tensor) -> Gradients:
        return {"x": grad * Digamma(self.x)}


class Digamma(UnarySpecial):
    """Digamma (psi) function: the derivative of `Lgamma`. It is NaN at the negative integers."""

    function = gamma.digamma

    def slope(self) -> Operand:
        return ops.Cast(Polygamma(1, *_in_float64(self)), DstT=self.x.dtype)


class BinarySpecial(Special, registered=False):
    """Base of the special functions of a parameter `a` and an argument `x`, which broadcast."""

    a: Input = port(T)
    x: Input = port("T")
    z = output("T")


class Polygamma(BinarySpecial):
    """Polygamma function: the derivative of order `a` of `Digamma` at `x`. A fractional order gives NaN."""

    function = gamma.polygamma

    def gradient(self, grad: Tensor) -> Gradients:
        return self.unbroadcast(x=grad * Polygamma(self.a + 1, self.x))


class Zeta(Special):
    """Hurwitz zeta function: the sum of `(q + k) ** -x` for `k` = 0, 1, 2, ... It is inf at `x = 1`, and NaN below."""

    x: Input = port(T)
    q: Input = port("T")
    z = output("T")

    function = gamma.zeta

    def gradient(self, grad: Tensor) -> Gradients:
        by_x = _slope(self, 0, lambda x: ops.Minimum(x - 1, 1))
        return self.unbroadcast(x=grad * by_x, q=-grad * self.x * Zeta(self.x + 1, self.q))


class IncompleteGamma(BinarySpecial, registered=False):
    """Base of the two incomplete gamma functions, whose gradients differ only in sign."""

    a: Input = port(TypeVariable("T", dtypes.FLOATS))

    def gradient(self, grad: Tensor) -> Gradients:
        """Build the gradient of `Igamma`."""
        a, x = _in_float64(self)
        slopes = IgammaGradA(a, x), ops.Exp(ops.Xlogy(a - 1, x) - x - Lgamma(a))
        by_a, by_x = (grad * ops.Cast(slope, DstT=grad.dtype) for slope in slopes)
        return self.unbroadcast(a=by_a, x=by_x)


class Igamma(IncompleteGamma):
    """Regularised lower incomplete gamma function `P(a, x)` (`scipy.special.gammainc`).

    It is the probability that a gamma variate of shape `a` is below `x`. It is 0 where `x` is 0, and otherwise NaN
    unless `a` and `x` are positive.
    """

    function = incomplete.igamma


class Igammac(IncompleteGamma):
    """Regularised upper incomplete gamma function `Q(a, x) = 1 - P(a, x)` (`scipy.special.gammaincc`).

    It stays accurate for large `x`. It is NaN unless `a > 0` and `x >= 0`.
    """

    function = incomplete.igammac

    def gradient(self, grad: Tensor) -> Gradients:
        return super().gradient(-grad)


class IgammaGradA(BinarySpecial):
    """Derivative of the incomplete gamma function `Igamma` with respect to `a`."""

    function = incomplete.igamma_slope
    no_gradient = "it is a derivative itself, which TensorFlow takes no further either"


class Betainc(Special):
    """Regularised incomplete beta function: the beta distribution's CDF at `x` (`scipy.special.betainc`).

    The inputs that are not scalars must have one shape. A negative `a` or `b`, or an `x` outside `[0, 1]`, gives NaN.
    """

    a: Input = port(T)
    b: Input = port("T")
    x: Input = port("T")
    z = output("T")

    function = incomplete.betainc

    def infer(self, *inputs: Spec) -> Dims:
        return shapes.merge("the shapes of a, b and x", *(spec.dims for spec in inputs if spec.rank)) or ()

    def gradient(self, grad: Tensor) -> Gradients:
        a, b, x = _in_float64(self)
        density = ops.Exp(ops.Xlogy(a - 1, x) + ops.Xlog1py(b - 1, -x) + Lgamma(a + b) - Lgamma(a) - Lgamma(b))
        by_a, by_b = (_slope(self, position, lambda p: ops.Minimum(p, ops.Sqrt(p))) for position in (0, 1))
        return self.unbroadcast(a=grad * by_a, b=grad * by_b, x=grad * ops.Cast(density, DstT=grad.dtype))
