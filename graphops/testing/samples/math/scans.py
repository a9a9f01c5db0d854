"""Samples of running sums and products."""

from collections.abc import Iterator
from itertools import product

import numpy as np

from graphops.testing.sampling import Draw, Sample, samples_for
from ops_registry import Operation, ops

_DIRECTIONS = [{"exclusive": exclusive, "reverse": reverse} for exclusive, reverse in product((False, True), repeat=2)]


@samples_for(ops.Cumsum, ops.Cumprod)
def scan(op: type[Operation], draw: Draw) -> Iterator[Sample]:
    for axis, direction in zip((0, -1, 1, 2), _DIRECTIONS, strict=True):
        yield Sample(x=draw.array(draw.size(), 3, 11), axis=axis, **direction)
    for dtype in ("float64", "int32", *(("float16", "complex64") if op is ops.Cumsum else ("uint8",))):
        yield Sample(x=draw.array(4, 5, dtype=dtype, scale=0.3), axis=np.int64(draw.size(0, 1)))
    yield Sample(x=np.array([1, np.inf, 2, np.nan, 3], np.float32), axis=0, exclusive=True)
    yield Sample(x=draw.array(), axis=0).raises()
    yield Sample(x=draw.array(2), axis=[0]).raises()


@samples_for(ops.Cumsum)
def millions(op: type[Operation], draw: Draw) -> Iterator[Sample]:
    yield Sample(x=np.full(2_000_000, 1.1, np.float32), axis=0).unlike_tensorflow("it adds in float32, and drifts")


@samples_for(ops.Cumprod)
def zeros(op: type[Operation], draw: Draw) -> Iterator[Sample]:
    for direction in _DIRECTIONS:
        yield Sample(x=np.array([[2, 0, 3, 4], [3, 0, 5, 0], [0, 0, 2, 3]], np.float64), axis=1, **direction)


@samples_for(ops.CumulativeLogsumexp)
def log_of_running_sum(op: type[Operation], draw: Draw) -> Iterator[Sample]:
    yield Sample(x=draw.array(5, 19, scale=3) + 200, axis=0)
    yield Sample(x=draw.array(3, 7, dtype="float64"), axis=-1, reverse=True)
    yield Sample(x=draw.array(3, 7), axis=1, exclusive=True)
    yield Sample(x=np.array([-np.inf, -np.inf, 1, np.inf], np.float32), axis=0)
    yield Sample(x=draw.array(3), axis=1).raises()
