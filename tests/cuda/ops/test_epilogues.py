"""What follows a product is fused with it."""

import numpy as np
import pytest

import graphops
from graphops import Session, ops, placeholder

SAME = {"strides": [1, 1, 1, 1], "padding": "SAME"}
ACTIVATIONS = {
    "Relu": lambda x: ops.Relu(x).activations,
    "Relu6": lambda x: ops.Relu6(x).activations,
    "LeakyRelu": lambda x: ops.LeakyRelu(x, alpha=0.25).activations,
    "Silu": lambda x: x * ops.Sigmoid(x).y,
    "HardSwish": lambda x: x * ops.Relu6(x + 3).activations / 6,
    "Gelu": lambda x: 0.5 * x * ops.Erfc(x * -(0.5**0.5)).y,
    "GeluByErf": lambda x: 0.5 * x * (1 + ops.Erf(x * 0.5**0.5).y),
    "GeluByTanh": lambda x: 0.5 * x * (1 + ops.Tanh((2 / np.pi) ** 0.5 * (x + 0.044715 * x * x * x)).y),
}
LAYERS = {
    "FusedMatMul": ((5, 3), (3, 6), lambda x, w: x @ w),
    "FusedBatchMatMul": ((2, 9, 3), (2, 3, 10), lambda x, w: x @ w),
    "FusedConv2D": ((1, 3, 3, 4), (2, 2, 2, 6), lambda x, w: ops.Conv2D(x, w, **SAME).output),
    "FusedDepthwise": ((1, 3, 3, 3), (2, 2, 3, 1), lambda x, w: ops.DepthwiseConv2dNative(x, w, **SAME).output),
}


def planned(session, y, feeds):
    """Return the ops that compute `y`, having checked it against the graph as it is written."""
    np.testing.assert_allclose(session.run(y, feeds), Session(y.op.graph, optimize=False).run(y, feeds), atol=2e-5)
    explanation = session.explain(y, feeds)
    assert not explanation.in_python
    return [node.runs_as for node in list(explanation.all_segments())[-1].nodes if node.runs_as != "Check"]


@pytest.mark.parametrize("activation", ACTIVATIONS)
def test_a_bias_a_residual_and_an_activation_join_the_product(session, rng, activation):
    x, skip = placeholder("float32", [None, 3]), placeholder("float32", [None, 6])
    y = ACTIVATIONS[activation](x @ rng.standard_normal((3, 6), "f4") + rng.standard_normal(6, "f4") + skip)
    feeds = {x: rng.standard_normal((5, 3), "f4"), skip: 4 * rng.standard_normal((5, 6), "f4")}
    feeds[skip][0, 0] = np.nan
    assert planned(session, y, feeds) == ["FusedMatMul"]


@pytest.mark.parametrize("fused", LAYERS)
def test_a_batch_norm_of_variables_joins_the_product(session, rng, fused):
    shape, weights, layer = LAYERS[fused]
    y = layer(x := placeholder("float32", shape), rng.standard_normal(weights, "f4"))
    mean, deviation, gamma, beta = (graphops.variable(rng.uniform(1, 2, y.shape[-1]).astype("f4")) for _ in range(4))
    y = ops.Relu((y - mean) / deviation * gamma + beta).activations
    assert planned(session, y, {x: rng.standard_normal(shape, "f4")})[-1] == fused


@pytest.mark.parametrize(("rows", "skipped"), [(1, 3), (3, 1)])
def test_a_residual_and_its_product_broadcast(session, rng, rows, skipped):
    x, skip = placeholder("float32", [None, 3]), placeholder("float32", [None, 4])
    feeds = {x: rng.standard_normal((rows, 3), "f4"), skip: rng.standard_normal((skipped, 4), "f4")}
    assert planned(session, x @ rng.standard_normal((3, 4), "f4") + skip, feeds) == ["FusedMatMul"]


def test_a_bias_is_left_to_the_elementwise_ops_that_follow(session, rng):
    x = placeholder("float32", [2, 3])
    y = ops.Tanh(x @ rng.standard_normal((3, 4), "f4") + rng.standard_normal(4, "f4")).y
    assert planned(session, y, {x: rng.standard_normal((2, 3), "f4")}) == ["MatMul", "Fused"]
