"""Constant work in a loop or a branch is folded or hoisted, and an error in it fails only a run that reaches it."""

import numpy as np
import pytest

import graphops
from graphops import ops
from ops_registry.core.literal import Literal

WEIGHTS = np.arange(100, dtype="f4").reshape(10, 10) / 500
MASK = np.tri(10, dtype=bool)
X = np.ones((2, 10), "f4")


def repeated(step, x, count=3):
    return graphops.while_loop(lambda i, _: i < count, lambda i, y: (i + 1, step(y)), (0, x))[1]


def planned_types(explanation, phase):
    segments = [segment for segment in explanation.all_segments() if segment.phase == phase]
    return {node.runs_as for segment in segments for node in segment.nodes}


@pytest.mark.parametrize(
    "factor",
    [
        lambda: ops.Cast(MASK, DstT="float32") * WEIGHTS,
        lambda: ops.StringToNumber((WEIGHTS * MASK).astype(bytes).astype(object)),
    ],
    ids=["on kernels", "in Python"],
)
def test_constant_weights_in_a_loop_are_packed_while_planning(session, factor):
    x = graphops.placeholder("float32", [None, 10])
    y = repeated(lambda y: y @ factor(), x)
    explanation = session.explain(y, {x: X})
    assert not explanation.in_python
    assert planned_types(explanation, "subgraph") == {"Less", "AddV2", "PackedProduct"}
    assert planned_types(explanation, "body") == {"LoweredLoop"}
    np.testing.assert_allclose(session.run(y, {x: X}), X @ np.linalg.matrix_power(WEIGHTS * MASK, 3), rtol=1e-5)


def test_a_variable_under_a_constant_mask_is_packed_ahead_of_the_loop(session):
    x, w = graphops.placeholder("float32", [None, 10]), graphops.variable(WEIGHTS)
    y = repeated(lambda y: y @ (ops.Cast(MASK, DstT="float32") * w), x)
    assert planned_types(session.explain(y, {x: X}), "hoisted") == {"Mul", "PackPanels"}
    np.testing.assert_allclose(session.run(y, {x: X}), X @ np.linalg.matrix_power(WEIGHTS * MASK, 3), rtol=1e-5)


def bad_index():
    return ops.GatherV2(WEIGHTS, 10, 0, name="culprit").output


def bad_text():
    return ops.StringToNumber(["ten"] * 10, name="culprit").output


def unreadable():
    def load():
        raise graphops.DataLossError("its bytes are missing")

    return ops.Const(value=Literal(X.dtype, (100, 1, 10), load), dtype=X.dtype, name="culprit").output


FAULTY = {
    "a bad index": lambda x: x + bad_index(),
    "a bad text": lambda x: x + bad_text(),
    "an unreadable constant": lambda x: ops.Sum(x + unreadable(), 0).output,
}
CONTROL_FLOW = {
    "a branch": lambda step, x, count: graphops.cond(count > 0, lambda: step(x), lambda: x),
    "a loop": repeated,
    "a branch in a loop": lambda step, x, count: repeated(
        lambda y: graphops.cond(count > 0, lambda: step(y), lambda: y), x
    ),
}


@pytest.mark.parametrize("faulty", FAULTY)
@pytest.mark.parametrize("control_flow", CONTROL_FLOW)
def test_an_error_in_constant_work_fails_only_the_runs_that_reach_it(session, control_flow, faulty):
    x, count = graphops.placeholder("float32", [2, 10]), graphops.placeholder("int32", [])
    y = CONTROL_FLOW[control_flow](FAULTY[faulty], x, count)
    for _ in range(2):
        np.testing.assert_array_equal(session.run(y, {x: X, count: 0}), X)
        with pytest.raises(graphops.GraphOpsError, match=r"^\w+ node '[^']*culprit'"):
            session.run(y, {x: X, count: 1})


def test_warming_up_returns_the_error_of_a_branch(session):
    x, count = graphops.placeholder("float32", [2, 10]), graphops.placeholder("int32", [])
    y = CONTROL_FLOW["a branch"](FAULTY["a bad index"], x, count)
    [error] = session.warm_up(y, [x, count])
    assert "culprit" in str(error)
