import json
from pathlib import Path

import numpy as np
import pytest

import graphops
from graphops import ops
from graphops.debugging import first_nan

MODELS = Path(__file__).parents[1] / "data/models"


def test_the_source_is_named_and_not_what_follows_it(session):
    x = graphops.placeholder("float32", [None, 2])
    y = ops.Sqrt(ops.Sub(x, x, name="difference") + 1) * 2
    assert first_nan(session, y, {x: [[1, 2]]}) is None
    found = first_nan(session, y, {x: [[1, 2], [3, np.inf]]})
    assert (found.place, found.count, found.index) == (("difference", "Sub", 0), 1, (1, 1))


def test_a_nan_that_the_results_hide_is_found(session):
    x = graphops.placeholder("float32")
    assert first_nan(session, ops.Sqrt(x, name="root") > 0, {x: -1}).place.name == "root"


def test_the_step_of_a_loop_and_the_branch_in_it_are_named(session):
    def body(i, x):
        return i + 1, graphops.cond(i < 9, lambda: ops.Sqrt(x - 1, name="root").y, lambda: x)

    start = graphops.placeholder("float32", [])
    found = first_nan(session, graphops.while_loop(lambda i, x: i < 20, body, [0, start]), {start: 26})
    assert (found.place.name.split("/")[-1], found.step) == ("root", 4)  # 5, 2, 1, 0, and then NaN
    assert "in step 4" in str(found)


@pytest.mark.parametrize("source", ["feed", "constant", "variable", "reference"])
def test_a_nan_that_is_stored_or_fed_is_not_blamed_on_its_reader(session, source):
    values = {name: np.float32([1, np.nan if name == source else 1]) for name in ("feed", "constant", "variable")}
    reference = ops.VariableV2(shape=[2], dtype="float32", name="w")
    session.variables["w"] = [1, np.nan if source == "reference" else 1]
    y = graphops.placeholder("float32", name="feed") + graphops.constant(values["constant"], name="constant")
    y = y + graphops.variable(values["variable"], name="variable") + ops.Identity(reference, name="reference")
    assert first_nan(session, y, {"feed": values["feed"]}).place.name.split("/")[0] == source


def test_the_session_and_its_graph_stay_as_they_were(graph, session):
    total = graphops.variable(1.0, name="total")
    update = total.assign_add(1.0)
    nodes = len(graph)
    assert first_nan(session, update) is None
    assert (session.variables["total"], len(graph)) == (1, nodes)


@pytest.mark.parametrize("name", sorted(folder.name for folder in MODELS.iterdir()))
def test_every_form_of_model_can_be_watched(name):
    record = json.loads((MODELS / name / "calls.json").read_text())
    model, call = graphops.load(MODELS / name / record["model"]), record["calls"][0]
    fetches, feeds = list(call["results"]), call["feeds"]
    if "signature" in record:
        signature = model.signatures[record["signature"]]
        fetches, feeds = signature.outputs, {signature.inputs[key]: value for key, value in feeds.items()}
    assert first_nan(model.session, fetches, feeds) is None
