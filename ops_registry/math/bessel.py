"""Bessel functions of order 0 and 1."""

from functools import partial

import numpy as np

from ops_registry import ops
from ops_registry.core import Array, Operand
from ops_registry.math.numerics import bessel
from ops_registry.math.special import UnarySpecial

__all__ = [
    "BesselI0",
    "BesselI0e",
    "BesselI1",
    "BesselI1e",
    "BesselJ0",
    "BesselJ1",
    "BesselK0",
    "BesselK0e",
    "BesselK1",
    "BesselK1e",
    "BesselY0",
    "BesselY1",
]


def _i(order: int, x: Array) -> Array:
    """Return the unscaled I. The exponential is applied in two factors, since it overflows before the product does."""
    root = np.exp(np.abs(x) / 2)
    return np.asarray(bessel.scaled_i(order, x) * root * root)


def _k(order: int, x: Array) -> Array:
    return np.asarray(bessel.scaled_k(order, x) * np.exp(-x))


def _over_x(op: UnarySpecial) -> Operand:
    """Build `y / x`, whose limit at 0 is a half for the first kinds of order 1."""
    return ops.SelectV2(ops.Equal(op.x, 0), 0.5, op.y / op.x)


class BesselI0(UnarySpecial):
    """Modified Bessel function of the first kind, of order 0 (`scipy.special.i0`)."""

    function = staticmethod(partial(_i, 0))

    def slope(self) -> Operand:
        return BesselI1(self.x)


class BesselI1(UnarySpecial):
    """Modified Bessel function of the first kind, of order 1 (`scipy.special.i1`)."""

    function = staticmethod(partial(_i, 1))

    def slope(self) -> Operand:
        return BesselI0(self.x) - _over_x(self)


class BesselI0e(UnarySpecial):
    """Exponentially scaled modified Bessel function `exp(-abs(x)) * I0(x)` (`scipy.special.i0e`)."""

    function = staticmethod(partial(bessel.scaled_i, 0))

    def slope(self) -> Operand:
        return BesselI1e(self.x) - ops.Sign(self.x) * self.y


class BesselI1e(UnarySpecial):
    """Exponentially scaled modified Bessel function `exp(-abs(x)) * I1(x)` (`scipy.special.i1e`)."""

    function = staticmethod(partial(bessel.scaled_i, 1))

    def slope(self) -> Operand:
        return BesselI0e(self.x) - ops.Sign(self.x) * self.y - _over_x(self)


class BesselK0(UnarySpecial):
    """Modified Bessel function of the second kind, of order 0 (`scipy.special.k0`). It is inf for `x <= 0`."""

    function = staticmethod(partial(_k, 0))

    def slope(self) -> Operand:
        return -BesselK1(self.x)


class BesselK1(UnarySpecial):
    """Modified Bessel function of the second kind, of order 1 (`scipy.special.k1`). It is inf for `x <= 0`."""

    function = staticmethod(partial(_k, 1))

    def slope(self) -> Operand:
        return -BesselK0(self.x) - self.y / self.x


class BesselK0e(UnarySpecial):
    """Exponentially scaled modified Bessel function `exp(x) * K0(x)` (`scipy.special.k0e`)."""

    function = staticmethod(partial(bessel.scaled_k, 0))

    def slope(self) -> Operand:
        return self.y - BesselK1e(self.x)


class BesselK1e(UnarySpecial):
    """Exponentially scaled modified Bessel function `exp(x) * K1(x)` (`scipy.special.k1e`)."""

    function = staticmethod(partial(bessel.scaled_k, 1))

    def slope(self) -> Operand:
        return self.y - self.y / self.x - BesselK0e(self.x)


class BesselJ0(UnarySpecial):
    """Bessel function of the first kind, of order 0 (`scipy.special.j0`)."""

    function = staticmethod(partial(bessel.j, 0))

    def slope(self) -> Operand:
        return -BesselJ1(self.x)


class BesselJ1(UnarySpecial):
    """Bessel function of the first kind, of order 1 (`scipy.special.j1`)."""

    function = staticmethod(partial(bessel.j, 1))

    def slope(self) -> Operand:
        return BesselJ0(self.x) - _over_x(self)


class BesselY0(UnarySpecial):
    """Bessel function of the second kind, of order 0 (`scipy.special.y0`). It is -inf for `x <= 0`."""

    function = staticmethod(partial(bessel.y, 0))

    def slope(self) -> Operand:
        return -BesselY1(self.x)


class BesselY1(UnarySpecial):
    """Bessel function of the second kind, of order 1 (`scipy.special.y1`). It is -inf for `x <= 0`."""

    function = staticmethod(partial(bessel.y, 1))

    def slope(self) -> Operand:
        return BesselY0(self.x) - self.y / self.x
