"""Gradients of reductions where little is known of the input, or finite differences cannot judge."""

import numpy as np
import pytest

import graphops
from graphops import ops
from graphops.testing import check_gradients

VALUES = np.random.default_rng(0).normal(size=(2, 3, 4))


@pytest.mark.parametrize("op", [ops.Sum, ops.Mean, ops.Prod, ops.Max, ops.Min])
@pytest.mark.parametrize("keep_dims", [False, True])
def test_fed_axes_and_an_unknown_rank(op, keep_dims):
    with graphops.Graph():
        x, axis = graphops.placeholder(np.float64), graphops.placeholder(np.int64)
        y = op(x, axis, keep_dims=keep_dims)
    for values, axes in ((VALUES, [-1, 0]), (VALUES, 1), (VALUES, []), (2.5, [])):
        assert check_gradients(y, x, {x: values, axis: axes})


@pytest.mark.parametrize(
    "build",
    [
        lambda x: ops.Cumprod(x, -2),
        lambda x: ops.LogSoftmax(x),
        lambda x: ops.TopKV2(x, 2).values,
        lambda x: ops.UnsortedSegmentSum(x, [2, -1], 3),
    ],
)
def test_an_unknown_rank(build):
    with graphops.Graph():
        x = graphops.placeholder(np.float64)
        assert check_gradients(build(x), x, {x: VALUES})


@pytest.mark.parametrize("op", [ops.Prod, ops.Cumprod])
def test_second_derivatives_of_products_at_zeros(op):
    with graphops.Graph():
        x = graphops.placeholder(np.float64, [4, 4])
        slopes = graphops.gradients(op(x, 1), x)
    assert check_gradients(slopes, x, {x: [[2, 0, 3, 4], [3, 0, 5, 0], [0, 0, 0, 3], [1, 2, 3, 4]]}) == 16


def gradient_at(build, values):
    with graphops.Graph() as graph:
        x = graphops.placeholder(values.dtype, [None] * values.ndim)
        [slope] = graphops.gradients(build(x), x)
    return graphops.Session(graph).run(slope, {x: values})


def test_tied_maxima_share_the_gradient():
    assert gradient_at(lambda x: ops.Max(x, 0), np.float32([3, 1, 3])).tolist() == [0.5, 0, 0.5]


def test_a_mean_of_more_halves_than_a_half_can_count():
    assert set(gradient_at(lambda x: ops.Mean(x, 0) * 4, np.ones(2**16, np.float16))) == {2**-14}


@pytest.mark.parametrize("op", [ops.Sum, ops.Mean, ops.Prod, ops.Max])
@pytest.mark.parametrize("axis", [0, 1])
def test_an_empty_input(op, axis):
    assert gradient_at(lambda x: op(x, axis), np.ones((0, 3))).shape == (0, 3)
