"""Bitwise operations on integers."""

import numpy as np

from ops_registry.core import Array, Input, TypeVariable, dtypes, output, port
from ops_registry.math.elementwise import Binary, Elementwise, Unary

__all__ = ["BitwiseAnd", "BitwiseOr", "BitwiseXor", "Invert", "LeftShift", "PopulationCount", "RightShift"]


T = TypeVariable("T", dtypes.INTEGERS)


class Bitwise(Binary, registered=False):
    """Base of the binary bitwise ops, which take only integers."""

    x: Input = port(T)


class BitwiseAnd(Bitwise):
    """Bitwise AND of integers, elementwise with broadcasting."""

    reference = staticmethod(np.bitwise_and)


class BitwiseOr(Bitwise):
    """Bitwise OR of integers, elementwise with broadcasting."""

    reference = staticmethod(np.bitwise_or)


class BitwiseXor(Bitwise):
    """Bitwise exclusive OR (XOR) of integers, elementwise with broadcasting."""

    reference = staticmethod(np.bitwise_xor)


class Invert(Unary):
    """Bitwise NOT of integers, elementwise: every bit is flipped (`np.invert`)."""

    x: Input = port(T)

    reference = staticmethod(np.invert)


def _places(y: Array) -> Array:
    return np.asarray(np.clip(y, 0, 8 * y.itemsize - 1))


class LeftShift(Bitwise):
    """Bitwise left shift, `x << y`, with broadcasting. `y` is clipped to `[0, bits - 1]` for the dtype's bits."""

    def reference(self, x: Array, y: Array) -> Array:
        return x << _places(y)


class RightShift(Bitwise):
    """Bitwise right shift, `x >> y`, with broadcasting. It keeps the sign, and `y` is clipped to `[0, bits - 1]`."""

    def reference(self, x: Array, y: Array) -> Array:
        return x >> _places(y)


class PopulationCount(Elementwise):
    """Population count (popcount): the number of bits that are set in each integer, in two's complement."""

    x: Input = port(T)
    y = output(np.uint8)

    def reference(self, x: Array) -> Array:
        return np.asarray(np.bitwise_count(x.view(f"u{x.itemsize}")))
