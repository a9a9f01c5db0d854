"""Inverses and determinants."""

from dataclasses import KW_ONLY

import numpy as np

from ops_registry import ops
from ops_registry.core import Array, Dims, Gradients, Input, Spec, Tensor, output, port, precise
from ops_registry.linalg.matrices import (
    LapackOp,
    T,
    adjoint_of,
    inner,
    lapack_errors_as,
    outer,
    square_dims,
    transposed,
)

__all__ = ["LogMatrixDeterminant", "MatrixDeterminant", "MatrixInverse"]


class MatrixInverse(LapackOp):
    """Matrix inverse of each of `[..., n, n]`, or with `adjoint` that of its conjugate transpose (`np.linalg.inv`).

    It is computed in double precision. A singular matrix is an error.
    """

    input: Input = port(T)
    _: KW_ONLY
    adjoint: bool = False
    output = output(T)

    def infer(self, input: Spec) -> Dims:
        return square_dims(input, "input")

    def reference(self, input: Array) -> Array:
        with lapack_errors_as("input is not invertible"):
            return np.linalg.inv(precise(adjoint_of(input) if self.adjoint else input))

    def gradient(self, grad: Tensor) -> Gradients:
        by_inverted = -outer(inner(self.output, grad), self.output)
        return {"input": transposed(by_inverted) if self.adjoint else by_inverted}


def _by_logarithm(matrices: Tensor, grad: Tensor) -> Gradients:
    """Build the gradient of matrices from that of the logarithms of their determinants."""
    return {"input": grad[..., None, None] * MatrixInverse(matrices, adjoint=True)}


class MatrixDeterminant(LapackOp):
    """Determinant of each matrix of `[..., n, n]` (`np.linalg.det`). Its gradient needs them to be invertible."""

    input: Input = port(T)
    output = output(T)

    def infer(self, input: Spec) -> Dims:
        return square_dims(input, "input")[:-2]

    def reference(self, input: Array) -> Array:
        return np.asarray(np.linalg.det(precise(input)))

    def gradient(self, grad: Tensor) -> Gradients:
        return _by_logarithm(self.input, grad * self.output)


class LogMatrixDeterminant(LapackOp):
    """Sign and logarithm of the absolute determinant of each matrix (`np.linalg.slogdet`).

    The determinant is `sign * exp(log_abs_determinant)`. A singular matrix gives 0 and -inf.
    """

    input: Input = port(T)
    sign = output(T)
    log_abs_determinant = output(T)

    def infer(self, input: Spec) -> list[Dims]:
        return [square_dims(input, "input")[:-2]] * 2

    def reference(self, input: Array) -> list[Array]:
        return list(np.linalg.slogdet(precise(input)))

    def gradient(self, sign: Tensor | None, logarithm: Tensor | None) -> Gradients:
        return {"input": ops.ZerosLike(self.input)} if logarithm is None else _by_logarithm(self.input, logarithm)
