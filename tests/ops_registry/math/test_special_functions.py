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
    assert_close(f("Igamma", a=a, x=a), 0.5 + density * (1 / 3 + 1 / (540 * a)), 1e-11)
    assert_close(f("IgammaGradA", a=a, x=a) / density, -1, 1e-4)


def assert_relatively_close(actual, expected):
    np.testing.assert_allclose(actual, expected, rtol=1e-11)


def test_beta_variates_of_tiny_shapes_lie_at_the_two_ends():
    a, b = np.meshgrid(*[[1e-300, 1e-100, 1e-30, 1e-16]] * 2)
    for x in (1e-9, 0.6, 0.99):
        assert_relatively_close(f("Betainc", a=a, b=b, x=x), b / (a + b))
    assert run_op("Betainc", a=1e-16, b=1e-16, x=0.6).z == 0.5


@pytest.mark.parametrize("size", [1e-300, 1e-16, 0.3, 1e7, 1e16, 1e300])
def test_incomplete_beta_with_a_shape_of_one_is_a_power(size):
    x = np.array([1e-300, 3e-16, 1e-7, 0.3, 1 - 1e-7, 1 - 2**-52])
    assert_relatively_close(f("Betainc", a=size, b=1, x=x), x**size)
    expected = -np.expm1(size * np.log1p(-x))
    np.testing.assert_allclose(f("Betainc", a=1, b=size, x=x), expected, rtol=1e-11, atol=1e-305)


@pytest.mark.parametrize("a", [1e-20, 2, 1e3, 1e8])
def test_incomplete_beta_tends_to_incomplete_gamma(a):
    x, b = a + np.array([0.1, 1, 4]) * max(a, 1) ** 0.5, 2.0**900
    assert_relatively_close(f("Betainc", a=a, b=b, x=x / b), f("Igamma", a=a, x=x))


@pytest.mark.parametrize("a", [999_999, 1e6, 1e12, 1e300])
def test_incomplete_beta_of_equal_large_shapes_is_symmetric(a):
    assert_close(f("Betainc", a=a, b=a, x=[0.4, 0.5, 0.6]), [0, 0.5, 1])


def test_the_upper_gamma_tail_of_a_tiny_shape_is_an_exponential_integral():
    a, e1_of_a_half = np.array([1e-300, 1e-30, 1e-16]), 0.5597735947761608
    assert_relatively_close(f("Igammac", a=a, x=0.5), a * e1_of_a_half)
    assert_relatively_close(f("IgammaGradA", a=a, x=0.5), -e1_of_a_half)
    assert f("Igamma", a=1e-310, x=0.5) == 1


def test_no_intermediate_result_overflows_or_cancels():
    terms = (math.factorial(200) / k**201 for k in range(400, 600))
    assert_relatively_close(f("Polygamma", a=200, x=400), -math.fsum(terms))
    assert_relatively_close(f("Zeta", x=3, q=-1e-20), -1e60)
    assert_relatively_close(f("Lgamma", x=[1 + 2**-45, 2 - 2**-45]) * 2**45, [-np.euler_gamma, np.euler_gamma - 1])
    assert_relatively_close(f("Spence", x=1 + 2**-30), -(2**-30) + 2**-62)
    assert_relatively_close(
        f("Expint", x=716), math.exp(716 - math.log(716)) * sum(math.factorial(k) / 716**k for k in range(9))
    )
    assert_relatively_close(f("BesselI0e", x=1e308), 1e-154 / math.sqrt(2 * math.pi))
    assert_relatively_close(f("BesselK0", x=2.0**-1074), 1075 * math.log(2) - np.euler_gamma)


@pytest.mark.parametrize(("order", "x"), [(20, -2.5), (170, -0.5), (170, -2.5), (172, -200.5), (180, -7.5)])
def test_polygamma_of_an_even_order_is_symmetric_at_half_integers(order, x):
    terms = (math.factorial(order) * 2 ** (order + 1) / (int(-2 * x) + 2 * k) ** (order + 1) for k in range(1, 300))
    assert_relatively_close(f("Polygamma", a=order, x=x), -math.fsum(terms))


def test_terms_that_overflow_on_both_sides_of_zero_give_no_nan():
    assert f("Polygamma", a=200, x=[-0.5, -0.4, -0.6]).tolist() == [-np.inf, np.inf, -np.inf]
    assert f("Polygamma", a=201, x=-0.5) == np.inf
    assert_relatively_close(f("Zeta", x=1101, q=-0.5), 1.5**-1101)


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
