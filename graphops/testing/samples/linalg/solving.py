"""Samples of the solvers of linear systems."""

from collections.abc import Iterator
from itertools import product

import numpy as np

from graphops.testing.sampling import Draw, Sample, samples_for
from ops_registry import Operation, ops
from ops_registry.core import Array

SINGULAR = np.array([[1, 2], [2, 4]], np.float32)


def regular(draw: Draw, *shape: int, dtype: str = "float32") -> Array:
    """Return matrices that are far from singular, and whose eigenvalues are near 2."""
    return np.asarray(draw.array(*shape, dtype=dtype, scale=0.25) + 2 * np.eye(shape[-2], shape[-1], dtype=dtype))


@samples_for(ops.MatrixSolve, ops.MatrixTriangularSolve)
def square(op: type[Operation], draw: Draw) -> Iterator[Sample]:
    for dtype, adjoint in (("float32", False), ("float32", True), ("complex128", True)):
        yield Sample(matrix=regular(draw, 2, 5, 5, dtype=dtype), rhs=draw.array(2, 5, 3, dtype=dtype), adjoint=adjoint)
    yield Sample(matrix=regular(draw, 3, 3), rhs=draw.array(4, 2)).raises()
    yield Sample(matrix=regular(draw, 3, 4), rhs=draw.array(3, 2)).raises()
    yield Sample(matrix=regular(draw, 2, 3, 3), rhs=draw.array(4, 3, 2)).raises()
    if op is ops.MatrixSolve:
        yield Sample(matrix=SINGULAR, rhs=draw.array(2, 1)).raises()
    else:
        yield Sample(matrix=regular(draw, 2, 1, 4, 4), rhs=draw.array(3, 4, 2), lower=False)
        yield Sample(matrix=[[1.0, 0], [1, 0]], rhs=[[1.0], [2]]).without_gradient("it is singular")


@samples_for(ops.MatrixSolveLs)
def least_squares(op: type[Operation], draw: Draw) -> Iterator[Sample]:
    for shape, fast in product([(2, 5, 3), (3, 4)], (True, False)):
        yield Sample(matrix=regular(draw, *shape), rhs=draw.array(*shape[:-1], 2), l2_regularizer=0.5, fast=fast)
    yield Sample(
        matrix=regular(draw, 4, 3, dtype="complex128"), rhs=draw.array(4, 1, dtype="complex128"), l2_regularizer=0
    )
    deficient = Sample(matrix=SINGULAR * [2, 1], rhs=draw.array(2, 1, dtype="float64"), l2_regularizer=0)
    yield deficient.with_arguments(fast=False).without_gradient("the least change raises its rank")
    yield deficient.with_arguments(matrix=np.zeros((2, 2))).raises()
    yield deficient.with_arguments(l2_regularizer=-1).raises()
