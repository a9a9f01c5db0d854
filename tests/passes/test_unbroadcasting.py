"""The sums in the gradient of a broadcast, where sizes are unknown."""

import numpy as np
import pytest

import graphops
from graphops import Session, ops, placeholder


def sums_in(graph, fetches, feeds):
    """Return how many sums are planned, once the results have proved to be those of the graph as written."""
    session = Session(graph)
    for found, wanted in zip(
        session.run(fetches, feeds), Session(graph, optimize=False).run(fetches, feeds), strict=True
    ):
        np.testing.assert_allclose(found, wanted, rtol=1e-5, atol=1e-6, strict=True)
    return sum(node.runs_as == "Sum" for node in session.explain(fetches, feeds).nodes)


@pytest.mark.parametrize("batch", [0, 1, 5])
def test_only_what_is_broadcast_is_summed(graph, rng, batch):
    x, bias = placeholder("float32", [None, 3]), placeholder("float32", [3])
    hidden = (x @ rng.standard_normal((3, 3), "f4")) * 2 + bias
    feeds = {x: rng.normal(size=(batch, 3)), bias: rng.normal(size=3)}
    assert sums_in(graph, graphops.gradients(hidden * x + hidden, [x, bias]), feeds) == 1


@pytest.mark.parametrize("rows", [(1, 4), (4, 1), (4, 4)])
@pytest.mark.parametrize("moved", [lambda x: x, lambda x: ops.Pad(x, [[0, 0], [1, 0]]).output[:, 1:]])
def test_two_unknown_sizes_may_differ(graph, rng, rows, moved):
    x, y = placeholder("float32", [None, 3]), placeholder("float32", [None, 3])
    feeds = {each: rng.normal(size=(count, 3)) for each, count in zip((x, y), rows, strict=True)}
    assert sums_in(graph, graphops.gradients(moved(x) * y, [x, y]), feeds) == 2


def test_a_padded_axis_is_another_size(graph, rng):
    x = placeholder("float32", [None, 3])
    y = x * ops.Pad(x, [[1, 1], [0, 0]])
    assert sums_in(graph, graphops.gradients(y, [x]), {x: rng.normal(size=(1, 3))}) == 2


def test_the_gradients_that_tensorflow_writes(graph, rng):
    x, scale = placeholder("float32", [None, None, 3]), placeholder("float32", [1, 1, 3])
    grad, shapes = ops.Square(x * scale), ops.ShapeN([x, scale]).output
    axes = ops.BroadcastGradientArgs(*shapes)
    grads = [
        ops.Reshape(ops.Sum(grad * other, r), shape).output
        for other, r, shape in zip((scale, x), axes, shapes, strict=True)
    ]
    assert sums_in(graph, grads, {x: rng.normal(size=(2, 1, 3)), scale: rng.normal(size=scale.shape)}) == 1


@pytest.mark.parametrize("batch", [1, 3])
def test_the_batch_is_followed_through_a_residual_network(graph, rng, batch):
    x, windows = placeholder("float32", [None, 4, 4, 2]), {"strides": [1, 1, 1, 1], "padding": "SAME"}
    y = ops.Relu(ops.Conv2D(x * 2, rng.standard_normal((3, 3, 2, 2), "f4"), **windows) + x)
    y = ops.Mean(ops.MaxPool(y * 2, ksize=[1, 2, 2, 1], **windows) * 2 + x, [1, 2]).output
    assert not sums_in(graph, graphops.gradients(y * y, [x]), {x: rng.normal(size=(batch, 4, 4, 2))})
