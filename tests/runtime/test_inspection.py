"""Profiles and explanations. No test depends on how long anything takes."""

import gc
import json
import re
import tracemalloc

import numpy as np
import pytest

import graphops
from graphops import ops
from graphops.cpu.tape import stopwatch
from graphops.runtime.inspection.work import flops
from ops_registry.core.function import Function, FunctionBody

X = np.ones((5, 3), np.float32)


def names(item):
    return {item.name, *item.absorbed}


def named(items, name):
    (found,) = (item for item in items if name in names(item))
    return found


@pytest.fixture
def x(graph):
    return graphops.placeholder("float32", [None, 3], name="x")


@pytest.fixture
def loop(x):
    """Seven products of what the step before gave."""

    def step(i, h):
        return i + 1, ops.MatMul(h, np.float32(np.arange(9).reshape(3, 3) / 20), name="product")

    return graphops.while_loop(lambda i, h: i < 7, step, [0, x])[1]


def test_a_step_has_its_nodes_name_arithmetic_and_bytes(session, x):
    total = ops.AddV2(x, graphops.placeholder("float32", [3], name="row"), name="sum")
    product = ops.MatMul(x, graphops.variable(np.ones((3, 7), np.float32)), name="product")
    profile = session.profile([ops.Reshape(total, [-1]), product], {x: X, "row": X[0]}, runs=3)
    assert sorted(step.name for step in profile.steps) == ["product", "sum"]  # no view, and no packing of weights
    total, product = named(profile.steps, "sum"), named(profile.steps, "product")
    assert (total.type, total.calls, total.flops, total.bytes) == ("AddV2", 1, 0, 4 * (15 + 3 + 15))
    assert (product.type, product.flops, product.outputs) == ("MatMul", 2 * 5 * 3 * 7, "float32[5, 7]")
    assert profile.by_type()["MatMul"].flops == profile.flops == product.flops


def test_a_fused_step_names_all_its_nodes(session, x):
    y = ops.Tanh(ops.Mul(x, x, name="square"), name="squash")
    (step,) = session.profile(y, {x: X}).steps
    assert (names(step), step.bytes) == ({"square", "squash"}, 2 * X.nbytes)
    assert "fused with square" in str(session.explain(y, {x: X}))


def test_fusion_keeps_the_count_of_arithmetic(session, graph):
    queries, keys, values = (graphops.placeholder("float32", [2, *sizes]) for sizes in [(5, 3), (7, 3), (7, 4)])
    y = ops.BatchMatMulV2(ops.Softmax(ops.BatchMatMulV2(queries, keys, adj_y=True)), values)
    (step,) = session.profile(y, {tensor: np.ones(tensor.shape) for tensor in (queries, keys, values)}).steps
    assert (step.runs_as, step.flops) == ("Attention", 2 * 2 * 5 * 7 * (3 + 4))


def test_the_shares_and_the_overhead_make_up_a_run(session, x, loop):
    profile = session.profile(loop, {x: X})
    assert profile.overhead > 0
    assert sum(step.share for step in profile.steps) + profile.overhead / profile.seconds == pytest.approx(1)
    assert [step.seconds for step in profile.steps] == sorted((step.seconds for step in profile.steps), reverse=True)


def test_a_gather_reads_only_the_rows_that_it_picks(session, graph):
    ids = graphops.placeholder("int32", [2])
    (step,) = session.profile(ops.GatherV2(np.ones((1000, 8), np.float32), ids, 0), {ids: [1, 2]}).steps
    assert step.bytes == 2 * 4 + 2 * (2 * 8 * 4)


def test_a_node_in_a_loop_counts_each_call(session, x, loop):
    product = named(session.profile(loop, {x: X}, runs=2).steps, "product")
    assert (product.calls, product.flops, product.within) == (7, 7 * 2 * 5 * 3 * 3, loop.op.name)


def test_a_branch_within_a_loop_counts_the_steps_that_take_it(session, x):
    def step(i, h):
        return i + 1, graphops.cond(i < 2, lambda: ops.Mul(h, h, name="square"), lambda: h, name="choice")

    _, h = graphops.while_loop(lambda i, h: i < 7, step, [0, x], name="loop")
    profile = session.profile(ops.Mul(h, h, name="after"), {x: X})
    assert not any(step.in_python for step in profile.steps)
    found = [named(profile.steps, name) for name in ("square", "after")]
    assert [(step.calls, step.within) for step in found] == [(2, "choice"), (1, None)]
    assert [(step.calls, step.within) for step in profile.steps if step.runs_as == "LoweredIf"] == [(7, "loop")]


def test_a_loop_that_changes_shapes_counts_the_work_of_each_step(session, x):
    def step(i, h):
        return i + 1, ops.ConcatV2([ops.MatMul(h, X[:3], name="product"), x], 0, name="join")

    _, grown = graphops.while_loop(lambda i, h: i < 300, step, [0, x], name="loop")
    steps, rows = session.profile(grown, {x: X[:1]}, runs=2).steps, sum(range(1, 301))
    assert not any(step.in_python for step in steps)
    product = named(steps, "product")
    assert (product.calls, product.within, product.flops) == (300, "loop", 2 * rows * 3 * 3)
    assert (product.outputs, named(steps, "join").bytes) == ("float32[1, 3]", 2 * 12 * (rows + 300))
    assert "float32[301, 3]" in named(steps, "loop").outputs


def test_a_list_is_native_unless_python_takes_over(session, x):
    empty = ops.EmptyTensorList(-1, -1, element_dtype="float32", name="empty")
    stack = ops.TensorListStack(ops.TensorListPushBack(empty, x, name="push"), -1, element_dtype="float32", name="all")
    step = named(session.profile(stack, {x: X}).steps, "all")
    assert (step.in_python, step.calls, step.outputs) == (False, 1, "float32[1, 5, 3]")
    assert not session.explain(stack, {x: X}).in_python

    given = ops.TensorListScatterV2(x, [4, 3, 2, 1, 0], -1, 5, name="scatter")  # Python makes this list.
    length = ops.TensorListLength(given, name="length")
    assert named(session.explain(length, {x: X}).nodes, "scatter").runs == "Python"
    assert named(session.profile(length, {x: X}).steps, "length").calls == 1


def test_loops_side_by_side_are_shown_so_but_timed_in_turn(graph, x):
    def repeated(name):
        return graphops.while_loop(lambda i, h: i < 3, lambda i, h: (i + 1, ops.Mul(h, h, name=name)), [0, x])[1]

    session, both = graphops.Session(graph, threads=2), [repeated("left"), repeated("right")]
    assert "fork:" in session.explain(both, {x: X}).steps
    steps = session.profile(both, {x: X}).steps
    found = [named(steps, name) for name in ("left", "right")]
    assert [(step.calls, step.within) for step in found] == [(3, y.op.name) for y in both]


def test_a_node_in_python_is_a_step_even_in_a_branch(session, graph):
    flag, words = graphops.placeholder("bool", []), graphops.placeholder("string", [2])
    result = graphops.cond(flag, lambda: ops.StringToNumber(words, name="parse"), lambda: np.zeros(2, np.float32))
    parse = named(session.profile(result, {flag: True, words: ["1", "2"]}).steps, "parse")
    assert (parse.in_python, parse.calls, parse.within) == (True, 1, result.op.name)
    assert parse.seconds > 0


def test_a_loops_span_covers_those_of_its_steps(session, x, loop, tmp_path):
    session.profile(loop, {x: X}, runs=2).write_trace(tmp_path / "trace.json")
    events = json.loads((tmp_path / "trace.json").read_text())["traceEvents"]
    outer = max((event for event in events if event["name"] == loop.op.name), key=lambda event: event["dur"])
    inner = [event for event in events if event["name"] == "product" and "5, 3" in event["args"]["outputs"]]
    assert len(inner) == 7
    times = [outer["ts"], *(t for e in inner for t in (e["ts"], e["ts"] + e["dur"])), outer["ts"] + outer["dur"]]
    assert np.diff(times).min() > -0.002  # They are rounded to nanoseconds.


def test_a_full_log_cuts_the_trace_but_not_the_counts(session, x, loop, monkeypatch):
    monkeypatch.setattr(stopwatch, "_LOG_ENTRIES", 5)
    profile = session.profile(loop, {x: X})
    assert 0 < len(profile.spans) <= 5
    assert named(profile.steps, "product").calls == 7


@pytest.mark.parametrize("look", [graphops.Session.profile, graphops.Session.explain])
def test_the_session_is_left_as_it_was(session, graph, look):
    total = graphops.variable(np.zeros(3, np.float32))
    update = total.assign_add(ops.RandomUniform([3], dtype=np.float32, seed=1))
    twin = graphops.Session(graph)
    for each in (session, twin):
        each.run(update)
    cached = session.cached_bytes
    look(session, update)
    assert session.cached_bytes == cached
    for each in (session, twin):
        each.run(update)
    np.testing.assert_array_equal(session.variables[total], twin.variables[total])


@pytest.mark.parametrize("look", [graphops.Session.profile, graphops.Session.explain])
def test_the_plan_is_freed_without_a_garbage_collection(session, x, look):
    folded = ops.Neg(np.ones((1 << 20, 3), np.float32))  # Only the plan has these 12 MB.
    fetches, feeds = ops.GatherV2(folded, ops.Size(x), 0), {x: X}
    look(session, fetches, feeds)  # It loads the kernels.
    gc.disable()
    tracemalloc.start()
    try:
        look(session, fetches, feeds)
        assert tracemalloc.get_traced_memory()[0] < 6 << 20
    finally:
        tracemalloc.stop()
        gc.enable()


def test_mistakes_are_reported_as_by_run(session, x):
    endless = graphops.while_loop(lambda i: i < 7, lambda i: [i + 0], [0])
    with pytest.raises(graphops.DeadlineExceededError):
        session.profile(endless, timeout=0.01)
    with pytest.raises(graphops.InvalidArgumentError, match="cannot feed"):
        session.explain(x + x, {x: [1]})
    with pytest.raises(graphops.InvalidArgumentError, match="runs must be"):
        session.profile(x + x, {x: X}, runs=0)


def test_arithmetic_is_counted_from_shapes(graph):
    def count(op):
        return flops(op, [tensor.spec for tensor in op.input_tensors], [tensor.spec for tensor in op.output_tensors])

    def zeros(*shape):
        return graphops.placeholder("float32", shape)

    images, same = zeros(2, 5, 5, 4), {"strides": [1, 1, 1, 1], "padding": "SAME"}
    assert count(ops.BatchMatMulV2(zeros(2, 4, 3), zeros(4, 5), adj_x=True)) == 2 * (2 * 3 * 5) * 4
    assert count(ops.Conv2D(images, zeros(3, 3, 2, 6), **same)) == 2 * (2 * 25 * 6) * (9 * 2)
    assert count(ops.DepthwiseConv2dNative(images, zeros(3, 3, 4, 2), **same)) == 2 * (2 * 25 * 8) * 9
    assert count(ops.Conv2DBackpropInput([2, 5, 5, 6], zeros(3, 3, 6, 4), images, **same)) == 2 * 200 * (9 * 6)
    assert count(ops.Conv2DBackpropFilter(zeros(2, 5, 5, 6), [3, 3, 6, 4], images, **same)) == 2 * 200 * (9 * 6)
    state, cells = zeros(2, 4), zeros(4)
    lstm = ops.BlockLSTMV2(6, zeros(9, 2, 3), state, state, zeros(7, 16), cells, cells, cells, zeros(16))
    assert count(lstm) == 2 * 6 * 2 * 7 * 16


def test_an_explanation_says_when_each_node_runs(session, x):
    weights = graphops.variable(np.ones((3, 4), np.float32))
    product = ops.MatMul(x, weights, name="product")
    flat = ops.Reshape(product, ops.Shape(x, name="shape").output[:1] * 4, name="flat")
    offsets = ops.AddV2(np.ones(400, np.float32), np.float32(1), name="offsets")
    text = ops.AsString(ops.AddV2(flat, offsets, name="sum"), name="text")
    explanation = session.explain(text, {x: np.ones((100, 3))})

    hoisted, tape, python = explanation.segments
    assert [segment.phase for segment in explanation.segments] == ["hoisted", "body", "body"]
    assert "product" in {node.name for node in hoisted.nodes}
    assert [named(tape.nodes, name).runs for name in ("shape", "flat", "sum")] == ["binding", "view", "kernel"]
    assert "offsets" in explanation.folded
    assert explanation.arena_bytes == tape.arena_bytes >= 100 * 4 * 4
    assert explanation.in_python == python.nodes
    assert "AsString  text  string[400]  it works on strings" in str(explanation)


def test_an_explanation_names_the_value_that_ends_a_tape(session, graph):
    sizes = graphops.placeholder("float32", [2])
    zeros = ops.Fill(ops.Cast(sizes, DstT="int32", name="whole"), np.float32(0))
    assert [segment.shaped_by for segment in session.explain(zeros, {sizes: [1, 2]}).segments] == [(), ("whole",)]


def test_an_explanation_shows_the_functions_of_a_loop(session, x, loop):
    explanation = session.explain(loop, {x: X})
    (node,) = (node for node in explanation.nodes if node.functions)
    assert any(inner.name == "product" for inner in node.functions["body"].nodes)
    assert "product" in str(explanation)


def test_an_explanation_shows_only_the_branch_that_was_taken(session, x):
    def branch(name):
        with graphops.Graph():
            given = graphops.placeholder("float32", [None, 3])
            return Function.of(name, FunctionBody.of([given], [ops.Mul(given, given, name=name).as_tensor()]))

    index, branches = graphops.placeholder("int32", []), [branch(name) for name in ("first", "second", "third")]
    case = ops.StatelessCase(index, [x], Tout=["float32"], branches=branches)
    explanation = session.explain(case, {index: 1, x: X})
    (node,) = (node for node in explanation.nodes if node.functions)
    assert [each and each.nodes[0].name for each in node.functions.values()] == [None, "second", None]
    assert (node.outputs, str(explanation).count("did not run")) == ("float32[5, 3]", 2)


def test_an_explanation_tells_free_sizes_from_pinned_ones(session, graph):
    x = graphops.placeholder("float32", [None, None, None, 2], name="x")
    explanation = session.explain(ops.Unpack(x, num=4, axis=1, name="cut").output[0], {x: np.ones((5, 4, 1, 2))})
    (segment,) = explanation.segments
    assert (segment.free, segment.pinned) == (("x.shape[0]",), {"x.shape[1]": "cut"})
    assert "Free sizes: x.shape[0]\n  Pinned, so that each value costs a trace: x.shape[1] by cut" in str(explanation)
    assert "inputs: b0 float32[$0=5, $1=4, $2=1, $3=2]" in explanation.steps
    assert re.search(r"equality guards:\s+\$2 == 1\s+\$3 == 2\s+\$1 == 4  # cut\n", explanation.steps)


def test_a_loops_sizes_are_named_after_what_it_carries(session, x):
    y = graphops.while_loop(lambda h: h[0, 0] < 5, lambda h: [h + x], [x], name="loop")[0]
    (node,) = (node for node in session.explain(y, {x: X}).nodes if node.functions)
    assert node.functions["body"].segments[0].free == ("loop.shape[0]", "x.shape[0]")


def test_the_step_list_has_loops_kernels_and_reasons_but_no_address(session, graph, x, loop):
    text = ops.AsString(ops.Softmax(loop, name="softmax").softmax + x, name="text")
    steps = session.explain(text, {x: X}).steps
    assert f"  loop:  # {loop.op.name}\n" in steps
    assert re.search(r"linalg\.gemm\.\w+\[.*rows=\$0.*# product\n", steps)
    assert re.search(r"b\d+ = \$\d+ bytes at arena\+", steps)
    assert re.search(r"= host\(last r\d+\)  # text\n    text: it works on strings$", steps)
    assert "clock" not in steps
    assert graphops.Session(graph).explain(text, {x: X}).steps == steps
