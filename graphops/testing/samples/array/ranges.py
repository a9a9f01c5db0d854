"""Samples of the ops that make positions."""

from collections.abc import Iterator

import numpy as np

from graphops.testing.sampling import Draw, Sample, samples_for
from ops_registry import Operation, ResourceExhaustedError, ops


@samples_for(ops.LinSpace)
def lin_space(op: type[Operation], draw: Draw) -> Iterator[Sample]:
    for dtype in ("float32", "float64"):
        yield Sample(start=draw.array(dtype=dtype), stop=draw.array(dtype=dtype), num=draw.size(2, 40))
    yield Sample(start=1.0, stop=2.0, num=np.int64(1))
    yield Sample(start=1.0, stop=2.0, num=0).raises()
    yield Sample(start=[1.0], stop=2.0, num=2).raises()


@samples_for(ops.RaggedRange)
def ragged_range(op: type[Operation], draw: Draw) -> Iterator[Sample]:
    yield Sample(starts=[0, 5, 3, 9], limits=[3, 2, 3, -2], deltas=[1, 1, 2, -3])
    yield Sample(starts=0, limits=draw.within(0, 6, 5, dtype="int64"), deltas=1, Tsplits="int32")
    yield Sample(starts=draw.array(4), limits=2.0, deltas=0.3)
    yield Sample(starts=1, limits=4, deltas=1)
    yield Sample(starts=[0], limits=[3], deltas=0).raises()
    yield Sample(starts=[0], limits=[3, 4], deltas=1).raises()
    yield Sample(starts=0.0, limits=1e30, deltas=1.0).raises()
    huge = Sample(starts=0, limits=np.int64(2**45), deltas=1).raises(ResourceExhaustedError)
    yield huge.unlike_tensorflow("it would try to allocate them")


@samples_for(ops.UnravelIndex)
def unravel(op: type[Operation], draw: Draw) -> Iterator[Sample]:
    yield Sample(indices=draw.within(0, 60, 7, dtype="int64"), dims=[3, 4, 5])
    yield Sample(indices=5, dims=[2, 3])
    for indices in ([6], [-1], [[1]]):
        yield Sample(indices=indices, dims=[2, 3]).raises()
