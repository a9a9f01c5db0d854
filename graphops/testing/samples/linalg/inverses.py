"""Samples of matrix inverses and determinants."""

from collections.abc import Iterator

from graphops.testing.samples.linalg.solving import SINGULAR, regular
from graphops.testing.sampling import Draw, Sample, samples_for
from ops_registry import Operation, ops


@samples_for(ops.MatrixInverse, ops.MatrixDeterminant, ops.LogMatrixDeterminant)
def inverses(op: type[Operation], draw: Draw) -> Iterator[Sample]:
    yield Sample(input=regular(draw, 2, 3, 3)[:, ::-1])
    yield Sample(input=regular(draw, 4, 4, dtype="complex128"))
    yield Sample(input=draw.array(2, 0, 0))
    yield Sample(input=draw.array(2, 3)).raises()
    yield Sample(input=draw.array(3)).raises()
    if op is ops.MatrixInverse:
        yield Sample(input=regular(draw, 3, 3), adjoint=True)
        yield Sample(input=regular(draw, 3, 3, dtype="complex64"), adjoint=True)
        yield Sample(input=SINGULAR).raises()
    else:
        yield Sample(input=SINGULAR).without_gradient("it would need the inverse")
