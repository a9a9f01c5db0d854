"""Products of vectors and matrices."""

from __future__ import annotations

from graphops.functional.arguments import alike, astype, composite, inexact, narrowed, without_halves
from graphops.functional.shaping import broadcast_rows, ravel, reshape
from graphops.functional.sizes import shape, size_along
from ops_registry import Tensor, ops
from ops_registry.core import TensorLike

__all__ = ["batched_outer", "matmul", "outer"]


@composite
def matmul(x: TensorLike, y: TensorLike) -> Tensor:
    """Return the matrix product `x @ y` over the last two axes. The others are batch axes, and broadcast."""
    x, y = alike(x, y)
    return x @ y


@composite
def outer(x: TensorLike, y: TensorLike) -> Tensor:
    """Return the outer product of `x` and `y`, which are flattened first."""
    return batched_outer(*map(ravel, alike(x, y)))


@composite
def batched_outer(x: TensorLike, y: TensorLike, *, average: bool = False) -> Tensor:
    """Return the outer products, `[..., m, n]`, of two batches of vectors.

    Args:
        x: Vectors, `[..., m]`.
        y: Vectors, `[..., n]`.
        average: Return the mean of the products over the batch, `[m, n]`.
    """
    if not average:
        x, y = alike(x, y)
        return x[..., :, None] * y[..., None, :]
    x, y = broadcast_rows(*inexact(x, y))
    count = ops.Prod(shape(x)[:-1], 0).output
    x, y = (reshape(vectors, [count, size_along(vectors, -1)]) for vectors in (x, y))
    total = ops.MatMul(without_halves(x), without_halves(y), transpose_a=True).product
    return narrowed(total / astype(count, total.dtype), x)
