"""Comparisons, logic and selection."""

import math

from graphops.kernels.arguments import Vector
from graphops.kernels.formulas.table import formula
from graphops.kernels.lanewise import where
from ops_registry.core.dtypes import BOOL, FLOATS, REALS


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


@formula("Equal", on=REALS | BOOL)
def equal(x: Vector, y: Vector) -> Vector:
    return x == y


@formula("NotEqual", on=REALS | BOOL)
def not_equal(x: Vector, y: Vector) -> Vector:
    return x != y


@formula("IsNan", on=FLOATS)
def is_nan(x: Vector) -> Vector:
    return x != x


@formula("IsInf", on=FLOATS)
def is_infinite(x: Vector) -> Vector:
    return abs(x) == math.inf


@formula("IsFinite", on=FLOATS)
def is_finite(x: Vector) -> Vector:
    return abs(x) < math.inf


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
