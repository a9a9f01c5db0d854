"""A loaded variable whose only copy is packed can still be read, changed, saved and sent."""

import pickle

import numpy as np
import pytest

import graphops
from graphops import ops, placeholder

LAYERS = {
    "product": ((300, 301), (2, 300), lambda x, w: x @ w),
    "transposed": ((301, 300), (2, 300), lambda x, w: ops.MatMul(x, w, transpose_b=True).product),
    "reshaped": ((300, 7, 43), (1, 2, 300), lambda x, w: ops.Einsum([x, w], equation="abc,cde->abde").output),
    "filter": ((2, 3, 120, 99), (1, 4, 5, 120), lambda x, w: ops.Conv2D(x, w, strides=[1] * 4, padding="SAME").output),
}


@pytest.fixture(params=LAYERS)
def packed(request, graph, session, rng, tmp_path):
    """Return a model that has run, its weights, and what tells the multiple of its result that a session gives."""
    shape, fed_shape, layer = LAYERS[request.param]
    weights, fed = (rng.integers(1, 5, shape).astype("f4") for shape in (shape, fed_shape))
    x = placeholder("float32", fed_shape)
    graphops.save(
        session, tmp_path, {"serving_default": ({"x": x}, {"y": layer(x, graphops.variable(weights, name="w"))})}
    )
    model = graphops.load(tmp_path)
    signature = model.signatures["serving_default"]
    first = signature(x=fed)["y"]

    def multiple(session):
        [ratio] = np.unique(session.run(signature.outputs["y"].name, {signature.inputs["x"].name: fed}) / first)
        return ratio

    return model, weights, multiple


def test_it_reads_as_it_was(packed):
    model, weights, multiple = packed
    np.testing.assert_array_equal(model.session.variables["w"], weights, strict=True)
    np.testing.assert_array_equal(model.session.run("w"), weights, strict=True)
    assert multiple(model.session) == 1


def test_a_clone_changes_it_and_resets_it(packed):
    model, weights, multiple = packed
    clone = model.session.clone()
    clone.variables["w"] = 3 * weights
    assert (multiple(clone), multiple(model.session)) == (3, 1)
    clone.reset()
    assert multiple(clone) == 1


def test_an_update_in_place_leaves_the_clones_alone(packed):
    model, weights, multiple = packed
    clone = model.session.clone()
    with model.graph:
        doubled = ops.AssignAddVariableOp(model.graph.node("w/handle").output_tensors[0], weights)
    model.session.run(doubled)
    assert (multiple(model.session), multiple(clone)) == (2, 1)


def test_it_is_saved_and_pickled(packed, tmp_path):
    model, weights, multiple = packed
    graphops.save(model.session, tmp_path / "again")
    for session in (graphops.load(tmp_path / "again").session, pickle.loads(pickle.dumps(model.session))):
        np.testing.assert_array_equal(session.variables["w"], weights)
        assert multiple(session) == 1
