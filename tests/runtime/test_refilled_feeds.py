"""A caller may refill one array for each run, so nothing that is computed from a feed outlives its run."""

import numpy as np
import pytest

import graphops
from graphops import ops
from graphops.extend import Input, Operation, kernel_for, output, port


def in_python(x):
    """Return zeros, through string ops that keep a branch or a loop off the tape."""
    return ops.StringToNumber(ops.AsString(x * 0)).output


def branch(x, function):
    return graphops.cond(x[0] > 0, lambda: function() + in_python(x), lambda: x)


def loop(x, function):
    return graphops.while_loop(lambda i, _: i < 2, lambda i, y: (i + 1, function() + in_python(y)), (0, x))[1]


@pytest.mark.parametrize("outer", [branch, loop])
@pytest.mark.parametrize("inner", [branch, loop, lambda x, function: function()], ids=["branch", "loop", "plain"])
@pytest.mark.parametrize("route", ["captured", "assigned outside", "assigned inside"])
def test_a_function_sees_the_new_values(session, outer, inner, route):
    x, v = graphops.placeholder("float32", [3]), graphops.variable(np.zeros(3, np.float32))

    def after_assigning(where, function):
        with graphops.control_dependencies([v.assign(x)] if route == f"assigned {where}" else []):
            return function()

    def doubled():
        return after_assigning("inside", lambda: inner(x, lambda: (x if route == "captured" else v) * 2))

    y, buffer = after_assigning("outside", lambda: outer(x, doubled)), np.zeros(3, np.float32)
    for value in (1, 2, 3):
        buffer[:] = value
        assert session.run(y, {x: buffer}).tolist() == [2 * value] * 3


def test_a_users_kernel_sees_a_refilled_global_array(session):
    class Shifted(Operation, registered=False):
        x: Input = port(np.float64)
        y = output(np.float64)

        def infer(self, x):
            return x.shape

    shifts = np.zeros(2)

    @kernel_for(Shifted)
    def shift(x, y):
        y[0] = x[0] + shifts[1]

    x = graphops.placeholder("float64", [1])
    y = Shifted(x)
    for value in (1, 2):
        shifts[:] = value
        assert session.run(y, {x: [10]}) == 10 + value
