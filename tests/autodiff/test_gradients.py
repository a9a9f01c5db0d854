import numpy as np
import pytest

import graphops
from graphops import InvalidArgumentError, UnimplementedError, gradients, ops, placeholder
from graphops.extend import Input, Operation, output, port


class Mystery(Operation, registered=False):
    x: Input = port(np.float32)
    y = output(np.float32)


def test_broadcasting_with_unknown_sizes(session):
    x, y = placeholder("float32", [None, None]), placeholder("float32", [None])
    run = session.make_callable(gradients(x * y, [x, y]), [x, y])
    assert [grad.tolist() for grad in run([[1], [2]], [3, 4, 5])] == [[[12], [12]], [3, 3, 3]]
    assert [grad.tolist() for grad in run([[1, 2]], [3])] == [[[3, 3]], [3]]


def test_several_ys_are_summed_with_their_weights(session):
    x = placeholder("float32", [2])
    [grad] = gradients([x * x, x, x], [x], [[1, 10], None, x])
    assert session.run(grad, {x: [2, 3]}).tolist() == [4 + 1 + 2, 60 + 1 + 3]
    assert session.run(gradients(x * 2, x, [1, 10]), {x: [0, 0]})[0].tolist() == [2, 20]


def test_an_x_may_lie_between_another_and_the_ys(session):
    x = placeholder("float32", [])
    middle = x * 3
    assert session.run(gradients(middle * middle, [x, middle]), {x: 1}) == [18, 6]


def test_an_unconnected_input_gives_none(graph):
    x, other = placeholder("float32"), placeholder("float32")
    y = ops.StopGradient(x) + ops.Cast(ops.Cast(x, DstT="int32"), DstT="float32") + ops.ZerosLike(x)
    assert gradients(y, [x, other]) == [None, None]


def test_an_op_without_a_gradient_is_named_only_if_it_is_on_the_way(graph):
    x, w = placeholder("float32"), placeholder("float32")
    y = Mystery(x, name="mystery") * w
    size = len(graph)
    with pytest.raises(UnimplementedError, match="Mystery node 'mystery': it has no gradient"):
        gradients(y, [x])
    assert len(graph) == size
    assert gradients(y, [w])[0] is not None


def test_every_read_of_a_variable_counts(session):
    w = graphops.variable(3.0)
    with graphops.control_dependencies([ops.NoOp()]):
        square = w * w
    assert session.run(gradients(square + w, [w])) == [7]


def test_no_unused_node_is_left_behind(graph):
    x, w = placeholder("float32"), placeholder("float32")
    y = x * w
    size = len(graph)
    [grad] = gradients(y, [x])
    assert all(op is grad.op or any(t.consumers for t in op.output_tensors) for op in list(graph)[size:])


def test_only_floats_have_gradients(graph):
    with pytest.raises(InvalidArgumentError, match="xs must be real floating-point"):
        gradients(placeholder("float32"), [placeholder("int32")])
