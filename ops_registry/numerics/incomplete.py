"""The regularised incomplete gamma and beta functions.

Logarithms of gamma cancel in them, so with `n` the largest parameter their error is below `1e-14 * (10 + n)`.
That of the gamma functions also stays below 1e-8.
"""

import math

import numpy as np

from ops_registry.core import Array
from ops_registry.numerics.gamma import digamma, lgamma
from ops_registry.numerics.series import continued_fraction, series

_NEARLY_NORMAL = 1e6  # From this `a` on, the cube root of a gamma variate is normal within 5e-9 (Wilson and Hilferty).
_STEP = 1e-100  # along the imaginary axis, which gives a derivative without any cancellation


def _depth(sizes: Array) -> int:
    """Return the number of terms that the slowest element needs."""
    return 100 + 9 * math.isqrt(int(np.max(sizes, initial=0, where=sizes < _NEARLY_NORMAL)))


def _scale(a: Array, x: Array) -> Array:
    return np.asarray(np.exp(a * np.log(x) - x - lgamma(a)))


def _scaled_tail(a: Array, x: Array, is_lower: Array) -> Array:
    """Return the lower or the upper integral, over `_scale`. `a` may be complex."""
    depth = _depth(a.real)
    lower = series(lambda k: x / (a + k), depth) / a
    return np.where(is_lower, lower, 1 / continued_fraction(lambda k: k * (a - k), lambda k: x - a + 2 * k + 1, depth))


def _normal_score(a: Array, x: Array) -> Array:
    return np.asarray(3 * np.sqrt(a) * ((x / a) ** (1 / 3) - 1 + 1 / (9 * a)))


def _in_domain(a: Array, x: Array, values: Array) -> Array:
    return np.where((a > 0) & (x >= 0), values, np.nan)


def _integral(a: Array, x: Array, lower: bool) -> Array:
    is_lower = x <= a + 1
    tail = np.where(np.isinf(x) | np.isinf(a), 0, _scale(a, x) * _scaled_tail(a, x, is_lower))
    values = np.where(is_lower == lower, tail, 1 - tail)
    if (is_large := (a >= _NEARLY_NORMAL) & np.isfinite(a)).any():
        scores = _normal_score(a, x) * (-1 if lower else 1)
        values = np.where(is_large, np.vectorize(math.erfc, [float])(scores / math.sqrt(2)) / 2, values)
    return _in_domain(a, x, values)


def igamma(a: Array, x: Array) -> Array:
    return np.where(x == 0, 0, _integral(a, x, lower=True))


def igammac(a: Array, x: Array) -> Array:
    return _integral(a, x, lower=False)


def igamma_slope(a: Array, x: Array) -> Array:
    """The derivative of `igamma` by `a`."""
    is_lower, moved = x <= a + 1, a + 1j * _STEP
    tail, score = _scaled_tail(moved, x, is_lower), _normal_score(moved, x)
    slope = np.where(is_lower, 1, -1) * _scale(a, x) * (tail.real * (np.log(x) - digamma(a)) + tail.imag / _STEP)
    normal = np.exp(-(score.real**2) / 2) / math.sqrt(2 * math.pi) * score.imag / _STEP
    values = np.where(np.isinf(x) | np.isinf(a), 0, np.where(a < _NEARLY_NORMAL, slope, normal))
    return np.where(x == 0, 0, _in_domain(a, x, values))


def betainc(a: Array, b: Array, x: Array) -> Array:
    """By the continued fraction DLMF 8.17.22, from the end of [0, 1] at which it converges fast."""
    logarithm = a * np.log(x) + b * np.log1p(-x) + lgamma(a + b) - lgamma(a) - lgamma(b)
    is_lower = x < (a + 1) / (a + b + 2)
    p, q, t = np.where(is_lower, a, b), np.where(is_lower, b, a), np.where(is_lower, x, 1 - x)

    def numerator(k: int) -> Array:
        m = k // 2
        return np.asarray((-(p + m) * (p + q + m) if k % 2 else m * (q - m)) * t / ((p + k - 1) * (p + k)))

    depth = 2 * _depth(np.minimum(np.minimum(a, b), _NEARLY_NORMAL - 1))
    tail = np.exp(logarithm) / p / continued_fraction(numerator, lambda k: 1, depth)
    values = np.where((x == 0) | (x == 1), x, np.where(is_lower, tail, 1 - tail))
    values = np.where(a == 0, 1, np.where(b == 0, 0, values))
    return np.where((a >= 0) & (b >= 0) & (a + b > 0) & (x >= 0) & (x <= 1), values, np.nan)
