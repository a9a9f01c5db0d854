"""Samples of the sums of squares."""

from collections.abc import Iterator

from graphops.testing.sampling import Draw, Sample, samples_for
from ops_registry import Operation, ops


@samples_for(ops.L2Loss)
def loss(op: type[Operation], draw: Draw) -> Iterator[Sample]:
    for dtype in ("float32", "float64", "float16"):
        yield Sample(t=draw.array(2, 3, dtype=dtype))
    yield Sample(t=draw.array())


@samples_for(ops.EuclideanNorm)
def norm(op: type[Operation], draw: Draw) -> Iterator[Sample]:
    for dtype in ("float32", "int32", "complex64"):
        yield Sample(input=draw.array(3, 4, 19, dtype=dtype), axis=[0, -1])
    yield Sample(input=draw.array(3, 19), axis=1, keep_dims=True)
    yield Sample(input=draw.array(3), axis=1).raises()
