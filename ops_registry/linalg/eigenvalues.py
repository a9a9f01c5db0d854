"""Eigendecomposition and singular value decomposition. Their vectors are determined only up to sign, or phase.

A matrix that is not finite gives NaN. Vectors that are not asked for have the shape `[0]`.
"""

from collections.abc import Callable, Sequence
from dataclasses import KW_ONLY

import numpy as np

from ops_registry import ops
from ops_registry.core import (
    Array,
    Dims,
    DTypeAttr,
    Gradients,
    Input,
    Spec,
    Tensor,
    TypeVariable,
    UnimplementedError,
    attr,
    dtypes,
    output,
    port,
    precise,
)
from ops_registry.linalg.matrices import (
    LapackOp,
    T,
    adjoint_of,
    inner,
    lapack_errors_as,
    lower_triangle_gradient,
    matrix_dims,
    outer,
    shorter,
    square_dims,
    transposed,
)

__all__ = ["Eig", "SelfAdjointEigV2", "Svd"]

_ABSENT = (0,)


def _where_finite(decompose: Callable[[Array], Sequence[Array]], matrices: Array, count: int) -> list[Array]:
    """Return `count` results, of which the last may be absent. LAPACK sees only finite matrices."""
    finite = np.asarray(np.isfinite(matrices).all((-2, -1)))
    with lapack_errors_as("the decomposition of input did not converge"):
        parts = decompose(np.where(finite[..., None, None], precise(matrices), 0))
    results = [np.where(np.expand_dims(finite, tuple(range(finite.ndim, part.ndim))), part, np.nan) for part in parts]
    return results + [np.empty(_ABSENT) for _ in range(count - len(results))]


def _over_gaps(matrices: Tensor, values: Tensor) -> Tensor:
    """Divide element (i, j) by `values[j] - values[i]`. Equal values give zero."""
    return ops.DivNoNan(matrices, values[..., None, :] - values[..., :, None]).z


class Eigensystem(LapackOp, registered=False):
    """Base of the two eigendecompositions, which take square matrices."""

    input: Input = port(T)
    _: KW_ONLY
    compute_v: bool = True

    def infer(self, input: Spec) -> tuple[Dims, Dims]:
        dims = square_dims(input, "input")
        return dims[:-1], dims if self.compute_v else _ABSENT


class SelfAdjointEigV2(Eigensystem):
    """Eigendecomposition of symmetric or Hermitian matrices (`np.linalg.eigh`, `tf.linalg.eigh`).

    `input` is `[..., n, n]`, and only its lower triangles are read. `e` holds the eigenvalues in ascending order, and
    the columns of `v` the eigenvectors, whose signs are arbitrary. Without `compute_v`, `v` has the shape `[0]`. A
    matrix that is not finite gives NaN.
    """

    e = output(T)
    v = output(T)

    def reference(self, input: Array) -> list[Array]:
        decompose = np.linalg.eigh if self.compute_v else lambda matrices: [np.linalg.eigvalsh(matrices)]
        return _where_finite(decompose, np.tril(input), 2)

    def gradient(self, by_e: Tensor | None, by_v: Tensor | None) -> Gradients:
        e, v = self if self.compute_v else SelfAdjointEigV2(self.input)
        middle = ops.MatrixDiag(ops.ZerosLike(e) if by_e is None else by_e).output
        if by_v is not None and self.compute_v:
            middle += _over_gaps(inner(v, by_v), e)
        return {"input": lower_triangle_gradient(outer(v @ middle, v))}


class Eig(Eigensystem):
    """Eigendecomposition of general square matrices (`np.linalg.eig`, `tf.linalg.eig`).

    `e` holds the complex eigenvalues by ascending magnitude, and the columns of `v` the eigenvectors, of length one and
    arbitrary phase. Without `compute_v`, `v` has the shape `[0]`. A matrix that is not finite gives NaN.
    """

    input: Input = port(TypeVariable("T", dtypes.INEXACT - dtypes.HALVES))
    _: KW_ONLY
    Tout: DTypeAttr = attr(allowed=dtypes.COMPLEX)
    e = output("Tout")
    v = output("Tout")

    def _decompose(self, matrices: Array) -> list[Array]:
        values, *vectors = np.linalg.eig(matrices) if self.compute_v else [np.linalg.eigvals(matrices)]
        order = abs(values).argsort(kind="stable")
        return [
            np.take_along_axis(values, order, -1),
            *(np.take_along_axis(v, order[..., None, :], -1) for v in vectors),
        ]

    def reference(self, input: Array) -> list[Array]:
        return _where_finite(self._decompose, input, 2)


class Svd(LapackOp):
    """Singular value decomposition (SVD): each matrix is `u @ diag(s) @ adjoint(v)` (`tf.linalg.svd`).

    For `[..., m, n]` and `k = min(m, n)`, `s` is `[..., k]` and descends, `u` is `[..., m, k]` and `v` is
    `[..., n, k]`. `np.linalg.svd` returns the adjoint of `v` instead, and `u` first. With `full_matrices`, `u` and `v`
    are square, and without `compute_uv` they have the shape `[0]`. The vectors' signs are arbitrary. A matrix that is
    not finite gives NaN.
    """

    input: Input = port(T)
    _: KW_ONLY
    compute_uv: bool = True
    full_matrices: bool = False
    s = output(T)
    u = output(T)
    v = output(T)

    def infer(self, input: Spec) -> list[Dims]:
        batch, rows, columns = matrix_dims(input, "input")
        count = shorter(rows, columns)
        vectors: list[Dims] = [(*batch, side, side if self.full_matrices else count) for side in (rows, columns)]
        return [(*batch, count), *(vectors if self.compute_uv else [_ABSENT] * 2)]

    def _decompose(self, matrices: Array) -> list[Array]:
        if not self.compute_uv:
            return [np.linalg.svd(matrices, compute_uv=False)]
        u, s, adjoint = np.linalg.svd(matrices, self.full_matrices)
        return [s, u, adjoint_of(adjoint)]

    def reference(self, input: Array) -> list[Array]:
        return _where_finite(self._decompose, input, 3)

    def gradient(self, by_s: Tensor | None, by_u: Tensor | None, by_v: Tensor | None) -> Gradients:
        """Build the gradient as Townsend (2016) derives it."""
        by_u, by_v = (by_u, by_v) if self.compute_uv else (None, None)
        rows, columns = (self.input.shape or (None, None))[-2:]
        is_thin = self.compute_uv and (not self.full_matrices or (rows is not None and rows == columns))
        if not is_thin and (by_u is not None or by_v is not None):
            raise UnimplementedError("with full_matrices, u and v have a gradient only if input is known to be square")
        s, u, v = self if is_thin else Svd(self.input)

        def through(left: Tensor, by_left: Tensor, right: Tensor) -> Tensor:
            along, row = inner(left, by_left), s[..., None, :]
            turning = _over_gaps(along - transposed(along), s * s) * row
            return outer(left @ turning + ops.DivNoNan(by_left - left @ along, row), right)

        total = ops.ZerosLike(self.input).y if by_s is None else outer(u * by_s[..., None, :], v)
        if by_u is not None:
            total += through(u, by_u, v)
        if by_v is not None:
            total += transposed(through(v, by_v, u))
        return {"input": total}
