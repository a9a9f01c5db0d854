"""Samples of reductions."""

from collections.abc import Iterator

import numpy as np

from graphops.testing.sampling import Draw, Sample, samples_for
from ops_registry import Operation, ops

_OTHER_DTYPES: dict[type[Operation], tuple[str, ...]] = {
    ops.Sum: ("float16", "int64", "uint8", "complex64"),
    ops.Mean: ("bfloat16", "int32", "uint16", "complex128"),
    ops.Prod: ("int32", "complex64"),
    ops.Max: ("float16", "int32"),
    ops.Min: ("int64", "uint8"),
}


@samples_for(*_OTHER_DTYPES)
def numbers(op: type[Operation], draw: Draw) -> Iterator[Sample]:
    yield Sample(input=draw.array(draw.size(), 3, draw.size(17, 40)), axis=-1)
    yield Sample(input=draw.array(draw.size(), 70), axis=[0], keep_dims=True)
    yield Sample(input=draw.array(3, 2, 4, 5, dtype="float64"), axis=np.array([2, -4], np.int64))
    yield Sample(input=draw.array(3, 4, 5), axis=[0, 2], keep_dims=True)
    yield Sample(input=draw.array(), axis=np.zeros(0, np.int32))
    yield Sample(input=np.array([[1, np.nan, 3], [np.inf, -np.inf, 2], [-np.inf, 5, 6]], np.float32), axis=1)
    for axis, dtype in enumerate(_OTHER_DTYPES[op]):
        yield Sample(input=draw.array(5, 11, dtype=dtype), axis=axis % 2)
    yield Sample(input=draw.array(2, 3), axis=2).raises()
    yield Sample(input=draw.array(2, 3), axis=[1, -1]).raises()


@samples_for(ops.Sum, ops.Mean)
def millions(op: type[Operation], draw: Draw) -> Iterator[Sample]:
    """Adding these one by one in their own dtype misses the tolerance."""
    drifts = "its own rounding errors exceed the tolerance"
    yield Sample(input=draw.within(1, 2, 3_000_000), axis=0)
    yield Sample(input=np.full((1_000_000, 2), 1.1, np.float32), axis=0).unlike_tensorflow(drifts)
    yield Sample(input=np.full((2_000_000, 2), 1.1), axis=0).unlike_tensorflow(drifts)


@samples_for(ops.Mean)
def sums_beyond_the_dtype(op: type[Operation], draw: Draw) -> Iterator[Sample]:
    yield Sample(input=np.array([[2**31 - 1] * 3, [-3, -4, -4]], np.int32), axis=1)


@samples_for(ops.Prod)
def zeros(op: type[Operation], draw: Draw) -> Iterator[Sample]:
    yield Sample(input=np.array([[2, 0, 3], [0, 5, 0], [4, 2, 3]], np.float64), axis=1)
    yield Sample(input=draw.within(0.999, 1.001, 1_000_000), axis=0).unlike_tensorflow("it multiplies in float32")


@samples_for(ops.All, ops.Any)
def flags(op: type[Operation], draw: Draw) -> Iterator[Sample]:
    rare = draw.within(0, 1, 70, 3, 90) < 0.01
    for axis in (0, -1, [0, 1], [0, 1, 2]):
        yield Sample(input=~rare if op is ops.All else rare, axis=axis, keep_dims=axis == 0)
    yield Sample(input=draw.array(0, dtype=bool), axis=0)
    yield Sample(input=draw.array(2, dtype=bool), axis=1).raises()
