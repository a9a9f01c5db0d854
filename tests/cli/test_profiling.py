import json
from pathlib import Path

import numpy as np
import pytest

import graphops
from graphops import ops
from graphops.cli.random_inputs import likely_shape, random_feeds
from ops_registry.core import dtypes


@pytest.fixture(autouse=True)
def model(cli):
    with graphops.Graph() as graph:
        x = graphops.placeholder("float32", [None, None, 3], name="x")
        graphops.placeholder(dtypes.variant, name="unused")
        product = ops.BatchMatMulV2(x, np.ones((3, 2), np.float32), name="product")
        ops.Reshape(product, [-1, 4], name="y")
    graphops.write_graph(graph, "model.pb")


@pytest.mark.parametrize(
    ("options", "rows"),
    [([], 32), (["--size", "6"], 6), (["--shape", "x=5,2,3", "--threads", "1"], 10), (["--input", "x=x.npy"], 8)],
)
def test_inputs_are_given_or_made_up(cli, options, rows):
    np.save("x.npy", np.ones((2, 4, 3)))
    result = cli("profile", "model.pb", "--json", *options)
    assert json.loads(result.stdout)["by_type"]["BatchMatMulV2"]["flops"] == 2 * rows * 3 * 2
    assert ("Random input x" in result.stderr) == ("--input" not in options)


def test_profile_prints_tables_and_writes_a_trace(cli):
    output = cli("profile", "model.pb", "--trace", "trace.json").stdout
    assert all(text in output for text in ("GFLOP/s", "product", "By op type", "A run takes"))
    assert [event["name"] for event in json.loads(Path("trace.json").read_text())["traceEvents"]] == ["product"]


def test_explain_gives_its_segments_as_json(cli_json):
    [segment] = cli_json("explain", "model.pb")["segments"]
    assert [(node["name"], node["runs"]) for node in segment["nodes"]] == [("product", "kernel"), ("y", "view")]


def test_explain_prints_the_step_list_when_asked(cli, cli_json):
    steps = cli("explain", "model.pb", "--steps", "--shape", "x=5,2,3").stdout
    assert "float32[$0=5, $1=2, $2=3]" in steps
    assert steps == cli_json("explain", "model.pb", "--shape", "x=5,2,3")["steps"] + "\n"


def test_explain_nests_the_functions_of_a_loop(cli_json, graph):
    graphops.while_loop(lambda x: x < 3, lambda x: [x + 1], [graphops.placeholder("float32", [])])
    graphops.write_graph(graph, "loop.pb")
    nodes = [node for segment in cli_json("explain", "loop.pb")["segments"] for node in segment["nodes"]]
    [functions] = [node["functions"] for node in nodes if node["functions"]]
    assert "AddV2" in [node["type"] for segment in functions["body"]["segments"] for node in segment["nodes"]]


@pytest.mark.parametrize("command", ["profile", "explain", "explain --steps"])
def test_names_stay_text(cli, command):
    Path("odd.pbtxt").write_text(r"""
        node { name: "[b]" op: "Placeholder" attr { key: "dtype" value { type: DT_FLOAT } } }
        node { name: "[/red]\033[2J" op: "AddV2" input: ["[b]", "[b]"] attr { key: "T" value { type: DT_FLOAT } } }
    """)
    output = cli(*command.split(), "odd.pbtxt").output
    assert r"[/red]\x1b[2J" in output
    assert "\033" not in output


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--size", "3"], "The random inputs may not suit the model"),
        (["--shape", "x=1,2"], "cannot feed"),
        (["--shape", "x=1,-2,3"], "not a list of sizes"),
        (["--shape", "x"], "NAME=N,N"),
        (["--shape", "z=1"], "'z'"),
        (["--shape", f"x={10**30},1,3"], "no memory"),
        (["--fetch", "unused"], "no value can be made up"),
        (["--threads", "0"], "--threads"),
        (["--trace", "absent/trace.json"], "absent/trace.json"),
    ],
)
def test_a_mistake_gets_a_message(cli, options, message):
    result = cli("profile", "model.pb", *options)
    assert result.exit_code != 0
    assert message in result.stderr


@pytest.mark.parametrize("dtype", ["bool", "uint8", "bfloat16", "complex64", "string"])
@pytest.mark.parametrize("shape", [None, [None, 2, None]])
def test_random_values_can_be_fed_and_are_the_same_each_time(session, dtype, shape):
    x = graphops.placeholder(dtype, shape)
    first, second = (session.run(x, random_feeds({x: likely_shape(x, 5)})) for _ in range(2))
    assert first.shape == ((1, 2, 5) if shape else ())
    assert first.tolist() == second.tolist()
