"""The epilogue of a product: the bias, residual and activation that a kernel applies before it stores its sums."""

import math
from typing import TypeAlias

from graphops.cpu.dialect import Formula, Vector, full, inline, is_null, load, where
from graphops.cpu.dialect.widths import store_front
from graphops.cpu.ops.linalg.kernels.tiles import Numbers

Activation: TypeAlias = tuple[Formula, bool, float, float, float]


@inline
def activate(x: Vector, curve: Formula, is_curved: bool, slope: float, low: float, high: float) -> Vector:
    """Apply a `curve`, or clamp `x` if there is a `low` bound, or scale what is not positive by `slope`. NaN stays."""
    x = curve(x) if is_curved else x
    if low > -math.inf:
        x = where(x > high, high, x)
        return where(x < low, low, x)
    return x if slope == 1 else where(x > 0, x, x * slope)


@inline
def bias_at(bias: Numbers, column: int, count: int) -> Vector:
    """Return a vector of a bias that may be null."""
    return full(bias, 0) if is_null(bias) else load(bias + column, count)


@inline
def finish(
    total: Vector,
    at: int,
    out: Numbers,
    count: int,
    bias: Vector,
    residual: Numbers,
    activation: Activation,
) -> None:
    """Store `count` columns of a sum at an offset into `out`, which is also that into any `residual`, of its width."""
    total += bias
    if not is_null(residual):
        total += load(residual + at, count)
    store_front(out + at, activate(total, *activation), count)
