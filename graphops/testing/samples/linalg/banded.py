"""Samples of the ops on banded and tridiagonal matrices."""

from collections.abc import Iterator

import numpy as np

from graphops.testing.sampling import Draw, Sample, samples_for
from ops_registry import Operation, UnimplementedError, ops


@samples_for(ops.BandedTriangularSolve)
def banded(op: type[Operation], draw: Draw) -> Iterator[Sample]:
    for count, lower, adjoint in ((3, True, False), (2, False, True), (1, True, True)):
        yield Sample(matrix=draw.within(1, 2, 2, count, 4), rhs=draw.array(4, 2), lower=lower, adjoint=adjoint)
    yield Sample(matrix=draw.within(1, 2, 2, 4), rhs=draw.array(3, 4, 2))
    singular = Sample(matrix=[[1.0, 0, 1], [2, 3, 4]], rhs=draw.array(3, 2))
    yield singular.raises()
    yield singular.with_arguments(lower=False)
    yield singular.with_arguments(matrix=[[2.0, 3, 4], [1, 0, 1]], lower=False).raises()
    second = singular.with_arguments(matrix=[[[1.0, 2, 3]], [[1, 0, 3]]])
    yield second.raises().unlike_tensorflow("it checks only the first matrix of a batch")
    yield Sample(matrix=draw.array(2, 4), rhs=draw.array(3, 2)).raises()
    yield Sample(matrix=draw.array(4, 3), rhs=draw.array(3, 2)).raises().unlike_tensorflow("it does not check here")


@samples_for(ops.TridiagonalMatMul)
def tridiagonal_products(op: type[Operation], draw: Draw) -> Iterator[Sample]:
    for rows in (1, 4):
        above, main, below = draw.array(3, 2, 1, rows)
        yield (sample := Sample(superdiag=above, maindiag=main, subdiag=below, rhs=draw.array(2, rows, 3)))
    yield sample.with_arguments(rhs=draw.array(2, 5, 3)).raises()


@samples_for(ops.TridiagonalSolve)
def tridiagonal_systems(op: type[Operation], draw: Draw) -> Iterator[Sample]:
    dominant = draw.array(2, 3, 5, scale=0.3) + np.array([[0], [2], [0]], np.float32)
    yield (plain := Sample(diagonals=dominant, rhs=draw.array(2, 5, 4), partial_pivoting=False))
    yield Sample(diagonals=dominant[0, :, :1], rhs=draw.array(1, 2))
    yield Sample(diagonals=[[1.0, 2, 1, 9], [0, 0, 1, 0], [9, 3, 2, 2]], rhs=draw.array(4, 2))  # It must pivot.
    yield Sample(diagonals=draw.array(3, 6, dtype="complex128"), rhs=draw.array(6, 1, dtype="complex128"))
    yield Sample(diagonals=np.ones((3, 2), np.float32), rhs=draw.array(2, 1)).without_gradient("it is singular")
    yield plain.with_arguments(diagonals=dominant[:, :2]).raises()
    perturbed = plain.with_arguments(partial_pivoting=True, perturb_singular=True)
    yield perturbed.raises(UnimplementedError).unlike_tensorflow("it supports this")
