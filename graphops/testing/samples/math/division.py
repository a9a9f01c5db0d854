"""Samples of quotients and remainders."""

from collections.abc import Iterator

import numpy as np

from graphops.testing.samples.math.elementwise import binary, row, typical, unary
from graphops.testing.sampling import Draw, Sample, samples_for
from ops_registry import Operation, ops

_INEXACT: dict[type[Operation], str] = {
    ops.Reciprocal: "bfloat16 complex64",
    ops.RealDiv: "float16 complex64",
    ops.DivNoNan: "bfloat16 complex128",
    ops.Xdivy: "float16 complex64",
    ops.Div: "float16 complex64",
    ops.FloorDiv: "float16",
    ops.TruncateDiv: "float16",
    ops.FloorMod: "bfloat16",
    ops.TruncateMod: "float16",
}
_INTEGERS: dict[type[Operation], str] = {
    ops.Div: "int32 uint8",
    ops.FloorDiv: "int32 uint64",
    ops.TruncateDiv: "int64 uint8",
    ops.FloorMod: "int8 uint32",
    ops.TruncateMod: "int32",
    ops.Mod: "int64",
}


@samples_for(ops.Reciprocal)
def reciprocal(op: type[Operation], draw: Draw) -> Iterator[Sample]:
    return unary(op, draw, 0.1, 50)


@samples_for(ops.RealDiv, ops.DivNoNan, ops.Xdivy, *_INTEGERS)
def floats(op: type[Operation], draw: Draw) -> Iterator[Sample]:
    yield from binary(op, draw, 0.3, 4)
    yield Sample(x=draw.array(row(draw), 1, scale=9), y=np.array([1.5, -2.5], np.float32))


@samples_for(*_INEXACT)
def other_inexact(op: type[Operation], draw: Draw) -> Iterator[Sample]:
    return typical(op, draw, *_INEXACT[op].split())


@samples_for(*_INTEGERS)
def integers(op: type[Operation], draw: Draw) -> Iterator[Sample]:
    signed, *unsigned = _INTEGERS[op].split()
    for dtype in (signed, *unsigned):  # The negative divisors become huge unsigned ones.
        yield Sample(x=draw.array(row(draw), 1, dtype=dtype), y=np.array([1, -1, 2, 3, -3, -7]).astype(dtype))
    lowest = np.array([np.iinfo(signed).min], signed)
    yield Sample(x=lowest, y=-1).unlike_tensorflow("the quotient overflows, which C++ leaves undefined")
    yield Sample(x=np.array([4, 5], signed), y=[2, 0]).raises()


@samples_for(ops.Inv)
def inverse(op: type[Operation], draw: Draw) -> Iterator[Sample]:
    for dtype in ("float32", "float64"):
        yield Sample(x=draw.within(0.5, 4, 3, 19, dtype=dtype))
