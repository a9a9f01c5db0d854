"""Samples of the ops that count ids."""

from collections.abc import Iterator

import numpy as np

from graphops.testing.sampling import Draw, Sample, samples_for
from ops_registry import Operation, ops


@samples_for(ops.Bincount)
def bincount(op: type[Operation], draw: Draw) -> Iterator[Sample]:
    arr = draw.within(0, 9, 4, 5, dtype="int32")
    for dtype in ("float32", "float64", "int32"):
        yield Sample(arr=arr, size=7, weights=draw.array(4, 5, dtype=dtype))
        yield Sample(arr=arr, size=11, weights=draw.array(0, dtype=dtype))
    yield Sample(arr=2, size=3, weights=0.5)
    yield Sample(arr=arr, size=0, weights=draw.array(0))
    yield Sample(arr=[1, -1], size=3, weights=draw.array(0)).raises()
    yield Sample(arr=arr, size=-1, weights=draw.array(0)).raises()
    yield Sample(arr=arr, size=3, weights=draw.array(3)).raises()


@samples_for(ops.DenseBincount)
def dense_bincount(op: type[Operation], draw: Draw) -> Iterator[Sample]:
    for shape in ((13,), (3, 8)):
        ids = draw.within(0, 9, *shape, dtype="int64")
        yield Sample(input=ids, size=7, weights=draw.array(*shape))
        yield Sample(input=ids, size=10, weights=draw.array(0, dtype="int64"))
        yield Sample(input=ids.astype(np.int32), size=7, weights=draw.array(0), binary_output=True)
    yield Sample(input=[[1, -1]], size=3, weights=draw.array(0)).raises()
    yield Sample(input=[[[1]]], size=3, weights=draw.array(0)).raises()
    yield Sample(input=[1, 2], size=3, weights=draw.array(3)).raises()


@samples_for(ops.RaggedBincount)
def ragged_bincount(op: type[Operation], draw: Draw) -> Iterator[Sample]:
    sample = Sample(splits=[0, 5, 5, 6, 13], values=draw.within(0, 9, 13, dtype="int64"), size=7, weights=draw.array(0))
    yield sample
    yield sample.with_arguments(weights=draw.array(13, dtype="int64"))
    yield sample.with_arguments(binary_output=True)
    yield sample.with_arguments(splits=[0, 1], values=[-1]).raises()
    for splits in ([], [1, 13], [0, 12], [0, 14]):
        yield sample.with_arguments(splits=splits).raises()
    yield sample.with_arguments(splits=[0, 99, 13]).raises().unlike_tensorflow("it checks only the first and the last")
