"""Samples of the cross product, and of matrix products of mixed dtypes."""

from collections.abc import Iterator

from graphops.testing.sampling import Draw, Sample, samples_for
from ops_registry import Operation, ops


@samples_for(ops.Cross)
def cross(op: type[Operation], draw: Draw) -> Iterator[Sample]:
    yield Sample(a=draw.array(2, 4, 3), b=draw.array(2, 4, 3))
    yield Sample(a=draw.array(3, dtype="int32"), b=draw.array(3, dtype="int32"))
    yield Sample(a=draw.array(2, 4), b=draw.array(2, 4)).raises()
    yield Sample(a=draw.array(2, 3), b=draw.array(3)).raises()


@samples_for(ops.BatchMatMulV3)
def mixed_stacks(op: type[Operation], draw: Draw) -> Iterator[Sample]:
    yield Sample(x=draw.array(2, 4, 3), y=draw.array(4, 5), adj_x=True, Tout="float32")
    yield Sample(x=draw.array(2, 3, 9, dtype="int8") * 9, y=draw.array(2, 9, 5, dtype="int8"), Tout="int32")
    yield Sample(x=draw.array(2, 3, 4), y=draw.array(3, 5), Tout="float32").raises()


@samples_for(ops.SparseMatMul)
def hinted(op: type[Operation], draw: Draw) -> Iterator[Sample]:
    yield Sample(a=draw.array(4, 3), b=draw.array(5, 4), transpose_a=True, transpose_b=True, a_is_sparse=True)
    yield Sample(a=draw.array(3, 4, dtype="bfloat16"), b=draw.array(4, 5))
    yield Sample(a=draw.array(3, 4), b=draw.array(3, 5)).raises()
