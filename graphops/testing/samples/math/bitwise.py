"""Samples of the ops on the bits of integers."""

from collections.abc import Iterator

import numpy as np

from graphops.testing.samples.math.elementwise import row
from graphops.testing.sampling import Draw, Sample, samples_for
from ops_registry import Operation, ops
from ops_registry.core import Array


def _any_bits(draw: Draw, dtype: str, *shape: int) -> Array:
    return draw.rng.integers(np.iinfo(dtype).min, np.iinfo(dtype).max, shape, np.dtype(dtype), endpoint=True)


@samples_for(ops.BitwiseAnd, ops.BitwiseOr, ops.BitwiseXor)
def of_two(op: type[Operation], draw: Draw) -> Iterator[Sample]:
    for dtype in ("int32", "uint8"):
        yield Sample(x=_any_bits(draw, dtype, 3, 1), y=_any_bits(draw, dtype, row(draw)))
    yield Sample(x=[1, 2], y=[1, 2, 3]).raises()
    yield Sample(x=draw.array(2), y=draw.array(2)).raises()


@samples_for(ops.Invert, ops.PopulationCount)
def of_one(op: type[Operation], draw: Draw) -> Iterator[Sample]:
    for dtype in ("int8", "int32", "uint64"):
        yield Sample(x=np.append(_any_bits(draw, dtype, row(draw)), np.array([0, -1]).astype(dtype)))


@samples_for(ops.LeftShift, ops.RightShift)
def shift(op: type[Operation], draw: Draw) -> Iterator[Sample]:
    for dtype in ("int8", "uint16", "int32", "uint64"):
        yield Sample(x=_any_bits(draw, dtype, 5, 1), y=np.arange(-2, 67).astype(dtype))
