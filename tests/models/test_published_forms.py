"""Each format and form of loop, on the files of `tests/data/make_models.py`: loaded, saved again and frozen."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest

import graphops

MODELS = Path(__file__).parents[1] / "data/models"
NAMES = sorted(folder.name for folder in MODELS.iterdir())
STATEFUL = ["tf1_updates_in_loop_and_cond", "tf1_update_in_nested_conds", "tf2_state_and_assets"]
STATELESS = [name for name in NAMES if name not in STATEFUL]


def opened(name):
    """Return a model, and its calls with feeds and results by tensor name."""
    record = json.loads((MODELS / name / "calls.json").read_text())
    model = graphops.load(MODELS / name / record["model"])
    calls = [(call["feeds"], call["results"]) for call in record["calls"]]
    if "signature" in record:
        signature = model.signatures[record["signature"]]
        sides = (signature.inputs, signature.outputs)
        calls = [
            [{ports[key].name: value for key, value in side.items()} for ports, side in zip(sides, call, strict=True)]
            for call in calls
        ]
    return model, calls


def check(run, calls):
    for feeds, results in calls:
        for actual, expected in zip(run(list(results), feeds), results.values(), strict=True):
            assert np.shape(actual) == np.shape(expected)
            np.testing.assert_allclose(actual, expected, rtol=1e-5, atol=1e-6)


def saved(name, folder):
    model, calls = opened(name)
    sides = [{tensor.replace(":", "_"): tensor for tensor in side} for side in calls[0]]
    graphops.save(model.session, folder, {"serving_default": sides})
    return calls


def frozen(name, file):
    model, calls = opened(name)
    graph = graphops.freeze(model.session, list(calls[0][1]))
    graphops.write_graph(graph, file)
    return graph, calls


@pytest.mark.parametrize("name", NAMES)
def test_it_gives_tensorflows_answers(name):
    model, calls = opened(name)
    check(model.session.run, calls)


@pytest.mark.parametrize("name", NAMES)
def test_it_gives_them_after_saving(name, tmp_path):
    calls = saved(name, tmp_path / "saved")
    check(graphops.load(tmp_path / "saved").session.run, calls)


@pytest.mark.parametrize("name", STATELESS)
def test_it_gives_them_after_freezing(name, tmp_path):
    _, calls = frozen(name, tmp_path / "frozen.pb")
    model = graphops.load(tmp_path / "frozen.pb")
    assert not model.session.variables
    check(model.session.run, calls)


@pytest.mark.parametrize("name", STATELESS)
def test_it_gives_them_twice_over_inside_another_graph(name, graph, tmp_path):
    inner, calls = frozen(name, tmp_path / "frozen.pb")
    for prefix in ("a", "b"):
        graph.import_graph(inner, prefix=prefix)
    graphops.write_graph(graph, tmp_path / "both.pb")
    both = [
        [{f"{prefix}/{key}": value for key, value in side.items() for prefix in "ab"} for side in call]
        for call in calls
    ]
    check(graphops.load(tmp_path / "both.pb").session.run, both)


@pytest.mark.parametrize("name", STATEFUL)
def test_a_stateful_one_clones_and_resets_and_does_not_freeze(name):
    model, calls = opened(name)
    check(model.session.run, calls[:1])
    clone = model.clone()
    check(model.session.run, calls[1:])
    check(clone.session.run, calls[1:])
    clone.session.reset()
    check(clone.session.run, calls)
    with pytest.raises(graphops.FailedPreconditionError, match="cannot be frozen"):
        graphops.freeze(model.session, list(calls[0][1]))


@pytest.mark.oracle
@pytest.mark.parametrize("name", NAMES)
def test_tensorflow_loads_what_we_save(tf, name, tmp_path):
    calls = saved(name, tmp_path / "saved")
    with tf.compat.v1.Session(graph=tf.Graph()) as session:
        tf.compat.v1.saved_model.load(session, ["serve"], str(tmp_path / "saved"))
        check(session.run, calls)


@pytest.mark.oracle
@pytest.mark.parametrize("name", STATELESS)
def test_tensorflow_runs_what_we_freeze(tf, name, tmp_path):
    graph, calls = frozen(name, tmp_path / "frozen.pb")
    with tf.compat.v1.Session(graph=tf.Graph()) as session:
        tf.import_graph_def(tf.compat.v1.GraphDef.FromString((tmp_path / "frozen.pb").read_bytes()), name="")
        session.run(["init_all_tables"] * ("init_all_tables" in graph))
        check(session.run, calls)


@pytest.mark.parametrize("path", ["", "model.ckpt-7", "model.ckpt-7.meta"])
def test_a_meta_graph_is_found_by_its_folder_or_prefix(path):
    check(graphops.load(MODELS / "meta_graph" / path).session.run, opened("meta_graph")[1])


def test_a_model_never_falls_back_on_its_untrained_values(tmp_path):
    shutil.copy(MODELS / "meta_graph/model.ckpt-7.meta", tmp_path)
    calls = opened("meta_graph")[1]
    with pytest.raises(graphops.FailedPreconditionError, match="no checkpoint"):
        check(graphops.load(tmp_path).session.run, calls)
    check(graphops.load(tmp_path, checkpoint=MODELS / "meta_graph").session.run, calls)


def test_tags_and_signatures_are_chosen_by_name():
    folder = MODELS / "tf1_saved_model_in_text/model"
    assert set(graphops.load(folder / "saved_model.pbtxt").signatures["serving_default"].inputs) == {"x", "words"}
    with pytest.raises(graphops.NotFoundError, match=r"it has \['train'\] and \['serve'\]"):
        graphops.load(folder, tags=["gpu"])
    with pytest.raises(graphops.NotFoundError, match="did you mean 'serving_default'"):
        graphops.load(folder, tags="serve").signatures["serving"]


def test_replacing_the_files_does_not_affect_a_loaded_model(tmp_path):
    model = graphops.load(shutil.copytree(MODELS / "tf2_state_and_assets/model", tmp_path / "model"))
    for file in filter(Path.is_file, tmp_path.rglob("*")):
        file.write_bytes(bytes(file.stat().st_size))
    model.session.reset()
    check(model.session.run, opened("tf2_state_and_assets")[1])


def test_the_default_signature_leaves_out_the_saver():
    signature = graphops.load(MODELS / "meta_graph").signatures["serving_default"]
    assert (list(signature.inputs), list(signature.outputs)) == (["x"], ["y"])


def test_a_model_cannot_run_its_saver(tmp_path):
    with pytest.raises(graphops.UnimplementedError, match="SaveV2"):
        opened("meta_graph")[0].session.run("save/control_dependency", {"save/Const:0": str(tmp_path / "written")})
    assert not list(tmp_path.iterdir())
