"""Reductions that need no kernel, and the sparse cross entropy."""

import numpy as np
import pytest

import graphops
from graphops import ops, placeholder


def test_a_sum_of_one_term_is_a_view(session):
    x = placeholder("float32", [None, None])
    y = ops.Sum(x, 0).output
    assert session.run(y, {x: [[1, 2]]}).tolist() == [1, 2]
    assert "fold" not in session.explain(y, {x: [[1, 2]]}).steps
    assert session.run(y, {x: [[1, 2], [3, 4]]}).tolist() == [4, 6]


def test_a_bad_label_is_refused_though_only_the_gradient_is_used(session):
    labels = placeholder("int32", [2])
    gradient = ops.SparseSoftmaxCrossEntropyWithLogits(np.zeros((2, 3), "f4"), labels).backprop
    with pytest.raises(graphops.InvalidArgumentError, match=r"7, which is outside \[0, 3\)"):
        session.run(gradient, {labels: [1, 7]})
