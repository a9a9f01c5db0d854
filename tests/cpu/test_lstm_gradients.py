"""The LSTM's backward kernel at each vector width, and which gradient op a graph gets."""

import numpy as np
import pytest

import graphops
from graphops import Session, gradients, ops, placeholder
from graphops.testing import check_gradients
from graphops.testing.guards import POISONS, GuardedSession
from graphops.testing.interpreter import run_reference
from graphops.testing.samples.nn.lstm import lstm_inputs
from graphops.testing.sampling import Draw
from ops_registry.nn.lstm import OUTPUTS

TOLERANCES = {"float32": 1e-5, "float64": 1e-13}


def fed_lstm(op_class, arrays, **attrs):
    """Return an LSTM on placeholders of unknown sizes, and its float inputs."""
    ports = {name: placeholder(np.asarray(array).dtype, [None] * np.ndim(array)) for name, array in arrays.items()}
    lstm = op_class(**ports, **attrs)
    return lstm, [tensor for tensor in lstm.input_tensors if tensor.dtype.kind == "f"]


def feeds_of(lstm, arrays):
    return {getattr(lstm, name): array for name, array in arrays.items()}


@pytest.mark.parametrize("dtype", TOLERANCES)
@pytest.mark.parametrize(
    ("op_class", "attrs", "losses"),
    [(ops.BlockLSTMV2, {}, ["h"]), (ops.BlockLSTM, {"use_peephole": True, "cell_clip": 0.7}, OUTPUTS)],
)
def test_every_tail_and_every_split(vector_bits, graph, dtype, op_class, attrs, losses):
    draw = Draw(0)
    lstm, xs = fed_lstm(op_class, lstm_inputs(draw, 1, 1, 1, 1, dtype=dtype), **attrs)
    weights = [placeholder(dtype, [None] * 3) for _ in losses]
    grads = gradients([getattr(lstm, name) for name in losses], xs, weights)
    session = GuardedSession(graph, "cpu", POISONS[0], {})
    sizes = [(steps, batch, 3, cells) for steps in (1, 2, 7) for batch in (1, 5, 17) for cells in (1, 16, 19, 70)]
    sizes += [(0, 2, 3, 4), (3, 0, 3, 4), (3, 2, 0, 4), (3, 2, 3, 0), (400, 1, 5, 9), (111, 7, 70, 20), (5, 401, 5, 20)]
    for steps, batch, inputs, cells in [*sizes, (50, 16, 150, 260)]:
        feeds = feeds_of(lstm, lstm_inputs(draw, steps, batch, inputs, cells, dtype=dtype))
        feeds |= {weight: draw.array(steps, batch, cells, dtype=dtype) for weight in weights}
        for length in {steps, steps * 2 // 3}:
            feeds[lstm.seq_len_max] = length
            outputs = dict(zip(lstm, run_reference(list(lstm), feeds), strict=True))
            for actual, expected in zip(
                session.run(grads, feeds | outputs), run_reference(grads, feeds | outputs), strict=True
            ):
                scale = abs(expected).max(initial=1)
                np.testing.assert_allclose(actual, expected, rtol=0, atol=TOLERANCES[dtype] * scale, equal_nan=False)


@pytest.mark.parametrize("op_class", [ops.BlockLSTMV2, ops.BlockLSTM])
@pytest.mark.parametrize("cell_clip", [0.0, 0.5])
def test_it_is_the_true_derivative(vector_bits, graph, op_class, cell_clip):
    arrays = lstm_inputs(Draw(0), 6, 3, 4, 5, dtype="float64") | {"seq_len_max": 4}
    lstm, xs = fed_lstm(op_class, arrays, use_peephole=True, cell_clip=cell_clip)
    feeds = feeds_of(lstm, arrays)
    assert (abs(Session(graph).run(lstm.cs, feeds)) == 0.5).any() == (cell_clip > 0)
    for ys in (lstm.h, list(lstm)):
        assert check_gradients(ys, xs, feeds) > 100


@pytest.mark.parametrize("steps", [1, 30])
def test_each_gradient_alone_is_the_same_as_among_all(graph, session, steps):
    arrays = lstm_inputs(Draw(0), steps, 17, 5, 19)
    lstm, xs = fed_lstm(ops.BlockLSTMV2, arrays, use_peephole=True)
    grads, feeds = gradients(lstm.h, xs), feeds_of(lstm, arrays)
    for grad, expected in zip(grads, session.run(grads, feeds), strict=True):
        np.testing.assert_array_equal(session.run(grad, feeds), expected)


@pytest.mark.parametrize("sizes", [(30, 40, 70, 200), (3, 300, 10, 150)])
def test_threads_change_no_bit(graph, sizes):
    arrays = lstm_inputs(Draw(0), *sizes)
    lstm, xs = fed_lstm(ops.BlockLSTMV2, arrays, use_peephole=True)
    grads = gradients(lstm.h, xs)
    np.testing.assert_equal(*(Session(graph, threads=threads).run(grads, feeds_of(lstm, arrays)) for threads in (1, 3)))


def test_steps_past_the_length_are_not_read(graph, session):
    arrays = lstm_inputs(Draw(0), 5, 2, 3, 4) | {"seq_len_max": 3}
    lstm, xs = fed_lstm(ops.BlockLSTMV2, arrays, use_peephole=True)
    grads, feeds = gradients([lstm.cs, lstm.h], xs), feeds_of(lstm, arrays)
    expected = session.run(grads, feeds)
    feeds |= zip(lstm, session.run(list(lstm), feeds), strict=True)
    for tensor in (lstm.x, *lstm):
        feeds[tensor][3:] = np.nan
    np.testing.assert_equal(session.run(grads, feeds), expected)


@pytest.mark.parametrize("value", [0.0, 1.0])
def test_a_filled_gradient_counts_as_a_fed_one_does(graph, session, value):
    lstm = ops.BlockLSTMV2(**lstm_inputs(Draw(0), 3, 2, 3, 4))
    filled = ops.Fill([3, 2, 4], np.float32(value)).output
    backward = list(ops.BlockLSTMGradV2(*lstm.input_tensors, *lstm, filled, lstm.h, use_peephole=False))
    np.testing.assert_equal(session.run(backward), session.run(backward, {filled: np.full([3, 2, 4], value)}))


@pytest.mark.parametrize(
    ("op_class", "cell_clip", "losses", "expected"),
    [
        (ops.BlockLSTMV2, 0.0, ["h"], ops.BlockLSTMGradV2),
        (ops.BlockLSTM, -1.0, ["cs", "h"], ops.BlockLSTMGrad),
        (ops.BlockLSTMV2, 3.0, ["h"], ops.BlockLSTMExactGrad),
        (ops.BlockLSTMV2, 0.0, ["co", "h"], ops.BlockLSTMExactGrad),
    ],
)
def test_tensorflows_op_is_built_where_it_is_exact(graph, op_class, cell_clip, losses, expected):
    lstm, _ = fed_lstm(op_class, lstm_inputs(Draw(0), 1, 1, 1, 1), cell_clip=cell_clip)
    [grad] = gradients([getattr(lstm, name) for name in losses], lstm.w)
    assert type(grad.op) is expected


@pytest.mark.oracle
@pytest.mark.parametrize("op_class", [ops.BlockLSTMV2, ops.BlockLSTM, ops.LSTMBlockCell])
def test_tensorflow_runs_the_gradient_of_an_unclipped_lstm(tf, graph, session, tmp_path, op_class):
    arrays = lstm_inputs(Draw(0), *([] if op_class is ops.LSTMBlockCell else [5]), 2, 3, 4)
    lstm, xs = fed_lstm(op_class, arrays, use_peephole=True, cell_clip=0.0)
    names = [grad.name for grad in gradients(lstm.h, xs)]
    feeds = {tensor.name: array for tensor, array in feeds_of(lstm, arrays).items()}
    graphops.write_graph(graph, tmp_path / "graph.pb")
    with tf.Graph().as_default(), tf.compat.v1.Session() as theirs:
        tf.import_graph_def(tf.compat.v1.GraphDef.FromString((tmp_path / "graph.pb").read_bytes()), name="")
        for actual, expected in zip(session.run(names, feeds), theirs.run(names, feeds), strict=True):
            np.testing.assert_allclose(actual, expected, rtol=1e-5, atol=1e-5)
