"""A model keeps one packed copy of each weight, and no other."""

import tracemalloc

import numpy as np
import pytest

import graphops
from graphops import ops, placeholder
from graphops.cpu.ops.linalg import matmul


def hoisted(session, fetch, feeds):
    segments = [segment for segment in session.explain(fetch, feeds).all_segments() if segment.phase == "hoisted"]
    return [node.runs_as for segment in segments for node in segment.nodes]


@pytest.mark.parametrize(
    "layer",
    [
        lambda x, w: x @ w,
        lambda x, w: x @ ops.Transpose(w, [1, 0]),
        lambda x, w: ops.BatchMatMulV2(x, ops.Pack([w]), adj_y=True).output,
        lambda x, w: ops.Einsum([x, w], equation="abc,cd->abd").output,
    ],
    ids=["plain", "transposed", "stacked", "einsum"],
)
def test_a_first_step_a_loop_and_its_branch_share_their_packed_weights(session, rng, layer):
    x, w = placeholder("float32", [None, None, 8]), graphops.variable(rng.normal(0, 0.3, (8, 8)).astype("f4"))

    def step(i, y):
        return i + 1, graphops.cond(i > 0, lambda: layer(y, w), lambda: layer(-y, w))

    _, y = graphops.while_loop(lambda i, _: i < 3, step, (0, layer(x, w)))
    feeds = {x: rng.normal(size=(1, 2, 8)).astype("f4")}
    assert hoisted(session, y, feeds) == ["PackPanels"]
    expected = graphops.Session(session.graph, optimize=False).run(y, feeds)
    np.testing.assert_allclose(session.run(y, feeds), expected, atol=1e-5)


def test_weights_that_are_reshaped_for_packing_are_not_copied(session, rng):
    values, fed = (rng.integers(-4, 5, shape).astype("f4") for shape in [(512, 8, 128), (1, 2, 512)])
    x = placeholder("float32", [None, None, 512])
    y = ops.Einsum([x, weights := graphops.variable(values)], equation="abc,cde->abde").output
    graphops.Session(session.graph).run(y, {x: fed})  # It loads the kernels.
    session.run(weights)
    tracemalloc.start()
    try:
        result, (kept, _) = session.run(y, {x: fed}), tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    np.testing.assert_array_equal(result, np.tensordot(fed, values, 1))
    assert values.nbytes < kept < 1.5 * values.nbytes


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_a_large_table_is_multiplied_where_it_lies(session, rng, monkeypatch, dtype):
    monkeypatch.setattr(matmul, "_TABLE_BYTES", 1 << 18)
    table = rng.integers(-4, 5, (301, 261)).astype(dtype)
    x = placeholder(dtype, [None, None, 261])
    y = ops.BatchMatMulV2(x, graphops.variable(table), adj_y=True).output
    for leading in [(1, 1), (2, 1), (1, 3), (2, 2), (5, 1), (7, 11), (0, 3)]:
        fed = rng.integers(-4, 5, (*leading, 261)).astype(dtype)
        np.testing.assert_array_equal(session.run(y, {x: fed}), fed @ table.T, strict=True)
    assert hoisted(session, y, {x: fed}) == []


@pytest.mark.parametrize("hold", [graphops.constant, graphops.variable])
def test_two_requests_share_their_packed_weights(session, rng, hold):
    values, fed = (rng.integers(-4, 5, shape).astype("f4") for shape in [(512, 512), (1, 512)])
    x, w = placeholder("float32", [None, 512]), hold(values)
    first, second = x @ w, -(x @ w) @ hold(np.ones((512, 1), "f4"))
    graphops.Session(session.graph).run(second, {x: fed})  # It loads the kernels.
    session.run(first, {x: fed})
    tracemalloc.start()
    try:
        result, (kept, _) = session.run(second, {x: fed}), tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert result == -(fed @ values).sum()
    assert kept < values.nbytes / 2


def test_requests_share_no_weights_that_differ(session):
    x, w = placeholder("float32", [1, 2]), graphops.variable(np.float32([[1, 2], [3, 4]]))
    plain, transposed, feeds = x @ w, ops.MatMul(x, w, transpose_b=True), {x: [[1, 0]]}
    assert [session.run(y, feeds).tolist() for y in (plain, transposed)] == [[[1, 2]], [[1, 3]]]
    clone = session.clone()
    session.run(w.assign_add(np.ones((2, 2), "f4")))
    assert [each.run(-plain, feeds).tolist() for each in (session, clone)] == [[[-2, -3]], [[-1, -2]]]
