"""The logarithm of the gamma function, its derivatives, and the zeta function.

Errors are below 1e-13 times one plus the result's size, except beside the poles at negative arguments.
"""

import math

import numpy as np

from ops_registry.core import Array
from ops_registry.core.limits.interruptible import interruptible, map_elements
from ops_registry.math.numerics.series import BERNOULLI, log1p_ratio

_SHIFT = 12  # terms that are summed one by one, after which an asymptotic series is accurate
_LARGEST = 2.5e305  # Beyond it, the logarithm of gamma overflows.
_STIRLING = {1 - 2 * k: number / (2 * k * (2 * k - 1)) for k, number in enumerate(BERNOULLI, 1)}  # by power


def _is_pole(x: Array) -> Array:
    return np.asarray((x <= 0) & (x == np.floor(x)))


def lgamma(x: Array) -> Array:
    is_infinite = _is_pole(x) | (x > _LARGEST)
    values = np.where(is_infinite, np.inf, map_elements(math.lgamma, np.where(is_infinite, 1, x), float))
    root = np.clip(np.round(x), 1, 2)
    if (is_near := abs(x - root) < 0.01).any():  # There `math.lgamma` has only a small absolute error.
        values[is_near] = log_pochhammer(root[is_near], (x - root)[is_near])
    return values


def log_pochhammer(x: Array, step: Array) -> Array:
    """Return `lgamma(x + step) - lgamma(x)` for a positive `x`, without the cancellation of a small `step`."""
    far = x + _SHIFT
    ratio = step / far
    leading = step * ((1 - 0.5 / far) * log1p_ratio(ratio) - 1 + np.log(far + step))
    tail = sum(
        factor * far**power * np.expm1(power * np.log1p(ratio)) for power, factor in interruptible(_STIRLING.items())
    )
    return np.asarray(leading + tail - sum(np.log1p(step / (x + k)) for k in interruptible(range(_SHIFT))))


def stirling_error(x: Array) -> Array:
    """Return what Stirling's formula, `(x - 1 / 2) * log(x) - x + log(2 * pi) / 2`, lacks of `lgamma(x)`."""
    near = lgamma(x) - (x - 0.5) * np.log(x) + x - math.log(2 * math.pi) / 2
    return np.where(x < _SHIFT, near, sum(factor * x**power for power, factor in interruptible(_STIRLING.items())))


def digamma(x: Array) -> Array:
    positive = np.where(x < 0, 1 - x, x)
    far = positive + _SHIFT
    tail = sum(number / (2 * k) * far ** (-2 * k) for k, number in interruptible(enumerate(BERNOULLI, 1)))
    value = np.log(far) - 0.5 / far - tail - sum(1 / (positive + k) for k in interruptible(range(_SHIFT)))
    reflected = np.where(_is_pole(x), np.nan, value - np.pi / np.tan(np.pi * (x - np.round(x))))
    return np.where(x < 0, reflected, value)


def _zeta_of_positive(x: Array, q: Array, unit: Array | float) -> Array:
    """Sum `((q + k) / unit) ** -x` by the Euler-Maclaurin formula."""
    far = q + _SHIFT
    last = (far / unit) ** -x
    total = (
        sum(((q + k) / unit) ** -x for k in interruptible(range(_SHIFT)))
        + unit * (far / unit) ** (1 - x) / (x - 1)
        + last / 2
    )
    term = x / far * last / 2
    for k, number in interruptible(enumerate(BERNOULLI, 1)):
        total = total + number * np.nan_to_num(term)  # A term is NaN where a power of 0 meets an infinite x.
        term = term * (x + 2 * k - 1) / far * (x + 2 * k) / far / ((2 * k + 1) * (2 * k + 2))
    return np.asarray(total)


def _zeta_of_negative(x: Array, q: Array, unit: Array | float) -> Array:
    """Sum the terms on both sides of zero without end, and take off those that lie below `q`.

    For an odd `x` the two sides cancel, exactly so if `q` is a half-integer, and either alone may overflow. So they are
    added in units of the base nearest to zero, and scaled afterwards.
    """
    gap, sign = np.ceil(q) - q, (-1.0) ** x  # The gap is from zero to the last negative base.
    nearest = np.minimum(gap, 1 - gap)
    both_sides = _zeta_of_positive(x, 1 - gap, nearest) + sign * _zeta_of_positive(x, gap, nearest)
    root = (unit / nearest) ** (x / 2)  # The whole power overflows before the product does.
    scaled = np.where(both_sides == 0, 0, both_sides * root * root)
    return np.where(np.isinf(scaled), scaled, scaled - sign * _zeta_of_positive(x, 1 - q, unit))


def zeta(x: Array, q: Array, unit: Array | float = 1) -> Array:
    """Return Hurwitz's zeta function times `unit ** x`, where either factor alone may be out of range."""
    value = _zeta_of_positive(x, q, unit)
    if (q <= 0).any():
        value = np.where(q > 0, value, _zeta_of_negative(x, q, unit))
        value = np.where(_is_pole(q), np.where(x % 2 == 0, np.inf, np.nan), value)
    return np.where(x == 1, np.inf, np.where(x < 1, np.nan, value))


def polygamma(a: Array, x: Array) -> Array:
    """Return digamma's derivative of order `a`. An order that is not an integer gives NaN, as a power of -1."""
    return np.where(a == 0, digamma(x), (-1.0) ** (a + 1) * zeta(a + 1, x, unit=np.exp(lgamma(a + 1) / (a + 1))))
