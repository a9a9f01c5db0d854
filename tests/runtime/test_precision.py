"""What a session with a precision rounds, what it leaves alone, and what becomes of its variables."""

import gc
import pickle
import tempfile
import tracemalloc

import numpy as np
import pytest

import graphops
from graphops import InvalidArgumentError, Session, ops, placeholder
from graphops.debugging import precision_loss

SIZE = 512


@pytest.fixture
def fed(rng):
    return {"x": rng.standard_normal((3, SIZE), "f4")}


@pytest.fixture
def layers(graph, rng):
    """Two layers that are worth rounding, and one that is not."""
    y = placeholder("float32", [None, SIZE], name="x")
    for name, columns in {"first": SIZE, "second": SIZE, "thin": 3}.items():
        with graphops.name_scope(name):
            w = graphops.variable(rng.standard_normal((SIZE, columns), "f4") / 20, name="w")
            y = ops.MatMul(y, w, name="product").product
    return ops.Identity(y, name="y").output


def rounded(session, fetches, feeds):
    return [node.name for node in session.explain(fetches, feeds).nodes if node.precision]


def test_explain_shows_which_products_are_rounded(graph, layers, fed):
    session = Session(graph, precision="int8")
    assert rounded(session, layers, fed) == ["first/product", "second/product"]
    assert str(session.explain(layers, fed)).count("in int8") == 2
    assert rounded(Session(graph), layers, fed) == []


@pytest.mark.parametrize("name", ["first", "first/", "first/product"])
def test_a_node_or_a_scope_can_be_kept_in_float32(name, graph, layers, fed):
    session = Session(graph, precision="int16", keep_float32=[name])
    for copy in (session, session.clone(), pickle.loads(pickle.dumps(session))):
        assert (copy.precision, rounded(copy, "y", fed)) == ("int16", ["second/product"])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"precision": "tf32"}, "needs a GPU"),
        ({"precision": "int4"}, "precision must be one of"),
        ({"precision": "int8", "optimize": False}, "optimize=True"),
        ({"precision": "int8", "device": "cuda"}, 'device="cpu"'),
        ({"precision": "int8", "keep_float32": ["frist"]}, "first"),
        ({"precision": "int8", "keep_float32": ["first/thin"]}, "no node or scope"),
        ({"precision": "int8", "keep_float32": ["first/w"]}, "takes products"),
        ({"precision": "int8", "keep_float32": [3]}, "names of nodes"),
    ],
)
def test_a_wrong_request_is_refused(options, message, graph, layers):
    with pytest.raises(graphops.GraphOpsError, match=message):
        Session(graph, **options)


def test_a_product_of_two_inputs_or_in_float64_is_left_alone(graph, rng):
    w = rng.standard_normal((SIZE, SIZE))
    x, double = placeholder("float32", w.shape), placeholder("float64", w.shape)
    assert rounded(Session(graph, precision="int8"), [x @ x, double @ w], {x: w, double: w}) == []


def test_weights_in_a_loop_are_rounded(graph, rng, fed):
    x, w = placeholder("float32", [3, SIZE], name="x"), graphops.variable(rng.standard_normal((SIZE, SIZE), "f4") / 22)
    _, y = graphops.while_loop(lambda i, y: i < 3, lambda i, y: (i + 1, ops.Tanh(y @ w).y), (0, x), name="loop")
    loss = precision_loss(Session(graph, precision="int16"), y, fed)
    assert 0 < loss.errors[y.name] < 1e-3
    [node] = loss.nodes
    for name in (node.name, "loop"):
        assert rounded(Session(graph, precision="int16", keep_float32=[name]), y, fed) == []


def test_unrolled_steps_are_kept_one_by_one(graph, rng):
    x, w = placeholder("float32", [4, 3, 64]), rng.standard_normal((64, 64), "f4")
    steps, fed = [ops.MatMul(x[t], w, name=f"step{t}").product for t in range(4)], rng.standard_normal(x.shape, "f4")
    for kept in (0, 3):
        results = Session(graph, precision="int8", keep_float32=[f"step{kept}"]).run(steps, {x: fed})
        assert [t for t in range(4) if np.allclose(results[t], fed[t] @ w, atol=1e-4)] == [kept]


def test_keeping_a_state_or_a_count_is_not_training(graph, layers, fed):
    state, calls = graphops.variable(np.zeros((3, 3), "f4")), graphops.variable(0)
    assert len(rounded(Session(graph, precision="int8"), [state.assign(layers), calls.assign_add(1)], fed)) == 2


def test_a_gradient_is_known_outside_its_usual_scope(graph, layers, fed):
    for slope in (ops.TanhGrad(layers, layers), ops.MatMul(layers, layers, grad_a=True)):
        assert rounded(Session(graph, precision="int8"), slope, fed) == []


def test_gradients_and_updates_are_those_of_float32(graph, layers, fed):
    [slope] = graphops.gradients(ops.Sum(layers * layers, [0, 1]), [graph["x"].output])
    trained = graphops.variable(np.zeros((3, 3), "f4"), name="trained")
    update, sessions = trained.assign_add(layers), [Session(graph, precision=mode) for mode in ("float32", "int8")]
    np.testing.assert_array_equal(*(session.run(slope, fed) for session in sessions))
    for session in sessions:
        session.run(update, fed)
    np.testing.assert_array_equal(*(session.variables["trained"] for session in sessions))


def test_a_changed_variable_is_rounded_again(graph, layers, fed):
    session = Session(graph, precision="int8")
    before = session.run(layers, fed)
    session.variables["first/w"] = 2 * session.variables["first/w"]
    np.testing.assert_array_equal(session.run(layers, fed), 2 * before)


@pytest.fixture
def saved(graph, layers, session, tmp_path):
    graphops.save(session, tmp_path / "model", {"serving_default": ({"x": graph["x"].output}, {"y": layers})})
    return tmp_path / "model"


@pytest.mark.parametrize("has_room", [True, False])
def test_a_loaded_model_keeps_its_exact_variables(has_room, saved, session, fed, tmp_path, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(tempfile, "tempdir", str(tmp_path if has_room else tmp_path / "missing"))
        model = graphops.load(saved, precision="int8")
        model.signatures["serving_default"](**fed)
    assert [path.name for path in tmp_path.iterdir()] == ["model"]
    graphops.save(model.session, tmp_path / "again", model.signatures)
    for copy in (model.session, graphops.load(tmp_path / "again").session, pickle.loads(pickle.dumps(model.session))):
        for name, value in session.variables.items():
            np.testing.assert_array_equal(copy.variables[name], value, strict=True)


def test_only_the_integers_stay_in_memory(saved, fed):
    def kept_bytes(precision):
        tracemalloc.start()
        model = graphops.load(saved, precision=precision)
        model.signatures["serving_default"](**fed)
        gc.collect()
        arrays = tracemalloc.take_snapshot().filter_traces([tracemalloc.DomainFilter(True, np.lib.tracemalloc_domain)])
        tracemalloc.stop()
        return sum(trace.size for trace in arrays.traces)

    assert kept_bytes("int8") < 0.4 * kept_bytes("float32")


def test_the_node_that_loses_most_is_found_and_inherits_no_error(graph, rng, fed):
    x, w = placeholder("float32", [None, SIZE], name="x"), rng.standard_normal((SIZE, SIZE), "f4")
    outliers = np.where(np.arange(SIZE) % 64, 1, 50).astype("f4")
    y = ops.MatMul(ops.MatMul(x * outliers, w / outliers[:, None], name="coarse"), w, name="fine").product
    loss = precision_loss(Session(graph, precision="int8"), y, fed)
    [coarse, fine] = loss.nodes
    assert (coarse.name, fine.name) == ("coarse", "fine")
    assert fine.error < 0.012 < 0.03 < coarse.error < loss.errors[y.name] * 1.1
    mended = precision_loss(Session(graph, precision="int8", keep_float32=[coarse.name]), y, fed)
    assert mended.nodes == [fine]
    assert mended.errors[y.name] == pytest.approx(fine.error)
    with pytest.raises(InvalidArgumentError, match="no loss to measure"):
        precision_loss(Session(graph), y, fed)
