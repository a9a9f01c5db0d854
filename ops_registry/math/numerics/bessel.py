"""Bessel functions of order 0 or 1: a power series near zero, and one integral for all four kinds beyond.

Errors are below 1e-13 times one plus the result's size.
"""

import numpy as np

from ops_registry.core import Array
from ops_registry.core.limits.interruptible import interruptible
from ops_registry.math.numerics.series import series

_NEAR = 2
_NEAR_FOR_I = 25  # Its series has no cancellation, and its integrand is singular at `sqrt(2 * x)`.
_SPACING, _NODES = 0.2, 33  # of the trapezoidal rule, whose error on this integrand is below exp(-40)


def _laplace(order: int, z: Array) -> Array:
    """Return `K(z) * exp(z) * sqrt(2 * z / pi)`, which tends to 1, by DLMF 10.32.8."""
    squares = (_SPACING * np.arange(_NODES)) ** 2
    weights = np.exp(-squares) * squares**order * np.where(squares > 0, 2, 1)
    nodes = interruptible(zip(weights, squares, strict=True))
    terms = (weight * (1 + square / 2 / z) ** (order - 0.5) for weight, square in nodes)
    return np.asarray(sum(terms) / weights.sum())


def _hankel(order: int, x: Array) -> Array:
    """Return `J + iY`."""
    turn = np.exp(1j * x) * np.exp(-0.25j * np.pi * (2 * order + 1))
    return np.asarray(np.sqrt(2 / np.pi / x) * turn * _laplace(order, -1j * x))


def _first_kind(order: int, x: Array, sign: int, terms: int) -> Array:
    """Return the series of I, or of J if `sign` is -1."""
    return np.asarray((x / 2) ** order * series(lambda k: sign * x * x / (4 * k * (k + order)), terms))


def _logarithmic_part(order: int, x: Array, sign: int) -> Array:
    """Return what the series of K and of Y share: the terms of `_first_kind`, weighted by harmonic numbers."""
    term, weight = (x / 2) ** order, np.log(x) - np.log(2) + np.euler_gamma - order / 2
    total = term * weight
    for k in interruptible(range(1, 14)):
        term, weight = term * sign * x * x / (4 * k * (k + order)), weight - (1 / k + 1 / (k + order)) / 2
        total = total + term * weight
    return np.asarray(total)


def scaled_i(order: int, x: Array) -> Array:
    """Return the scaled modified Bessel function `I(x) * exp(-|x|)`."""
    size = np.abs(x)
    far = np.sign(x) ** order * _laplace(order, -size) / np.sqrt(2 * np.pi) / np.sqrt(size)
    return np.where(size < _NEAR_FOR_I, _first_kind(order, x, 1, 50) * np.exp(-size), far)


def scaled_k(order: int, x: Array) -> Array:
    """Return the scaled modified Bessel function `K(x) * exp(x)`. As in TensorFlow, it is inf for a negative `x`."""
    part = _logarithmic_part(order, x, 1)
    near, far = (1 / x + part if order else -part) * np.exp(x), np.sqrt(np.pi / 2 / x) * _laplace(order, x)
    return np.where(x <= 0, np.inf, np.where(x < _NEAR, near, far))


def j(order: int, x: Array) -> Array:
    """Return the Bessel function of the first kind."""
    far = np.sign(x) ** order * _hankel(order, np.abs(x)).real
    return np.where(np.abs(x) < _NEAR, _first_kind(order, x, -1, 14), far)


def y(order: int, x: Array) -> Array:
    """Return the Bessel function of the second kind. As in TensorFlow, it is -inf for a negative `x`."""
    near = 2 / np.pi * (_logarithmic_part(order, x, -1) - order / x)
    return np.where(x <= 0, -np.inf, np.where(x < _NEAR, near, _hankel(order, x).imag))
