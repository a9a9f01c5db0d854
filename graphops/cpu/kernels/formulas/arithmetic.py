"""Arithmetic on real numbers."""

from graphops.cpu.jit import Vector, any_lane, floor, full, libm, quotient, where
from graphops.cpu.kernels.formulas.table import formula
from ops_registry.core.dtypes import BOOL, FLOATS, INTEGERS, NUMBERS


@formula("Cast", on=NUMBERS | BOOL)
def identity(x: Vector) -> Vector:
    """Writing the result converts it."""
    return x


@formula("Neg")
def negative(x: Vector) -> Vector:
    return -x


@formula("Abs")
def absolute(x: Vector) -> Vector:
    return abs(x)


@formula("Floor", on=FLOATS)
def round_down(x: Vector) -> Vector:
    return floor(x)


@formula("Add", "AddV2")
def add(x: Vector, y: Vector) -> Vector:
    return x + y


@formula("Sub")
def subtract(x: Vector, y: Vector) -> Vector:
    return x - y


@formula("Mul")
def multiply(x: Vector, y: Vector) -> Vector:
    return x * y


@formula("RealDiv", on=FLOATS)
def divide(x: Vector, y: Vector) -> Vector:
    return x / y


@formula("FloorDiv", on=FLOATS)
def floor_divide(x: Vector, y: Vector) -> Vector:
    return floor(x / y)


@formula("FloorDiv", on=INTEGERS)
def floor_divide_integers(x: Vector, y: Vector) -> Vector:
    truncated = quotient(x, y)
    return where((truncated * y != x) & ((x < 0) ^ (y < 0)), truncated - 1, truncated)


@formula("FloorMod", on=FLOATS)
def floor_modulo(x: Vector, y: Vector) -> Vector:
    remainder = libm("fmod", (x, y))
    return where((remainder != 0) & ((remainder < 0) ^ (y < 0)), remainder + y, remainder)


@formula("FloorMod", on=INTEGERS)
def floor_modulo_integers(x: Vector, y: Vector) -> Vector:
    return x - floor_divide_integers(x, y) * y


@formula("Pow", on=FLOATS)
def power(x: Vector, y: Vector) -> Vector:
    return libm("pow", (x, y))


@formula("Pow", on=INTEGERS)
def power_integers(x: Vector, y: Vector) -> Vector:
    result = full(x, 1)
    while any_lane(y > 0):
        result = where(y & 1 != 0, result * x, result)
        x, y = x * x, y >> 1
    return result


@formula("Maximum")
def maximum(x: Vector, y: Vector) -> Vector:
    return where((x > y) | (x != x), x, y)


@formula("Minimum")
def minimum(x: Vector, y: Vector) -> Vector:
    return where((x < y) | (x != x), x, y)
