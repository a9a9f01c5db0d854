import json
from pathlib import Path

import numpy as np
import pytest

import graphops
from graphops import ops
from graphops.debugging import TensorFlow, compare
from graphops.debugging.differences import difference

MODELS = Path(__file__).parents[1] / "data/models"


@pytest.mark.parametrize(
    ("actual", "expected", "problem"),
    [
        (np.float32([np.nan, np.inf, 1e6]), np.float64([np.nan, np.inf, 1e6 + 50]), None),
        (np.float32([]), np.float32([]), None),
        (np.float32([0, np.nan]), np.float32([1, 0]), "2 of 2 elements: at [1], nan against 0.0"),
        (np.float32(1), np.float32(np.inf), "1 of 1 elements: at [], 1.0 against inf"),
        (np.complex64([1j]), np.complex64([-1j]), "1 of 1 elements: at [0], 1j against (-0-1j)"),
        (np.int64([2**62]), np.int64([2**62 + 1]), f"1 of 1 elements: at [0], {2**62} against {2**62 + 1}"),
        (np.array([True, False]), np.array([True, True]), "1 of 2 elements: at [1], False against True"),
        (np.array([b"a"], object), np.array([b"b"], object), "1 of 1 elements: at [0], b'a' against b'b'"),
        (np.array([b"1"], object), np.int32([1]), "string[1] against int32[1]"),
        (np.float32([1, 1]), np.float32(1), "float32[2] against float32[]"),
    ],
)
def test_what_counts_as_a_difference(actual, expected, problem):
    assert difference(actual, expected).problem == problem


def recurrent(limit):
    """A loop that doubles x, but not past `limit`; with dropout's kind of random op, which changes nothing."""
    with graphops.Graph() as graph:
        x, cap = graphops.placeholder("float32", [], name="x"), graphops.variable(limit, name="cap")
        x = x * ops.Floor(ops.RandomUniform(np.int32([]), dtype="float32") + 1)
        last = graphops.while_loop(
            lambda i, y: i < 6, lambda i, y: (i + 1, ops.Minimum(y + y, cap, name="clip")), [0, x]
        )
        ops.Neg(last[1], name="y")
    return graphops.Session(graph)


def test_the_node_and_the_step_at_which_two_sessions_part_are_named():
    assert compare(recurrent(100.0), recurrent(100.0), "y", {"x": 1}).agrees
    result = compare(recurrent(100.0), recurrent(10.0), "y", {"x": 1})
    assert (result.agrees, result.outputs["y:0"].largest) == (False, 54)
    assert result.cause == (
        "The first node that differs is the Minimum node 'while/body/clip' in step 3,"
        " in 1 of 1 elements: at [], 16.0 against 10.0"
    )


def test_a_random_op_without_a_seed_is_named_as_the_cause(session):
    y = ops.RandomUniform([20], dtype="float32", name="noise") + 1
    result = compare(session, session.clone(), y)
    assert (result.agrees, result.first) == (False, None)
    assert "node 'noise' has none" in result.cause


def test_a_comparison_leaves_the_state_alone(session):
    total = graphops.variable(1.0, name="total")
    with graphops.control_dependencies([total.assign_add(1.0)]):
        y = total + 0
    assert compare(session, session, y).agrees
    assert session.variables["total"] == 1


def opened(name):
    record = json.loads((MODELS / name / "calls.json").read_text())
    model, call = graphops.load(path := MODELS / name / record["model"]), record["calls"][0]
    if "signature" not in record:
        return path, model.session, list(call["results"]), call["feeds"]
    signature = model.signatures[record["signature"]]
    return path, model.session, signature.outputs, {signature.inputs[key]: x for key, x in call["feeds"].items()}


@pytest.mark.oracle
@pytest.mark.parametrize("name", sorted(folder.name for folder in MODELS.iterdir()))
def test_tensorflow_agrees_and_can_be_watched_in_every_form_of_model(name, monkeypatch):
    path, session, fetches, feeds = opened(name)
    tensorflow = TensorFlow(session, path)
    assert compare(session, tensorflow, fetches, feeds).agrees
    run = tensorflow.run
    monkeypatch.setattr(tensorflow, "run", lambda *request: [value[None] for value in run(*request)])
    assert "No node differs when each runs by itself" in compare(session, tensorflow, fetches, feeds).cause


@pytest.mark.oracle
@pytest.mark.parametrize("name", ["meta_graph", "tf2_functions"])
def test_tensorflow_restores_the_weights_itself(name):
    path, session, fetches, feeds = opened(name)
    for key, value in session.variables.items():
        if value.dtype == np.float32:
            session.variables[key] = value + 1
    result = compare(session, TensorFlow(session, path), fetches, feeds)
    assert result.first is not None
    assert result.first.place.name.startswith("StatefulPartitionedCall/") == (name == "tf2_functions")
    assert compare(session, TensorFlow(session), fetches, feeds).agrees


@pytest.mark.oracle
def test_what_tensorflow_refuses_is_reported(graph, tmp_path):
    ops.Softsign(graphops.placeholder("float32", name="x"), name="unused")
    ops.Neg(graph["x"], name="y")
    graphops.write_graph(graph, path := tmp_path / "model.pbtxt")
    path.write_text(path.read_text().replace('op: "Softsign"', 'op: "Vendor"'))
    session = graphops.load(path).session
    with pytest.raises(graphops.FailedPreconditionError, match=r"TensorFlow cannot run.*Vendor"):
        compare(session, TensorFlow(session), "y", {"x": 1})
