import numpy as np
import pytest

import graphops
from graphops import InvalidArgumentError, ops, placeholder
from graphops.models.model import Signature


@pytest.fixture
def counter(session):
    """A graph with a trained variable, a loop that reads it, and a node that serving does not need."""
    x, w = placeholder("float32", [None], name="x"), graphops.variable(1.0, name="w")
    y = graphops.while_loop(
        lambda i, _: i < 2, lambda i, y: (i + 1, graphops.cond(i > 0, lambda: y * w, lambda: y + w)), (0, x)
    )[1]
    w.assign_add(graphops.variable(2.0, name="rate", trainable=False), name="step")
    session.run("step")
    return {"serving_default": ({"x": x}, {"y": y})}


def test_a_signature_is_saved_with_only_what_it_needs(session, counter, tmp_path):
    size = len(session.graph)
    graphops.save(session, tmp_path / "a/modèle 1", counter)
    model = graphops.load(tmp_path / "a/modèle 1")
    assert model.signatures["serving_default"](x=[1])["y"] == 12
    assert dict(graphops.read_checkpoint(tmp_path / "a/modèle 1")) == dict(model.session.variables) == {"w": 3}
    assert len(session.graph) == size


def test_without_signatures_training_goes_on(session, counter, tmp_path):
    for _ in range(2):
        graphops.save(session, tmp_path)
        session = graphops.load(tmp_path).session
        session.run("step")
    assert session.run("w") == 7
    assert not session.graph["rate:0"].trainable


def test_any_tensor_can_be_a_signatures_input(session, tmp_path):
    _, second = ops.Unpack(placeholder("float32", [2]), num=2)
    graphops.save(session, tmp_path, {"double": ({"in": second}, {"out": second * 2})})
    assert graphops.load(tmp_path).signatures["double"](**{"in": 4}) == {"out": 8}


def test_one_signatures_output_can_be_anothers_input(session, tmp_path):
    x = placeholder("float32", [])
    code = x + 1
    graphops.save(session, tmp_path, {"encode": ({"x": x}, {"y": code}), "decode": ({"x": code}, {"y": code * 2})})
    signatures = graphops.load(tmp_path).signatures
    assert [signatures[name](x=4)["y"] for name in ("encode", "decode")] == [5, 8]


def test_a_signature_keeps_its_defaults_and_its_updates(session, tmp_path):
    x, total = placeholder("float32", []), graphops.variable(0.0, name="total")
    signature = Signature(session, {"x": x}, {"done": total.assign_add(x)}, {"x": np.float32(3)})
    graphops.save(session, tmp_path, {"add": signature})
    model = graphops.load(tmp_path)
    model.signatures["add"]()
    assert model.session.run("total") == 3


def test_a_frozen_table_keeps_what_was_inserted(session):
    table = ops.MutableHashTableV2(key_dtype="int32", value_dtype="int32")
    insertion, found = ops.LookupTableInsertV2(table, [1], [7]), ops.LookupTableFindV2(table, [1, 2], -1)
    session.run(insertion)
    assert graphops.Session(graphops.freeze(session, found)).run(found.name).tolist() == [7, -1]
    with pytest.raises(graphops.FailedPreconditionError, match="cannot be frozen"):
        graphops.freeze(session, insertion)


UNKNOWN_USE = """
node { name: "w" op: "VarHandleOp"
  attr { key: "dtype" value { type: DT_FLOAT } } attr { key: "shape" value { shape {} } } }
node { name: "y" op: "VendorOp" input: "w" }
"""


def test_an_unknown_op_on_a_variable_is_saved_but_not_frozen(tmp_path):
    (tmp_path / "graph.pbtxt").write_text(UNKNOWN_USE)
    session = graphops.load(tmp_path / "graph.pbtxt").session
    session.variables["w"] = 2
    graphops.save(session, tmp_path / "model")
    assert graphops.load(tmp_path / "model").graph["y"].type == "VendorOp"
    with pytest.raises(graphops.UnimplementedError, match="cannot be frozen"):
        graphops.freeze(session, "y")


@pytest.mark.oracle
def test_todays_tensorflow_loader_opens_it(tf, session, counter, tmp_path):
    graphops.save(session, tmp_path, counter)
    loaded = tf.saved_model.load(str(tmp_path))
    assert loaded.signatures["serving_default"](x=tf.ones(1))["y"].numpy() == 12
    assert [variable.numpy() for variable in loaded.variables] == [3]


def test_a_graph_def_takes_a_checkpoint_by_variable_names(session, counter, tmp_path):
    graphops.write_graph(session.graph, tmp_path / "graph.pb")
    graphops.save(session, tmp_path / "model")
    assert graphops.load(tmp_path / "graph.pb").session.run("w") == 1
    assert graphops.load(tmp_path / "graph.pb", checkpoint=tmp_path / "model").session.run("w") == 3


def test_loading_holds_each_tensor_once(graph, session, python, tmp_path):
    x = placeholder("int32")
    tables = [graphops.variable(ops.Fill([2**24], value)) for value in (1.0, 2.0)]
    graphops.save(session, tmp_path, {"get": ({"x": x}, {str(n): ops.GatherV2(t, x, 0) for n, t in enumerate(tables)})})
    program = f"""
        import tracemalloc, graphops
        graphops.load({str(tmp_path)!r})  # It imports the runtime, whose code is not to be counted.
        tracemalloc.start()
        model = graphops.load({str(tmp_path)!r})
        print(tracemalloc.get_traced_memory()[1])
    """
    assert 2**27 < int(python(program)) < 1.02 * 2**27


def test_import_graph_composes_graphs(graph, session):
    with graphops.Graph() as layer:
        given = placeholder("float32", [None], name="x")
        result = given * graphops.variable(3.0, name="w")
    x = placeholder("float32", [2])
    first = graph.import_graph(layer, {"x": x})
    second = graph.import_graph(layer, {given: first[result]})
    session.variables[second["w:0"]] = 10
    assert session.run(second[result], {x: [1, 2]}).tolist() == [30, 60]
    assert list(session.variables) == ["import/w", "import_1/w"]
    with pytest.raises(InvalidArgumentError, match="in the place of"):
        graph.import_graph(layer, {"x": placeholder("int32")})
    graph.import_graph(layer, prefix="")
    with pytest.raises(InvalidArgumentError, match="give a prefix"):
        graph.import_graph(layer, prefix="")
    np.testing.assert_array_equal(session.run(result.name, {"x": [1]}), [3])
