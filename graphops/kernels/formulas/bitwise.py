"""The bits of integers."""

from typing import Any

from graphops.cpu.dialect import Vector, any_lane, by_types, full, inline, where
from graphops.kernels.formulas.table import formula
from ops_registry.core.dtypes import INTEGERS


@formula("BitwiseAnd", on=INTEGERS)
def both(x: Vector, y: Vector) -> Vector:
    return x & y


@formula("BitwiseOr", on=INTEGERS)
def either(x: Vector, y: Vector) -> Vector:
    return x | y


@formula("BitwiseXor", on=INTEGERS)
def differing(x: Vector, y: Vector) -> Vector:
    return x ^ y


@formula("Invert", on=INTEGERS)
def flipped(x: Vector) -> Vector:
    return ~x


@by_types
def _highest_bit(x: Any) -> Any:
    return {8: lambda x: 7, 16: lambda x: 15, 32: lambda x: 31, 64: lambda x: 63}[x.element.bitwidth]


@inline
def _places(y: Vector) -> Vector:
    """LLVM leaves a shift by any other number undefined."""
    return where(y < 0, 0, where(y > _highest_bit(y), _highest_bit(y), y))


@formula("LeftShift", on=INTEGERS)
def shift_left(x: Vector, y: Vector) -> Vector:
    return x << _places(y)


@formula("RightShift", on=INTEGERS)
def shift_right(x: Vector, y: Vector) -> Vector:
    return x >> _places(y)


@formula("PopulationCount", on=INTEGERS)
def count_set_bits(x: Vector) -> Vector:
    count = full(x, 0)
    while any_lane(x != 0):
        count, x = where(x != 0, count + 1, count), x & (x - 1)
    return count
