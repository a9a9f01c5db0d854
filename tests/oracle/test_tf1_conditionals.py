"""Conditionals that TensorFlow 1's own `cond`, `case` and `gradients` build give TensorFlow's answers."""

import numpy as np
import pytest

import graphops

pytestmark = pytest.mark.oracle


def rotated(tf, x, k):
    return [tf.image.rot90(tf.reshape(x, [2, 3, 1]), k)]


def case_of_three(tf, x, k):
    cases = [(k < 1, lambda: x + 1), (k < 2, lambda: x * x), (k < 3, lambda: -x)]
    return [tf.compat.v1.case(cases, default=lambda: x * x * x)]


def gradient_of_a_case(tf, x, k):
    (y,) = case_of_three(tf, x * x, k)
    return [y, *tf.gradients(y * y, x)]


def gradient_in_a_loop(tf, x, k):
    def step(i, x):
        return i + 1, x - 0.01 * gradient_of_a_case(tf, tf.identity(x), i)[1]

    return tf.compat.v1.while_loop(lambda i, _: i < k, step, [0, x])


def on_a_variable_that_it_assigns(tf, x, k):
    flag = tf.compat.v1.Variable(True, use_resource=True)

    def clear():
        with tf.control_dependencies([flag.assign(k < 2)]):
            return -x

    return [tf.compat.v1.cond(flag, clear, lambda: x)]


@pytest.fixture
def v1(tf):
    tf.compat.v1.disable_control_flow_v2()
    yield tf.compat.v1
    tf.compat.v1.enable_control_flow_v2()


@pytest.mark.parametrize("shape", [None, [6]])
@pytest.mark.parametrize(
    "build", [rotated, case_of_three, gradient_of_a_case, gradient_in_a_loop, on_a_variable_that_it_assigns]
)
def test_each_side_matches(tf, v1, tmp_path, build, shape):
    with tf.Graph().as_default() as graph, v1.Session() as theirs:
        results = build(tf, v1.placeholder("float32", shape, "x"), v1.placeholder("int32", [], "k"))
        fetches, initializer = [tensor.name for tensor in results], v1.global_variables_initializer().name
        (tmp_path / "graph.pb").write_bytes(graph.as_graph_def().SerializeToString())
        ours = graphops.load(tmp_path / "graph.pb").session
        for session in (ours, theirs):
            session.run(initializer)
        for k in range(5):
            feeds = {"x:0": np.linspace(0.1, 0.9, 6, dtype="float32"), "k:0": k}
            for actual, expected in zip(ours.run(fetches, feeds), theirs.run(fetches, feeds), strict=True):
                np.testing.assert_allclose(actual, expected, rtol=1e-5)
