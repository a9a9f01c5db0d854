"""Decompositions held to their definitions, which is all that settles vectors of arbitrary sign."""

import numpy as np
import pytest

import graphops
from graphops import ops
from graphops.testing import check_gradients, run_op


def adjoint(matrices):
    return matrices.conj().swapaxes(-1, -2)


@pytest.fixture(params=[float, complex])
def draw(request, rng):
    return lambda *shape: rng.normal(size=shape) + (1j * rng.normal(size=shape) if request.param is complex else 0)


@pytest.mark.parametrize("shape", [(2, 5, 3), (3, 5)])
@pytest.mark.parametrize("full", [False, True])
def test_singular_vectors_give_the_matrix_back(draw, shape, full):
    s, u, v = run_op("Svd", input=(a := draw(*shape)), full_matrices=full)
    np.testing.assert_allclose(u[..., :3] * s[..., None, :] @ adjoint(v[..., :3]), a, atol=1e-12)


def test_eigenvectors_are_only_scaled(draw):
    a = draw(2, 5, 5)
    e, v = run_op("Eig", input=a, Tout=complex)
    np.testing.assert_allclose(a @ v, v * e[:, None], atol=1e-12)
    assert (np.diff(abs(e)) >= 0).all()
    e, v = run_op("SelfAdjointEigV2", input=np.tril(a + adjoint(a)))
    np.testing.assert_allclose((a + adjoint(a)) @ v, v * e[:, None], atol=1e-12)


@pytest.mark.parametrize("op", ["Svd", "SelfAdjointEigV2", "Cholesky", "MatrixSquareRoot"])
def test_a_matrix_of_nan_spoils_only_its_own_result(op):
    good, bad = run_op(op, input=np.stack([np.eye(2), np.full((2, 2), np.nan)]))[0]
    assert np.isfinite(good).all()
    assert np.isnan(bad.flat[0])


def test_an_indefinite_matrix_has_a_triangle_of_nan():
    factors = run_op("Cholesky", input=np.stack([4 * np.eye(2), -np.eye(2)])).output
    np.testing.assert_array_equal(factors, [[[2, 0], [0, 2]], [[np.nan, 0], [np.nan, np.nan]]])


@pytest.mark.parametrize(("dtype", "tolerance"), [("float32", 1e-3), ("float64", 1e-10)])
def test_a_singular_covariance_has_a_square_root(rng, dtype, tolerance):
    first, second = (np.cov(rng.normal(size=(120, count))) for count in (8, 200))
    for matrix in (first.astype(dtype), (first @ second).astype(dtype)):
        root = run_op("MatrixSquareRoot", input=matrix).output
        np.testing.assert_allclose(root @ root, matrix, atol=tolerance)


def test_a_negative_eigenvalue_leaves_no_real_square_root():
    assert np.isnan(run_op("MatrixSquareRoot", input=np.diag([4.0, -1.0])).output).all()


def test_a_determinant_has_second_derivatives(graph, rng):
    x = graphops.placeholder("float64", [3, 3])
    [slope] = graphops.gradients([ops.MatrixDeterminant(x).output], [x])
    assert check_gradients(slope, x, {x: rng.normal(size=(3, 3))})


@pytest.mark.parametrize("op", [ops.Svd, ops.Qr])
def test_arbitrary_columns_have_no_gradient(graph, op):
    x = graphops.placeholder("float32", [4, 2])
    with pytest.raises(graphops.UnimplementedError, match="full_matrices"):
        graphops.gradients(list(op(x, full_matrices=True)), [x])
