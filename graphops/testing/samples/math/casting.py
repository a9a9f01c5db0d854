"""Samples of conversion between dtypes."""

from collections.abc import Iterator
from itertools import pairwise

import numpy as np

from graphops.testing.samples.math.elementwise import SPECIAL, row
from graphops.testing.sampling import Draw, Sample, samples_for
from ops_registry import Operation, UnimplementedError, ops
from ops_registry.core import dtypes

# Each dtype is converted to the next. No negative float reaches an unsigned type, where the result is unspecified.
_TOUR = (
    "float32 float32 float64 float32 float16 int32 uint8 bfloat16 complex64 complex128 float64"
    " int64 int8 uint64 float32 bool float64 int16 uint32 uint16 bool int32 float32"
)


@samples_for(ops.Cast)
def cast(op: type[Operation], draw: Draw) -> Iterator[Sample]:
    for source, target in pairwise(_TOUR.split()):
        yield Sample(x=draw.array(row(draw), dtype=source, scale=5), DstT=target)
    for target in ("float16", "bool"):
        yield Sample(x=SPECIAL, DstT=target)
    yield Sample(x=np.array([2**31, -(2**40) - 3, 300]), DstT="int8")
    yield Sample(x=draw.array(dtype="float64", scale=5), DstT="int64", Truncate=True)
    truncated = Sample(x=draw.array(3), DstT="bfloat16", Truncate=True)
    yield truncated.raises(UnimplementedError).unlike_tensorflow("it can truncate a float")


@samples_for(ops.Bitcast)
def bitcast(op: type[Operation], draw: Draw) -> Iterator[Sample]:
    for source, target in pairwise(["float32", "int32", "float32", "uint8", "int8"]):
        yield Sample(input=draw.array(draw.size(), 3, dtype=source), type=target)
    yield Sample(input=draw.array(dtype="complex128"), type="float32")
    yield Sample(input=draw.array(5, 3, dtype="bfloat16"), type="uint16")
    yield Sample(input=draw.array(5, 3, 8, dtype="int8"), type="int64")
    yield Sample(input=draw.array(2, dtype="float16"), type="uint32")
    yield Sample(input=draw.array(5, dtype="uint8").view(dtypes.as_dtype("quint8")), type="int8")
    for shape in ([], [2, 3]):
        yield Sample(input=draw.array(*shape), type="float64").raises()
