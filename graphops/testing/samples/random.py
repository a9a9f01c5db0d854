"""Samples of the random ops. Seeded streams are TensorFlow's, so it can judge them."""

from collections.abc import Iterator

import numpy as np

from graphops.testing.sampling import Draw, Sample, samples_for
from ops_registry import Operation, ops
from ops_registry.core import dtypes


@samples_for(ops.RandomUniform, ops.RandomStandardNormal, ops.TruncatedNormal)
def distribution(op: type[Operation], draw: Draw) -> Iterator[Sample]:
    for dtype in sorted(dtypes.FLOATS):
        yield Sample(shape=[draw.size(), 37], dtype=dtype, seed=draw.size(1, 2**62), seed2=-draw.size())
    for shape in ([], [0, 2]):
        yield Sample(shape=shape, dtype="float32", seed=1)
    yield Sample(shape=[-1], dtype="float32", seed=1).raises()


@samples_for(ops.StatelessRandomUniform)
def stateless(op: type[Operation], draw: Draw) -> Iterator[Sample]:
    for dtype in sorted(dtypes.FLOATS):
        yield Sample(shape=[draw.size(), 37], seed=np.array([-draw.size(1, 2**62), draw.size(1, 2**62)]), dtype=dtype)
    for shape in ([], [0, 2], [5]):
        yield Sample(shape=shape, seed=np.array([-1, -draw.size()], np.int32))
    yield Sample(shape=[2], seed=[1, 2, 3]).raises()
    yield Sample(shape=[-1], seed=[1, 2]).raises()
