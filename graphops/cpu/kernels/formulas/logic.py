"""Comparisons, logic and selection."""

from graphops.cpu.jit import Vector, where
from graphops.cpu.kernels.formulas.table import formula
from ops_registry.core.dtypes import BOOL, REALS


@formula("Less")
def less(x: Vector, y: Vector) -> Vector:
    return x < y


@formula("LessEqual")
def less_equal(x: Vector, y: Vector) -> Vector:
    return x <= y


@formula("Greater")
def greater(x: Vector, y: Vector) -> Vector:
    return x > y


@formula("GreaterEqual")
def greater_equal(x: Vector, y: Vector) -> Vector:
    return x >= y


@formula("IsZero")
def is_zero(x: Vector) -> Vector:
    return x == 0


@formula("IsNegative")
def is_negative(x: Vector) -> Vector:
    return x < 0


@formula("LogicalAnd", on=BOOL)
def logical_and(x: Vector, y: Vector) -> Vector:
    return x & y


@formula("LogicalOr", on=BOOL)
def logical_or(x: Vector, y: Vector) -> Vector:
    return x | y


@formula("LogicalNot", on=BOOL)
def logical_not(x: Vector) -> Vector:
    return ~x


@formula("SelectV2", on=REALS | BOOL)
def select(condition: Vector, x: Vector, y: Vector) -> Vector:
    return where(condition, x, y)
