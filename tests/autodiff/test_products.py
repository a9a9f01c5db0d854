"""Gradients of matrix products, beyond the first derivatives that `check_op` covers."""

from itertools import product

import numpy as np
import pytest

import graphops
from graphops import ops
from graphops.testing import check_gradients

FLIPS = list(product((False, True), repeat=2))


def fed(*shapes, ranked=True):
    rng = np.random.default_rng(0)
    return {
        graphops.placeholder(np.float64, [None] * len(shape) if ranked else None): rng.normal(size=shape)
        for shape in shapes
    }


def check_second_derivatives(y, feeds):
    """Squaring makes each gradient depend on both factors."""
    assert check_gradients(graphops.gradients(y * y, list(feeds)), list(feeds), feeds)


@pytest.mark.parametrize(("flip_a", "flip_b"), FLIPS)
def test_second_derivatives_of_matmul(flip_a, flip_b):
    with graphops.Graph():
        a, b = feeds = fed((3, 2) if flip_a else (2, 3), (4, 3) if flip_b else (3, 4))
        check_second_derivatives(ops.MatMul(a, b, transpose_a=flip_a, transpose_b=flip_b), feeds)


@pytest.mark.parametrize("shapes", [[(2, 1, 2, 3), (3, 3, 4)], [(2, 5, 3), (3, 4)]])
def test_second_derivatives_of_a_broadcast_product(shapes):
    with graphops.Graph():
        feeds = fed(*shapes)
        check_second_derivatives(ops.BatchMatMulV2(*feeds), feeds)


@pytest.mark.parametrize("ranked", [True, False])
@pytest.mark.parametrize(
    ("equation", "shapes"),
    [("...i,ij->...j", [(2, 3, 4), (4, 2)]), ("i...j,jk...->...i", [(2, 3, 4), (4, 2, 2, 1)]), ("iij->i", [(3, 3, 2)])],
)
def test_second_derivatives_of_einsum(equation, shapes, ranked):
    with graphops.Graph():
        feeds = fed(*shapes, ranked=ranked)
        check_second_derivatives(ops.Einsum(list(feeds), equation=equation), feeds)
