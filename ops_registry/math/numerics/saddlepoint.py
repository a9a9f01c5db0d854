"""Saddlepoint forms of the gamma and beta distributions, in which large parameters do not cancel.

Each takes an `excess`, which is zero at the distribution's mean: `x - a` for gamma, and `(a + b) * x - a` for beta.
"""

import math

import numpy as np

from ops_registry.core import Array
from ops_registry.core.limits.interruptible import map_elements
from ops_registry.math.numerics.gamma import stirling_error
from ops_registry.math.numerics.series import log1p_ratio, series

_FAR = 45  # standard deviations, beyond which a tail underflows


def _skew(u: Array) -> Array:
    """Return `g` in `u - log1p(u) = u ** 2 / 2 * (1 + u * g)`, for `|u| < 0.1`."""
    return -2 / 3 * series(lambda k: -u * (k + 2) / (k + 3), 16)


def log_poisson_term(a: Array, excess: Array, log_x: Array) -> Array:
    """Return the logarithm of `x ** a * exp(-x) / gamma(a)`, where `x = a + excess` (Loader, 2000)."""
    u = excess / a
    log_ratio = np.where((u > -0.5) & np.isfinite(u), np.log1p(u), log_x - np.log(a))
    deviance = np.where(abs(u) < 0.1, excess * u / 2 * (1 + u * _skew(u)), excess - a * log_ratio)
    return np.asarray((np.log(a) - math.log(2 * math.pi)) / 2 - stirling_error(a) - deviance)


def normal_score(a: Array, b: Array | float, excess: Array) -> Array:
    """Return the normal quantile of a beta variate, or of a gamma one if `b` is infinite. `a` may be complex.

    This is Barndorff-Nielsen's `r*`. The tails that follow from it have a relative error of order `min(a, b) ** -1.5`.
    """
    share = 1 / (1 + a / b)
    deviation = np.sqrt(np.where(a.real < b, a * share, b / (1 + b / a)))
    excess = np.where(abs(excess) < _FAR * deviation.real, excess, np.sign(excess.real) * _FAR * deviation)
    skew = share * _skew(excess / a) / a - (1 - share) * _skew(-excess / b) / b
    stretch = np.sqrt(1 + excess * skew)
    return np.asarray(excess / deviation * stretch - deviation * skew * log1p_ratio(excess * skew) / (2 * stretch))


def normal_cdf(score: Array) -> Array:
    return np.asarray(map_elements(math.erfc, -score / math.sqrt(2)) / 2)
