"""The special functions, held against SciPy's from the smallest arguments to the largest.

Where SciPy gives up, with NaN or by overflowing early, the closed forms of test_special_functions.py judge.
"""

import numpy as np
import pytest

from graphops.testing import run_op

pytestmark = pytest.mark.oracle

POSITIVE = np.concatenate([[0], np.geomspace(1e-300, 1e300, 121), np.geomspace(1e-3, 700, 300), [1.7e308]])
SIGNED = np.concatenate([POSITIVE, -POSITIVE[1:], [np.nan]])
NEAR_ONE = 1 - np.geomspace(1e-16, 0.5, 50)
SIZES = [1e-100, 1e-30, 1e-16, 1e-8, 1e-3, 0.5, 0.999, 1, 2, 10, 100, 1e3, 1e4, 1e5, 1e6, 1e8, 1e16, 1e30, 1e100]
SCORES = [-30, -8, -1, 0, 1, 8, 30]


@pytest.fixture
def special():
    import scipy.special

    return scipy.special


def grid(*axes):
    return [array.ravel().astype(float) for array in np.meshgrid(*axes)]


def assert_close(actual, expected, rtol, atol=1e-305):
    np.testing.assert_allclose(actual[0], expected, rtol=rtol, atol=atol)


@pytest.mark.parametrize(
    ("name", "theirs", "x"),
    [
        ("Erfinv", "erfinv", np.concatenate([SIGNED, NEAR_ONE, -NEAR_ONE])),
        ("Ndtri", "ndtri", np.concatenate([SIGNED, NEAR_ONE])),
        ("Dawsn", "dawsn", SIGNED),
        ("Expint", "expi", np.append(POSITIVE, np.inf)),
        ("Spence", "spence", np.concatenate([SIGNED, NEAR_ONE, 1 / NEAR_ONE])),
        ("Lgamma", "gammaln", np.append(SIGNED, np.inf)),
        ("Digamma", "psi", np.append(POSITIVE, [np.inf, -1e-300, -1e-9, -0.3, -7.6, -1e9 - 0.25])),
        *((f"Bessel{kind}", kind.lower(), SIGNED) for kind in ("I0", "I1", "I0e", "I1e")),
        *((f"Bessel{kind}", kind.lower(), POSITIVE) for kind in ("K0", "K1", "K0e", "K1e")),
    ],
)
def test_functions_of_one_argument(special, name, theirs, x):
    assert_close(run_op(name, x=x), getattr(special, theirs)(x), 1e-12)


@pytest.mark.parametrize("kind", "JY")
@pytest.mark.parametrize("order", [0, 1])
def test_oscillating_bessel_functions(special, kind, order):
    """SciPy's `j0` and its kin lose the phase of a large argument, so the functions of any order judge."""
    x = POSITIVE[(POSITIVE > 0) & (POSITIVE < 1e12)]
    expected = getattr(special, f"{kind.lower()}v")(order, x)
    amplitude = np.where(x < 0.5, abs(expected), x**-0.5)
    assert (abs(run_op(f"Bessel{kind}{order}", x=x).y - expected) <= 1e-12 * amplitude).all()


def test_fresnel_integrals(special):
    x = SIGNED[(abs(SIGNED) < 1e3) | ((abs(SIGNED) > 1e13) & (abs(SIGNED) < 1e150))]  # Between, the phase is rounded.
    for name, expected in zip(("FresnelSin", "FresnelCos"), special.fresnel(x), strict=True):
        assert_close(run_op(name, x=x), expected, 1e-12)


def test_zeta_and_polygamma(special):
    bases = [*SIZES, 1e300, -1e-20, -2.3, -100.7]
    x, q = grid([1.001, 1.5, 2, 3, 10, 50, 300, 1e4], bases)
    assert_close(run_op("Zeta", x=x, q=q), special.zeta(x, q), 1e-12)
    a, x = grid([1, 2], bases)
    assert_close(run_op("Polygamma", a=a, x=x), special.polygamma(a.astype(int), x), 1e-12)
    a, x = grid([10, 50, 100], [0.5, 2, 30, 400])
    assert_close(run_op("Polygamma", a=a, x=x), special.polygamma(a.astype(int), x), 1e-12)


@pytest.mark.parametrize(("name", "theirs"), [("Igamma", "gammainc"), ("Igammac", "gammaincc")])
def test_incomplete_gamma(special, name, theirs):
    far = grid([1e-300, *SIZES, 1e300], [0, 1e-300, *SIZES, 1e300, np.inf])
    shapes, scores = grid([size for size in SIZES if size <= 1e5], SCORES)  # Beyond, SciPy's series ends too soon.
    for a, x in (far, (shapes, abs(shapes + scores * shapes**0.5))):
        assert_close(run_op(name, a=a, x=x), getattr(special, theirs)(a, x), 1e-10)


def test_incomplete_beta_across_its_domain(special):
    a, b, x = grid(*[[*SIZES, np.inf]] * 2, [0, 1e-300, 1e-100, 1e-30, 1e-16, 1e-8, 0.01, 0.4, 0.6, 0.99, 1 - 1e-10, 1])
    assert_close(run_op("Betainc", a=a, b=b, x=x), special.betainc(a, b, x), 1e-10)


def test_incomplete_beta_around_its_mean(special):
    a, b, scores = grid(
        [size for size in SIZES if 1e-3 <= size <= 1e8], [size for size in SIZES if size >= 1e-3], SCORES
    )
    x = np.clip((a + scores * np.sqrt(a * b / (a + b + 1))) / (a + b), 0, 1)
    assert_close(run_op("Betainc", a=a, b=b, x=x), special.betainc(a, b, x), 1e-9)


def test_the_slope_of_incomplete_gamma(special):
    a, scores = grid([1e-200, 1e-100, 1e-8, 0.5, 30, 1e4, 1e7], [-3, -0.5, 0.5, 3])
    x, step = abs(a + scores * np.maximum(a, 1) ** 0.5), 1e-4 * np.minimum(a, a**0.5)
    slope = (special.gammaincc(a - step, x) - special.gammaincc(a + step, x)) / (2 * step)
    assert_close(run_op("IgammaGradA", a=a, x=x), slope, 1e-6)
