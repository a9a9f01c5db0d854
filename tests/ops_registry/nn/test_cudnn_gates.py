"""Keras orders the gates in a CudnnRNN's `params` for the GPU that TensorFlow was built for."""

import numpy as np
import pytest

import graphops
from graphops import Session, ops
from ops_registry.core.function import FunctionBody
from ops_registry.core.inference import evaluate_region

STEPS, BATCH, INPUTS, UNITS = 4, 2, 3, 5
ORDERS = {"lstm": {"cuda": [0, 1, 2, 3], "rocm": [0, 1, 3, 2]}, "gru": {"cuda": [1, 0, 2], "rocm": [0, 1, 2]}}


def keras_layer(mode, build, make_weight):
    """Build the nodes that Keras does."""
    rng, order = np.random.default_rng(0), ORDERS[mode][build]
    gates = len(order)
    kernel, recurrent, bias = (rng.normal(size=(rows, gates * UNITS)).astype("f") for rows in (INPUTS, UNITS, 2))
    splits = [list(ops.Split(1, make_weight(matrix), num_split=gates)) for matrix in (kernel, recurrent)]
    matrices = [ops.Transpose(split[gate], [1, 0]) for split in splits for gate in order]
    biases = list(ops.Split(0, make_weight(bias.ravel()), num_split=2 * gates))
    biases = [biases[start + gate] for start in (0, gates) for gate in order]
    if (mode, build) == ("lstm", "rocm"):
        biases = list(ops.Split(0, ops.Pack(biases), num_split=2 * gates))
    params = ops.ConcatV2([ops.Reshape(piece, [-1]) for piece in matrices + biases], 0)
    x, h, c = (rng.normal(size=(n, BATCH, width)).astype("f") for n, width in [(STEPS, INPUTS), (1, UNITS), (1, UNITS)])
    return ops.CudnnRNN(x, h, c, params, rnn_mode=mode).output


@pytest.mark.parametrize("mode", ORDERS)
def test_a_rocm_export_computes_what_a_cuda_export_does(graph, mode):
    cuda, rocm = (keras_layer(mode, build, graphops.variable) for build in ("cuda", "rocm"))
    expected = Session(graph).run(cuda)
    frozen = graphops.freeze(Session(graph), rocm)
    for session in (Session(graph), Session(graph, optimize=False), Session(frozen)):
        np.testing.assert_allclose(session.run(rocm.name), expected, atol=1e-6)


@pytest.mark.parametrize("mode", ORDERS)
def test_the_reference_reads_both_orders_too(graph, mode):
    outputs = [keras_layer(mode, build, graphops.constant) for build in ("cuda", "rocm")]
    np.testing.assert_array_equal(*evaluate_region(FunctionBody.of((), outputs, ()), []))
