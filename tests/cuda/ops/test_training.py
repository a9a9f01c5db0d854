"""Batch normalisation in training, and how many launches a training step takes."""

import re
from collections import Counter

import numpy as np
import pytest

import graphops
from graphops import nn, ops, placeholder
from graphops.cuda.compiler.dialect import IS_SIMULATED
from graphops.cuda.compiler.kernel import Design
from tests.cuda import sass
from tests.cuda.ops.test_windows import assert_as_on_cpu, with_gradients

UNREAD = np.zeros(0, "f4")


def normalized(x, scale, offset):
    return ops.FusedBatchNormV3(x, scale, offset, UNREAD, UNREAD)


@pytest.mark.parametrize(
    ("dtype", "shapes"),
    [
        ("float32", [(3, 5, 7, 8), (1, 9, 31, 3), (2, 1, 3, 70), (1, 1, 1, 4), (0, 2, 2, 4), (2, 2, 2, 0)]),
        ("float16", [(2, 3, 7, 16), (1, 4, 5, 11)]),
    ],
)
def test_batch_norm_and_its_gradient_are_those_of_the_cpu(session, rng, dtype, shapes):
    x, grad = (placeholder(dtype, [None] * 4) for _ in range(2))
    scale, offset = (placeholder("float32", [None]) for _ in range(2))
    op = normalized(x, scale, offset)
    fetches = [*op.output_tensors, *graphops.gradients(op.y, [x, scale, offset], grad)]
    for shape in shapes:
        feeds = {each: rng.normal(size=shape[-len(each.shape) :]) for each in (x, grad, scale, offset)}
        assert_as_on_cpu(session, fetches, feeds, 2e-5 if dtype == "float32" else 2e-3)


def test_a_large_mean_or_an_outlier_leaves_the_variance_accurate(session, rng):
    x, ones = placeholder("float32", [1, 1, 150 if IS_SIMULATED else 20_001, 4]), np.ones(4, "f4")
    values = (rng.normal(size=x.shape) + np.array([0, 1e3, 0, 0])).astype("f4")
    values[0, 0, 0, 2:] = 1e4, np.inf
    op = normalized(x, ones, ones)
    mean, variance = session.run([op.reserve_space_1, op.reserve_space_2], {x: values})
    np.testing.assert_allclose(variance[:3], values[..., :3].astype(float).var((0, 1, 2)), rtol=1e-4)
    assert mean[3] == np.inf
    assert np.isnan(variance[3])


def test_images_need_not_be_aligned(session, rng):
    flat, scale = placeholder("float32", [25]), placeholder("float32", [4])
    y = normalized(ops.Reshape(flat[1:], [1, 2, 3, 4]), scale, scale).y
    assert_as_on_cpu(session, *with_gradients(y, [flat, scale], rng))


@pytest.mark.parametrize("batch", [2, None])
def test_a_layer_of_a_training_step_takes_few_launches(session, rng, batch):
    """Two launches give the statistics and two the sums of the gradient. The rest is fused, and no sum is left."""
    x, grad = placeholder("float32", [batch, 4, 4, 4]), placeholder("float32", [batch, 4, 4, 4])
    norm = nn.BatchNorm(4)
    y = ops.Relu(norm(x, training=True) + x).activations
    fetches = [y, *graphops.gradients(y, [x, norm.scale, norm.offset], grad)]
    feeds = {each: rng.normal(size=(2, 4, 4, 4)) for each in (x, grad)}
    launches = Counter(re.findall(r"(?m)^ +([a-z][\w.]+)\[1\]\(", session.explain(fetches, feeds).steps))
    assert sum(count for name, count in launches.items() if name.startswith("nn.normalization")) == 4
    assert "math.reductions.fold" not in launches
    assert launches.total() <= (8 if batch else 10)


@pytest.mark.skipif(IS_SIMULATED, reason="there is no machine code")
@pytest.mark.parametrize("kernel", ["partial_moments", "partial_gradients"])
@pytest.mark.parametrize("dtype", ["float32", "float16"])
def test_the_sums_load_vectors_and_spill_nothing(kernel, dtype):
    code = sass.instructions(Design(f"nn.normalization.{kernel}", 16, (("dtype", dtype),)))
    assert any(each.opcode.startswith("LDG.E.128") for each in code)
    assert not sass.spills(code)
