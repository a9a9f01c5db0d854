"""What a kernel does to its sums before it stores them."""

import math

from graphops.cpu.jit import Vector, inline, where


@inline
def activate(x: Vector, slope: float, low: float, high: float) -> Vector:
    """Clamp `x` if there is a `low` bound, or else scale what is not positive by `slope`. NaN stays."""
    if low > -math.inf:
        x = where(x > high, high, x)
        return where(x < low, low, x)
    return x if slope == 1 else where(x > 0, x, x * slope)
