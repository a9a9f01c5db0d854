"""Gradients through calls, branches, loops and lists."""

import numpy as np
import pytest

import graphops
from graphops import UnimplementedError, cond, constant, gradients, ops, placeholder, variable, while_loop
from graphops.extend import Input, Operation, output, port
from ops_registry.control.tf1 import Merge, Switch
from ops_registry.core.function import Function, FunctionBody

F64 = np.float64


class Mystery(Operation, registered=False):
    x: Input = port(F64)
    y = output(F64)


def function(build, *dtypes):
    """Return a function whose arguments have unknown shapes, as those of a file do."""
    with graphops.Graph():
        arguments = [ops.Placeholder(dtype=dtype, shape=None).output for dtype in dtypes]
        return Function.of("f", FunctionBody.of(arguments, [ops.Identity(y).output for y in build(*arguments)]))


def repeat(count, step, *state):
    return while_loop(lambda i, *_: i < count, lambda i, *s: (i + 1, *step(i, *s)), (0, *state))[1:]


def listed(x):
    return ops.TensorListFromTensor(x, -1).output_handle


def item(handle, index):
    return ops.TensorListGetItem(handle, index, [2], element_dtype=F64).item


def stacked(handle):
    return ops.TensorListStack(handle, [2], element_dtype=F64).tensor


def branch(x, w, n):
    return cond(n > 0, lambda: x * w, lambda: ops.Tanh(x))


def case(x, w, n):
    steps = [lambda a, b: [a * a], lambda a, b: [b * b], lambda a, b: [a * b]]
    return ops.StatelessCase(n, [x, w], Tout=[F64], branches=[function(f, F64, F64) for f in steps]).output[0]


def call_that_needs_ranks(x, w, n):
    f = function(
        lambda a, b, axis: [ops.GatherV2(a * b, [1, 1, 0], axis), ops.RandomUniform([], dtype=F64)], F64, F64, np.int32
    )
    outer = function(
        lambda a, b: [ops.PartitionedCall([a, b, 1], Tout=[F64] * 2, f=f).output[0]],
        *(F64, F64),
    )
    return ops.PartitionedCall([x, x], Tout=[F64], f=outer).output[0] * w[0]


def loop_with_delayed_dependence(x, w, n):
    return repeat(n, lambda i, a, b, c: (ops.Tanh(a * b), c, c * w), x, np.ones(2), np.ones(2))[0]


def loop_that_forgets(x, w, n):
    return repeat(n, lambda i, a: [w * w], x)[0]


def growing_loop(x, w, n):
    return repeat(n, lambda i, a: [ops.ConcatV2([a, a[-2:] * w], 0)], x)[0]


def nested_loops_and_branches(x, w, n):
    def step(i, a):
        return repeat(i, lambda j, b: [cond(j > 0, lambda: b * a, lambda: ops.Tanh(b) * w)], a + x)

    return repeat(n, step, x)[0]


def recurrence(x, w, n):
    rows = listed(x)

    def step(i, h, written):
        h = ops.Tanh(h * w + item(rows, i) * item(rows, 0))
        return h, ops.TensorListSetItem(written, i, h)

    h, written = repeat(n, step, w, ops.TensorListReserve([2], 3, element_dtype=F64))
    return stacked(written) + h + stacked(rows)


def list_read_in_nested_functions(x, w, n):
    rows = listed(x)

    def step(i, h):
        return repeat(i, lambda j, a: [a * item(rows, j)], cond(i > 0, lambda: h * item(rows, i), lambda: h * w))

    return repeat(n, step, w)[0]


def list_updated_in_place(x, w, n):
    def step(i, rows):
        return [
            cond(i > 0, lambda: ops.TensorListSetItem(rows, i, item(rows, i) * item(rows, i - 1) * w), lambda: rows)
        ]

    return stacked(repeat(n, step, listed(x))[0])


def pushing_and_popping(x, w, n):
    def step(i, source, target):
        source, last = ops.TensorListPopBack(source, [2], element_dtype=F64)
        return source, ops.TensorListPushBack(target, last * last * w)

    return stacked(repeat(n, step, listed(x), ops.EmptyTensorList([2], -1, element_dtype=F64))[1])


def list_with_two_successors(x, w, n):
    rows = listed(x)
    grown = ops.TensorListSetItem(rows, 3, w, resize_if_index_out_of_bounds=True)
    return stacked(grown) * stacked(ops.TensorListResize(rows, 4))


def repeated_indices(x, w, n):
    rows = ops.TensorListScatterIntoExistingList(ops.TensorListScatterV2(x, [2, 0, 2], [2], -1), x * w, [4, 0, 4])
    return ops.TensorListGather(rows, [2, 4, 0, 2, 1], [2], element_dtype=F64).values


def splitting_and_joining(x, w, n):
    pieces = ops.TensorListSplit(x, [-1, 2], [1, 0, 2])
    last = ops.TensorListGetItem(pieces, 2, [-1, 2], element_dtype=F64).item
    return ops.TensorListConcatV2(pieces, [-1, 2], np.zeros(0, np.int64), element_dtype=F64).tensor * last[0] * w


def second_derivative(x, w, n):
    return gradients(repeat(n, lambda i, a: [ops.Tanh(a * w)], x)[0], [x])[0]


def gathered_in_a_loop(x, w, n):
    return repeat(n, lambda i, a: [a * ops.ResourceGather(w.handle, [i % 2, 0], dtype=F64)], x)[0] * w


MODELS = [
    *(branch, case, call_that_needs_ranks, loop_with_delayed_dependence, loop_that_forgets, growing_loop),
    *(nested_loops_and_branches, recurrence, list_read_in_nested_functions, list_updated_in_place),
    *(pushing_and_popping, list_with_two_successors, repeated_indices, splitting_and_joining),
    *(second_derivative, gathered_in_a_loop),
]
X, W = np.array([[0.3, -0.8], [1.1, 0.5], [-0.6, 0.9]]), np.array([0.7, -1.2])


def differentiated(model):
    """Return a loss of the placeholders x and n and the variable w, and its gradients."""
    x, w, n = placeholder(F64, [None, 2], "x"), variable(W, name="w"), placeholder("int32", [], "n")
    y = ops.Reshape(model(x, w, n), [-1]).output
    loss = ops.Sum(y * ops.Cast(ops.Range(1, ops.Size(y).output + 1, 1), DstT=F64), 0).output
    return loss, gradients(loss, [x, w])


def finite_differences(f, at):
    steps = 1e-6 * np.eye(at.size).reshape(-1, *at.shape)
    return np.reshape([(f(at + step) - f(at - step)) / 2e-6 for step in steps], at.shape)


@pytest.mark.parametrize("model", MODELS)
@pytest.mark.parametrize("n", [0, 3])
def test_against_finite_differences(session, model, n):
    loss, grads = differentiated(model)
    feeds = {"x:0": X, "n:0": n}
    actual = session.run(grads, feeds)

    def with_weights(w):
        session.variables["w"] = w
        return session.run(loss, feeds)

    expected = [
        finite_differences(lambda x: session.run(loss, feeds | {"x:0": x}), X),
        finite_differences(with_weights, W),
    ]
    for ours, theirs in zip(actual, expected, strict=True):
        np.testing.assert_allclose(ours, theirs, rtol=1e-6, atol=1e-7, strict=True)


def test_gradients_survive_a_file(graph, session, tmp_path):
    names, feeds = [grad.name for grad in differentiated(recurrence)[1]], {"x:0": X, "n:0": 2}
    graphops.write_graph(graph, tmp_path / "graph.pb")
    again = graphops.Session(graphops.read_graph(tmp_path / "graph.pb"))
    np.testing.assert_equal(again.run(names, feeds), session.run(names, feeds))


def test_unconnected_inputs_give_none(graph):
    x, w, other = (placeholder(F64, []) for _ in range(3))
    y, _ = repeat(2, lambda i, a, b: (a * ops.StopGradient(w), Mystery(b * other)), x, x)
    y = cond(x > 0, lambda: (y, other), lambda: (ops.StopGradient(w), other))[0]
    assert [grad is None for grad in gradients(y, [x, w, other])] == [False, True, True]


def test_an_op_without_a_gradient_is_named(graph):
    x = placeholder(F64)
    [y] = repeat(2, lambda i, a: [cond(i > 0, lambda: Mystery(a, name="mystery"), lambda: a)], x)
    size = len(graph)
    with pytest.raises(UnimplementedError, match="Mystery node 'mystery': it has no gradient"):
        gradients(y, [x])
    assert len(graph) == size


def test_random_numbers_are_not_drawn_again(graph):
    x = placeholder(F64, [])
    [y] = repeat(2, lambda i, a: [a * ops.RandomUniform([], dtype=F64, name="noise")], x)
    with pytest.raises(UnimplementedError, match="RandomUniform node 'noise'"):
        gradients(y, [x])


def test_a_read_of_an_earlier_iterations_update_is_refused(graph):
    x, w = placeholder(F64, []), variable(F64(2))

    def step(i, a):
        product = a * w
        w.assign_add(1)
        return [product]

    with pytest.raises(UnimplementedError, match=r"ReadVariableOp node .* may see an update"):
        gradients(repeat(2, step, x), [x])


def test_effects_are_not_repeated_and_variables_are_seen_as_they_were(session):
    x, state, calls = placeholder(F64, []), variable(F64(1)), variable(0)

    def advance():
        y = x * state * state
        ops.Assert(y > 0, [y])
        state.assign(y)
        calls.assign_add(1)
        return y

    with graphops.control_dependencies([state.assign_add(1)]):
        y = cond(x > 0, advance, lambda: x)
    assert session.run([y, *gradients(y * y, [x, state])], {x: 3}) == [12, 24 * 4, 24 * 12]
    assert session.run([state, calls]) == [12, 1]


def test_an_element_replaced_by_one_of_another_size_gets_no_wrong_gradient(session):
    old, new = placeholder(F64), placeholder(F64)
    rows = ops.TensorListSetItem(ops.TensorListPushBack(ops.EmptyTensorList(-1, -1, element_dtype=F64), old), 0, new)
    grads = gradients(ops.TensorListGetItem(rows, 0, -1, element_dtype=F64), [old, new])
    with pytest.raises(graphops.InvalidArgumentError, match=r"(?s)gradient_of_list_element.*test_control_flow.py"):
        session.run(grads, {old: [1, 2], new: [1, 2, 3]})


def test_gradients_inside_a_loop(session):
    def descend(i, x):
        return [x - 0.25 * gradients(cond(x > 0, lambda: x * x, lambda: -x), [x])[0]]

    assert session.run(repeat(3, descend, constant(8, F64))[0]) == 1


def test_tensorflow_1_control_flow_is_refused(graph):
    x = placeholder(F64, [])
    low, high = Switch(x, x > 0)
    with pytest.raises(UnimplementedError, match=r"Merge node .* TensorFlow 1's control flow"):
        gradients(Merge([low, high * 2]).output, [x])


@pytest.mark.oracle
@pytest.mark.parametrize("model", MODELS)
def test_tensorflow_runs_the_gradients(tf, graph, session, tmp_path, model):
    names = [grad.name for grad in differentiated(model)[1]]
    graphops.write_graph(graph, tmp_path / "graph.pb")
    with tf.Graph().as_default():
        tf.import_graph_def(tf.compat.v1.GraphDef.FromString((tmp_path / "graph.pb").read_bytes()), name="")
        theirs = tf.compat.v1.Session()
    theirs.run("w/Assign")
    for feeds in ({"x:0": X, "n:0": n} for n in (0, 3)):
        for actual, expected in zip(theirs.run(names, feeds), session.run(names, feeds), strict=True):
            np.testing.assert_allclose(actual, expected, atol=1e-12, strict=True)


@pytest.mark.oracle
@pytest.mark.filterwarnings("ignore:Layer .* mask attached")
@pytest.mark.parametrize("kind", ["LSTM", "masked LSTM", "stateful LSTM", "GRU"])
def test_a_loaded_keras_model_has_the_gradients_of_tensorflows_tape(tf, rng, tmp_path, kind):
    layers, tokens = tf.keras.layers, np.array([[1, 4, 2, 0], [3, 3, 0, 0]], np.int32)
    recurrent = layers.GRU(3, return_sequences=True) if kind == "GRU" else layers.LSTM(3, stateful="stateful" in kind)
    embedding = layers.Embedding(5, 2, mask_zero="masked" in kind)
    given = tf.keras.Input([None], batch_size=2 if "stateful" in kind else None, dtype="int32")
    theirs = tf.keras.Sequential([given, embedding, recurrent, layers.Dense(2)])
    theirs.set_weights([rng.normal(0, 0.7, weight.shape) for weight in theirs.weights])
    theirs.export(tmp_path / "model", verbose=False)

    model = graphops.load(tmp_path / "model")
    signature = model.signatures["serving_default"]
    [x], [y] = signature.inputs.values(), signature.outputs.values()
    handles = [tensor.op for tensor in y.op.input_tensors if isinstance(tensor.op, ops.VarHandleOp)]
    with model.graph:
        reads = [ops.ReadVariableOp(handle, dtype=handle.dtype).value for handle in handles if handle.dtype.kind == "f"]
        grads = gradients(y * y, reads)
    named = {f"grad{position}": grad for position, grad in enumerate(grads)}
    graphops.save(model.session, tmp_path / "gradients", {"gradients": ({"x": x}, named)})
    values = model.session.run(reads)
    for _ in range(2):  # The second batch starts from a stateful model's last state.
        with tf.GradientTape() as tape:
            loss = theirs(tokens) ** 2
        actual = model.session.run(grads, {x: tokens})
        for weight, expected in zip(theirs.weights, tape.gradient(loss, theirs.weights), strict=True):
            [ours] = [grad for grad, value in zip(actual, values, strict=True) if np.array_equal(value, weight)]
            np.testing.assert_allclose(ours, tf.convert_to_tensor(expected), rtol=1e-4, atol=1e-5, strict=True)
    if "stateful" not in kind:
        exported = tf.saved_model.load(tmp_path / "gradients")
        in_tensorflow = exported.signatures["gradients"](x=tf.constant(tokens))
        for name, ours in zip(named, actual, strict=True):
            np.testing.assert_allclose(in_tensorflow[name], ours, rtol=1e-4, atol=1e-5, strict=True)
