"""Operators and indexing mean what they mean in NumPy."""

import operator

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra import numpy as npst

import graphops
from graphops import InvalidArgumentError, placeholder

X = np.arange(120, dtype=np.int32).reshape(2, 3, 4, 5)


def check(function, *arrays):
    """Hold `function` on placeholders, of known and of unknown sizes, against it on arrays."""
    expected = np.asarray(function(*arrays))
    for known in (True, False):
        with graphops.Graph() as graph:
            fed = [placeholder(array.dtype, array.shape if known else [None] * array.ndim) for array in arrays]
            result = function(*fed)
        actual = graphops.Session(graph).run(result, dict(zip(fed, arrays, strict=True)))
        assert (actual.dtype, actual.shape) == (expected.dtype, expected.shape)
        assert all(size in (None, real) for size, real in zip(result.shape, actual.shape, strict=True))
        np.testing.assert_allclose(actual.astype(complex), expected.astype(complex), rtol=1e-6)


@pytest.mark.parametrize("name", ["add", "sub", "mul", "truediv", "floordiv", "mod", "pow", "lt", "le", "gt", "ge"])
@pytest.mark.parametrize("dtype", ["float32", "int32"])
def test_binary_operators(name, dtype):
    function, x, y = getattr(operator, name), np.array([[-7], [2], [5]], dtype), np.array([1, 2, 3], dtype)
    check(function, x, y)
    check(lambda x: function(x, 2), x)
    check(lambda y: function(2, y), y)


def test_unary_and_logical_operators():
    check(lambda x: abs(-x), np.float32([-1, 2]))
    check(abs, np.complex64([3 + 4j]))
    check(lambda x, y: ~x & y | x & True, np.array([[True], [False]]), np.array([True, False]))


def test_strings_join(session):
    assert session.run("<" + graphops.constant(["a", "b"]) + b">").tolist() == [b"<a>", b"<b>"]


@pytest.mark.parametrize("left", [(3,), (2, 3), (4, 2, 3)])
@pytest.mark.parametrize("right", [(3,), (3, 5), (4, 3, 5), (2, 1, 3, 5)])
def test_matmul_of_any_ranks(rng, left, right):
    x, y = (rng.integers(0, 9, shape).astype(np.float32) for shape in (left, right))
    check(operator.matmul, x, y)
    check(lambda y: x @ y, y)


@given(npst.basic_indices(X.shape, allow_newaxis=True))
def test_basic_indexing(key):
    check(lambda x: x[key], X)


ENTRIES = st.sampled_from([0, -1, slice(None), slice(1, None), slice(None, None, -1), None, [1, 0, -1], [[0], [-2]]])


@given(st.lists(ENTRIES, min_size=1, max_size=4), st.none() | st.integers(0, 4))
def test_array_indexing(entries, ellipsis):
    key = tuple(entries if ellipsis is None else [*entries[:ellipsis], ..., *entries[ellipsis:]])
    check(lambda x: x[key], X)


def test_tensors_as_indices():
    check(lambda x, i: x[i - 1, i:, :: i + 1], X, np.array(1, np.int32))
    check(lambda x, i: x[:, i], X, np.uint8([2, 0]))
    check(lambda x: x[x % 7 < 1], X)
    check(lambda x, mask: x[:, mask, 1], X, X[0, :, :, 0] % 2 == 0)
    check(lambda x: x[[]], X)


@pytest.mark.parametrize("key", [2, -3, (0, 0, 0, 0, 0), [0, 2], [True] * 3, [True], 1.5, slice(0, 1, 0), (..., ...)])
def test_a_bad_index_is_refused(session, key):
    x = placeholder(np.int32, [None] * 4)
    with pytest.raises(InvalidArgumentError):
        session.run(x[key], {x: X})


def test_iteration_needs_a_known_first_axis(session):
    assert session.run(list(graphops.constant([4, 5]))) == [4, 5]
    with pytest.raises(TypeError, match="known size"):
        list(placeholder("float32", [None]))
