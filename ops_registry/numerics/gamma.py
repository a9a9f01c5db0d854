"""The logarithm of the gamma function, its derivatives, and the zeta function.

Errors are below 1e-13 times one plus the result's size, except beside the poles at negative arguments.
"""

import math

import numpy as np

from ops_registry.core import Array
from ops_registry.numerics.series import BERNOULLI

_SHIFT = 12  # terms that are summed one by one, after which an asymptotic series is accurate
_LARGEST = 2.5e305  # Beyond it, the logarithm of gamma overflows.


def _is_pole(x: Array) -> Array:
    return np.asarray((x <= 0) & (x == np.floor(x)))


def lgamma(x: Array) -> Array:
    is_infinite = _is_pole(x) | (x > _LARGEST)
    return np.where(is_infinite, np.inf, np.vectorize(math.lgamma, [float])(np.where(is_infinite, 1, x)))


def digamma(x: Array) -> Array:
    positive = np.where(x < 0, 1 - x, x)
    far = positive + _SHIFT
    tail = sum(number / (2 * k) * far ** (-2 * k) for k, number in enumerate(BERNOULLI, 1))
    value = np.log(far) - 0.5 / far - tail - sum(1 / (positive + k) for k in range(_SHIFT))
    reflected = np.where(_is_pole(x), np.nan, value - np.pi / np.tan(np.pi * (x - np.round(x))))
    return np.where(x < 0, reflected, value)


def _zeta_of_positive(x: Array, q: Array) -> Array:
    """By the Euler-Maclaurin formula."""
    far = q + _SHIFT
    total = sum((q + k) ** -x for k in range(_SHIFT)) + far ** (1 - x) / (x - 1) + far**-x / 2
    term = x * far ** (-x - 1) / 2
    for k, number in enumerate(BERNOULLI, 1):
        total = total + number * np.nan_to_num(term)  # A term is NaN where a power of 0 meets an infinite x.
        term = term * (x + 2 * k - 1) / far * (x + 2 * k) / far / ((2 * k + 1) * (2 * k + 2))
    return np.asarray(total)


def zeta(x: Array, q: Array) -> Array:
    """The terms with a negative base are the difference of two sums with positive ones."""
    value = _zeta_of_positive(x, np.where(q > 0, q, q % 1))
    if (q <= 0).any():
        below = _zeta_of_positive(x, 1 - q % 1) - _zeta_of_positive(x, 1 - q)
        value = np.where(q > 0, value, value + (-1.0) ** x * below)
        value = np.where(_is_pole(q), np.where(x % 2 == 0, np.inf, np.nan), value)
    return np.where(x == 1, np.inf, np.where(x < 1, np.nan, value))


def polygamma(a: Array, x: Array) -> Array:
    """An order that is not whole gives NaN, as a power of -1."""
    return np.where(a == 0, digamma(x), (-1.0) ** (a + 1) * np.exp(lgamma(a + 1)) * zeta(a + 1, x))
