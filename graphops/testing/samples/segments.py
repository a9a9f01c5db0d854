"""Samples of the ops that put elements in groups."""

from collections.abc import Iterator

import numpy as np

from graphops.testing.sampling import Draw, Sample, samples_for
from ops_registry import Operation, ops


@samples_for(ops.UnsortedSegmentSum)
def segment_sum(op: type[Operation], draw: Draw) -> Iterator[Sample]:
    ids = draw.within(-2, 4, 8, dtype="int32")
    for dtype in ("float32", "float64", "float16", "int32", "complex64"):
        yield Sample(data=draw.array(8, 11, dtype=dtype, scale=0.3), segment_ids=ids, num_segments=5)
    yield Sample(data=draw.array(2, 4), segment_ids=ids.reshape(2, 4).astype(np.int64), num_segments=np.int64(4))
    yield Sample(data=draw.array(8, 3, 700), segment_ids=ids, num_segments=4)
    yield Sample(data=draw.array(3), segment_ids=1, num_segments=2)
    yield Sample(data=draw.array(2, 3), segment_ids=[-1, -1], num_segments=0)
    many = Sample(data=np.full(2_000_000, 1.1, np.float32), segment_ids=np.zeros(2_000_000, np.int32), num_segments=1)
    yield many.unlike_tensorflow("it adds in float32, and drifts")
    yield Sample(data=draw.array(2, 3), segment_ids=[0, 5], num_segments=5).raises()
    yield Sample(data=draw.array(2, 3), segment_ids=[0, 1, 2], num_segments=5).raises()
    yield Sample(data=draw.array(2, 3), segment_ids=[-1, -1], num_segments=-1).raises()


@samples_for(ops.Unique, ops.UniqueWithCounts)
def unique(op: type[Operation], draw: Draw) -> Iterator[Sample]:
    for dtype in ("int32", "uint64", "bool", "bfloat16", "string"):
        yield Sample(x=draw.array(draw.size(20, 70), dtype=dtype))
    yield Sample(x=draw.array(40, dtype="float64").round(), out_idx="int64")
    yield Sample(x=np.array([np.nan, -0.0, np.inf, 0, np.nan, np.inf, -np.inf], np.float32))
    yield Sample(x=np.array([2**63 - 1, -(2**63), 2**63 - 1], np.int64))
    yield Sample(x=draw.within(0, 200_000, 200_000, dtype="int64") << 40)  # Quadratic time would show.
    yield Sample(x=draw.array(2, 2)).raises()
