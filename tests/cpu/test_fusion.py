"""Groups of elementwise ops: that they form, and that they give what their ops would unfused."""

import numpy as np
import pytest

import graphops
from graphops import ops
from graphops.cpu.compiler import loader
from graphops.internal_ops.fusion.groups import Fused
from graphops.passes.fusion.clusters import MAX_NODES, MAX_SOURCES
from graphops.runtime.planning.tracing import TapeSegment
from graphops.testing.guards import POISONS, GuardedSession
from graphops.testing.interpreter import run_reference
from ops_registry import InvalidArgumentError

UNITS = 11


@pytest.fixture
def run(graph, monkeypatch):
    """Run with guards, compare with the references, and return the nodes that were given kernels."""
    segments, original = [], TapeSegment.__init__

    def recording(self, *arguments):
        original(self, *arguments)
        segments.append(self)

    monkeypatch.setattr(TapeSegment, "__init__", recording)
    with GuardedSession(graph, "cpu", POISONS[0], {}) as session:

        def run(fetches, feeds, tolerance=2e-5):
            fetches = [fetch.as_tensor() for fetch in fetches]
            for actual, expected in zip(session.run(fetches, feeds), run_reference(fetches, feeds), strict=True):
                np.testing.assert_allclose(actual, expected, tolerance, tolerance, strict=True)
            return list(segments[-1]._binds)[::-1]

        yield run


def floats(*shapes):
    return [graphops.placeholder("float32", shape) for shape in shapes]


def normal(rng, *shape):
    return rng.normal(size=shape).astype(np.float32)


def kinds(nodes):
    return [node.type for node in nodes]


def lstm_cell(gates, state):
    i, f, c, o = ops.Split(1, gates, num_split=4)
    state = ops.Sigmoid(f) * state + ops.Sigmoid(i) * ops.Tanh(c)
    return ops.Sigmoid(o) * ops.Tanh(state), state


def layer_norm(x, scale, offset):
    centred = x - ops.Mean(x, -1, keep_dims=True)
    return centred * ops.Rsqrt(ops.Mean(ops.Square(centred), -1, keep_dims=True) + 1e-3) * scale + offset


@pytest.mark.usefixtures("vector_bits")
def test_a_masked_lstm_cell_is_one_kernel(rng, run):
    row, product, h, c = floats((None, 4 * UNITS), (None, 4 * UNITS), (None, UNITS), (None, UNITS))
    mask = graphops.placeholder(bool, (None, 1))
    cell = lstm_cell(ops.BiasAdd(row + product, normal(rng, 4 * UNITS)), c)
    fetches = [ops.SelectV2(ops.Tile(mask, [1, UNITS]), *pair) for pair in zip(cell, (h, c), strict=True)]
    for batch in (0, 1, 3, 700):
        feeds = {x: normal(rng, batch, x.shape[1]) for x in (row, product, h, c)}
        assert kinds(run(fetches, feeds | {mask: normal(rng, batch, 1) > 0})) == ["Fused"]


def test_a_gru_cell_is_a_kernel_on_each_side_of_its_mixing(rng, run):
    gates, h = floats((None, 2 * UNITS), (None, UNITS))
    opened = ops.Sigmoid(gates + normal(rng, 2 * UNITS)).y
    reset, update = opened[:, :UNITS], opened[:, UNITS:]
    new = update * h + (1 - update) * ops.Tanh(ops.Cumsum(reset * h, 1))
    nodes = run([new], {gates: normal(rng, UNITS, 2 * UNITS), h: normal(rng, UNITS, UNITS)})
    groups = [sorted(kinds(node.nodes)) for node in nodes if isinstance(node, Fused)]
    assert groups == [["AddV2", "Mul", "Sigmoid"], ["AddV2", "AddV2", "Mul", "Mul", "Sigmoid", "Sub", "Tanh"]]
    assert "StridedSlice" not in kinds(nodes)


def test_unrolled_steps_share_a_kernel(rng, run):
    rows, h, c = floats((None, 5, 4 * UNITS), (None, UNITS), (None, UNITS))
    feeds = {rows: normal(rng, 2, 5, 4 * UNITS), h: normal(rng, 2, UNITS), c: normal(rng, 2, UNITS)}
    for row in ops.Unpack(rows, num=5, axis=1):
        h, c = lstm_cell(row + ops.ConcatV2([h] * 4, 1), c)
    nodes = run([h, c], feeds)
    assert kinds(nodes) == ["ConcatV2", "Fused"] * 5
    assert len({node.group.fusion for node in nodes[1::2]}) == 1


@pytest.mark.parametrize(
    "shapes",
    [
        [(3, 40), (3, 40), (3, 40)],
        [(40,), (1,), (7, 40)],
        [(5, 1), (), (0,)],
        [(), (), ()],
        [(2, 1, 3, 1, 9), (4, 1, 5, 9), (2, 1, 1, 5, 1)],
        [(1031, 12), (12,), ()],
        [(1031, 12), (12,), (1031, 1)],
        [(3, 1), (1, 1), (1, 700)],
    ],
    ids=str,
)
def test_results_may_turn_out_to_differ_in_shape(rng, run, shapes):
    x, y, z = inputs = floats(None, None, None)
    shared = x * y
    fetches = [shared, shared + z, shared - y]
    assert kinds(run(fetches, dict.fromkeys(inputs, np.float32(1)))) == ["Fused"]
    kernels = len(loader._loaded)
    run(fetches, {tensor: normal(rng, *shape) for tensor, shape in zip(inputs, shapes, strict=True)})
    assert len(loader._loaded) == kernels


@pytest.mark.parametrize("key", [np.s_[::-1, 1:], np.s_[:, ::2], np.s_[:, -1], np.s_[1:, None, 3:1], np.s_[:, ::-1]])
def test_a_slice_is_read_in_place(rng, run, key):
    (x,) = floats((None, 30))
    assert kinds(run([-x[key]], {x: normal(rng, 4, 30)})) == ["Fused"]


def test_a_slice_that_may_not_fit_still_fails(run):
    (x,) = floats((None, 30))
    with pytest.raises(InvalidArgumentError, match="StridedSlice"):
        run([-x[4]], {x: np.zeros((4, 30), np.float32)})


def test_each_member_rounds_to_its_dtype(rng, run):
    (x,) = floats((None,))
    half = ops.Cast(x * 50, DstT=np.float16).y
    wrapped = ops.Cast(ops.Cast(half * half + half, DstT=np.int32), DstT=np.int8).y
    fetches = [ops.Cast(wrapped, DstT=np.float64), ops.Cast(wrapped, DstT=bool)]
    assert kinds(run(fetches, {x: normal(rng, 77).clip(-3, 3)}, tolerance=0)) == ["Fused"]


def test_an_error_names_the_member_that_refuses(session):
    x, y = floats(None, None)
    result = -ops.AddV2(x * x, y, name="culprit").z * x
    with pytest.raises(InvalidArgumentError, match=r"^AddV2 node 'culprit': x and y do not broadcast: \[2\] and \[3\]"):
        session.run(result, {x: [1, 2], y: [1, 2, 3]})


def test_a_check_on_an_intermediate_holds_without_storing_it(rng, run):
    x, bias = floats((None, None), (None,))
    result = -ops.BiasAdd(x * x, bias).output
    (node,) = run([result], {x: normal(rng, 2, 3), bias: normal(rng, 3)})
    assert len(node.group.fusion.results) == 1
    with pytest.raises(InvalidArgumentError, match="BiasAdd"):
        run([result], {x: normal(rng, 2, 3), bias: normal(rng, 1)})


def test_an_integer_divisor_is_still_checked(session):
    x = graphops.placeholder("int32", (None,))
    with pytest.raises(InvalidArgumentError, match="divided by zero"):
        session.run(x // (x - 1) + x, {x: [2, 1]})


def test_costly_or_integer_work_is_not_repeated_over_a_broadcast(rng, run):
    (x, scale), step = floats((None, 30), (30,)), graphops.placeholder("int32", ())
    result = x * ops.Exp(scale) + ops.Cast(step + step, DstT=np.float32) - (-scale)
    nodes = run([result], {x: normal(rng, 4, 30), scale: normal(rng, 30), step: np.int32(3)})
    assert sorted(len(getattr(node, "nodes", [node])) for node in nodes) == [1, 2, 4]


def test_a_group_never_surrounds_another_node(rng, run):
    (x,) = floats((None,))
    square = x * x
    assert kinds(run([square + ops.ReverseV2(square, [0])], {x: normal(rng, 9)})) == ["Mul", "ReverseV2", "AddV2"]


def test_a_long_chain_is_cut_into_equal_groups(rng, run):
    x, y = floats((None,), (None,))
    result = x
    for _ in range(2 * MAX_NODES):
        result = ops.Abs(result - y)
    nodes = run([result], {x: normal(rng, 9), y: normal(rng, 9)})
    assert len(nodes) == 4
    assert len({node.group for node in nodes}) == 1


def test_a_long_sum_does_not_hold_all_of_its_terms(rng, run):
    (x,) = floats((None,))
    total = term = x
    for _ in range(2 * MAX_SOURCES):
        term = ops.Cumsum(term, 0)
        total = ops.Minimum(total, term)
    nodes = run([total], {x: np.ones(3, np.float32)})
    assert max(len(node.input_tensors) for node in nodes) in (MAX_SOURCES, MAX_SOURCES + 1)


@pytest.mark.usefixtures("vector_bits")
def test_a_layer_norm_is_one_kernel(rng, run):
    x, y, scale, offset = inputs = floats((None, None, 45), (None, None, 45), (45,), (45,))
    result = layer_norm(x + y, scale, offset)
    for shape in [(2, 30, 45), (1, 1, 45), (3, 0, 45)]:
        feeds = {tensor: normal(rng, *shape[-len(tensor.shape) :]) for tensor in inputs}
        assert kinds(run([result], feeds)) == ["Fused"]


def test_moments_and_their_batch_normalization_are_one_kernel(rng, run):
    (x,) = floats((None, 45))
    mean = ops.Mean(x, 1, keep_dims=True).output
    variance = ops.Mean(ops.SquaredDifference(x, ops.StopGradient(mean)), 1, keep_dims=True)
    factor = ops.Rsqrt(variance + 1e-3) * normal(rng, 45)
    assert kinds(run([x * factor + (normal(rng, 45) - mean * factor), mean], {x: normal(rng, 5, 45)})) == ["Fused"]


@pytest.mark.parametrize(
    ("logits", "mask"), [((2, 3, 5, 37), (2, 1, 1, 37)), ((2, 3, 5, 1), (1, 1, 5, 4)), ((2, 3, 5, 0), (1, 1, 1, 1))]
)
def test_a_scaled_and_masked_softmax_is_one_kernel(rng, run, logits, mask):
    x, keep = graphops.placeholder("float32", (None,) * 4), graphops.placeholder(bool, (None, 1, None, None))
    result = ops.Softmax(x * 0.25 + (1 - ops.Cast(keep, DstT=np.float32)) * -30)
    assert kinds(run([result], {x: normal(rng, *logits), keep: normal(rng, *mask) > 0})) == ["Fused"]


@pytest.mark.parametrize("widths", [(1, 5), (5, 1), (5, 5), (0, 1)])
def test_a_reduction_keeps_its_own_width(rng, run, widths):
    x, y = floats((3, None), (3, None))
    fetches = [ops.Sum(x, 1, keep_dims=True) + y, ops.Softmax(x) * y, ops.Max(x * x, 1)]
    run(fetches, {x: normal(rng, 3, widths[0]), y: normal(rng, 3, widths[1])})
