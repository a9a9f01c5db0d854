"""Graphs, sessions and models arrive whole in another process."""

import copy
import json
import math
import pickle
import shutil
from pathlib import Path

import numpy as np
import pytest

import graphops
from graphops import Session, constant, nn, ops, placeholder, variable
from graphops import functional as F
from graphops.formats.encoding import encode_graph

MODELS = Path(__file__).parents[1] / "data/models"


def sent(thing):
    return pickle.loads(pickle.dumps(thing))


@pytest.fixture
def elsewhere(python, tmp_path):
    """Evaluate an expression in a new process, in which `it` has arrived."""

    def evaluate(data, expression):
        (file := tmp_path / "sent.pickle").write_bytes(data)
        return python(f"import pickle\nit = pickle.load(open({str(file)!r}, 'rb'))\nprint({expression})")

    return evaluate


@pytest.fixture(params=sorted(folder.name for folder in MODELS.iterdir()))
def published(request):
    record = json.loads((MODELS / request.param / "calls.json").read_text())
    return graphops.load(MODELS / request.param / record["model"]), record


def test_every_form_of_model_arrives_inside_another_graph(published, graph):
    graph.import_graph(published[0].graph)
    assert encode_graph(sent(graph)) == encode_graph(graph)


def test_every_form_of_model_goes_on_where_it_was(published):
    model, record = published
    for call in record["calls"]:
        model = sent(model)
        if "signature" in record:
            results = model.signatures[record["signature"]](**call["feeds"])
        else:
            results = model.session.run({name: name for name in call["results"]}, call["feeds"])
        for name, expected in call["results"].items():
            np.testing.assert_allclose(results[name], expected, rtol=1e-5, atol=1e-6)


def test_a_model_needs_none_of_its_files(elsewhere, tmp_path):
    model = graphops.load(shutil.copytree(MODELS / "tf2_state_and_assets/model", tmp_path / "model"))
    model.signatures["serving_default"](words=["c"])
    data = pickle.dumps(model)
    shutil.rmtree(tmp_path / "model")
    call = "int(it.signatures['serving_default'](words=['b'])['after'])"
    assert elsewhere(data, f"{call}, it.session.reset(), {call}") == "103 None 101"


def test_assets_that_are_yet_to_be_read_travel_but_links_out_do_not(graph, tmp_path):
    (assets := tmp_path / "assets").mkdir()
    (assets / "words.txt").write_text("a\nb\n")
    (tmp_path / "private.txt").write_text("classified\n")
    (assets / "link.txt").symlink_to(tmp_path / "private.txt")
    table, file = ops.HashTableV2(key_dtype="string", value_dtype="int64"), placeholder("string", [], name="file")
    ops.InitializeTableFromTextFileV2(table, file, key_index=-2, value_index=-1, name="read")
    ops.LookupTableFindV2(table, constant(["b"]), np.int64(-1), name="find")
    data = pickle.dumps(Session(graph, assets=assets))
    shutil.rmtree(assets)

    assert b"classified" not in data
    session = sent(pickle.loads(data))
    with pytest.raises(graphops.NotFoundError, match=r"no asset named 'link\.txt'"):
        session.run("read", {"file": "link.txt"})
    session.run("read", {"file": "words.txt"})
    assert session.run("find") == [1]


def test_training_goes_on_alike_in_a_graph_built_in_python(session, rng):
    x, lstm = placeholder("float32", [2, 3, 4]), nn.LSTM(4, 5)
    scale = variable(1.5)
    _, y = graphops.while_loop(lambda i, _: i < 2, lambda i, y: (i + 1, y * scale), (0, lstm(x)[0]))
    loss = F.sum(graphops.cond(y[0, 0, 0] > 9, lambda: y, lambda: y * y))
    step = nn.Adam().minimize(loss)
    batch = rng.standard_normal((2, 3, 4))
    session.run(step, {x: batch})

    twin, *parts = sent((session, x, loss, step))
    for _ in range(2):
        assert twin.run(parts[1:], {parts[0]: batch})[0] == session.run([loss, step], {x: batch})[0]


def test_tensors_arrive_as_parts_of_their_graph_which_can_grow(graph):
    with graphops.name_scope("scope"):
        frozen = variable([1.0, 2.0], name="w", trainable=False)
    twin, weights, op = sent((graph, frozen, frozen.op))
    assert weights is twin["scope/w:0"] is op.value
    assert (type(weights), weights.shape, weights.trainable) == (graphops.Variable, (2,), False)
    assert op.origin == frozen.op.origin
    with twin:
        doubled = weights + variable(1.0, name="scope/w")
    assert Session(twin).run(doubled).tolist() == [2, 3]


def test_a_loaded_graph_keeps_what_was_added_and_sends_each_constant_once(graph, tmp_path):
    weights = variable(np.ones(100_000, np.float32), name="w", trainable=False)
    ops.Identity(weights * constant(np.arange(100_000, dtype=np.float32)), name="y")
    graphops.write_graph(graph, tmp_path / "graph.pb")
    with graphops.read_graph(tmp_path / "graph.pb") as loaded:
        ops.Max(loaded["y"], 0, name="added")
    Session(loaded).run("added")
    assert len(pickle.dumps(loaded)) < 1.1 * (tmp_path / "graph.pb").stat().st_size
    assert Session(sent(loaded)).run("added") == 99_999
    assert encode_graph(sent(loaded)) == encode_graph(loaded)


def test_a_variable_that_a_saved_model_calls_untrainable_stays_so():
    model = graphops.load(MODELS / "meta_graph/model.ckpt-7.meta")
    model.session.variables.handles()["b"].attrs["_trainable"] = False
    handles = sent(model).session.variables.handles()
    assert [name for name, handle in handles.items() if not handle.trainable] == ["b"]


def test_an_unknown_op_still_fails_only_the_runs_that_reach_it(graph, tmp_path):
    (tmp_path / "graph.pbtxt").write_text('node { name: "odd" op: "NoSuchOp" }')
    loaded = graphops.read_graph(tmp_path / "graph.pbtxt")
    graph.import_graph(loaded, prefix="")
    for session, output in (sent((Session(each), each["odd:2"])) for each in (loaded, graph)):
        assert session.run(output, {output: 3}) == 3
        with pytest.raises(graphops.UnimplementedError, match="NoSuchOp"):
            session.run(output)


def test_a_random_first_value_is_drawn_once_for_all_copies(session):
    weights = variable(ops.RandomUniform([8], dtype="float32"), name="w")
    np.testing.assert_array_equal(sent(session).run("w"), session.run(weights))


def test_a_variable_without_its_checkpoint_stays_refused(tmp_path):
    model = graphops.load(shutil.copy(MODELS / "meta_graph/model.ckpt-7.meta", tmp_path))
    with pytest.raises(graphops.FailedPreconditionError, match="no checkpoint"):
        sent(model).session.variables["b"]


def test_options_arrive_and_a_closed_session_does_not(graph):
    session = sent(Session(graph, threads=1, cache_bytes=1600, optimize=False))
    assert (session.threads, session.planning.tapes.limit, session.planning.optimize) == (1, 100, False)
    session.close()
    with pytest.raises(graphops.FailedPreconditionError, match="closed"):
        pickle.dumps(session)


def test_a_python_function_in_a_graph(graph, elsewhere):
    ops.Identity(F.vectorize(math.gcd)(placeholder("int32", [None], name="x"), 12), name="y")
    assert elsewhere(pickle.dumps(Session(graph)), "it.run('y', {'x': [8, 9]})") == "[4 3]"


@pytest.mark.parametrize("through", ["graph", "graphops.read_graph(file)"])
def test_an_op_of_a_script_travels_with_cloudpickle(python, elsewhere, tmp_path, through):
    program = f"""
        import cloudpickle, graphops
        from graphops.extend import Elementwise, Input, TypeVariable, output, port

        class Triple(Elementwise):
            x: Input = port(TypeVariable("T"))
            y = output("T")

            def reference(self, x):
                return 3 * x

        with graphops.Graph() as graph:
            Triple(graphops.placeholder("int32", name="x"), name="y")
        graphops.write_graph(graph, file := {str(tmp_path / "graph.pb")!r})
        print(cloudpickle.dumps(graphops.Session({through})).hex())
    """
    assert elsewhere(bytes.fromhex(python(program)), "it.run(it.graph['y'].y, {'x': [1, 2]})") == "[3 6]"


def test_a_deep_copy_goes_its_own_way(session):
    count = variable(1, name="count")
    twin = copy.deepcopy(session)
    session.run(count.assign_add(1))
    assert (twin.run("count"), len(twin.graph)) == (1, 4)


def test_branches_within_branches_to_the_limit(graph):
    x = placeholder("int32", [], name="x")

    def nested(depth):
        return graphops.cond(x > 0, lambda: nested(depth - 1), lambda: x) if depth else x + 1

    nested(60)
    assert encode_graph(sent(graph)) == encode_graph(graph)


def test_a_chain_of_100_000_nodes(graph):
    y, one = placeholder("int32", [2], name="x"), constant(1)
    for _ in range(100_000):
        y = y + one
    end, length = sent(y), 0
    while isinstance(end.op, ops.AddV2):
        end, length = end.op.x, length + 1
    assert (length, end.name, len(end.graph)) == (100_000, "x:0", 100_002)
