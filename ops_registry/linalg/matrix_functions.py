"""The principal square root and logarithm of a matrix, computed on its Schur form."""

from collections.abc import Callable
from functools import partial

import numpy as np

from ops_registry import ops
from ops_registry.array.shaping import sizes_of
from ops_registry.core import Array, Dims, Gradients, Input, Spec, Tensor, TypeVariable, dtypes, output, port, precise
from ops_registry.core.limits.deadline import check_deadline
from ops_registry.core.limits.interruptible import interruptible
from ops_registry.linalg.matrices import (
    LapackOp,
    T,
    adjoint_of,
    lapack_errors_as,
    square_dims,
    substitute_back,
    transposed,
)

__all__ = ["MatrixLogarithm", "MatrixSquareRoot"]

_EPSILON = 2.0**-52
_NEAR = 0.25  # Within this norm of the identity, 8 nodes of quadrature give the logarithm to double precision.


def _schur(matrix: Array) -> tuple[Array, Array]:
    """Return an upper triangular `t` and a unitary `z` for which `z @ t @ adjoint(z)` is the matrix.

    NumPy has no such routine. But orthogonalised eigenvectors clear the columns up to the first
    whose vector depends on the earlier ones, and the rest is a smaller problem of the same kind.
    """
    order, done = len(matrix), 0
    t, z = matrix.astype(complex), np.eye(order, dtype=complex)
    negligible = 4 * order * _EPSILON * np.linalg.norm(matrix)
    while done < order:
        check_deadline()
        q = np.linalg.qr(np.linalg.eig(t[done:, done:])[1])[0]
        t[done:] = adjoint_of(q) @ t[done:]
        t[:, done:], z[:, done:] = t[:, done:] @ q, z[:, done:] @ q
        done = next((j for j in range(done + 1, order) if (abs(t[j + 1 :, j]) > negligible).any()), order)
    return np.triu(t), z


def _root(upper: Array, rounding: float = 0) -> Array:
    """Return the square root of a triangular matrix, a diagonal at a time (Björck and Hammarling, 1983).

    Between two eigenvalues of zero, noise would be divided by noise. It is what lies below `rounding` times the norm.
    """
    root, noise = np.diag(np.sqrt(upper.diagonal())), rounding * np.linalg.norm(upper)
    for distance in interruptible(range(1, len(upper))):
        i, j = np.arange(len(upper) - distance), np.arange(distance, len(upper))
        rest = upper[i, j] - np.einsum("ik,ki->i", root[:-distance], root[:, distance:])
        sums = root[i, i] + root[j, j]
        root[i, j] = np.where(np.maximum(abs(rest), abs(sums) ** 2) <= noise, 0, rest / sums)
    return root


def _logarithm(upper: Array) -> Array:
    """Return the logarithm of a triangular matrix, by inverse scaling and squaring.

    It takes square roots until the matrix is `1 + x` for a small `x`, then integrates `x / (1 + t x)` over [0, 1].
    """
    if not upper.diagonal().all():
        return upper * np.nan
    identity, scale = np.eye(len(upper)), 1.0
    while np.linalg.norm(upper - identity) > _NEAR and np.isfinite(upper).all():
        upper, scale = _root(upper), 2 * scale
    nodes, weights = np.polynomial.legendre.leggauss(8)
    terms = substitute_back(identity + (nodes[:, None, None] + 1) / 2 * (upper - identity), upper - identity)
    return scale * np.tensordot(weights / 2, terms, 1)


def _applied(function: Callable[[Array], Array], matrices: Array) -> Array:
    results = np.full(matrices.shape, np.nan, complex)
    for index in interruptible(np.ndindex(matrices.shape[:-2])):
        if np.isfinite(matrices[index]).all():
            with lapack_errors_as("the decomposition of input did not converge"):
                t, z = _schur(precise(matrices[index]))
            results[index] = z @ function(t) @ adjoint_of(z)
    return results


class MatrixFunction(LapackOp, registered=False):
    """Base of the functions from a square matrix to another of its size."""

    input: Input = port(T)
    output = output("T")

    def infer(self, input: Spec) -> Dims:
        return square_dims(input, "input")


class MatrixSquareRoot(MatrixFunction):
    """Principal matrix square root: `output @ output` is each matrix (`tf.linalg.sqrtm`).

    A real matrix with a negative eigenvalue has no real principal root, and gives NaN.
    """

    def reference(self, input: Array) -> Array:
        rounding = max(float(np.finfo(self.input.dtype).eps), 4 * input.shape[-1] * _EPSILON)
        roots = _applied(partial(_root, rounding=rounding), input)
        if input.dtype.kind == "c":
            return roots
        real, imaginary = (abs(part).max((-2, -1), keepdims=True, initial=0) for part in (roots.real, roots.imag))
        # Rounding may have moved an eigenvalue of zero below it.
        return np.where(imaginary <= 4 * real * np.sqrt(rounding), roots.real, np.nan)

    def gradient(self, grad: Tensor) -> Gradients:
        """Build the Fréchet derivative at `a` along `e`: the upper right block of the root of `[[a, e], [0, a]]`."""
        a, order = transposed(self.input), sizes_of(self.input)[-1]
        blocks = ops.ConcatV2([ops.ConcatV2([a, grad], -1), ops.ConcatV2([ops.ZerosLike(a), a], -1)], -2)
        return {"input": MatrixSquareRoot(blocks).output[..., :order, order:]}


class MatrixLogarithm(MatrixFunction):
    """Principal matrix logarithm of each complex matrix (`tf.linalg.logm`). A singular one gives NaN."""

    input: Input = port(TypeVariable("T", dtypes.COMPLEX))

    def reference(self, input: Array) -> Array:
        return _applied(_logarithm, input)
