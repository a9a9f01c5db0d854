"""Samples of the ops that combine slices by id."""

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


_EXTREMES = np.array([1, np.nan, 3, np.inf, -np.inf, 2, 2], np.float32)


@samples_for(ops.UnsortedSegmentProd, ops.UnsortedSegmentMax, ops.UnsortedSegmentMin)
def unsorted(op: type[Operation], draw: Draw) -> Iterator[Sample]:
    ids = draw.within(-2, 4, 8, dtype="int32")
    for dtype in ("float32", "bfloat16", "int32"):
        yield Sample(data=draw.array(8, 11, dtype=dtype), segment_ids=ids, num_segments=5)
    yield Sample(data=draw.array(2, 4), segment_ids=ids.reshape(2, 4), num_segments=np.int64(4))
    yield Sample(data=[0.0, 2, 3, 0, 0, 4], segment_ids=[0, 0, 0, 1, 1, 1], num_segments=2)
    yield Sample(data=_EXTREMES, segment_ids=[0, 0, 0, 2, 3, 5, 5], num_segments=7)
    yield Sample(data=draw.array(2, 3), segment_ids=[0, 5], num_segments=5).raises()


@samples_for(ops.SegmentSum, ops.SegmentMean, ops.SegmentProd, ops.SegmentMax, ops.SegmentMin)
def in_order(op: type[Operation], draw: Draw) -> Iterator[Sample]:
    ids = [1, 1, 1, 2, 5, 5]
    for dtype in ("float32", "float16", "int32"):
        yield Sample(data=draw.array(6, 2, 11, dtype=dtype), segment_ids=ids)
    yield Sample(data=_EXTREMES, segment_ids=[0, 0, 0, 2, 3, 5, 5])
    for wrong in ([1, 0], [-1, 0], [0], [[0, 1]]):
        yield Sample(data=draw.array(2, 3), segment_ids=wrong).raises()
    yield Sample(data=draw.array(), segment_ids=[0]).raises()
