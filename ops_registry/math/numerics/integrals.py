"""Dawson's, the exponential, Fresnel's and Spence's integrals, and the inverse normal and error functions.

Errors are below 1e-13 times one plus the result's size.
"""

import math

import numpy as np

from ops_registry.core import Array
from ops_registry.core.limits.interruptible import interruptible, map_elements
from ops_registry.math.numerics.series import BERNOULLI, continued_fraction, series


def ndtri(x: Array) -> Array:
    from statistics import NormalDist  # It is slow to import.

    is_inside = (x > 0) & (x < 1)
    scores = map_elements(NormalDist().inv_cdf, np.where(is_inside, x, 0.5))
    return np.select([is_inside, x == 0, x == 1], [scores, -np.inf, np.inf], np.nan)


def erfinv(x: Array) -> Array:
    """Return the inverse error function. `1 - |x|` loses the digits of a small `x`, which a Newton step restores."""
    guess = np.copysign(ndtri((1 - np.abs(x)) / 2), x) / math.sqrt(2)
    excess = map_elements(math.erf, guess) - x
    return np.where(np.abs(x) < 0.5, guess - excess * np.exp(guess**2) * math.sqrt(math.pi) / 2, guess)


def dawsn(x: Array) -> Array:
    square = x * x
    near = x * np.exp(-square) * series(lambda k: square * (2 * k - 1) / (k * (2 * k + 1)), 130)
    return np.where(np.abs(x) < 6.5, near, series(lambda k: (k - 0.5) / square, 40) / 2 / x)


def expint(x: Array) -> Array:
    near = np.euler_gamma + np.log(x) + x * series(lambda k: x * k / (k + 1) ** 2, 130)
    root = np.exp(x / 2)  # The exponential overflows before the integral does.
    return np.select([x < 40, x == np.inf], [near, np.inf], root / x * root * series(lambda k: k / x, 40))


def fresnel(x: Array) -> Array:
    """Return `C + iS`, which far from zero is an error function. Rounding its phase adds an error of `1e-16 * x`."""
    phase, z = 0.5j * np.pi * x * x, np.sqrt(-0.5j * np.pi) * np.abs(x)
    near = x * series(lambda k: phase * (2 * k - 1) / (k * (2 * k + 1)), 35)
    erfc = np.exp(phase) / math.sqrt(math.pi) / continued_fraction(lambda k: k / 2, lambda k: z, 110)
    far = np.sign(x) * (0.5 + 0.5j) * (1 - np.where(np.abs(x) > 1e16, 0, erfc))
    return np.where(np.abs(x) < 1.5, near, far)


def spence(x: Array) -> Array:
    """The dilogarithm of `1 - x`. Two symmetries bring `x` into [0.5, 1], where a series in its logarithm is fast."""
    small = np.where(x > 1, 1 / x, x)
    u = np.where(small < 0.5, -np.log1p(-small), abs(np.log(x)))
    numbers = interruptible(enumerate(BERNOULLI, 1))
    value = u - u * u / 4 + sum(b * u ** (2 * k + 1) / math.factorial(2 * k + 1) for k, b in numbers)
    value = np.where(small < 0.5, np.pi**2 / 6 + np.where(small == 0, 0, u * np.log(small)) - value, value)
    return np.asarray(np.where(x > 1, -value - np.log(x) ** 2 / 2, value))
