"""`==` and `!=` compare elements, while containers find Tensors and ops by identity."""

import operator
import pickle
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import graphops
from graphops import InvalidArgumentError, Tensor, cond, constant, ops, placeholder, variable, while_loop
from graphops import functional as F

OPERANDS = [constant, variable, ops.Identity]


@pytest.mark.parametrize("compare", [operator.eq, operator.ne])
@pytest.mark.parametrize("operand", OPERANDS)
@pytest.mark.parametrize("values", [[0, 1], [0.5, np.nan], [True, False], ["a", "b"], [b"a", b""]])
def test_elements_are_compared(session, compare, operand, values):
    x, array = operand(values), np.array(values, {int: "int32", float: "float32"}.get(type(values[0])))
    for other in (values[0], array[0], values[::-1], array[:, None]):
        expected = compare(array, other).tolist()
        results = [compare(x, other), compare(other, x), compare(x, operand(other))]
        assert all(isinstance(result, Tensor) for result in results)
        assert [result.tolist() for result in session.run(results)] == [expected] * 3
    assert session.run(compare(x, x)).tolist() == compare(array, array).tolist()


def test_a_list_that_holds_tensors_is_packed(session):
    x = constant([1, 2])
    others = [x[1], 2]
    same = x == others
    others.clear()
    assert session.run(same).tolist() == [False, True]


def test_a_comparison_is_usable_wherever_a_tensor_is(session):
    x, y = placeholder("int32", [2]), placeholder("int32", [2])
    feeds = {x: [1, 2], y: [1, 3]}
    assert session.run(F.sum(F.astype(x == y, "int32")), feeds) == 1
    assert session.run(x[x != y], feeds).tolist() == [2]
    assert session.run((x == y) == (y != x), feeds).tolist() == [False, False]
    assert session.run(cond(x[0] == y[0], lambda: 1, lambda: 2), feeds) == 1
    assert session.run(while_loop(lambda i: i != y[1], lambda i: i + 1, [0]), feeds) == [3]
    same = x == y
    assert session.run(~same, {same: [False, True]}).tolist() == [True, False]
    assert same.op.z is same is session.graph[same.name]


def test_a_comparison_is_pickled_and_saved(tmp_path):
    with graphops.Graph() as graph:
        x, y = placeholder("int32", [], name="x"), placeholder("int32", [], name="y")
    copy, same = pickle.loads(pickle.dumps((graph, x == y)))
    assert graphops.Session(copy).run(same, {"x": 1, "y": 1})
    graphops.save(
        graphops.Session(graph), tmp_path / "model", {"serving_default": ({"x": x, "y": y}, {"differ": x != y})}
    )
    assert graphops.load(tmp_path / "model").signatures["serving_default"](x=1, y=2)["differ"]


def test_the_node_has_the_scope_line_and_place_of_its_operator(graph):
    x, y, first = constant(1, name="x"), constant(2, name="y"), ops.NoOp()
    with graphops.name_scope("inner"), graphops.control_dependencies([first]):
        same, line = x == y, sys._getframe().f_lineno
    ops.NoOp(name="last")
    assert [op.name for op in graph][3:] == ["inner/Equal", "last"]
    assert same.op.control_inputs == (first,)
    assert same.op.origin.place == f"{__file__}:{line}"


def test_a_comparison_stays_in_its_graph(session):
    x, y = constant(1), constant(1)
    outside, other_thread = x == y, x != y
    assert session.run(cond(True, lambda: outside, lambda: x != y))
    assert outside.graph is session.graph
    with ThreadPoolExecutor(1) as pool:
        assert not pool.submit(session.run, other_thread).result()
        assert session.run(pool.submit(operator.eq, x, y).result())


def test_a_branch_compares_variables_before_its_later_updates(session):
    v, w = variable(1), variable(1)

    def branch():
        same = v == w
        v.assign(2)
        return [same, v == w]

    assert session.run(cond(True, branch, lambda: [False, False])) == [True, False]


def test_a_failed_build_takes_back_only_its_own_comparisons(graph, session):
    x, y, kept = constant(1), constant(1), []
    same = x == y
    with pytest.raises(InvalidArgumentError):
        ops.AddV2(x, same)
    with pytest.raises(ZeroDivisionError), graph.building():
        kept.append(x + 1 == y) or 1 / 0
    assert [op.type for op in graph] == ["Const", "Const", "Equal"]
    assert session.run(same)


def test_an_invalid_comparison_fails_where_it_is_used(graph):
    x = placeholder("int32", [2])
    with graphops.Graph():
        foreign = constant(1)
    for other in (constant(1.0), constant([1, 2, 3]), foreign, "name", ops.NoOp()):
        count, same = len(graph), x == other
        assert len(graph) == count
        with pytest.raises(InvalidArgumentError):
            ops.LogicalNot(same)
    with pytest.raises(InvalidArgumentError, match="cannot be held by int32"):
        operator.eq(x, 0.5)


def test_containers_go_by_identity_and_add_no_node(graph):
    x = placeholder("int32", [2], name="x")
    with graphops.Graph() as other_graph:
        foreign = constant(1)
    items = [None, "x:0", (x, x), foreign, constant("x:0"), constant([1, 2, 3]), variable(1.0), x + 0, x, x.op]
    items += [ops.NoOp(), ops.Unique(x), x == items[7], slice(None)]
    counts = len(graph), len(other_graph)
    for position, item in enumerate(items):
        assert items.index(item) == position
        assert items.count(item) == 1
        assert item not in items[:position] + items[position + 1 :]
        assert [[item] == [other] for other in items] == [item is other for other in items]
    assert {x: 1, x.op: 2, "x:0": 3}[x.op] == 2
    assert (len(graph), len(other_graph)) == counts


@pytest.mark.parametrize("operand", OPERANDS)
def test_python_cannot_branch_on_elements(graph, operand):
    x, y, word = operand(0), constant(0), operand("a")
    tests = [
        lambda: 1 if x == 0 else 2,
        lambda: 1 if x != 0 else 2,
        lambda: 1 if word == "a" else 2,
        lambda: 1 if x != y else 2,
        lambda: bool(x == y),
        lambda: x in (0, 1),
        lambda: 1 if x == y else 2,
    ]
    for test in tests:
        with pytest.raises(TypeError, match="neither true nor false"):
            test()


def test_ops_and_what_is_no_tensor_are_told_apart_by_identity(graph):
    first, second = ops.Identity(1), ops.Identity(1)
    assert [[first] == [other] for other in (first, second)] == [True, False]
    assert [[first] != [other] for other in (first, second)] == [False, True]
    assert operator.eq(first.output, None) is False
    assert operator.ne(first.output, {}) is True


def test_an_op_that_gives_a_bool_is_neither_true_nor_false(graph):
    with pytest.raises(TypeError, match="neither true nor false"):
        bool(ops.Less(1, 2))
    assert ops.Add(1, 2)


@pytest.mark.parametrize("other", [("a", "b"), ["a"], (), b"a", (None,)])
def test_a_list_may_hold_sequences_of_names(graph, other):
    x = graphops.placeholder("int32", [])
    assert x in [other, x]
    assert len(graph) == 1


def test_comparing_two_ops_is_no_condition(graph):
    first, second = ops.Abs(1), ops.Abs(1)
    with pytest.raises(TypeError, match="neither true nor false"):
        bool(first == second)
    assert [first, second].index(second) == 1
