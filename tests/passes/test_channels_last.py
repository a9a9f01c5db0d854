"""A channels-first network is transposed on its way in and out, and nowhere between."""

from collections import Counter

import numpy as np
import pytest

import graphops
from graphops import InvalidArgumentError, Session, ops, placeholder

FIRST = {"data_format": "NCHW"}


def convolved(x, filter, stride=1, padding="SAME"):
    return ops.Conv2D(x, filter, strides=[1, 1, stride, stride], padding=padding, **FIRST).output


def normalized(x, weights):
    scale, offset, mean, variance = (weights(x.shape[1]) for _ in range(4))
    return ops.FusedBatchNormV3(x, scale, offset, mean, abs(variance), is_training=False, **FIRST).y


def network(x, weights):
    x = ops.Pad(x, [[0, 0], [0, 0], [1, 2], [3, 0]])
    x = ops.Relu(normalized(convolved(x, weights(3, 2, 3, 32) / 4, 2, "VALID"), weights))
    x = ops.MaxPool(x, ksize=[1, 1, 2, 3], strides=[1, 1, 1, 2], padding="SAME", **FIRST).output
    y = ops.BiasAdd(convolved(x, weights(1, 1, 32, 32) / 6), weights(32), **FIRST).output
    y = ops.Relu(normalized(y, weights) + x)
    return convolved(ops.ConcatV2([x, y], 1), weights(1, 1, 64, 40) / 8)


@pytest.mark.parametrize("sizes", [(2, 3, 9, 11), (-2, 3, -9, -11)])
def test_only_the_ends_are_transposed(fed, weights, simplified, sizes):
    y = network(fed(*sizes), weights)
    assert simplified(y).count("Transpose") == 2
    assert simplified(ops.Mean(y, [2, 3])).count("Transpose") == 1


def test_its_layers_fuse_whatever_the_batch(fed, feeds, weights, session):
    y = network(fed(-2, 3, 9, 11), weights)
    np.testing.assert_allclose(session.run(y, feeds), Session(y.graph, optimize=False).run(y, feeds), atol=1e-4)
    steps = Counter(step.runs_as for step in session.profile(y, feeds, runs=1).steps)
    assert steps == {"Transpose": 2, "FusedConvolution": 2, "MaxPool": 1, "ConcatV2": 1, "PackedConvolution": 1}


@pytest.mark.parametrize("keep_dims", [False, True])
@pytest.mark.parametrize("axes", [[1], [2], [0, -1], [1, 3], [], [0, 1, 2, 3]], ids=str)
def test_a_reduction_of_any_axes(fed, weights, simplified, axes, keep_dims):
    simplified(ops.Max(convolved(fed(2, 3, 4, 5), weights(1, 1, 3, 6)), np.int32(axes), keep_dims=keep_dims))


def test_volumes_and_explicit_paddings(fed, weights, simplified):
    volumes = ops.Conv3D(
        fed(1, 2, 5, 6, 7), weights(2, 3, 1, 2, 4), strides=[1, 1, 1, 2, 3], padding="SAME", data_format="NCDHW"
    )
    settings = {"padding": "EXPLICIT", "explicit_paddings": [0, 0, 0, 0, 1, 2, 3, 0], "dilations": [1, 1, 2, 1]}
    simplified([volumes, ops.Conv2D(fed(1, 2, 6, 7), weights(2, 3, 2, 4), strides=[1] * 4, **settings, **FIRST)])


def test_an_error_still_shows_the_shapes_as_they_were_written(session, weights):
    x, bias = placeholder("float32", [None, 3, 4, 5]), graphops.placeholder("float32", [None])
    y = ops.BiasAdd(convolved(x, weights(1, 1, 3, 6)), bias, name="culprit", **FIRST)
    with pytest.raises(InvalidArgumentError, match=r"(?s)culprit.*\[2, 6, 4, 5\]"):
        session.run(y, {x: np.ones((2, 3, 4, 5)), bias: np.ones(1)})
