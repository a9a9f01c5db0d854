"""Samples of the ops that fill a tensor piece by piece."""

from collections.abc import Iterator

from graphops.testing.sampling import Draw, Sample, samples_for
from ops_registry import Operation, ops


@samples_for(ops.Empty)
def empty(op: type[Operation], draw: Draw) -> Iterator[Sample]:
    for dtype in ("float32", "int64", "string"):
        yield Sample(shape=[draw.size(), 3], dtype=dtype, init=True)
    yield Sample(shape=[2], dtype="float32").unlike_tensorflow("it leaves the elements undefined")
    yield Sample(shape=[-2], dtype="float32").raises()


@samples_for(ops.InplaceUpdate, ops.InplaceAdd, ops.InplaceSub)
def in_place(op: type[Operation], draw: Draw) -> Iterator[Sample]:
    for dtype in ("float32", "int32"):
        yield Sample(x=draw.array(5, 19, dtype=dtype), i=[1, -1, 7, 1], v=draw.array(4, 19, dtype=dtype))
    yield Sample(x=draw.array(5, 2), i=[1], v=draw.array(1, 3)).raises()


@samples_for(ops.ParallelConcat)
def parallel_concat(op: type[Operation], draw: Draw) -> Iterator[Sample]:
    why = "it builds this op only on inputs whose sizes are all known, and the oracle leaves them open"
    for dtype in ("float32", "int32"):
        yield Sample(values=[draw.array(1, 5, dtype=dtype) for _ in range(3)], shape=[3, 5]).unlike_tensorflow(why)
    yield Sample(values=[draw.array(1)], shape=[1]).unlike_tensorflow(why)
    yield Sample(values=[draw.array(2, 5)], shape=[2, 5]).raises().unlike_tensorflow(why)
