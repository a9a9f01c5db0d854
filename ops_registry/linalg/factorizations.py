"""The Cholesky, LU and QR decompositions."""

from dataclasses import KW_ONLY
from math import prod

import numpy as np

from ops_registry import ops
from ops_registry.array.shaping import sizes_of
from ops_registry.core import (
    Array,
    Dims,
    DTypeAttr,
    Gradients,
    Input,
    InvalidArgumentError,
    Operand,
    Operation,
    Spec,
    Tensor,
    TypeVariable,
    UnimplementedError,
    attr,
    dtypes,
    output,
    port,
    precise,
    shapes,
)
from ops_registry.core.limits.deadline import check_deadline
from ops_registry.core.limits.interruptible import interruptible
from ops_registry.linalg.matrices import (
    LapackOp,
    T,
    adjoint_of,
    inner,
    lower_triangle_gradient,
    matrix_dims,
    outer,
    shorter,
    square_dims,
    substitute_back,
    transposed,
    triangle,
)

__all__ = ["Cholesky", "CholeskyGrad", "Lu", "Qr"]


def _cholesky(matrices: Array) -> Array:
    check_deadline()
    try:
        return np.linalg.cholesky(matrices)
    except np.linalg.LinAlgError:
        return np.stack(list(map(_cholesky, matrices))) if matrices.ndim > 2 else np.tril(matrices * np.nan)


class Cholesky(LapackOp):
    """Cholesky decomposition: the lower triangular `L` with `L @ adjoint(L) = input` (`np.linalg.cholesky`).

    `input` is `[..., n, n]`, and only its lower triangles are read. A matrix that is not positive definite gives a
    triangle of NaN, rather than an error.
    """

    input: Input = port(T)
    output = output(T)

    def infer(self, input: Spec) -> Dims:
        return square_dims(input, "input")

    def reference(self, input: Array) -> Array:
        return _cholesky(precise(input))

    def gradient(self, grad: Tensor) -> Gradients:
        return {"input": lower_triangle_gradient(CholeskyGrad(self.output, grad))}


class CholeskyGrad(Operation):
    """Gradient of `Cholesky`, as symmetric matrices, given the factors `l` and their gradient (Murray, 2016)."""

    l: Input = port(TypeVariable("T", dtypes.FLOATS - {"bfloat16"}))  # noqa: E741
    grad: Input = port("T")
    output = output("T")

    def infer(self, factor: Spec, grad: Spec) -> shapes.Shape:
        return shapes.merge("the shapes of l and grad", square_dims(factor, "l"), grad.shape)

    def reference(self, factor: Array, grad: Array) -> Array:
        upper = adjoint_of(np.tril(precise(factor)))
        middle = np.tril(upper @ np.tril(grad))
        middle += adjoint_of(np.tril(middle, -1))
        return substitute_back(upper, adjoint_of(substitute_back(upper, middle))) / 2

    def expand(self) -> Operand:
        middle = _mirrored(inner(triangle(self.l), triangle(self.grad)))
        half = ops.MatrixTriangularSolve(self.l, middle, adjoint=True)
        return ops.MatrixTriangularSolve(self.l, transposed(half), adjoint=True) * 0.5


def _mirrored(matrices: Tensor) -> Tensor:
    """Build the symmetric matrices that have the lower triangles of these."""
    lower = triangle(matrices)
    return ops.MatrixSetDiag(lower + transposed(lower), ops.MatrixDiagPart(matrices)).output


class Lu(Operation):
    """LU decomposition of square matrices, with partial pivoting (`tf.linalg.lu`).

    For each matrix `a`, `a[p] = L @ U`. `lu` holds `U` on and above the diagonal, and `L` below it, without its
    diagonal of ones. A singular matrix is an error.
    """

    input: Input = port(T)
    _: KW_ONLY
    output_idx_type: DTypeAttr = attr(default=np.int32, allowed=dtypes.INDICES)
    lu = output(T)
    p = output("output_idx_type")

    runs_in_numpy = "it is rare, and each step of its elimination serves the whole batch"
    no_gradient = "TensorFlow defines none either; MatrixSolve and MatrixDeterminant have theirs"

    def infer(self, input: Spec) -> tuple[Dims, Dims]:
        dims = square_dims(input, "input")
        return dims, dims[:-1]

    def reference(self, input: Array) -> tuple[Array, Array]:
        count, order = prod(input.shape[:-2]), input.shape[-1]
        lu, each = precise(input).reshape(count, order, order), np.arange(count)
        rows = np.tile(np.arange(order), (count, 1))
        for step in interruptible(range(order)):  # Crout's order, in which a step is two products
            lu[:, step:, step, None] -= lu[:, step:, :step] @ lu[:, :step, step, None]
            pivots = step + abs(lu[:, step:, step]).argmax(1)
            for array in (lu, rows):
                array[each, step], array[each, pivots] = array[each, pivots], array[each, step]
            if not lu[:, step, step].all():
                raise InvalidArgumentError("input is not invertible")
            lu[:, step + 1 :, step] /= lu[:, step, step, None]
            lu[:, step, None, step + 1 :] -= lu[:, step, None, :step] @ lu[:, :step, step + 1 :]
        return lu.reshape(input.shape), rows.reshape(input.shape[:-1])


class Qr(LapackOp):
    """QR decomposition: each matrix is `q @ r`, with orthonormal columns in `q` and an upper triangular `r`.

    For `[..., m, n]` and `k = min(m, n)`, `q` is `[..., m, k]` and `r` is `[..., k, n]`, as from `np.linalg.qr`. With
    `full_matrices`, `k` is `m`.
    """

    input: Input = port(T)
    _: KW_ONLY
    full_matrices: bool = False
    q = output(T)
    r = output(T)

    def infer(self, input: Spec) -> tuple[Dims, Dims]:
        batch, rows, columns = matrix_dims(input, "input")
        shared = rows if self.full_matrices else shorter(rows, columns)
        return (*batch, rows, shared), (*batch, shared, columns)

    def reference(self, input: Array) -> list[Array]:
        return list(np.linalg.qr(precise(input), "complete" if self.full_matrices else "reduced"))

    def gradient(self, by_q: Tensor | None, by_r: Tensor | None) -> Gradients:
        """Differentiate the leading square block. The other columns of a wide matrix are only rotated by `q`."""
        if self.full_matrices:
            rows, columns = (self.input.shape or (None, None))[-2:]
            if rows is None or shorter(rows, columns) != rows:
                raise UnimplementedError(
                    "with full_matrices, it has a gradient only if known to be no taller than wide"
                )
        q, r, order = self.q, self.r, sizes_of(self.q)[-1]
        by_r = ops.ZerosLike(r).y if by_r is None else triangle(by_r, lower=False)
        through_rest = outer(self.input[..., order:], by_r[..., order:])
        by_q = through_rest if by_q is None else by_q + through_rest
        middle = _mirrored(outer(r[..., :order], by_r[..., :order]) - inner(by_q, q))
        by_square = ops.MatrixTriangularSolve(r[..., :order], transposed(by_q + q @ middle), lower=False)
        return {"input": ops.ConcatV2([transposed(by_square), q @ by_r[..., order:]], -1)}
