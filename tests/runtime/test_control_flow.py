from pathlib import Path

import numpy as np
import pytest

import graphops
from graphops import InvalidArgumentError, UnimplementedError, cond, ops, placeholder, while_loop
from graphops.formats.messages import GraphDef

MODELS = Path(__file__).parents[1] / "data/models"


def test_an_untaken_branch_cannot_fail_the_call(session):
    pred, x = placeholder(bool), placeholder("int32")
    y = cond(pred, lambda: ops.Reshape(x, [3]).output + graphops.constant(1) // 0, lambda: x)
    assert session.run(y, {pred: False, x: 5}) == 5
    with pytest.raises(InvalidArgumentError):
        session.run(y, {pred: True, x: 5})


def test_branches_return_nests_and_numbers(session):
    x = placeholder("float64", [])
    result = cond(x > 0, lambda: {"a": 1, "b": (x, [x, None])}, lambda: {"b": (0, (-x, None)), "a": x})
    assert session.run([result["a"], result["b"][0], result["b"][1][0]], {x: -2}) == [-2, 0, 2]
    assert result["a"].dtype == np.float64


@pytest.mark.parametrize(("other", "message"), [(lambda x: [x, x], "one form"), (lambda x: x > 0, "same dtypes")])
def test_results_that_do_not_match_are_refused(graph, other, message):
    x = placeholder("float32", [])
    with pytest.raises(InvalidArgumentError, match=message):
        cond(True, lambda: x, lambda: other(x))
    with pytest.raises(InvalidArgumentError, match=message):
        while_loop(lambda x: x > 0, other, [x])
    assert len(graph) == 1


def test_a_tensor_cannot_leave_its_branch(graph):
    inner = []
    cond(True, lambda: inner.append(graphops.constant(1)), lambda: None)
    with pytest.raises(InvalidArgumentError, match="another graph"):
        inner[0] + 1


def test_nested_loops_read_tensors_from_every_level(session):
    n, step = placeholder("int32", []), placeholder("int32", [])

    def row(i, total):
        return i + 1, while_loop(lambda j, _: j < i, lambda j, s: (j + 1, s + i * step), (0, total))[1]

    run = session.make_callable(while_loop(lambda i, _: i < n, row, (0, 0))[1], [n, step])
    assert [run(4, 10), run(0, 10)] == [140, 0]


def test_a_loop_sees_a_feed_that_was_refilled_and_a_variable_that_was_set(session):
    w, v = placeholder("float32", [1, 1]), graphops.variable([[1.0]])
    run = session.make_callable(
        while_loop(lambda i, _: i < 2, lambda i, x: (i + 1, x @ w @ v), (0, np.ones((1, 1), "f4")))[1], [w]
    )
    given = np.float32([[2]])
    assert run(given) == 4
    given += 1
    assert run(given) == 9
    session.variables[v] = [[10]]
    assert run(given) == 900


def test_updates_inside_run_in_order_and_are_kept(session):
    total, n = graphops.variable(1), placeholder("int32", [])
    before = total.assign(10)

    def body(i, seen):
        cond(i % 2 < 1, lambda: total.assign_add(i), lambda: total.assign_sub(1))
        return i + 1, seen + total

    with graphops.control_dependencies([before]):
        _, seen = while_loop(lambda i, _: i < n, body, (0, 0))
    assert session.run([seen, total], {n: 3}) == [10 + 9 + 11, 1]
    assert session.run(total) == 11


def test_each_iteration_draws_new_numbers(session):
    def body(i, drawn):
        return i + 1, ops.ConcatV2([drawn, ops.RandomUniform([1], dtype="float32", seed=1)], 0)

    drawn = while_loop(lambda i, _: i < 5, body, (0, np.float32([])))[1]
    assert len({*session.run(drawn), *session.run(drawn)}) == 10


def test_a_timeout_ends_an_endless_loop_and_changes_no_variable(session):
    count = graphops.variable(0)
    endless = while_loop(lambda _: True, lambda i: (count.assign_add(1), i)[1], [0])
    with pytest.raises(graphops.DeadlineExceededError):
        session.run(endless, timeout=0.2)
    assert session.run(count) == 0


def edited(name, change, tmp_path):
    message = GraphDef.FromString((MODELS / name / "graph.pb").read_bytes())
    change(message)
    (tmp_path / "graph.pb").write_bytes(message.SerializeToString())
    return graphops.load(tmp_path / "graph.pb").session


def test_an_unknown_op_matters_only_if_its_tf1_branch_is_taken(tmp_path):
    def change(message):
        next(node for node in message.node if node.op == "FloorDiv").op = "VendorOp"

    session = edited("tf1_bare_switch_and_merge", change, tmp_path)
    assert session.run("Merge:0", {"n": -3}) == 3
    with pytest.raises(UnimplementedError, match="VendorOp"):
        session.run("Merge:0", {"n": 3})


def test_a_tf1_branch_can_be_fed_and_fetched_if_it_is_taken():
    session = graphops.load(MODELS / "tf1_bare_switch_and_merge/graph.pb").session
    assert session.run("Neg", {"n": -3}) == 3
    assert session.run("Merge:0", {"n": -3, "Neg": 8}) == 8
    with pytest.raises(InvalidArgumentError, match="branch that is not taken"):
        session.run("Neg", {"n": 3})


def test_a_merge_that_has_lost_a_branch_gives_the_other(tmp_path):
    def change(message):
        merge = next(node for node in message.node if node.name == "Merge")
        del merge.input[0]
        merge.attr["N"].i = 1

    assert edited("tf1_bare_switch_and_merge", change, tmp_path).run(["Merge:0", "Merge:1"], {"n": -3}) == [3, 0]


@pytest.mark.parametrize("name", ["while/Merge", "while/Merge_1", "while/NextIteration", "while/NextIteration_1"])
@pytest.mark.parametrize("inputs", [slice(1, None), slice(0)])
def test_a_tf1_loop_that_has_lost_inputs_is_refused(tmp_path, name, inputs):
    def change(message):
        node = next(node for node in message.node if node.name == name)
        node.input[:] = node.input[inputs]

    with pytest.raises(graphops.GraphOpsError):
        edited("tf1_growing_shape", change, tmp_path).run(["while/Exit", "while/Exit_1"], {"n": 2})


def test_the_inside_of_a_tf1_loop_is_neither_fed_nor_fetched():
    session = graphops.load(MODELS / "tf1_growing_shape/graph.pb").session
    with pytest.raises(InvalidArgumentError, match="inside the loop"):
        session.run("while/add", {"n": 1})
    with pytest.raises(InvalidArgumentError, match="inside a loop"):
        session.run("while/Exit", {"n": 1, "while/add": 1})


def test_an_assert_in_a_tf1_cond_without_results_is_kept():
    session = graphops.load(MODELS / "tf1_updates_in_loop_and_cond/graph.pb").session
    with pytest.raises(InvalidArgumentError, match="assertion failed"):
        session.run(next(op for op in reversed(list(session.graph)) if op.type == "AddV2"), {"n": 100})


LIBRARY = """
node { name: "x" op: "Placeholder" attr { key: "dtype" value { type: DT_INT32 } } }
node { name: "y" op: "f" input: "x" }
library { function {
  signature { name: "f" input_arg { name: "a" type: DT_INT32 } output_arg { name: "b" type: DT_INT32 } }
  node_def { name: "n" op: "%s" input: "a" } ret { key: "b" value: "n:%s:0" }
} }
"""


def test_a_function_is_called_by_its_name_but_not_from_itself(tmp_path):
    (tmp_path / "plain.pbtxt").write_text(LIBRARY % ("Neg", "y"))
    assert graphops.load(tmp_path / "plain.pbtxt").session.run("y", {"x": 2}) == -2
    (tmp_path / "recursive.pbtxt").write_text(LIBRARY % ("f", "b"))
    with pytest.raises(InvalidArgumentError, match="calls itself"):
        graphops.load(tmp_path / "recursive.pbtxt").session.run("y", {"x": 2})
