"""Samples of the ops that take complex numbers apart and put them together."""

from collections.abc import Iterator

import numpy as np

from graphops.testing.samples.math.elementwise import SPECIAL, row, sample, typical
from graphops.testing.sampling import Draw, Sample, samples_for
from ops_registry import Operation, ops


@samples_for(ops.Complex)
def join(op: type[Operation], draw: Draw) -> Iterator[Sample]:
    yield Sample(real=draw.array(3, 1), imag=draw.array(row(draw)))
    yield Sample(real=draw.array(dtype="float64"), imag=draw.array(dtype="float64"), Tout="complex128")
    yield Sample(real=SPECIAL[:, None], imag=SPECIAL)
    yield Sample(real=draw.array(2), imag=draw.array(3)).raises()


@samples_for(ops.Conj)
def conjugate(op: type[Operation], draw: Draw) -> Iterator[Sample]:
    return typical(op, draw, "complex64", "complex128")


@samples_for(ops.Real, ops.Imag, ops.Angle, ops.ComplexAbs)
def coordinate(op: type[Operation], draw: Draw) -> Iterator[Sample]:
    yield sample(op, draw.array(2, row(draw), dtype="complex64"))
    yield sample(op, draw.array(dtype="complex128"), Tout="float64")
    yield sample(op, np.array([0, -1, complex(-1, -0.0), 3e30 + 4e30j, complex(1, np.inf)], np.complex64))
    yield sample(op, draw.array(3)).raises()
