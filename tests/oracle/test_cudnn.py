"""cuDNN's recurrent ops, held against Keras's plain layers.

TensorFlow's CPU build cannot run these ops, but it can run Keras's GPU code up to the call.
So `params` comes from Keras's own conversion of a layer's weights.
"""

from unittest.mock import patch

import numpy as np
import pytest

import graphops
from graphops import ops

pytestmark = [pytest.mark.oracle, pytest.mark.filterwarnings("ignore:.*input with a mask attached")]

BATCH, STEPS, INPUTS, UNITS = 4, 6, 5, 19
LENGTHS = np.array([6, 1, 4, 3], np.int32)
MASK = np.arange(STEPS) < LENGTHS[:, None]
modes = pytest.mark.parametrize("mode", ["lstm", "gru"])


@pytest.fixture
def draw():
    rng = np.random.default_rng(0)
    return lambda *shape: rng.normal(0, 0.4, shape).astype(np.float32)


@pytest.fixture
def plain_layer(tf, draw):
    """Make a Keras layer with random weights, and the `params` that Keras would give cuDNN for it."""
    from keras.src.backend.tensorflow import rnn

    def make(mode, inputs=INPUTS, **options):
        layer = getattr(tf.keras.layers, mode.upper())(
            UNITS, return_sequences=True, return_state=True, zero_output_for_mask=True, use_cudnn=False, **options
        )
        layer.build((BATCH, STEPS, inputs))
        weights = [draw(*weight.shape) for weight in layer.weights]
        layer.set_weights(weights)
        x, states = tf.zeros((BATCH, STEPS, inputs)), [tf.zeros((BATCH, UNITS)) for _ in state_ports(mode)]
        convert = getattr(rnn, f"_cudnn_{mode}")
        with (
            # Keras puts the GRU's gates in cuDNN's order only in a CUDA build.
            patch.object(tf.sysconfig, "get_build_info", return_value={"is_cuda_build": True, "is_rocm_build": False}),
            patch.object(tf.raw_ops, "CudnnRNNV3", side_effect=InterruptedError) as cudnn,
            pytest.raises(InterruptedError),
        ):
            convert(x, *states, *weights, mask=None, time_major=False, go_backwards=False, return_sequences=True)
        return layer, cudnn.call_args.kwargs["params"].numpy()

    return make


def state_ports(mode):
    return ["input_h", "input_c"] if mode == "lstm" else ["input_h"]


def run(op_class, mode, x, states, params, **arguments):
    """Return the output and the final states, with `params` in a variable and the sizes of `x` fed."""
    with graphops.Graph() as graph:
        fed = graphops.placeholder(np.float32, [None, None, INPUTS])
        arguments |= {"input_c": 0} | dict(zip(state_ports(mode), states, strict=True))
        op = op_class(input=fed, params=graphops.variable(params), rnn_mode=mode, **arguments)
    return graphops.Session(graph).run(list(op)[: 1 + len(states)], {fed: x})


def assert_all_close(actual, expected):
    for ours, theirs in zip(actual, expected, strict=True):
        np.testing.assert_allclose(ours, theirs, rtol=1e-5, atol=1e-5, strict=True)


@modes
@pytest.mark.parametrize("op_class", [ops.CudnnRNN, ops.CudnnRNNV2])
def test_whole_sequences_match_the_plain_layer(tf, plain_layer, draw, op_class, mode):
    layer, params = plain_layer(mode)
    x, states = draw(BATCH, STEPS, INPUTS), [draw(BATCH, UNITS) for _ in state_ports(mode)]
    y, *finals = run(op_class, mode, x.swapaxes(0, 1), [state[None] for state in states], params)
    expected = layer(x, initial_state=list(map(tf.constant, states)))
    assert_all_close([y.swapaxes(0, 1), *(final[0] for final in finals)], expected)


@modes
@pytest.mark.parametrize("time_major", [True, False])
def test_lengths_match_the_plain_layers_mask(tf, plain_layer, draw, mode, time_major):
    layer, params = plain_layer(mode)
    x, states = draw(BATCH, STEPS, INPUTS), [draw(BATCH, UNITS) for _ in state_ports(mode)]

    def laid_out(array):
        return array.swapaxes(0, 1) if time_major else array

    initial = [laid_out(state[:, None]) for state in states]
    y, *finals = run(
        ops.CudnnRNNV3, mode, laid_out(x), initial, params, sequence_lengths=LENGTHS, time_major=time_major
    )
    expected = layer(x, initial_state=list(map(tf.constant, states)), mask=tf.constant(MASK))
    assert_all_close([laid_out(y), *(laid_out(final)[:, 0] for final in finals)], expected)


@modes
def test_two_bidirectional_layers_match_four_plain_ones(tf, plain_layer, draw, mode):
    """Keras converts one pass at a time, so the order of the passes in `params` is this test's own claim."""
    x, states = draw(BATCH, STEPS, INPUTS), [draw(4, BATCH, UNITS) for _ in state_ports(mode)]
    bias_size = 2 * UNITS * (4 if mode == "lstm" else 3)
    expected, matrices, biases, ends = x, [], [], []
    for _ in range(2):
        outputs = []
        for backward in (False, True):
            layer, params = plain_layer(mode, expected.shape[-1], go_backwards=backward)
            initial = [tf.constant(state[len(ends)]) for state in states]
            y, *finals = layer(expected, initial_state=initial, mask=tf.constant(MASK))
            outputs.append(y[:, ::-1] if backward else y)
            matrices.append(params[:-bias_size])
            biases.append(params[-bias_size:])
            ends.append(finals)
        expected = np.concatenate(outputs, -1)
    params = np.concatenate(matrices + biases)
    actual = run(
        ops.CudnnRNNV3, mode, x.swapaxes(0, 1), states, params, sequence_lengths=LENGTHS, direction="bidirectional"
    )
    assert_all_close(actual, [expected.swapaxes(0, 1), *np.array(ends).swapaxes(0, 1)])


@modes
@pytest.mark.parametrize("build", ["cuda", "rocm", "cpu"])
def test_kerass_own_nodes_match_the_plain_layer_in_any_build(tf, plain_layer, draw, tmp_path, mode, build):
    from keras.src.backend.tensorflow import rnn

    layer, _ = plain_layer(mode)
    x, states = draw(BATCH, STEPS, INPUTS), [draw(BATCH, UNITS) for _ in state_ports(mode)]
    module, convert = tf.Module(), getattr(rnn, f"_cudnn_{mode}")
    module.weights = [tf.Variable(weight) for weight in layer.get_weights()]

    @tf.function(input_signature=[tf.TensorSpec([None, None, INPUTS], name="x")], autograph=False)
    def serve(x):
        options = {"mask": None, "time_major": False, "go_backwards": False, "return_sequences": True}
        return {"y": convert(x, *states, *module.weights, **options)[1]}

    info = {"is_cuda_build": build == "cuda", "is_rocm_build": build == "rocm"}
    with patch.object(tf.sysconfig, "get_build_info", return_value=info):
        tf.saved_model.save(module, str(tmp_path), signatures=serve)
    y = graphops.load(tmp_path).signatures["serving_default"](x=x)["y"]
    assert_all_close([y], layer(x, initial_state=list(map(tf.constant, states)))[:1])
