"""`graphops inspect` and `graphops check`."""

import shutil
from pathlib import Path

import numpy as np
import pytest

import graphops
from graphops import ops

DATA = Path(__file__).parents[1] / "data"
MODELS = DATA / "models"


def write_with_replaced_ops(graph, **replacements):
    """Write `model.pbtxt`, with some op types replaced, mostly by ones that graphops lacks."""
    graphops.write_graph(graph, path := Path("model.pbtxt"))
    for known, unknown in replacements.items():
        path.write_text(path.read_text().replace(f'op: "{known}"', f'op: "{unknown}"'))
    return path


def test_inspect_gives_a_signature_its_tensors_and_shapes(cli_json, session):
    x = graphops.placeholder("float32", [None, 2], name="x")
    y = ops.MatMul(x, graphops.variable(np.ones((2, 3), np.float32), name="w"), name="y")
    graphops.save(session, "export", {"score": ({"rows": x}, {"scores": y})})
    shutil.rmtree("export/variables")  # No value is needed.
    facts = cli_json("inspect", "export")
    assert facts["signatures"] == {
        "score": {
            "inputs": {"rows": {"tensor": "x:0", "dtype": "float32", "shape": [None, 2]}},
            "outputs": {"scores": {"tensor": "y:0", "dtype": "float32", "shape": [None, 3]}},
        }
    }
    assert (facts["kind"], facts["tags"], facts["likely"], facts["ops"]["MatMul"]) == ("SavedModel", ["serve"], None, 1)
    assert (facts["variables"], facts["variable_bytes"]) == ({"w": {"dtype": "float32", "shape": [2, 3]}}, 24)


def test_inspect_knows_the_shapes_that_a_call_gives(cli_json):
    signatures = cli_json("inspect", MODELS / "tf2_functions/model")["signatures"].values()
    assert all(port["shape"] is not None for sides in signatures for port in sides["outputs"].values())


def test_the_likely_output_of_a_training_graph_is_its_loss(cli, cli_json, graph):
    x = graphops.placeholder("float32", [2], name="x")
    ops.Neg(x, name="spare")
    loss = ops.Mul(x, w := graphops.variable([1.0, 2.0], name="w"), name="loss")
    ops.Softsign(ops.Mul(loss, w, name="gradients/used"), name="step")
    ops.Neg(loss, name="gradients/unused")
    path = write_with_replaced_ops(graph, Softsign="ApplyVendor")
    assert list(cli_json("inspect", path)["likely"]["outputs"]) == ["loss"]
    assert cli("check", path).exit_code == 0


def test_the_likely_output_of_a_conditional_is_its_value_alone(cli_json):
    Path("model.pbtxt").write_text("""
        node { name: "x" op: "Placeholder" attr { key: "dtype" value { type: DT_BOOL } } }
        node { name: "switch" op: "Switch" input: ["x", "x"] attr { key: "T" value { type: DT_BOOL } } }
        node { name: "y" op: "Merge" input: ["switch:0", "switch:1"]
               attr { key: "T" value { type: DT_BOOL } } attr { key: "N" value { i: 2 } } }
    """)
    assert list(cli_json("inspect", "model.pbtxt")["likely"]["outputs"]) == ["y"]


@pytest.mark.parametrize(
    "name",
    ["plain", "plain/model", "plain/model.index", "objects/checkpoint", "sliced", "v1/model.ckpt", "v1_sliced"],
)
def test_inspect_lists_a_bare_checkpoint(cli, cli_json, name):
    facts = cli_json("inspect", path := DATA / "checkpoints" / name)
    with graphops.read_checkpoint(path) as checkpoint:
        assert {key: tuple(item["shape"]) for key, item in facts["variables"].items()} == {
            key: spec.shape for key, spec in checkpoint.specs.items()
        }
    assert "a checkpoint" in cli("inspect", path).stdout


@pytest.mark.parametrize(
    ("source", "damaged"), [("checkpoints/plain", "model.index"), ("models/tf2_functions/model", "saved_model.pb")]
)
def test_inspect_does_not_pass_over_a_damaged_file(cli, source, damaged):
    file = Path(shutil.copytree(DATA / source, "copy"), damaged)
    file.write_bytes(file.read_bytes()[:100])
    result = cli("inspect", "copy")
    assert result.exit_code == 1
    assert str(file.with_suffix("")) in result.stderr


def test_a_folder_with_only_a_text_graph_points_to_it(cli, graph):
    write_with_replaced_ops(graph)
    assert "name one of model.pbtxt" in cli("inspect", ".").stderr


def test_a_long_table_is_cut_unless_all_is_asked_for(cli, graph):
    for number in range(50):
        graphops.variable(0.0, name=f"v{number}")
    graphops.write_graph(graph, "model.pb")
    assert "and 10 more" in cli("inspect", "model.pb").stdout
    assert "more, which" not in cli("inspect", "model.pb", "--all").stdout


def test_check_lists_every_missing_op_that_is_reached(cli, cli_json, graph):
    x = graphops.placeholder("float32", [], name="x")
    middle = ops.Softsign(ops.Softsign(x, name="a"), name="b")
    ops.Identity(graphops.while_loop(lambda y: y < 1, lambda y: [ops.Softplus(y).activations], [middle])[0], name="y")
    ops.Neg(middle, name="after")
    ops.Selu(x, name="unreached")
    path = write_with_replaced_ops(graph, Softsign="Vendor", Softplus="[b]Looped", Selu="Unreached")

    (found,) = cli_json("check", path, "--fetch", "y", status=3)["requests"].values()
    assert found == {"missing": {"Vendor": ["a", "b"], "[b]Looped": ["Softplus"]}, "problems": [], "certain": True}
    assert all(text in cli("check", path).stdout for text in ("will not run", "[b]Looped", "Unreached"))
    assert cli_json("check", path, "--fetch", "after", "--input", "b")["runs"]


def test_check_tells_a_branch_that_may_be_taken_from_one_that_cannot(cli, graph):
    x = graphops.placeholder("float32", [], name="x")
    for name, flag in [("maybe", x > 0), ("never", graphops.constant(False))]:
        ops.Identity(graphops.cond(flag, lambda: ops.Softsign(x).activations, lambda: x), name=name)
    path = write_with_replaced_ops(graph, Softsign="Vendor", EnsureShape="Identity")
    maybe, never = (cli("check", path, "--fetch", name) for name in ("maybe", "never"))
    assert (maybe.exit_code, never.exit_code) == (3, 0)
    assert "unless it takes a branch" in maybe.stdout


def test_check_finds_what_an_initializer_lacks(cli_json, graph):
    ops.Neg(graphops.variable(ops.Softsign([1.0]).activations, name="w"), name="y")
    found = cli_json("check", write_with_replaced_ops(graph, Softsign="Vendor"), "--fetch", "y", status=3)
    assert list(found["requests"]["y"]["missing"]) == ["Vendor"]


def test_check_finds_an_invalid_node(cli, graph):
    ops.Mul(graphops.placeholder("float32", [2]), graphops.placeholder("float32", [3, 1]), name="y")
    result = cli("check", write_with_replaced_ops(graph, Mul="MatMul"))
    assert result.exit_code == 3
    assert result.stdout.count("MatMul node 'y'") == 1


def test_check_finds_that_the_weights_are_missing(cli):
    shutil.copytree(MODELS / "tf2_functions/model", "copy", ignore=shutil.ignore_patterns("variables"))
    result = cli("check", "copy")
    assert result.exit_code == 3
    assert "no checkpoint" in result.stdout
    assert cli("check", "copy", "--checkpoint", MODELS / "tf2_functions/model").exit_code == 0


def test_help_inspect_check_and_draw_load_no_kernel(python, session, tmp_path):
    keys = graphops.constant(list(map(str, range(100))))
    table = ops.HashTableV2(key_dtype="string", value_dtype="int64")
    ops.LookupTableImportV2(table, keys, ops.Cast(ops.Range(0, ops.Size(keys), 1), DstT="int64"), name="fill")
    ops.LookupTableFindV2(table, graphops.placeholder("string"), np.int64(-1))
    meta = graphops.formats.messages.message_class("MetaGraphDef")()
    graphops.formats.encoding.encode_graph(session.graph, meta.graph_def)
    meta.collection_def["legacy_init_op"].node_list.value.append("fill")
    (tmp_path / "table.meta").write_bytes(meta.SerializeToString())

    paths = [tmp_path / "table.meta", MODELS / "meta_graph", MODELS / "tf1_nested_loops", *MODELS.glob("*/model")]
    program = f"""
        import sys
        from click.testing import CliRunner
        from graphops.cli import main
        from graphops.cpu.compiler.loader import kernel_counts
        commands = [[name, path] for name in ("inspect", "check", "draw") for path in {list(map(str, paths))}]
        commands += [["--help"], *([name, "--help"] for name in main.commands)]
        failed = [result.output for words in commands if (result := CliRunner().invoke(main, words)).exit_code]
        print(failed, kernel_counts(), "numba" in sys.modules)
    """
    assert python(program, GRAPHOPS_CACHE_DIR=tmp_path / "cache") == "[] (0, 0) False"
