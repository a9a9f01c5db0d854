"""The regularised incomplete gamma and beta functions.

Each sums the tail that converges fast, and takes the other as its complement. Their relative error is below 1e-9,
also far out in the tails, plus what a change of `x` in its last place would make.
"""

import math
from collections.abc import Callable

import numpy as np

from ops_registry.core import Array
from ops_registry.math.numerics.gamma import digamma, log_pochhammer
from ops_registry.math.numerics.saddlepoint import log_poisson_term, normal_cdf, normal_score
from ops_registry.math.numerics.series import continued_fraction, series

_NEARLY_NORMAL = 1e6  # From parameters of this size on, the saddlepoint approximation replaces the long sums.
_STEP = 1e-100  # along the imaginary axis, which gives a derivative without any cancellation


def _depth(sizes: Array) -> int:
    """Return the number of terms that the slowest element needs."""
    return 100 + 9 * math.isqrt(int(np.max(sizes, initial=0, where=sizes < _NEARLY_NORMAL)))


def _in_domain(a: Array, x: Array, values: Array) -> Array:
    return np.where((a > 0) & (x >= 0), values, np.nan)


def _tail_or_complement(a: Array, tail: Array, wants_tail: Array, log_tail: Callable[[], Array]) -> Array:
    """Return `tail` where it is wanted, and `1 - tail` elsewhere.

    For `a` below 1, the lower tail can round to 1. Both then follow from its logarithm, which is computed only then.
    """
    complement = 1 - tail
    if (is_near_one := (a < 1) & (tail > 0.5)).any():
        complement = np.where(is_near_one, -np.expm1(log_tail()), complement)
    return np.where(wants_tail, np.where(is_near_one, 1 - complement, tail), complement)


def _log_power_series(a: Array, ratio: Callable[[int], Array]) -> Array:
    """Return the logarithm of the sum of `c[k] * a / (a + k) / gamma(a + 1)`, where `c[k] = ratio(k) * c[k - 1]`."""
    rest = ratio(1) / (a + 1) * series(lambda k: ratio(k + 1) * (a + k) / (a + k + 1), 100)
    return np.asarray(np.log1p(a * rest) - log_pochhammer(np.ones(()), a))


def _gamma_factor(a: Array, x: Array, is_lower: Array) -> Array:
    """Return `x ** a * exp(-x)` over `gamma(a + 1)` for the lower tail, and over `gamma(a)` for the upper."""
    return np.asarray(np.exp(log_poisson_term(a, x - a, np.log(x)) - np.where(is_lower, np.log(a), 0)))


def _gamma_sum(a: Array, x: Array, is_lower: Array) -> Array:
    """Return the lower or the upper tail, over `_gamma_factor`. `a` may be complex."""
    depth = _depth(a.real)
    upper = 1 / continued_fraction(lambda k: k * (a - k), lambda k: x - a + 2 * k + 1, depth)
    return np.where(is_lower, series(lambda k: x / (a + k), depth), upper)


def _gamma_integral(a: Array, x: Array, lower: bool) -> Array:
    is_lower = x <= a + 1
    tail = np.where(np.isinf(x) | np.isinf(a), 0, _gamma_factor(a, x, is_lower) * _gamma_sum(a, x, is_lower))
    values = _tail_or_complement(
        a, tail, is_lower == lower, lambda: a * np.log(x) + _log_power_series(a, lambda k: -x / k)
    )
    if (is_large := (a >= _NEARLY_NORMAL) & np.isfinite(a)).any():
        values = np.where(is_large, normal_cdf(normal_score(a, np.inf, x - a) * (1 if lower else -1)), values)
    return _in_domain(a, x, values)


def igamma(a: Array, x: Array) -> Array:
    return np.where(x == 0, 0, _gamma_integral(a, x, lower=True))


def igammac(a: Array, x: Array) -> Array:
    return _gamma_integral(a, x, lower=False)


def igamma_slope(a: Array, x: Array) -> Array:
    """The derivative of `igamma` by `a`."""
    is_lower, moved = x <= a + 1, a + 1j * _STEP
    total, score = _gamma_sum(moved, x, is_lower), normal_score(moved, np.inf, x - moved)
    slope = _gamma_factor(a, x, is_lower) * (total.real * (np.log(x) - digamma(a + is_lower)) + total.imag / _STEP)
    normal = np.exp(-(score.real**2) / 2) / math.sqrt(2 * math.pi) * (score.imag / _STEP)
    values = np.where(a < _NEARLY_NORMAL, np.where(is_lower, slope, -slope), normal)
    return np.where(x == 0, 0, _in_domain(a, x, np.where(np.isinf(x) | np.isinf(a), 0, values)))


def _lower_beta_tail(a: Array, b: Array, x: Array, y: Array) -> Array:
    """Return the lower tail, by the continued fraction of DiDonato and Morris (1992). `y` is an accurate `1 - x`.

    The fraction's leading factor, `a / (a + 1)`, is moved into the logarithm, so that a tiny `a` does not underflow.
    """
    excess, log_sum = b * x - a * y, np.logaddexp(np.log(a), np.log(b))
    log_factor = (
        log_poisson_term(a, excess, log_sum + np.log(x))
        + log_poisson_term(b, -excess, log_sum + np.log(y))
        - log_poisson_term(np.minimum(a + b, np.finfo(float).max), np.zeros(()), log_sum)
    )

    def numerator(m: int) -> Array:
        width = a + (2 * m - 1)
        share = (a + (m - 1)) / width
        return np.asarray((share if m > 1 else 1) * (share * x + b * x / width) * m * ((b - m) * x))

    def denominator(m: int) -> Array:
        rest = 1 - excess + m * (1 + y)
        return np.asarray(m + m * ((b - m) * x / (a + (2 * m - 1))) + (a + m) / (a + 2 * m + 1) * rest if m else rest)

    fraction = continued_fraction(numerator, denominator, _depth(np.minimum(a, b)))
    return np.asarray(np.exp(log_factor + np.log1p(a) - np.log(a)) / fraction)


def betainc(a: Array, b: Array, x: Array) -> Array:
    y = 1 - x
    is_lower = (b + 1) * x < (a + 1) * y
    p, q, t, u = (np.where(is_lower, *pair) for pair in ((a, b), (b, a), (x, y), (y, x)))

    def log_tail() -> Array:
        return np.asarray(p * np.log(t) + log_pochhammer(q, p) + _log_power_series(p, lambda k: (k - q) * t / k))

    values = _tail_or_complement(p, _lower_beta_tail(p, q, t, u), is_lower, log_tail)
    if (is_large := np.minimum(a, b) >= _NEARLY_NORMAL).any():
        values = np.where(is_large, normal_cdf(normal_score(a, b, b * x - a * y)), values)
    values = np.select([a == 0, b == 0, (x == 0) | (x == 1), np.isinf(a), np.isinf(b)], [1, 0, x, 0, 1], values)
    in_domain = (a >= 0) & (b >= 0) & (a + b > 0) & ~(np.isinf(a) & np.isinf(b)) & (x >= 0) & (x <= 1)
    return np.where(in_domain, values, np.nan)
