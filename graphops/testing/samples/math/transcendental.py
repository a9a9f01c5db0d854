"""Samples of the transcendental functions."""

from collections.abc import Iterator

import numpy as np

from graphops.testing.samples.math.elementwise import binary, typical, unary
from graphops.testing.sampling import Draw, Sample, samples_for
from ops_registry import Operation, ops

_DOMAINS: dict[type[Operation], tuple[float, float]] = {
    **dict.fromkeys((ops.Exp, ops.Expm1, ops.Erf, ops.Erfc), (-4, 4)),
    **dict.fromkeys((ops.Sin, ops.Cos, ops.Atan, ops.Sinh, ops.Cosh, ops.Asinh), (-4, 4)),
    **dict.fromkeys((ops.Tan, ops.Asin, ops.Acos, ops.Atanh), (-0.95, 0.95)),
    ops.Log: (0.05, 50),
    ops.Log1p: (-0.9, 9),
    ops.Acosh: (1.1, 20),
}


@samples_for(*_DOMAINS)
def real(op: type[Operation], draw: Draw) -> Iterator[Sample]:
    *samples, special_doubles = unary(op, draw, *_DOMAINS[op])
    yield from samples
    yield special_doubles.unlike_tensorflow("its erf(inf) is NaN in float64") if op is ops.Erf else special_doubles
    yield Sample(x=draw.array(3, dtype="int32")).raises()


@samples_for(ops.Xlogy, ops.Xlog1py, ops.Atan2)
def of_two(op: type[Operation], draw: Draw) -> Iterator[Sample]:
    yield from binary(op, draw, 0.2, 4)
    yield Sample(x=np.array([[-2], [0], [1]], np.float32), y=draw.within(0.5, 3, 4))


@samples_for(ops.Exp, ops.Log1p, ops.Erf, ops.Cos, ops.Atan2)
def float16(op: type[Operation], draw: Draw) -> Iterator[Sample]:
    return typical(op, draw, "float16")


@samples_for(ops.Expm1, ops.Log, ops.Erfc, ops.Sin, ops.Xlogy)
def bfloat16(op: type[Operation], draw: Draw) -> Iterator[Sample]:
    return typical(op, draw, "bfloat16")


@samples_for(ops.Exp, ops.Expm1, ops.Log, ops.Log1p, ops.Xlogy, ops.Sin, ops.Cos, ops.Tan, ops.Sinh, ops.Cosh)
def complex64(op: type[Operation], draw: Draw) -> Iterator[Sample]:
    return typical(op, draw, "complex64")


@samples_for(ops.Asin, ops.Acos, ops.Atan, ops.Asinh, ops.Acosh, ops.Atanh)
def complex_inverses(op: type[Operation], draw: Draw) -> Iterator[Sample]:
    yield from typical(op, draw, "complex128")
    on_the_axes = [complex(*parts) for far in (2, -2) for zero in (0.0, -0.0) for parts in ((far, zero), (zero, far))]
    yield Sample(x=np.array(on_the_axes))  # The sign of a zero picks the side of a branch cut.
