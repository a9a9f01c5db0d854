"""Samples of the ops that combine chosen rows in runs."""

from collections.abc import Iterator

import numpy as np

from graphops.testing.sampling import Draw, Sample, samples_for
from ops_registry import Operation, ops


@samples_for(ops.SparseSegmentSum, ops.SparseSegmentMean, ops.SparseSegmentSqrtN)
def segments(op: type[Operation], draw: Draw) -> Iterator[Sample]:
    indices, ids = draw.within(0, 5, 7, dtype="int32"), np.array([1, 1, 1, 2, 5, 5, 6], np.int32)
    for dtype in ("float32", "float64", "float16", *["int32"] * (op is ops.SparseSegmentSum)):
        yield Sample(data=draw.array(5, 19, dtype=dtype, scale=0.3), indices=indices, segment_ids=ids)
    yield Sample(data=draw.array(5), indices=indices.astype(np.int64), segment_ids=ids.astype(np.int64))
    yield Sample(data=draw.array(5, 2, 3), indices=[4, 4], segment_ids=[0, 0], sparse_gradient=True)
    for indices_, ids_ in (([0, 5], [0, 0]), ([0, -1], [0, 0]), ([0, 1], [1, 0]), ([0, 1], [-1, 0]), ([0], [0, 1])):
        yield Sample(data=draw.array(5, 2), indices=indices_, segment_ids=ids_).raises()


@samples_for(ops.SparseSegmentSumWithNumSegments, ops.SparseSegmentMeanWithNumSegments)
@samples_for(ops.SparseSegmentSqrtNWithNumSegments)
def with_num_segments(op: type[Operation], draw: Draw) -> Iterator[Sample]:
    yield (padded := Sample(data=draw.array(5, 7), indices=[4, 0, 0, 2], segment_ids=[1, 1, 1, 3], num_segments=6))
    yield padded.with_arguments(num_segments=np.int64(4))
    for wrong in ({"num_segments": 3}, {"segment_ids": [1, 0, 1, 3]}, {"indices": [5, 0, 0, 2]}):
        yield padded.with_arguments(**wrong).raises()
