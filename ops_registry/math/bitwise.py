"""Ops on the bits of integers."""

import numpy as np

from ops_registry.core import Array, Input, TypeVariable, dtypes, output, port
from ops_registry.math.elementwise import Binary, Elementwise, Unary

__all__ = ["BitwiseAnd", "BitwiseOr", "BitwiseXor", "Invert", "LeftShift", "PopulationCount", "RightShift"]


T = TypeVariable("T", dtypes.INTEGERS)


class Bitwise(Binary, registered=False):
    x: Input = port(T)


class BitwiseAnd(Bitwise):
    """The bits that are set in both."""

    reference = staticmethod(np.bitwise_and)


class BitwiseOr(Bitwise):
    """The bits that are set in either."""

    reference = staticmethod(np.bitwise_or)


class BitwiseXor(Bitwise):
    """The bits that differ."""

    reference = staticmethod(np.bitwise_xor)


class Invert(Unary):
    """`x` with every bit flipped."""

    x: Input = port(T)

    reference = staticmethod(np.invert)


def _places(y: Array) -> Array:
    return np.asarray(np.clip(y, 0, 8 * y.itemsize - 1))


class LeftShift(Bitwise):
    """`x << y`, where `y` is clipped to between 0 and one less than the number of bits."""

    def reference(self, x: Array, y: Array) -> Array:
        return x << _places(y)


class RightShift(Bitwise):
    """`x >> y`, which keeps the sign. `y` is clipped to between 0 and one less than the number of bits."""

    def reference(self, x: Array, y: Array) -> Array:
        return x >> _places(y)


class PopulationCount(Elementwise):
    """The number of bits that are set."""

    x: Input = port(T)
    y = output(np.uint8)

    def reference(self, x: Array) -> Array:
        return np.asarray(np.bitwise_count(x.view(f"u{x.itemsize}")))
