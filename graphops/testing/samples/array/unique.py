"""Samples of the ops that find the distinct elements."""

from collections.abc import Iterator

import numpy as np

from graphops.testing.sampling import Draw, Sample, samples_for
from ops_registry import Operation, ops


@samples_for(ops.Unique, ops.UniqueWithCounts)
def unique(op: type[Operation], draw: Draw) -> Iterator[Sample]:
    for dtype in ("int32", "uint64", "bool", "bfloat16", "string"):
        yield Sample(x=draw.array(draw.size(20, 70), dtype=dtype))
    yield Sample(x=draw.array(40, dtype="float64").round(), out_idx="int64")
    yield Sample(x=np.array([np.nan, -0.0, np.inf, 0, np.nan, np.inf, -np.inf], np.float32))
    yield Sample(x=np.array([2**63 - 1, -(2**63), 2**63 - 1], np.int64))
    yield Sample(x=draw.within(0, 200_000, 200_000, dtype="int64") << 40)  # Quadratic time would show.
    yield Sample(x=draw.array(2, 2)).raises()


@samples_for(ops.UniqueV2, ops.UniqueWithCountsV2)
def unique_slices(op: type[Operation], draw: Draw) -> Iterator[Sample]:
    for dtype in ("float32", "string"):
        yield Sample(x=draw.array(2, 3, 2, dtype=dtype)[:, [1, 0, 1, 2, 0]], axis=[-2])
    yield Sample(x=draw.array(30, dtype="int64"), axis=np.zeros(0, np.int32), out_idx="int64")
    for axis in ([2], [0, 1], np.zeros(0, np.int32)):
        yield Sample(x=draw.array(2, 3), axis=axis).raises()
