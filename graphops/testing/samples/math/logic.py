"""Samples of comparisons, logic and selection."""

from collections.abc import Iterator

import numpy as np

from graphops.testing.samples.math.elementwise import SPECIAL, binary, row, sample, typical, unary
from graphops.testing.sampling import Draw, Sample, samples_for
from ops_registry import Operation, ops

_OTHER_DTYPES: dict[type[Operation], str] = {
    ops.Less: "float16 int32 uint8",
    ops.LessEqual: "bfloat16 int64 uint16",
    ops.Greater: "float16 int8 uint32",
    ops.GreaterEqual: "bfloat16 int16 uint64",
    ops.Equal: "float16 int32 uint8 bool string",
    ops.NotEqual: "bfloat16 int64 uint32 bool string",
}


@samples_for(*_OTHER_DTYPES)
def comparison(op: type[Operation], draw: Draw) -> Iterator[Sample]:
    yield from binary(op, draw)
    yield from typical(op, draw, *_OTHER_DTYPES[op].split())


@samples_for(ops.Equal, ops.NotEqual)
def equality(op: type[Operation], draw: Draw) -> Iterator[Sample]:
    yield Sample(x=[[1 + 2j], [1 + 3j]], y=[1 + 2j, 2j, 1])
    for shape in ([3], [], [4]):
        x, y = draw.array(2, 3, dtype="int32"), draw.array(*shape, dtype="int32")
        yield Sample(x=x, y=y, incompatible_shape_error=False)


@samples_for(ops.IsNan, ops.IsInf, ops.IsFinite)
def classification(op: type[Operation], draw: Draw) -> Iterator[Sample]:
    yield from unary(op, draw)
    yield Sample(x=SPECIAL.astype("float16"))


@samples_for(ops.LogicalAnd, ops.LogicalOr)
def connective(op: type[Operation], draw: Draw) -> Iterator[Sample]:
    yield from typical(op, draw, "bool")
    yield Sample(x=[[False], [True]], y=draw.array(row(draw), dtype="bool"))
    yield Sample(x=True, y=False)
    yield Sample(x=[True] * 2, y=[True] * 3).raises()


@samples_for(ops.LogicalNot)
def negation(op: type[Operation], draw: Draw) -> Iterator[Sample]:
    yield from typical(op, draw, "bool")
    yield Sample(x=True)


@samples_for(ops.Select, ops.SelectV2)
def one_shape(op: type[Operation], draw: Draw) -> Iterator[Sample]:
    for dtype in ("float32", "float64", "float16", "int64", "uint8", "complex64", "bool", "string"):
        shape = 2, row(draw)
        yield sample(op, *(draw.array(*shape, dtype=each) for each in ("bool", dtype, dtype)))


@samples_for(ops.SelectV2)
def broadcast(op: type[Operation], draw: Draw) -> Iterator[Sample]:
    for condition, t, e in ([3], [3, 3], []), ([2, 1, 1], [3, 1], [row(draw)]), ([], [], []):
        yield Sample(condition=draw.array(*condition, dtype="bool"), t=draw.array(*t), e=draw.array(*e))
    yield Sample(condition=[[False], [True]], t=SPECIAL, e=-SPECIAL)
    yield Sample(condition=[True, False], t=draw.array(2, 3), e=draw.array(2, 3)).raises()


@samples_for(ops.Select)
def rows(op: type[Operation], draw: Draw) -> Iterator[Sample]:
    def shaped(condition: list[int], x: list[int], y: list[int]) -> Sample:
        return Sample(condition=draw.array(*condition, dtype="bool"), x=draw.array(*x), y=draw.array(*y))

    for condition, shape in ([3], [3, 3]), ([4], [4, 2, 5]), ([5], [5]), ([], [2, 3]), ([], []):
        yield shaped(condition, shape, shape)
    yield shaped([3], [2, 3], [2, 3]).raises()
    yield shaped([2, 1], [2, 3], [2, 3]).raises()
    yield shaped([2], [2, 3], [2, 1]).raises()


@samples_for(ops.ApproximateEqual)
def approximately_equal(op: type[Operation], draw: Draw) -> Iterator[Sample]:
    yield Sample(x=draw.array(3, 19), y=draw.array(3, 19), tolerance=0.5)
    yield Sample(x=[1, 1, np.inf, np.nan], y=[1.000001, 1.0001, np.inf, np.nan])
    yield Sample(x=[1.0, 1.0], y=[1.0, 1.5], tolerance=0.5)
    yield Sample(x=draw.array(3), y=draw.array(1)).raises()


@samples_for(ops.ToBool)
def to_bool(op: type[Operation], draw: Draw) -> Iterator[Sample]:
    for value in (0.0, -2.5, 3, False, "", "a", [0, 0], np.zeros((2, 0), np.float32)):
        yield Sample(input=value)
