"""Formulas on complex numbers, which are a pair of vectors: the real and the imaginary parts."""

from typing import TypeAlias

from graphops.cpu.jit import Vector, full, inline, libm, where
from graphops.cpu.kernels import exponentials
from graphops.cpu.kernels.formulas.table import formula
from ops_registry.core.dtypes import COMPLEX

Complex: TypeAlias = tuple[Vector, Vector]


@formula("SelectV2", on=COMPLEX)
def select(condition: Vector, x: Complex, y: Complex) -> Complex:
    return where(condition, x[0], y[0]), where(condition, x[1], y[1])


@formula("Neg", on=COMPLEX)
def negative(x: Complex) -> Complex:
    return -x[0], -x[1]


@formula("ComplexAbs", on=COMPLEX)
def magnitude(x: Complex) -> Vector:
    return libm("hypot", x)


@formula("Add", "AddV2", on=COMPLEX)
def add(x: Complex, y: Complex) -> Complex:
    return x[0] + y[0], x[1] + y[1]


@formula("Sub", on=COMPLEX)
def subtract(x: Complex, y: Complex) -> Complex:
    return x[0] - y[0], x[1] - y[1]


@formula("Mul", on=COMPLEX)
def multiply(x: Complex, y: Complex) -> Complex:
    return x[0] * y[0] - x[1] * y[1], x[0] * y[1] + x[1] * y[0]


@formula("RealDiv", on=COMPLEX)
def divide(x: Complex, y: Complex) -> Complex:
    """The divisor is scaled first, so that its square neither overflows nor vanishes."""
    scale = where(abs(y[0]) > abs(y[1]), abs(y[0]), abs(y[1]))
    real, imaginary = y[0] / scale, y[1] / scale
    numerator, denominator = multiply(x, (real, -imaginary)), y[0] * real + y[1] * imaginary
    return numerator[0] / denominator, numerator[1] / denominator


@inline
def exp(x: Complex) -> Complex:
    size = exponentials.exp(x[0])
    return size * libm("cos", (x[1],)), size * libm("sin", (x[1],))


@inline
def log(x: Complex) -> Complex:
    return libm("log", (magnitude(x),)), libm("atan2", (x[1], x[0]))


@formula("Pow", on=COMPLEX)
def power(x: Complex, y: Complex) -> Complex:
    zero = full(x[0], 0)
    result = select((x[0] == 0) & (x[1] == 0) & (y[0] > 0), (zero, zero), exp(multiply(y, log(x))))
    return select((y[0] == 0) & (y[1] == 0), (zero + 1, zero), result)


@formula("Tanh", on=COMPLEX)
def tanh(x: Complex) -> Complex:
    real, tangent = exponentials.tanh(x[0]), libm("tan", (x[1],))
    return divide((real, tangent), (full(real, 1), real * tangent))


@formula("Sigmoid", on=COMPLEX)
def sigmoid(x: Complex) -> Complex:
    """It takes exp only of the side on which that cannot overflow."""
    rising = x[0] < 0
    small, one = exp(select(rising, x, negative(x))), (full(x[0], 1), full(x[0], 0))
    return divide(select(rising, small, one), add(one, small))
