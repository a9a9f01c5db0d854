"""Samples of the ops that find the largest or the smallest elements."""

from collections.abc import Iterator

import numpy as np

from graphops.testing.sampling import Draw, Sample, samples_for
from ops_registry import Operation, ops


@samples_for(ops.ArgMax, ops.ArgMin)
def arg_extreme(op: type[Operation], draw: Draw) -> Iterator[Sample]:
    for dimension in (0, 1, -1):
        yield Sample(input=draw.array(draw.size(), 3, draw.size(17, 40)), dimension=dimension)
    for dtype in ("float64", *(("bool", "float16") if op is ops.ArgMax else ("int32", "uint8"))):
        yield Sample(input=draw.array(70, 70, dtype=dtype), dimension=draw.size(0, 1), output_type="int32")
    ties = draw.within(-2, 0, 30, 30, dtype=int).astype(np.float32)
    special = np.array([[1, np.nan, 3], [np.nan, 1, 0], [np.nan] * 3, [-np.inf] * 3, [np.inf] * 3], np.float32)
    for dimension in (0, 1):
        yield Sample(input=ties, dimension=dimension)
        yield Sample(input=special if dimension else special.T, dimension=dimension)
    yield Sample(input=draw.array(2, 0), dimension=1).raises()
    yield Sample(input=draw.array(2, 3), dimension=2).raises()


@samples_for(ops.ArgMax)
def short_positions(op: type[Operation], draw: Draw) -> Iterator[Sample]:
    yield Sample(input=draw.array(2**15 + 1), dimension=0, output_type="int16").raises().unlike_tensorflow("it wraps")


@samples_for(ops.TopKV2)
def top_k(op: type[Operation], draw: Draw) -> Iterator[Sample]:
    for k in (0, 1, 5, 37):
        yield Sample(input=draw.array(draw.size(), 2, 37), k=k)
    yield Sample(input=draw.array(9, dtype="float64"), k=np.int64(4), index_type="int64")
    for dtype, k in (("bfloat16", 3), ("int32", 20), ("int32", 100)):  # These have ties.
        yield Sample(input=draw.array(3, 100, dtype=dtype), k=k)
    yield Sample(input=np.array([0, 2**63, 0, 2**64 - 1, 0, 5, 0, 0, 0, 0, 0], np.uint64), k=5)
    yield Sample(input=np.array([-0.0, -np.inf, 0, np.inf, -0.0, -1], np.float32), k=6)
    yield Sample(input=np.array([1, -np.nan, np.inf, np.nan, 2], np.float32), k=4).unlike_tensorflow(
        "it leaves NaN unordered"
    )
    yield Sample(input=np.arange(300_000, dtype=np.float32), k=100_000)  # Each element displaces another.
    yield Sample(input=draw.array(9), k=4, sorted=False).unlike_tensorflow("its order is then unspecified")
    for k in (-1, 4):
        yield Sample(input=draw.array(3), k=k).raises()
    yield Sample(input=draw.array(), k=0).raises()
