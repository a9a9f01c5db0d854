"""The special functions run on their references, so here those meet identities that they know nothing of."""

import math

import numpy as np
import pytest

from graphops.testing import run_op

X = np.geomspace(1e-6, 600, 200)


def f(name, **inputs):
    return run_op(name, **{port: np.float64(value) for port, value in inputs.items()})[0]


def assert_close(actual, expected, tolerance=1e-12):
    np.testing.assert_allclose(actual, expected, rtol=tolerance, atol=tolerance)


def test_bessel_functions_have_their_wronskians():
    def b(kind):
        return f(f"Bessel{kind}", x=X)

    assert_close(X * (b("J1") * b("Y0") - b("J0") * b("Y1")), 2 / np.pi)
    assert_close(X * (b("I0") * b("K1") + b("I1") * b("K0")), 1)
    assert_close(X * (b("I0e") * b("K1e") + b("I1e") * b("K0e")), 1)


def test_gammas_derivatives_and_zeta_follow_their_recurrences():
    x = np.append(X, [-0.3, -7.6, -1e6 - 0.25])
    assert_close((f("Digamma", x=x + 1) - f("Digamma", x=x)) * np.minimum(abs(x), 1), np.minimum(abs(x), 1) / x)
    assert_close(f("Zeta", x=3, q=x), f("Zeta", x=3, q=x + 1) + x**-3)
    assert_close(f("Polygamma", a=[0, 1, 3], x=1), [-np.euler_gamma, np.pi**2 / 6, np.pi**4 / 15])


def test_incomplete_functions_have_their_closed_forms():
    np.testing.assert_allclose(f("Igammac", a=0.5, x=X), [math.erfc(x**0.5) for x in X], rtol=1e-12)
    assert_close(f("Igamma", a=2, x=X), 1 - (1 + X) * np.exp(-X))
    p = np.linspace(0, 1, 41)
    assert_close(f("Betainc", a=0.5, b=0.5, x=p), 2 / np.pi * np.arcsin(p**0.5))
    assert_close(f("Betainc", a=300, b=300, x=0.5), 0.5)


@pytest.mark.parametrize("a", [1e4, 999_999, 1e6, 1e14])
def test_incomplete_gamma_of_a_large_shape_follows_ramanujans_series(a):
    density = 1 / math.sqrt(2 * math.pi * a)
    assert_close(f("Igamma", a=a, x=a), 0.5 + density * (1 / 3 + 1 / (540 * a)), 1e-8)
    assert_close(f("IgammaGradA", a=a, x=a) / density, -1, 1e-4)


def test_inverses_undo_the_error_function_also_for_tiny_arguments():
    x = np.geomspace(1e-200, 2, 100)
    np.testing.assert_allclose(f("Erfinv", x=[-math.erf(each) for each in x]), -x, rtol=1e-13)
    assert_close(f("Ndtri", x=[math.erfc(z / 2**0.5) / 2 for z in (-2, 0.1, 30)]), [2, -0.1, -30])


@pytest.mark.parametrize(
    ("name", "start", "integrand"),
    [
        ("Expint", 30, lambda t, x: np.exp(t) / t),
        ("FresnelCos", 0, lambda t, x: np.cos(np.pi * t * t / 2)),
        ("FresnelSin", 0, lambda t, x: np.sin(np.pi * t * t / 2)),
        ("Spence", 0.2, lambda t, x: np.log(t) / (1 - t)),
        ("Dawsn", 0, lambda t, x: np.exp(t * t - x * x)),
    ],
)
def test_integrals_agree_with_quadrature(name, start, integrand):
    nodes, weights = np.polynomial.legendre.leggauss(300)
    for length in (0.2, 1.2, 3, 12):
        area = weights @ integrand(start + length * (nodes + 1) / 2, start + length) * length / 2
        assert_close(f(name, x=start + length) - f(name, x=start), area, 1e-11)
