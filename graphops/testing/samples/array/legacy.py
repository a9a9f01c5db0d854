"""Samples of the ops of early graphs."""

from collections.abc import Iterator

import numpy as np

from graphops.testing.samples.math.elementwise import sample
from graphops.testing.sampling import Draw, Sample, samples_for
from ops_registry import Operation, ops


@samples_for(ops.SpaceToBatch, ops.BatchToSpace)
def square_blocks(op: type[Operation], draw: Draw) -> Iterator[Sample]:
    yield (blocks := sample(op, draw.array(4, 3, 4, 5), np.array([[1, 0], [2, 2]]), block_size=2))
    for size in (1, 3):
        yield blocks.with_arguments(block_size=size).raises()


@samples_for(ops.Reverse)
def reverse(op: type[Operation], draw: Draw) -> Iterator[Sample]:
    for dims in ([True, False, True], [False] * 3):
        yield Sample(tensor=draw.array(2, 4, 5), dims=dims)
    yield Sample(tensor=draw.array(2, 4), dims=[True]).raises()


@samples_for(ops.ScatterNdNonAliasingAdd)
def scatter(op: type[Operation], draw: Draw) -> Iterator[Sample]:
    yield Sample(input=draw.array(4, 5), indices=[[3], [0], [3]], updates=draw.array(3, 5))
    yield Sample(input=draw.array(4, 5), indices=[[4]], updates=draw.array(1, 5)).raises()
