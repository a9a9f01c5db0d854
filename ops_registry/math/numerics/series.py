"""Series and continued fractions, evaluated from the tail so that rounding errors shrink."""

from collections.abc import Callable
from typing import Any

import numpy as np

from ops_registry.core import Array
from ops_registry.core.limits.interruptible import interruptible

BERNOULLI = (1 / 6, -1 / 30, 1 / 42, -1 / 30, 5 / 66, -691 / 2730, 7 / 6, -3617 / 510)
"""The Bernoulli numbers 2, 4, 6 and so on."""


def series(ratio: Callable[[int], Any], terms: int) -> Array:
    """Return the sum of a series that starts with 1, where term `k` is `ratio(k)` times the one before.

    >>> round(float(series(lambda k: 1 / k, 20)), 12)
    2.718281828459
    """
    total = 1
    for k in interruptible(range(terms, 0, -1)):
        total = 1 + ratio(k) * total
    return np.asarray(total)


def log1p_ratio(x: Array) -> Array:
    """Return `log1p(x) / x`, which is 1 at 0. It keeps the tiny imaginary part of a complex `x` below 0.1."""
    return np.where(abs(x) < 0.1, series(lambda k: -x * k / (k + 1), 16), np.log1p(x) / x)


def continued_fraction(numerator: Callable[[int], Any], denominator: Callable[[int], Any], depth: int) -> Array:
    """Return `d(0) + n(1) / (d(1) + n(2) / (d(2) + ...))`.

    >>> round(float(continued_fraction(lambda k: 1, lambda k: 1, 40)), 12)
    1.61803398875
    """
    value = denominator(depth)
    for k in interruptible(range(depth, 0, -1)):
        value = denominator(k - 1) + numerator(k) / value
    return np.asarray(value)
