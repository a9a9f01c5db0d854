"""Samples of the ops that put elements in another order."""

from collections.abc import Iterator

import numpy as np

from graphops.testing.sampling import Draw, Sample, samples_for
from ops_registry import Operation, ops


@samples_for(ops.Transpose)
def transpose(op: type[Operation], draw: Draw) -> Iterator[Sample]:
    for rank, dtype in ((0, "float32"), (3, "float64"), (4, "int8"), (6, "float32"), (3, "complex128"), (2, "string")):
        yield Sample(
            x=draw.array(*(draw.size(2, 4) for _ in range(rank)), dtype=dtype), perm=draw.rng.permutation(rank)
        )
    for dtype in ("float32", "float16"):
        yield Sample(x=draw.array(2, 67, 131, dtype=dtype), perm=[0, 2, 1])
    yield Sample(x=draw.array(2, 3, 4), perm=[-1, 0, 1])
    for perm in ([0, 0], [0], [0, 2]):
        yield Sample(x=draw.array(2, 3), perm=perm).raises()


@samples_for(ops.InvertPermutation)
def invert_permutation(op: type[Operation], draw: Draw) -> Iterator[Sample]:
    yield Sample(x=draw.rng.permutation(100))
    yield Sample(x=draw.rng.permutation(draw.size()).astype(np.int32))
    for x in ([1, 1, 0], [0, 2], [0, -1], [[0]]):
        yield Sample(x=x).raises()


@samples_for(ops.ReverseV2)
def reverse(op: type[Operation], draw: Draw) -> Iterator[Sample]:
    for axis, dtype in (([0, -1], "float32"), ([1], "float64"), ([2, 1, 0], "uint8"), ([-1], "string"), ([], "bool")):
        yield Sample(tensor=draw.array(2, draw.size(), 19, dtype=dtype), axis=np.array(axis, np.int32))
    for axis in ([2], [0, -2]):
        yield Sample(tensor=draw.array(2, 3), axis=axis).raises()


@samples_for(ops.ReverseSequence)
def reverse_sequence(op: type[Operation], draw: Draw) -> Iterator[Sample]:
    for dtype in ("float32", "float16", "string"):
        yield Sample(input=draw.array(6, 4, 3, dtype=dtype), seq_lengths=[0, 6, 3, 1], seq_dim=0, batch_dim=1)
    yield Sample(input=draw.array(2, 3, 4, 5, dtype="float64"), seq_lengths=np.array([5, 2, 4]), seq_dim=3, batch_dim=1)
    typical = Sample(input=draw.array(2, 3), seq_lengths=[2, 3], seq_dim=1)
    yield typical
    for lengths in ([1, 4], [-1, 1], [1, 1, 1]):
        yield typical.with_arguments(seq_lengths=lengths).raises()
    for seq_dim in (0, 2):
        yield typical.with_arguments(seq_dim=seq_dim).raises()


@samples_for(ops.Roll)
def roll(op: type[Operation], draw: Draw) -> Iterator[Sample]:
    for dtype in ("float32", "int8", "string"):
        yield Sample(input=draw.array(3, 4, 19, dtype=dtype), shift=[1, -23, 6, 2], axis=[0, 2, 1, -1])
    yield Sample(input=draw.array(5), shift=np.int64(-2), axis=0)
    yield Sample(input=draw.array(5, 2), shift=5, axis=0)
    yield Sample(input=draw.array(2), shift=np.zeros(0, np.int32), axis=np.zeros(0, np.int32))
    for shift, axis in (1, 1), ([1], 0), ([[1]], [[0]]):
        yield Sample(input=draw.array(3), shift=shift, axis=axis).raises()
    yield Sample(input=draw.array(), shift=1, axis=0).raises()


@samples_for(ops.ConjugateTranspose)
def conjugate_transpose(op: type[Operation], draw: Draw) -> Iterator[Sample]:
    for dtype in ("float32", "complex64"):
        yield Sample(x=draw.array(2, 4, 5, dtype=dtype), perm=[2, 0, 1])
    yield Sample(x=draw.array(2, 4), perm=[0, 0]).raises()
