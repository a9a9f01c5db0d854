"""Samples of the Cholesky, LU and QR decompositions, and what other decompositions share with them."""

from collections.abc import Iterator

import numpy as np

from graphops.testing.samples.linalg.solving import SINGULAR, regular
from graphops.testing.sampling import Draw, Sample, samples_for
from ops_registry import Operation, ops
from ops_registry.core import Array

SIGNS = "the signs of vectors are arbitrary, and those not asked for are uninitialised there"
ARBITRARY = "the extra columns are arbitrary"


def well_separated(draw: Draw, *shape: int, dtype: str = "float32") -> Array:
    """Return matrices whose eigenvalues, and whose singular values, lie well apart."""
    diagonal = np.eye(shape[-2], shape[-1]) * np.arange(1, shape[-1] + 1)
    return np.asarray(draw.array(*shape, dtype=dtype, scale=0.1) + diagonal.astype(dtype))


@samples_for(ops.Cholesky, ops.Lu, ops.MatrixSquareRoot)
def square(op: type[Operation], draw: Draw) -> Iterator[Sample]:
    yield Sample(input=regular(draw, 2, 4, 4))
    yield Sample(input=regular(draw, 3, 3, dtype="complex128"))
    yield Sample(input=draw.array(2, 3)).raises()


@samples_for(ops.Cholesky)
def indefinite(op: type[Operation], draw: Draw) -> Iterator[Sample]:
    sample = Sample(input=np.stack([regular(draw, 2, 2), -SINGULAR])).without_gradient("one has no factor")
    yield sample.unlike_tensorflow("it leaves the triangle above the NaN uninitialised")


@samples_for(ops.CholeskyGrad)
def cholesky_gradient(op: type[Operation], draw: Draw) -> Iterator[Sample]:
    yield Sample(l=regular(draw, 2, 4, 4), grad=draw.array(2, 4, 4))
    yield Sample(l=regular(draw, 3, 3), grad=draw.array(4, 4)).raises()


@samples_for(ops.Lu)
def pivoting(op: type[Operation], draw: Draw) -> Iterator[Sample]:
    yield Sample(input=draw.array(3, 6, 6, dtype="float64"), output_idx_type=np.int64)
    yield Sample(input=SINGULAR).raises()


@samples_for(ops.Qr)
def orthogonal(op: type[Operation], draw: Draw) -> Iterator[Sample]:
    for shape, dtype in (((2, 5, 3), "float32"), ((3, 5), "float32"), ((4, 4), "complex128")):
        yield Sample(input=regular(draw, *shape, dtype=dtype))
    yield Sample(input=regular(draw, 4, 2), full_matrices=True).without_gradient(ARBITRARY)
    yield Sample(input=draw.array(3)).raises()
