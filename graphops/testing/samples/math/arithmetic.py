"""Samples of elementwise arithmetic."""

from collections.abc import Iterator

import numpy as np

from graphops.testing.samples.math.elementwise import SPECIAL, binary, row, sample, typical, unary
from graphops.testing.sampling import Draw, Sample, samples_for
from ops_registry import Operation, ops

_OTHER_DTYPES: dict[type[Operation], str] = {
    ops.Neg: "float16 int8 complex64",
    ops.Abs: "bfloat16 int64",
    ops.Sign: "float16 int16 complex128",
    ops.Square: "bfloat16 int32 uint8 complex64",
    ops.Sqrt: "float16 complex64",
    ops.Rsqrt: "bfloat16 complex128",
    ops.Add: "bfloat16 int16 uint8 complex128 string",
    ops.AddV2: "float16 int32 uint64 complex64",
    ops.Sub: "bfloat16 int64 uint16 complex128",
    ops.Mul: "float16 int8 uint32 complex64",
    ops.MulNoNan: "float16 complex64",
    ops.SquaredDifference: "bfloat16 int32 complex64",
    ops.Maximum: "float16 int64 uint8",
    ops.Minimum: "bfloat16 int32 uint64",
    ops.Pow: "complex128",
    ops.ClipByValue: "float16 int64 uint8",
}


@samples_for(ops.Neg, ops.Abs, ops.Sign, ops.Square)
def of_one(op: type[Operation], draw: Draw) -> Iterator[Sample]:
    yield from unary(op, draw)
    yield Sample(x=draw.array(3, dtype="bool")).raises()


@samples_for(ops.Sqrt, ops.Rsqrt)
def roots(op: type[Operation], draw: Draw) -> Iterator[Sample]:
    return unary(op, draw, 0.1, 50)


@samples_for(ops.Add, ops.AddV2, ops.Sub, ops.Mul, ops.MulNoNan, ops.SquaredDifference, ops.Maximum, ops.Minimum)
def of_two(op: type[Operation], draw: Draw) -> Iterator[Sample]:
    return binary(op, draw)


@samples_for(ops.AddV2, ops.SquaredDifference)
def wrapping(op: type[Operation], draw: Draw) -> Iterator[Sample]:
    yield Sample(x=np.array([2**31 - 1, -(2**31)], np.int32), y=np.array([1, -1], np.int32))


@samples_for(ops.Pow)
def power(op: type[Operation], draw: Draw) -> Iterator[Sample]:
    yield from binary(op, draw, 0.2, 3)
    yield Sample(x=draw.within(-3, -0.5, 4, 1), y=np.array([-2, 0, 1, 3], np.float32))
    yield Sample(x=np.zeros(3, np.float32), y=np.array([1, 2, 3], np.float32))
    yield Sample(x=draw.array(row(draw), 1, dtype="int32"), y=np.array([0, 1, 2, 7, 40], np.int32))
    yield Sample(x=SPECIAL, y=0.5)
    yield Sample(x=[2, 3], y=[1, -1]).raises()


@samples_for(ops.ClipByValue)
def clip(op: type[Operation], draw: Draw) -> Iterator[Sample]:
    shape = draw.size(), row(draw)
    for low, high in ((), ()), (shape, ()), ((), shape):
        yield sample(op, draw.array(*shape), draw.within(-1, 0, *low), draw.within(0, 1, *high))
    yield Sample(t=draw.array(9, dtype="float64"), clip_value_min=0.5, clip_value_max=-0.5)
    for dtype in ("complex64", "complex128"):
        yield Sample(t=draw.array(2, 9, dtype=dtype), clip_value_min=-1 - 0.2j, clip_value_max=0.3 + 1j)
    yield Sample(t=SPECIAL, clip_value_min=-1, clip_value_max=np.inf)
    yield Sample(t=draw.array(2, 3), clip_value_min=draw.array(3), clip_value_max=1).raises()


@samples_for(ops.AddN)
def add_n(op: type[Operation], draw: Draw) -> Iterator[Sample]:
    for count, dtype in enumerate(("float32", "float64", "float32", "int32", "uint64", "complex64"), 1):
        shape = draw.size(), row(draw)
        yield Sample(inputs=[draw.array(*shape, dtype=dtype) for _ in range(count)])
    yield Sample(inputs=[draw.array(dtype="float16"), draw.array(dtype="float16")])
    yield Sample(inputs=[draw.array(2, 3), draw.array(3)]).raises()


@samples_for(*_OTHER_DTYPES)
def other_dtypes(op: type[Operation], draw: Draw) -> Iterator[Sample]:
    return typical(op, draw, *_OTHER_DTYPES[op].split())


@samples_for(ops.AccumulateNV2)
def accumulate(op: type[Operation], draw: Draw) -> Iterator[Sample]:
    for dtype in ("float32", "int32"):
        yield Sample(inputs=[draw.array(2, 5, dtype=dtype) for _ in range(3)], shape=[2, 5])
    yield Sample(inputs=[draw.array(2), draw.array(3)], shape=[2]).raises()
