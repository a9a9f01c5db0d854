"""GELU, SiLU and hard-swish, as graphs spell them, run in the epilogue of the product before them."""

import numpy as np
import pytest

from graphops import Session, ops, placeholder
from graphops import functional as F
from graphops.runtime.requests import Request

CURVES = {
    "SiLU": lambda x: ops.Sigmoid(x).y * x,
    "hard-swish": lambda x: x * (ops.Relu6(x + 3).activations / 6),
    "GELU by erfc": lambda x: 0.5 * x * ops.Erfc(-x * 0.5**0.5),
    "GELU by erf": lambda x: x * (0.5 * (1 + ops.Erf(x / 2**0.5).y)),
    "GELU by tanh": lambda x: 0.5 * x * (1 + F.tanh((2 / np.pi) ** 0.5 * (x + 0.044715 * x**3))),
}
SAME = {"strides": [1] * 4, "padding": "SAME"}
LAYERS = {
    "FusedProduct": ((32, 19), lambda x, w: x @ w),
    "FusedConvolution": ((2, 2, 32, 70), lambda x, w: ops.Conv2D(x, w, **SAME).output),
    "FusedPlanar": ((5, 5, 1, 3), lambda x, w: ops.Conv2D(x, w, **SAME).output),
    "FusedWinograd": ((3, 3, 32, 64), lambda x, w: ops.Conv2D(x, w, **SAME).output),
    "FusedDepthwise": ((3, 3, 32, 1), lambda x, w: ops.DepthwiseConv2dNative(x, w, **SAME).output),
}


def planned(y, feeds):
    """Return the types of the nodes that compute, after checking the result against an unoptimised run."""
    session = Session(y.graph)
    np.testing.assert_allclose(session.run(y, feeds), Session(y.graph, optimize=False).run(y, feeds), 2e-6, 1e-6)
    segments = session._plan(Request.of(y.graph, y, feeds))[0].body.segments
    return [op.type for segment in segments for op in segment.operations if op.type != "Check"]


@pytest.mark.parametrize("curve", CURVES)
def test_each_curve_over_its_whole_range(graph, curve):
    x = placeholder("float32", [None, 1])
    values = np.r_[np.linspace(-12, 12, 999), 0, 1e-20, 1e10, -1e10, 1e30, -1e30, np.inf, -np.inf, np.nan]
    assert planned(CURVES[curve](x @ np.ones((1, 19), "f4")), {x: values[:, None]}) == ["FusedProduct"]


@pytest.mark.parametrize("layer", LAYERS)
def test_each_kind_of_layer(graph, rng, layer):
    shape, apply = LAYERS[layer]
    x = placeholder("float32", [1, 24, 24, shape[-2]])
    y = apply(x, rng.normal(0, 0.1, shape).astype("f4"))
    assert planned(CURVES["SiLU"](y + np.ones(y.shape[-1], "f4")), {x: rng.normal(size=x.shape)}) == [layer]


@pytest.mark.parametrize(
    "other",
    [
        lambda x: ops.Sigmoid(1.702 * x).y * x,
        lambda x: x * (ops.Relu6(x + 3).activations * 0.1666),
        lambda x: x * (0.5 * (1 - ops.Erf(x / 2**0.5).y)),
        lambda x: (gate := ops.Sigmoid(x).y) * x + gate,
        lambda x: ops.Sigmoid(x).y * x + x,
    ],
)
def test_other_functions_stay_as_they_are(graph, other):
    x = placeholder("float32", [None, 1])
    assert len(planned(other(x @ np.ones((1, 19), "f4")), {x: np.linspace(-5, 5, 99)[:, None]})) == 2


def test_a_product_that_an_assertion_reads_with_a_message(session):
    x = placeholder("float32", [None, 2])
    y = x @ np.ones((2, 3), "f4")
    is_small = ops.Assert(ops.All(y < 100, [0, 1]), ["too large", y])
    np.testing.assert_array_equal(session.run([2 * y, is_small], {x: [[1, 2]]})[0], [[6, 6, 6]])
