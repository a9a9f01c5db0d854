"""The epilogue of a product: the bias, residual and activation that a kernel applies before it stores its sums."""

import math

from graphops.cpu.dialect import Vector, inline, is_null, load, panel_wide, where
from graphops.cpu.dialect.widths import store_front
from graphops.cpu.ops.linalg.kernels.tiles import Numbers


@inline
def activate(x: Vector, slope: float, low: float, high: float) -> Vector:
    """Clamp `x` if there is a `low` bound, or else scale what is not positive by `slope`. NaN stays."""
    if low > -math.inf:
        x = where(x > high, high, x)
        return where(x < low, low, x)
    return x if slope == 1 else where(x > 0, x, x * slope)


@inline
def finish(
    total: Vector,
    at: int,
    out: Numbers,
    count: int,
    bias: Vector,
    residual: Numbers,
    activation: tuple[float, float, float],
) -> None:
    """Store `count` columns of a panel-wide sum at an offset into `out`, which is also that into any `residual`."""
    total += bias
    if not is_null(residual):
        total += load(panel_wide(residual) + at, count)
    store_front(out + at, activate(total, *activation), count)
