"""The caller's own Python functions."""

import math

import numpy as np
import pytest

import graphops
from graphops import InvalidArgumentError, UnimplementedError
from graphops import functional as F


@pytest.fixture
def x(graph):
    return graphops.placeholder("float32", [None, 3, 4])


def test_a_function_of_elements_runs_between_tapes(session, x, real):
    given = real(2, 3, 4)
    sines, cosines = session.run([F.vectorize(function)(x * 2) + 1 for function in (math.sin, math.cos)], {x: given})
    np.testing.assert_allclose([sines, cosines], [np.sin(given * 2) + 1, np.cos(given * 2) + 1], atol=1e-6)


@pytest.mark.parametrize("batch", [0, 2])
def test_two_tensors_are_broadcast(session, x, real, batch):
    given, other = real(batch, 3, 4), real(3, 1)
    y = F.vectorize(lambda a, b: a < b, dtype=bool)(x, other)
    assert y.shape == (None, 3, 4)
    np.testing.assert_array_equal(session.run(y, {x: given}), given < other, strict=True)


@pytest.mark.parametrize(
    ("function", "axis", "shape"),
    [(np.ptp, 1, ()), (np.cumsum, 0, [None]), (np.diff, -1, [3]), (lambda row: np.outer(row, row[:2]), 1, [3, 2])],
)
def test_a_function_of_slices(session, x, real, function, axis, shape):
    given = real(2, 3, 4)
    result = session.run(F.apply_along_axis(function, axis, x, shape=shape), {x: given})
    np.testing.assert_array_equal(result, np.apply_along_axis(function, axis, given), strict=True)


@pytest.mark.parametrize("batch", [0, 2])
def test_slices_along_several_axes_are_flat(session, x, real, batch):
    given = real(batch, 3, 4)
    result = session.run(F.apply_along_axis(np.argmax, (2, 1), x, dtype=np.int64), {x: given})
    np.testing.assert_array_equal(result, given.reshape(batch, 12).argmax(1), strict=True)


def test_a_function_that_writes_its_slice_leaves_the_feed_alone(session, x):
    given = np.ones((2, 3, 4), np.float32)
    session.run(F.apply_along_axis(lambda row: row.fill(0) or 0, -1, x), {x: given})
    assert given.all()


def test_results_must_be_as_declared(session, x):
    for y, message in [
        (F.vectorize(lambda a: a / 2, dtype=np.int32)(x), "0.5 cannot be held by int32"),
        (F.vectorize(lambda a: [a, a])(x), "must return a scalar"),
        (F.apply_along_axis(np.cumsum, 1, x), r"must be equal, but are \[\] and \[3\]"),
    ]:
        with pytest.raises(InvalidArgumentError, match=message):
            session.run(y, {x: np.ones((2, 3, 4))})


def test_there_is_no_gradient(x):
    with pytest.raises(UnimplementedError, match="Python function"):
        graphops.gradients(F.vectorize(math.sin)(x), x)
