"""Linear systems `matrix @ output = rhs`, with a column of `rhs` for each right-hand side."""

from dataclasses import KW_ONLY

import numpy as np

from ops_registry import ops
from ops_registry.array.filling import sum_of_all
from ops_registry.array.shaping import sizes_of
from ops_registry.core import (
    Array,
    Dims,
    Gradients,
    Input,
    InvalidArgumentError,
    Operand,
    Spec,
    Tensor,
    TypeVariable,
    dtypes,
    output,
    port,
    precise,
    shapes,
)
from ops_registry.linalg.matrices import (
    LapackOp,
    T,
    adjoint_of,
    inner,
    lapack_errors_as,
    matrix_dims,
    outer,
    square_dims,
    substitute,
    substitute_back,
    transposed,
    triangle,
)
from ops_registry.math.elementwise import sum_to_shape_of

__all__ = ["MatrixSolve", "MatrixSolveLs", "MatrixTriangularSolve"]


def solution_dims(matrix: Dims, rhs: Spec, broadcast: bool = False) -> Dims:
    """Return the shape of the solutions, given that of the matrices."""
    batch, rows, columns = matrix_dims(rhs, "rhs")
    shapes.merge_size("the numbers of rows of the matrix and of rhs", matrix[-2], rows)
    combine = shapes.broadcast if broadcast else shapes.merge
    return (*(combine("the batch axes of the matrix and of rhs", matrix[:-2], batch) or ()), matrix[-1], columns)


def solve_triangular(matrix: Array, rhs: Array, lower: bool, adjoint: bool) -> Array:
    solve = substitute if lower != adjoint else substitute_back
    return solve(precise(adjoint_of(matrix) if adjoint else matrix), precise(rhs))


class Solve(LapackOp, registered=False):
    """Base of the solvers of `matrix @ output = rhs`."""

    matrix: Input = port(T)
    rhs: Input = port("T")
    output = output("T")

    def matrix_gradient(self, by_rhs: Operand, adjoint: bool) -> Tensor:
        return -(outer(self.output, by_rhs) if adjoint else outer(by_rhs, self.output))


class MatrixSolve(Solve):
    """Solution of the linear systems `matrix @ output = rhs` (`np.linalg.solve`, `tf.linalg.solve`).

    `matrix` is `[..., n, n]` and `rhs` is `[..., n, k]`, with equal batch axes. With `adjoint`, each matrix's conjugate
    transpose is used. A singular matrix is an error.
    """

    _: KW_ONLY
    adjoint: bool = False

    def infer(self, matrix: Spec, rhs: Spec) -> Dims:
        return solution_dims(square_dims(matrix, "matrix"), rhs)

    def reference(self, matrix: Array, rhs: Array) -> Array:
        if not rhs.size:
            return rhs.copy()
        with lapack_errors_as("matrix is not invertible"):
            return np.linalg.solve(precise(adjoint_of(matrix) if self.adjoint else matrix), precise(rhs))

    def gradient(self, grad: Tensor) -> Gradients:
        by_rhs = MatrixSolve(self.matrix, grad, adjoint=not self.adjoint)
        return {"matrix": self.matrix_gradient(by_rhs, self.adjoint), "rhs": by_rhs}


class MatrixTriangularSolve(Solve):
    """Solution of triangular linear systems `matrix @ output = rhs`, by substitution (`tf.linalg.triangular_solve`).

    `matrix` is `[..., n, n]` and `rhs` is `[..., n, k]`, and the batch axes broadcast. Only the lower triangle is read,
    or the upper if `lower` is false. With `adjoint`, its conjugate transpose is used. A zero on the diagonal gives
    infinities or NaN.
    """

    matrix: Input = port(TypeVariable("T", dtypes.INEXACT))
    _: KW_ONLY
    lower: bool = True
    adjoint: bool = False

    def infer(self, matrix: Spec, rhs: Spec) -> Dims:
        return solution_dims(square_dims(matrix, "matrix"), rhs, broadcast=True)

    def reference(self, matrix: Array, rhs: Array) -> Array:
        return solve_triangular(matrix, rhs, self.lower, self.adjoint)

    def gradient(self, grad: Tensor) -> Gradients:
        by_rhs = MatrixTriangularSolve(self.matrix, grad, lower=self.lower, adjoint=not self.adjoint).output
        by_matrix = triangle(self.matrix_gradient(by_rhs, self.adjoint), self.lower)
        return {"matrix": sum_to_shape_of(self.matrix, by_matrix), "rhs": sum_to_shape_of(self.rhs, by_rhs)}


class MatrixSolveLs(Solve):
    """Linear least squares: the minimum-norm solution of `matrix @ output = rhs` (`tf.linalg.lstsq`).

    `matrix` is `[..., m, n]`, `rhs` is `[..., m, k]`, and the output is `[..., n, k]`.

    With `fast`, it solves the normal equations, which must have one solution, and adds `l2_regularizer` times the
    solution's squared norm to the error (ridge regression). Otherwise it uses the pseudo-inverse, ignores the
    regulariser, and takes matrices of any rank.
    """

    l2_regularizer: Input = port(np.float64, rank=0)
    _: KW_ONLY
    fast: bool = True

    def infer(self, matrix: Spec, rhs: Spec, l2_regularizer: Spec) -> Dims:
        matrix_dims(matrix, "matrix")
        return solution_dims(matrix.dims, rhs)

    def reference(self, matrix: Array, rhs: Array, l2_regularizer: Array) -> Array:
        if not l2_regularizer >= 0:
            raise InvalidArgumentError(f"l2_regularizer must not be negative, but is {l2_regularizer}")
        order, wide = min(matrix.shape[-2:]), matrix.shape[-2] < matrix.shape[-1]
        a, b = precise(matrix), precise(rhs)
        if not self.fast:
            if not np.isfinite(a).all():
                raise InvalidArgumentError("matrix must be finite")
            return np.asarray(np.linalg.pinv(a, order * float(np.finfo(self.matrix.dtype).eps)) @ b)
        gram = a @ adjoint_of(a) if wide else adjoint_of(a) @ a
        with lapack_errors_as("matrix is short of full rank: raise l2_regularizer, or set fast=False"):
            root = np.linalg.cholesky(gram + l2_regularizer * np.eye(order))
        solved = substitute_back(adjoint_of(root), substitute(root, b if wide else adjoint_of(a) @ b))
        return adjoint_of(a) @ solved if wide else solved

    def gradient(self, grad: Tensor) -> Gradients:
        """Differentiate the pseudo-inverse (Golub and Pereyra, 1973). A regulariser acts as extra rows whose `rhs` is
        0.
        """
        a, b, x, rows = self.matrix, self.rhs, self.output, sizes_of(self.matrix)[-2]
        if self.fast:
            ridge = ops.ZerosLike(ops.Sum(a, -2)) + ops.Cast(ops.Sqrt(self.l2_regularizer), DstT=a.dtype)
            a, b = ops.ConcatV2([a, ops.MatrixDiag(ridge)], -2).output, ops.ConcatV2([b, ops.ZerosLike(x)], -2).output

        def solve(matrix: Tensor, rhs: Tensor) -> Tensor:
            return MatrixSolveLs(matrix, rhs, 0.0, fast=False).output

        by_b = solve(flipped := transposed(a), grad)
        twice = solve(a, by_b)
        by_a = outer(b - a @ x, twice) + outer(solve(flipped, x), grad - inner(a, by_b)) - outer(by_b, x)
        grads: dict[str, Operand] = {"matrix": by_a[..., :rows, :], "rhs": by_b[..., :rows, :]}
        return grads | ({"l2_regularizer": ops.Cast(-sum_of_all(twice * x), DstT=np.float64)} if self.fast else {})
