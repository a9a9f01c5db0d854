"""Samples of the ops that read slices of a variable. The array for the first port is the variable's value."""

from collections.abc import Iterator

import numpy as np

from graphops.testing.sampling import Draw, Sample, samples_for
from ops_registry import Operation, ops


@samples_for(ops.VariableShape)
def shape(op: type[Operation], draw: Draw) -> Iterator[Sample]:
    yield Sample(input=draw.array(draw.size(), 3))
    yield Sample(input=draw.array(dtype="string"), out_type="int64")


@samples_for(ops.ResourceGather)
def gather(op: type[Operation], draw: Draw) -> Iterator[Sample]:
    for dtype in ("string", "int64", "float32"):
        indices = draw.within(0, 5, 5, 4, dtype="int32")
        yield (sample := Sample(resource=draw.array(5, 6, 3, dtype=dtype), indices=indices, dtype=dtype))
    yield sample.with_arguments(indices=np.int64(4))
    yield sample.with_arguments(batch_dims=1)
    for wrong in ({"indices": [5]}, {"indices": [-1]}, {"resource": draw.array()}, {"dtype": "int32"}):
        yield sample.with_arguments(**wrong).raises()


@samples_for(ops.ResourceGatherNd)
def gather_nd(op: type[Operation], draw: Draw) -> Iterator[Sample]:
    for depth in (1, 2, 3):
        indices = draw.within(0, 4, 7, depth, dtype="int32")
        yield (sample := Sample(resource=draw.array(5, 4, 6), indices=indices, dtype="float32"))
    for indices in (np.array([[5]]), np.array([[0, 0, 0, 0]]), np.array(0)):
        yield sample.with_arguments(indices=indices).raises()
