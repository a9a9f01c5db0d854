"""Samples of rounding."""

from collections.abc import Iterator

import numpy as np

from graphops.testing.samples.math.elementwise import typical, unary
from graphops.testing.sampling import Draw, Sample, samples_for
from ops_registry import Operation, ops


@samples_for(ops.Floor, ops.Ceil, ops.Rint, ops.Round)
def floats(op: type[Operation], draw: Draw) -> Iterator[Sample]:
    yield from unary(op, draw)
    yield from typical(op, draw, "float16")
    halves = np.arange(-4.5, 5, dtype=np.float32)
    yield Sample(x=np.stack([np.nextafter(halves, -9), halves, np.nextafter(halves, 9)]))


@samples_for(ops.Round)
def integers(op: type[Operation], draw: Draw) -> Iterator[Sample]:
    yield Sample(x=np.array([0, -3, 2**62 + 1]))


@samples_for(ops.NextAfter)
def next_after(op: type[Operation], draw: Draw) -> Iterator[Sample]:
    for dtype in ("float32", "float64"):
        yield Sample(x1=draw.array(3, 1, dtype=dtype), x2=draw.array(5, dtype=dtype))
    yield Sample(x1=[float("inf"), 1, 1], x2=[0, 1, float("nan")])
