"""A closed or dropped model frees its weights at once, with no help from the garbage collector."""

import gc
import tracemalloc

import numpy as np
import pytest

import graphops
from graphops import ops

WEIGHTS = np.ones((1024, 1024), np.float32)


def in_a_loop(step):
    return lambda x, w: graphops.while_loop(lambda i, _: i < 2, lambda i, y: (i + 1, step(i, y, w)), (0, x))[1]


USES = {
    "a product": lambda x, w: x @ w,
    "a branch": lambda x, w: graphops.cond(x[0, 0] > 0, lambda: x @ w, lambda: x),
    "a loop on the tape": in_a_loop(lambda i, y, w: y @ w),
    "a loop that changes shape": in_a_loop(lambda i, y, w: ops.ConcatV2([y, y @ w], 0).output),
    "a loop with strings": in_a_loop(lambda i, y, w: y @ w + ops.StringToNumber(ops.AsString(i))),
}
X = np.ones((1, 1024), np.float32)


def build(use, weights):
    with graphops.Graph() as graph:
        x = graphops.placeholder("float32", [None, 1024], name="x")
        return graph, x, use(x, weights(WEIGHTS, name="w"))


@pytest.fixture
def held():
    """Return a function that gives the memory allocated since its first call, in copies of the weights."""

    def measure():
        tracemalloc.start()
        return round(tracemalloc.get_traced_memory()[0] / WEIGHTS.nbytes)

    gc.disable()
    yield measure
    tracemalloc.stop()
    gc.enable()


@pytest.fixture
def folder(request, tmp_path):
    graph, x, y = build(USES[getattr(request, "param", "a product")], graphops.variable)
    graphops.save(graphops.Session(graph), tmp_path, {"serving_default": ({"x": x}, {"y": y})})
    graphops.load(tmp_path).signatures["serving_default"](x=X)
    return tmp_path


@pytest.mark.parametrize("folder", USES, indirect=True)
@pytest.mark.parametrize("is_closed", [True, False], ids=["closed", "dropped"])
def test_a_loaded_model(folder, held, is_closed):
    held()
    model = graphops.load(folder)
    model.signatures["serving_default"](x=X)
    assert held() == 1  # Only the packed weights stay.
    if is_closed:
        model.session.close()
    else:
        del model
    assert held() == 0


@pytest.mark.parametrize("kept", [lambda model: model, lambda model: model.signatures["serving_default"]])
def test_a_frozen_model(tmp_path, held, kept):
    graphops.write_graph(build(USES["a product"], graphops.constant)[0], tmp_path / "frozen.pb")
    graphops.load(tmp_path / "frozen.pb").signatures["serving_default"](x=X)
    held()
    model = graphops.load(tmp_path / "frozen.pb")
    model.signatures["serving_default"](x=X)
    model = kept(model)
    assert held() >= 2
    del model
    assert held() == 0


@pytest.mark.parametrize("use", USES)
def test_packed_constants_even_if_a_callable_is_kept(held, use):
    graph, x, y = build(USES[use], graphops.constant)
    graphops.Session(graph).run(y, {x: X})
    held()
    with graphops.Session(graph) as session:
        run = session.make_callable(y, [x])
        run(X)
        assert held() >= 1
    assert held() == 0


def test_closing_loses_no_value_that_exists_nowhere_else(folder):
    untouched, trained = graphops.load(folder).session, graphops.load(folder).session
    clone = untouched.clone()
    trained.variables["w"] = WEIGHTS * 2
    built = graphops.Session(build(USES["a product"], graphops.variable)[0])
    extended = graphops.load(folder).session
    with extended.graph:
        head = extended.run(graphops.variable(ops.RandomUniform([2], dtype="float32"), name="head"))
    for session in (untouched, trained, built, extended):
        session.close()
    assert [session.variables["w"][0, 0] for session in (clone, trained, built)] == [1, 2, 1]
    np.testing.assert_array_equal(extended.variables["head"], head)
    with pytest.raises(graphops.FailedPreconditionError, match="closed"):
        untouched.variables["w"]


def test_many_requests_do_not_each_keep_what_their_loops_carried(session, held):
    x, steps = graphops.placeholder("float32", [None]), graphops.placeholder("int32", [])
    _, last = graphops.while_loop(lambda i, _: i < steps, lambda i, y: (i + 1, y[::-1]), (0, x))
    values = np.arange(2 * WEIGHTS.size, dtype="float32")
    held()
    for index in [*range(12), 0]:
        assert session.run(last[index], {x: values, steps: 2}) == index
    assert held() < 25  # Each request needs 4.
