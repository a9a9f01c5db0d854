"""Samples of LinSpace and UnravelIndex."""

from collections.abc import Iterator

import numpy as np

from graphops.testing.sampling import Draw, Sample, samples_for
from ops_registry import Operation, ops


@samples_for(ops.LinSpace)
def lin_space(op: type[Operation], draw: Draw) -> Iterator[Sample]:
    for dtype in ("float32", "float64"):
        yield Sample(start=draw.array(dtype=dtype), stop=draw.array(dtype=dtype), num=draw.size(2, 40))
    yield Sample(start=1.0, stop=2.0, num=np.int64(1))
    yield Sample(start=1.0, stop=2.0, num=0).raises()
    yield Sample(start=[1.0], stop=2.0, num=2).raises()


@samples_for(ops.UnravelIndex)
def unravel(op: type[Operation], draw: Draw) -> Iterator[Sample]:
    yield Sample(indices=draw.within(0, 60, 7, dtype="int64"), dims=[3, 4, 5])
    yield Sample(indices=5, dims=[2, 3])
    for indices in ([6], [-1], [[1]]):
        yield Sample(indices=indices, dims=[2, 3]).raises()
