"""Shape checks, triangular solves and graph builders that the ops on batches of matrices share.

The matrices lie in the last two axes.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import ClassVar

import numpy as np

from ops_registry import ops
from ops_registry.core import (
    Array,
    Dims,
    InvalidArgumentError,
    Operand,
    Operation,
    Spec,
    Tensor,
    TypeVariable,
    dtypes,
    shapes,
)
from ops_registry.core.limits.deadline import check_deadline

T = TypeVariable("T", dtypes.INEXACT - {"bfloat16"})


class LapackOp(Operation, registered=False):
    """Base of the ops that run on NumPy's LAPACK and BLAS, in double precision."""

    runs_in_numpy: ClassVar[str] = "its linear algebra is LAPACK's and BLAS's"


def matrix_dims(spec: Spec, port_name: str) -> tuple[Dims, shapes.Size, shapes.Size]:
    """Return the sizes of the batch axes, the number of rows and the number of columns."""
    if spec.rank < 2:
        raise InvalidArgumentError(f"{port_name} must have at least two axes, not {spec.rank}")
    return spec.dims[:-2], spec.dims[-2], spec.dims[-1]


def square_dims(spec: Spec, port_name: str) -> Dims:
    """Return the shape of a stack whose matrices must be square."""
    batch, rows, columns = matrix_dims(spec, port_name)
    order = shapes.merge_size(f"the numbers of rows and of columns of {port_name}", rows, columns)
    return (*batch, order, order)


def shorter(rows: shapes.Size, columns: shapes.Size) -> shapes.Size:
    return None if rows is None or columns is None else min(rows, columns)


@contextmanager
def lapack_errors_as(reason: str) -> Iterator[None]:
    """Turn a failure of LAPACK's into an InvalidArgumentError."""
    try:
        yield
    except np.linalg.LinAlgError:
        raise InvalidArgumentError(reason) from None


def adjoint_of(matrices: Array) -> Array:
    return matrices.conj().swapaxes(-1, -2)


def substitute(lower: Array, rhs: Array) -> Array:
    """Solve by forward substitution, in halves so that products do the work. The upper triangle is not read.

    >>> substitute(np.array([[2.0, 9.0], [1.0, 1.0]]), np.array([[4.0], [5.0]])).tolist()
    [[2.0], [3.0]]
    """
    check_deadline()
    if not (half := lower.shape[-1] // 2):
        return np.asarray(rhs / lower.diagonal(0, -2, -1)[..., None])
    top = substitute(lower[..., :half, :half], rhs[..., :half, :])
    bottom = substitute(lower[..., half:, half:], rhs[..., half:, :] - lower[..., half:, :half] @ top)
    return np.concatenate([top, bottom], -2)


def substitute_back(upper: Array, rhs: Array) -> Array:
    """Solve by back substitution. The lower triangle is not read."""
    return substitute(upper[..., ::-1, ::-1], rhs[..., ::-1, :])[..., ::-1, :]


def inner(x: Operand, y: Operand) -> Tensor:
    """Build the products of the transposes of `x` with `y`."""
    return ops.BatchMatMulV2(x, y, adj_x=True).output


def outer(x: Operand, y: Operand) -> Tensor:
    """Build the products of `x` with the transposes of `y`."""
    return ops.BatchMatMulV2(x, y, adj_y=True).output


def transposed(matrices: Operand) -> Tensor:
    """Build the transposes of a stack of any rank."""
    rank = ops.Rank(matrices).output
    return ops.Transpose(matrices, ops.ConcatV2([ops.Range(0, rank - 2, 1), [rank - 1, rank - 2]], 0)).y


def triangle(matrices: Operand, lower: bool = True) -> Tensor:
    """Build the matrices with zeros on one side of the diagonal."""
    return ops.MatrixBandPart(matrices, *((-1, 0) if lower else (0, -1))).band


def lower_triangle_gradient(matrices: Operand) -> Tensor:
    """Given the gradient of symmetric matrices, build that of the lower triangles from which they were read."""
    return ops.MatrixSetDiag(triangle(matrices + transposed(matrices)), ops.MatrixDiagPart(matrices)).output
