"""Products and linear systems with banded and tridiagonal matrices, which are given by their diagonals."""

from dataclasses import KW_ONLY

import numpy as np

from ops_registry import ops
from ops_registry.array.diagonal_packing import Band
from ops_registry.array.shaping import sizes_of
from ops_registry.core import (
    Array,
    Dims,
    Gradients,
    Input,
    InvalidArgumentError,
    Operand,
    Operation,
    Spec,
    Tensor,
    TypeVariable,
    UnimplementedError,
    dtypes,
    output,
    port,
    precise,
    shapes,
)
from ops_registry.core.limits.interruptible import interruptible
from ops_registry.linalg.matrices import matrix_dims
from ops_registry.linalg.solving import Solve, solution_dims, solve_triangular
from ops_registry.math.elementwise import sum_to_shape_of

__all__ = ["BandedTriangularSolve", "TridiagonalMatMul", "TridiagonalSolve"]

_WIDE = TypeVariable("T", dtypes.INEXACT - dtypes.HALVES)


class BandedTriangularSolve(Solve):
    """Solution of banded triangular linear systems (`tf.linalg.banded_triangular_solve`).

    `matrix` is `[..., bands, n]`: the main diagonal and those next to it, below it if `lower` and otherwise above,
    packed as by `MatrixDiagPartV3` with `align="LEFT_RIGHT"`. The rest is as in `MatrixTriangularSolve`, except that a
    zero on the main diagonal is an error.
    """

    _: KW_ONLY
    lower: bool = True
    adjoint: bool = False

    def infer(self, matrix: Spec, rhs: Spec) -> Dims:
        batch, count, order = matrix_dims(matrix, "matrix")
        if count is not None and order is not None and not 0 < count <= order:
            raise InvalidArgumentError(f"matrix must hold from 1 to {order} diagonals, not {count}")
        return solution_dims((*batch, order, order), rhs, broadcast=True)

    def reference(self, matrix: Array, rhs: Array) -> Array:
        if not matrix[..., 0 if self.lower else -1, :].all():
            raise InvalidArgumentError("matrix is not invertible: its main diagonal holds a zero")
        *batch, count, order = matrix.shape
        band = Band(1 - count, 0) if self.lower else Band(0, count - 1)
        dense = np.zeros((*batch, order, order), matrix.dtype)
        for number, (inside, packed) in enumerate(band.places(order, order, "LEFT_RIGHT")):
            dense[inside] = matrix[..., number, packed[-1]]
        return solve_triangular(dense, rhs, self.lower, self.adjoint)

    def gradient(self, grad: Tensor) -> Gradients:
        by_rhs = BandedTriangularSolve(self.matrix, grad, lower=self.lower, adjoint=not self.adjoint).output
        by_dense, reach = self.matrix_gradient(by_rhs, self.adjoint), ops.Shape(self.matrix).output[-2] - 1
        diagonals = ops.MatrixDiagPartV3(by_dense, [-reach, 0] if self.lower else [0, reach], 0, align="LEFT_RIGHT")
        by_matrix = ops.Reshape(diagonals, ops.ConcatV2([sizes_of(by_dense)[:-2], sizes_of(self.matrix)[-2:]], 0))
        return {"matrix": sum_to_shape_of(self.matrix, by_matrix.output), "rhs": sum_to_shape_of(self.rhs, by_rhs)}


def _shifted(matrices: Tensor) -> tuple[Tensor, Tensor]:
    """Return the rows that follow each row and those that precede it, which are zeros past the ends."""
    zeros = ops.ZerosLike(matrices[..., :1, :])
    return (
        ops.ConcatV2([matrices[..., 1:, :], zeros], -2).output,
        ops.ConcatV2([zeros, matrices[..., :-1, :]], -2).output,
    )


class TridiagonalMatMul(Operation):
    """Product of tridiagonal matrices with `rhs`, which is `[..., n, k]` (`tf.linalg.tridiagonal_matmul`).

    Each diagonal is `[..., 1, n]`. The last element of `superdiag` and the first of `subdiag` are not read.
    """

    superdiag: Input = port(_WIDE)
    maindiag: Input = port(_WIDE)
    subdiag: Input = port(_WIDE)
    rhs: Input = port(_WIDE)
    output = output(_WIDE)

    def infer(self, superdiag: Spec, maindiag: Spec, subdiag: Spec, rhs: Spec) -> Dims:
        batch, rows, _ = matrix_dims(rhs, "rhs")
        given = superdiag.shape, maindiag.shape, subdiag.shape
        shapes.merge("the shapes of the diagonals and the one that rhs asks for", *given, (*batch, 1, rows))
        return rhs.dims

    def reference(self, superdiag: Array, maindiag: Array, subdiag: Array, rhs: Array) -> Array:
        above, main, below = (precise(diagonal).swapaxes(-1, -2) for diagonal in (superdiag, maindiag, subdiag))
        result: Array = main * rhs
        result[..., :-1, :] += above[..., :-1, :] * rhs[..., 1:, :]
        result[..., 1:, :] += below[..., 1:, :] * rhs[..., :-1, :]
        return result

    def expand(self) -> Operand:
        above, main, below, rhs = (*(diagonal[..., 0, :, None] for diagonal in self.input_tensors[:3]), self.rhs)
        zeros = ops.ZerosLike(rhs[..., :1, :])
        from_next = ops.ConcatV2([above[..., :-1, :] * rhs[..., 1:, :], zeros], -2)
        from_previous = ops.ConcatV2([zeros, below[..., 1:, :] * rhs[..., :-1, :]], -2)
        return main * rhs + from_next + from_previous


class TridiagonalSolve(Operation):
    """Solution of tridiagonal linear systems, for `rhs` of shape `[..., n, k]` (`tf.linalg.tridiagonal_solve`).

    `diagonals` is `[..., 3, n]`: the superdiagonal, the main diagonal and the subdiagonal, as in `TridiagonalMatMul`.
    It pivots whatever `partial_pivoting` says, and a singular matrix gives NaN. `perturb_singular` is not supported.
    """

    diagonals: Input = port(_WIDE)
    rhs: Input = port(_WIDE)
    _: KW_ONLY
    partial_pivoting: bool = True
    perturb_singular: bool = False
    output = output(_WIDE)

    runs_in_numpy = "it is rare, and each step of its elimination serves the whole batch"

    def infer(self, diagonals: Spec, rhs: Spec) -> Dims:
        if self.perturb_singular:
            raise UnimplementedError("perturb_singular is not supported")
        batch, count, order = matrix_dims(diagonals, "diagonals")
        shapes.merge_size("the number of diagonals and 3", count, 3)
        return solution_dims((*batch, order, order), rhs)

    def reference(self, diagonals: Array, rhs: Array) -> Array:
        if not rhs.size:
            return rhs.copy()
        # An equation is three coefficients, from the first unknown that is still in it, and its right-hand sides.
        equations = np.moveaxis(np.concatenate([precise(diagonals)[..., ::-1, :].swapaxes(-1, -2), rhs], -1), -2, 0)
        equations[-1, ..., 2] = 0

        def advanced(equation: Array) -> Array:
            return np.concatenate([equation[..., 1:3], np.zeros_like(equation[..., :1]), equation[..., 3:]], -1)

        equations[0] = advanced(equations[0])
        for row in interruptible(range(len(equations) - 1)):
            pair = equations[row : row + 2]
            pair[...] = np.where(abs(pair[1, ..., :1]) > abs(pair[0, ..., :1]), pair[::-1], pair)
            pair[1] = advanced(pair[1] - pair[1, ..., :1] / pair[0, ..., :1] * pair[0])
        solved = np.zeros((len(equations) + 2, *equations[0, ..., 3:].shape), equations.dtype)
        for row, equation in interruptible(reversed(list(enumerate(equations)))):
            known = equation[..., 1:2] * solved[row + 1] + equation[..., 2:3] * solved[row + 2]
            solved[row] = (equation[..., 3:] - known) / equation[..., :1]
        return np.moveaxis(np.where(equations[..., :1].all(0), solved[:-2], np.nan), 0, -2)

    def gradient(self, grad: Tensor) -> Gradients:
        above, main, below = (self.diagonals[..., row, :, None] for row in range(3))
        flipped = ops.Pack([_shifted(below)[0], main, _shifted(above)[1]], axis=-3).output[..., 0]
        by_rhs, (following, preceding) = TridiagonalSolve(flipped, grad), _shifted(self.output)
        by_diagonals = [ops.Sum(by_rhs * rows, -1) for rows in (following, self.output, preceding)]
        return {"diagonals": -ops.Pack(by_diagonals, axis=-2), "rhs": by_rhs}
