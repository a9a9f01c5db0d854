"""The rewrites that depend on values or on shapes, on a GPU."""

import numpy as np
import pytest

import graphops
from graphops import Session, placeholder
from graphops import functional as F


@pytest.mark.parametrize("divisor", [2.0, 0.0])
def test_a_variable_scales_a_product(graph, rng, divisor):
    x, weights = placeholder("float32", [2, 3]), rng.standard_normal((3, 4), "f4")
    y, feeds = (x @ weights + 1) / graphops.variable(divisor) - 3, {x: rng.standard_normal((2, 3), "f4")}
    session = Session(graph, "cuda")
    np.testing.assert_allclose(session.run(y, feeds), Session(graph, optimize=False).run(y, feeds), rtol=1e-5)
    assert not session.explain(y, feeds).in_python


@pytest.mark.parametrize("is_counted", [True, False])
@pytest.mark.parametrize("axis", [0, 1])
def test_a_loop_projects_a_long_sequence_in_blocks(graph, rng, axis, is_counted):
    xs, weights = placeholder("float32", [None, None, 2]), rng.standard_normal((2, 3), "f4")

    def goes_on(t, total):
        return t < 30 if is_counted else (t < 30) & (F.max(total) < 1e9)

    def body(t, total):
        return t + 1, total + (xs[:, t] if axis else xs[t]) @ weights

    _, y = graphops.while_loop(goes_on, body, (23, np.zeros((8, 3), "f4")))
    session, values = Session(graph, "cuda"), rng.standard_normal((100, 8, 2), "f4")
    feeds = {xs: values.swapaxes(0, axis)}
    np.testing.assert_allclose(session.run(y, feeds), values[23:30].sum(0) @ weights, rtol=1e-4, atol=1e-5)
    assert not session.explain(y, feeds).in_python
    with pytest.raises(graphops.InvalidArgumentError, match=r"index 25 is outside \[0, 25\)"):
        session.run(y, {xs: values[:25].swapaxes(0, axis)})
