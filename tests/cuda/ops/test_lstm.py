"""The LSTM's persistent kernels, and the launch for each step that they fall back on."""

from pathlib import Path

import numpy as np
import pytest

import graphops
from graphops import nn, ops, placeholder
from graphops.cuda.compiler.dialect import IS_SIMULATED
from graphops.cuda.compiler.kernel import Design
from graphops.cuda.ops.nn import lstm_planning
from graphops.cuda.tape import queue
from graphops.testing import check_op, samples_of
from tests.cuda import sass

SHAPES = [(100, 1, 64, 128), (100, 1, 256, 512), (100, 16, 128, 256), (50, 64, 256, 512), (200, 32, 32, 64)]
FORWARD, BACKWARD = "nn.lstm.forward", "nn.lstm_gradients.backward"

in_real_blocks = pytest.mark.skipif(IS_SIMULATED, reason="the simulator's blocks are tiny, and run one after another")


class Launches(list):
    """The design of each launch. Memsets, copies and libraries' calls have an empty one."""

    def __init__(self, driver, are_run=True):
        self.driver, self.are_run = driver, are_run

    def call_each(self, calls):
        for action, arguments in calls:
            designs = (design for design, kernel in self.driver.kernels.items() if kernel.launch is action)
            self.append(next(designs, Design("", 0, ())))
            if self.are_run or action == self.driver.fill:
                action(*arguments)

    def named(self, name):
        return [design for design in self if design.name == name]

    def holdings(self):
        return [dict(design.options)["holding"] for design in self if design.name in (FORWARD, BACKWARD)]


@pytest.fixture
def launches(driver, monkeypatch):
    noted = Launches(driver)
    monkeypatch.setattr(queue, "_call_each", noted.call_each)
    return noted


def lstm(rng, steps, batch, inputs, cells, dtype="float32"):
    """Return the op, the gradients of all that it uses, and feeds."""
    shapes = [(steps, batch, inputs), (batch, cells), (batch, cells), (inputs + cells, 4 * cells), (4 * cells,)]
    length, (x, cs, h, w, b) = placeholder("int64", []), (placeholder(dtype, shape) for shape in shapes)
    op = ops.BlockLSTMV2(length, x, cs, h, w, *np.zeros((3, cells), dtype), b)
    weight = placeholder(dtype, op.h.shape)
    feeds = {each: rng.standard_normal(each.shape, "f4").astype(dtype) for each in (x, cs, h, w, b, weight)}
    feeds[w] /= np.sqrt(inputs + cells)
    return op, graphops.gradients(op.h, [x, cs, h, w, b], weight), {length: steps} | feeds


def assert_right(session, fetches, feeds):
    with graphops.Session(session.graph, optimize=False) as reference:
        for ours, expected in zip(session.run(fetches, feeds), reference.run(fetches, feeds), strict=True):
            np.testing.assert_allclose(ours, expected, rtol=1e-4, atol=2e-5, strict=True)


@in_real_blocks
@pytest.mark.parametrize("shape", SHAPES, ids=str)
def test_an_h100_takes_few_launches_whose_loops_are_mostly_multiplications(session, resize_gpu, launches, rng, shape):
    resize_gpu(132)
    launches.are_run = False
    op, gradients, feeds = lstm(rng, *shape)
    session.run(op.h, feeds)
    assert len(launches) <= 4
    launches.clear()
    session.run(gradients, feeds)
    (forward,), (backward,) = launches.named(FORWARD), launches.named(BACKWARD)
    assert all(launches.holdings())
    for code in map(sass.instructions, (forward, backward)):
        assert not sass.spills(code)
        assert max(map(sass.share, sass.loops(code))) >= 0.75
        barriers = 4 if launches.holdings()[0].cooperates else 3
        assert sass.mix(code)["BAR"] == barriers, "a barrier may have been copied into branches that diverge"


@in_real_blocks
@pytest.mark.parametrize(
    ("processors", "batch", "cells", "cooperates"),
    [(2, 5, 101, False), (17, 21, 253, True)],
    ids=["weights in shared memory", "groups of blocks"],
)
def test_blocks_take_several_tiles_of_odd_sizes_and_keep_a_nan_to_its_row(
    session, resize_gpu, launches, rng, processors, batch, cells, cooperates
):
    resize_gpu(processors)
    op, gradients, feeds = lstm(rng, 4, batch, 3, cells)
    assert_right(session, [op.h, op.cs, *gradients], feeds | {op.seq_len_max: 3})
    assert [holding.cooperates for holding in launches.holdings()] == [cooperates] * 2
    feeds[op.x][1, 0] = feeds[op.x][3] = np.nan  # in the first tile, and after the last step
    feeds[op.h_prev][1, -1] = np.inf  # beside the padding
    for result in session.run([op.h, op.cs, *gradients[:3]], feeds | {op.seq_len_max: 3}):
        assert np.isnan(result[..., 0, :]).any()
        assert np.isfinite(result[..., 2:, :]).all()


@in_real_blocks
def test_the_barrier_starts_afresh_in_a_graph_after_a_fault_and_in_another_session(session, resize_gpu, launches, rng):
    resize_gpu(8)
    op, _, feeds = lstm(rng, 3, 2, 3, 253)
    length = op.seq_len_max
    for steps in (3, 3, 3, 1, 4, 2, -1, 0, 3):
        if 0 <= steps <= 3:
            assert_right(session, [op.h, op.cs], feeds | {length: steps})
        else:
            with pytest.raises(graphops.InvalidArgumentError, match=f"seq_len_max is {steps}"):
                session.run([op.h, op.cs], feeds | {length: steps})
    assert_right(session.clone(), [op.h, op.cs], feeds)
    assert launches.holdings()[0].cooperates
    assert len(launches.named(FORWARD)) < 10, "no graph was replayed"


@in_real_blocks
@pytest.mark.parametrize(("processors", "resident", "batch"), [(1, 1, 1), (8, 7, 1), (8, 8, 33)])
def test_it_takes_a_launch_for_each_step_if_the_blocks_do_not_fit_or_have_many_tiles(
    session, driver, resize_gpu, launches, monkeypatch, rng, processors, resident, batch
):
    resize_gpu(processors)
    monkeypatch.setattr(driver, "resident_blocks", lambda kernel: resident)
    op, _, feeds = lstm(rng, 2, batch, 3, 253)
    assert_right(session, [op.h], feeds)
    assert launches.holdings() == [None, None]


@pytest.mark.parametrize("op", ["BlockLSTMV2", "BlockLSTMExactGrad"])
def test_a_launch_for_each_step_passes_check_op(monkeypatch, launches, op):
    monkeypatch.setattr(lstm_planning, "_DEPTHS", 0)
    samples = samples_of(op)
    chosen = [samples[2], samples[1]] if op == "BlockLSTMExactGrad" else [samples[4], samples[-3]]  # halves; cut short
    samples = [each.without_gradient("the other op is checked").without_resizing("it is slow") for each in chosen]
    assert check_op(op, samples, device="cuda").samples == 2
    assert set(launches.holdings()) == {None}


def test_one_trace_serves_other_batches_and_lengths(session, rng):
    x = placeholder("float32", [None, None, 2])
    outputs, _ = nn.LSTM(2, 3)(x)
    for shape in [(2, 3, 2), (5, 2, 2)]:
        assert_right(session, [outputs], feeds := {x: rng.normal(size=shape)})
    assert session.explain(outputs, feeds).steps.count(FORWARD) == 1


def test_a_stream_with_a_state_is_persistent(session, launches, rng):
    x, before = placeholder("float32", [1, 2, 2]), nn.LstmState.placeholders([1, 1, 3])
    after = nn.LSTM(2, 3)(x, before)[1]
    session.run(after, {x: rng.normal(size=x.shape), before: nn.LstmState.initial([1, 1, 3], device="cuda")})
    (holding,) = launches.holdings()
    assert holding


def test_both_directions_of_a_keras_layer_are_persistent(launches):
    file, feeds = Path(__file__).parents[2] / "data/keras/sequences_2.keras", {"ids:0": [[1, 4, 2], [3, 0, 0]]}
    ours, expected = (
        graphops.load(file, device=name).session.run("bidirectional:0", feeds) for name in ("cuda", "cpu")
    )
    np.testing.assert_allclose(ours, expected, atol=1e-6)
    assert list(map(bool, launches.holdings())) == [True, True]
