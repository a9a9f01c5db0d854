"""`graphops freeze`, `extract` and `convert`."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest

import graphops
from graphops import ops
from graphops.formats.graph_files import read_model_file

MODELS = Path(__file__).parents[1] / "data/models"


@pytest.fixture(autouse=True)
def export(cli):
    """y = (x * w)[0] + (x * w)[1] + b, whose variables have moved on from their first values."""
    with graphops.Graph() as graph:
        x = graphops.placeholder("float32", [2], name="x")
        scaled = ops.Mul(x, graphops.variable(0.0, name="w"), name="scaled")
        total = ops.AddV2(*ops.Unpack(scaled, num=2, name="parts"), name="total")
        y = ops.AddV2(total, graphops.variable(0.0, name="b"), name="y")
    session = graphops.Session(graph)
    session.variables["w"], session.variables["b"] = 10, 5
    graphops.save(session, "export", {"serving_default": ({"pair": x}, {"answer": y, "a sum": total})})


def values(result):
    return {name: output["values"] for name, output in result["outputs"].items()}


@pytest.mark.parametrize("file", ["frozen.pb", "frozen.pbtxt"])
def test_a_frozen_graph_has_the_trained_values_and_the_outputs_keys(cli_json, file):
    report = cli_json("freeze", "export", "-o", file)
    assert {key: port["tensor"] for key, port in (report["inputs"] | report["outputs"]).items()} == {
        "pair": "x:0",
        "answer": "answer:0",
        "a sum": "total:0",
    }
    assert cli_json("inspect", file)["variables"] == {}
    assert values(cli_json("run", file, "--input", "x=[1, 2]")) == {"answer": 35}


@pytest.mark.parametrize("output", ["part.pb", "part"])
def test_a_part_leaves_out_what_lies_before_and_after_it(cli, cli_json, output):
    assert cli("extract", "export", "--input", "scaled", "--fetch", "total", "-o", output).exit_code == 0
    assert {op.name for op in graphops.read_graph(output)} == {"scaled", "parts", "total"}
    assert values(cli_json("run", output, "--input", "scaled=[1, 2]")) == {"total": 3}


@pytest.mark.parametrize("output", ["part.pb", "part"])
def test_a_nodes_second_output_can_be_an_input(cli_json, output):
    cuts = ["--input", "parts:0", "--input", "parts:1"]
    first, second = cli_json("extract", "export", *cuts, "--fetch", "y", "-o", output)["inputs"].values()
    result = cli_json("run", output, "--input", f"{first['tensor']}=1", "--input", f"{second['tensor']}=2")
    assert values(result) == {"y": 8}


def test_a_model_with_state_is_not_frozen_but_can_be_extracted(cli):
    source = MODELS / "tf2_state_and_assets"
    record = json.loads((source / "calls.json").read_text())
    chosen = [source / "model", "--signature", record["signature"]]
    assert "cannot be frozen" in cli("freeze", *chosen, "-o", "frozen.pb").stderr
    assert not Path("frozen.pb").exists()
    assert cli("extract", *chosen, "-o", "part").exit_code == 0
    signature = graphops.load("part").signatures["serving_default"]
    for call in record["calls"]:
        for name, value in signature(**call["feeds"]).items():
            np.testing.assert_allclose(value, call["results"][name], rtol=1e-5)


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["extract", "export", "--input", "y", "--fetch", "total", "-o", "part"], "do not depend on the input 'y'"),
        (["extract", "export", "--fetch", "total", "-o", "export"], "is the model that is being read"),
        (["extract", "export", "-o", "export/variables"], "is not a SavedModel"),
        (["freeze", "export", "-o", "export/saved_model.pb"], "is the model that is being read"),
        (["freeze", "export", "-o", "absent/frozen.pb"], "absent/frozen.pb"),
        (["convert", "export", "export/saved_model.pb"], "is the model that is being read"),
    ],
)
def test_a_mistake_gets_a_message_and_harms_nothing(cli, cli_json, words, message):
    result = cli(*words)
    assert result.exit_code == 1
    assert message in result.stderr
    assert values(cli_json("run", "export", "--input", "pair=[1, 2]"))["answer"] == 35


@pytest.mark.parametrize(
    "name", ["tf1_nested_loops/graph.pb", "meta_graph/model.ckpt-7.meta", "tf2_functions/model/saved_model.pb"]
)
def test_converting_to_text_and_back_loses_nothing(cli, name):
    assert (
        cli("convert", MODELS / name, "text.pbtxt").exit_code == cli("convert", "text.pbtxt", "back.pb").exit_code == 0
    )
    assert "node {" in Path("text.pbtxt").read_text()
    assert b"node {" not in Path("back.pb").read_bytes()
    assert read_model_file(Path("back.pb")) == read_model_file(MODELS / name)


def test_a_saved_model_runs_from_its_text(cli, cli_json):
    shutil.copytree("export/variables", "text/variables")
    file = Path("text/saved_model.pbtxt")
    assert cli_json("convert", "export", file) == {"file": str(file), "bytes": file.stat().st_size}
    assert values(cli_json("run", "text", "--input", "pair=[1, 2]"))["answer"] == 35
