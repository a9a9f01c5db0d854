import os

import numpy as np
import pytest
from google.protobuf import text_format

import graphops
from graphops import DataLossError, InvalidArgumentError, UnimplementedError, ops, placeholder, read_graph, write_graph
from graphops.formats.messages import GraphDef
from ops_registry.core import dtypes

X = 'node { name: "x" op: "Placeholder" attr { key: "dtype" value { type: DT_FLOAT } } }\n'
FOREIGN = """
node { name: "late" op: "Neg" input: "vendor:2" input: "^x" device: "/device:GPU:1"
       attr { key: "T" value { type: DT_FLOAT } } attr { key: "newer" value { list { f: 0.1 } } } }
node { name: "vendor" op: "VendorOp" input: "x" attr { key: "f" value { func { name: "helper" } } }
       experimental_type { type_id: TFT_PRODUCT } }
node { name: "broken" op: "MatMul" input: "x" }
node { name: "other" op: "OtherOp" input: "late" }
node { name: "merge" op: "Merge" input: "x" input: "next" }
node { name: "next" op: "NextIteration" input: "merge" }
library { function { signature { name: "helper" } } }
versions { producer: 27 bad_consumers: 5 }
"""


@pytest.fixture
def from_text(tmp_path):
    def load(text):
        (tmp_path / "given.pbtxt").write_text(text, encoding="utf-8")
        return graphops.load(tmp_path / "given.pbtxt")

    return load


def const(dtype, shape, elements):
    dims = " ".join(f"dim {{ size: {size} }}" for size in shape)
    tensor = f"tensor {{ dtype: {dtype} tensor_shape {{ {dims} }} {elements} }}"
    attrs = f'attr {{ key: "dtype" value {{ type: {dtype} }} }} attr {{ key: "value" value {{ {tensor} }} }}'
    return f'node {{ name: "c" op: "Const" {attrs} }}'


@pytest.mark.parametrize("name", ["model.pb", "modèle 1.pbtxt"])
def test_a_built_graph_runs_the_same_after_saving(graph, session, rng, tmp_path, name):
    x = placeholder("float32", [None, 3], name="x")
    w = graphops.variable(rng.standard_normal((3, 4), np.float32), name="w", trainable=False)
    with graphops.control_dependencies([w.assign_add(np.ones((3, 4)))]):
        y = ops.Squeeze(ops.Split(1, x @ w, num_split=4).output[2], axis=[1], name="y")
    write_graph(graph, tmp_path / name)
    model, given = graphops.load(tmp_path / name), rng.standard_normal((2, 3))
    np.testing.assert_array_equal(model.signatures["serving_default"](x=given)["y"], session.run(y, {x: given}))
    assert model.graph["w:0"].trainable is False
    assert [(op.name, op.type) for op in model.graph] == [(op.name, op.type) for op in graph]


@pytest.mark.parametrize("dtype", sorted(dtypes.VALUES))
@pytest.mark.parametrize("name", ["model.pb", "model.pbtxt"])
def test_constants_of_every_dtype_survive(graph, tmp_path, dtype, name):
    values = [[b"\xff\0", b""]] if dtype == "string" else [[1, 0]]
    graphops.constant(values, dtype, name="c")
    write_graph(graph, tmp_path / name)
    result = graphops.load(tmp_path / name).session.run("c")
    assert (result.dtype, result.tolist()) == (dtypes.as_dtype(dtype), values)


@pytest.mark.parametrize(
    ("dtype", "elements", "expected"),
    [
        ("DT_FLOAT", "", [0, 0, 0]),
        ("DT_FLOAT", "float_val: 2", [2, 2, 2]),
        ("DT_INT8", "int_val: [1, -2]", [1, -2, -2]),
        ("DT_INT64", "int64_val: [1, 2, 3, 4]", [1, 2, 3]),
        ("DT_HALF", "half_val: 15360", [1, 1, 1]),
        ("DT_BFLOAT16", "half_val: 49024", [-1, -1, -1]),
        ("DT_COMPLEX64", "scomplex_val: [1, 2]", [1 + 2j] * 3),
        ("DT_UINT8", r'int_val: 9 tensor_content: "\001\002\003"', [1, 2, 3]),
        ("DT_STRING", "", [b""] * 3),
        ("DT_STRING", r'tensor_content: "\002\000\001ab\000"', [b"ab", b"", b"\0"]),
    ],
)
def test_each_way_of_storing_elements(from_text, dtype, elements, expected):
    assert from_text(const(dtype, [3], elements)).session.run("c").tolist() == expected


@pytest.mark.parametrize("size", [3, 300])
@pytest.mark.parametrize("dtype", ["DT_FLOAT", "DT_STRING"])
def test_a_damaged_constant_fails_only_the_run_that_reaches_it(from_text, dtype, size):
    model = from_text(X + const(dtype, [size], 'tensor_content: "ab"'))
    assert model.session.run("x", {"x": 1}) == 1
    with pytest.raises(DataLossError, match="Const node 'c'"):
        model.session.run("c")


def test_a_huge_constant_costs_nothing_until_it_is_refused(from_text):
    model = from_text(const("DT_FLOAT", [2**45], "float_val: 1"))
    with pytest.raises(graphops.ResourceExhaustedError, match="Const node 'c'"):
        model.session.run("c")


@pytest.mark.parametrize("name", ["copy.pb", "copy.pbtxt"])
def test_reading_and_writing_back_loses_nothing(from_text, tmp_path, name):
    write_graph(from_text(FOREIGN + X).graph, tmp_path / name)
    write_graph(read_graph(tmp_path / name), tmp_path / "again.pb")
    assert GraphDef.FromString((tmp_path / "again.pb").read_bytes()) == text_format.Parse(FOREIGN + X, GraphDef())


def test_fields_from_a_newer_tensorflow_are_kept_or_the_write_is_refused(tmp_path):
    unknown_field = b"\xf8\x06\x01"
    (tmp_path / "new.pb").write_bytes(text_format.Parse(X, GraphDef()).SerializeToString() + unknown_field)
    graph = read_graph(tmp_path / "new.pb")
    with pytest.raises(DataLossError, match="only a binary file"):
        write_graph(graph, tmp_path / "copy.pbtxt")
    write_graph(graph, tmp_path / "copy.pb")
    assert (tmp_path / "copy.pb").read_bytes().endswith(unknown_field)


def test_a_loaded_graph_can_grow_and_be_saved(from_text, tmp_path):
    graph = from_text(FOREIGN + X).graph
    ops.Mul(graph["x:0"], 3, name="triple")
    write_graph(graph, tmp_path / "grown.pb")
    assert graphops.load(tmp_path / "grown.pb").session.run("triple", {"x": 2}) == 6


def test_only_what_a_run_reaches_must_be_known_and_valid(from_text):
    session = from_text(FOREIGN + X).session
    assert session.run("late", {"vendor:2": [1.5], "x": 0}) == [-1.5]
    with pytest.raises(UnimplementedError, match=r"OtherOp \(node 'other'\), VendorOp \(node 'vendor'\)"):
        session.run("other", {"x": 0})
    with pytest.raises(UnimplementedError, match="VendorOp"):
        session.run("vendor:5", {"x": 0})
    assert session.run("late", {"vendor:2": 1, "vendor:7": [2, 3], "x": 0}) == -1
    with pytest.raises(InvalidArgumentError, match="MatMul node 'broken'"):
        session.run("broken", {"x": 0})


@pytest.mark.parametrize(("versions", "shape"), [("", None), ("versions { producer: 22 }", ())])
def test_an_empty_placeholder_shape_was_unknown_in_old_files(from_text, versions, shape):
    placeholder_text = X.replace("} } }", '} } attr { key: "shape" value { shape {} } } }')
    assert from_text(placeholder_text + versions).graph["x:0"].shape == shape


def test_text_is_read_as_people_save_it(tmp_path):
    (tmp_path / "graph.pb").write_bytes(
        ("\ufeff# saved on Windows\n" + X.replace('"x"', '"é"')).replace("\n", "\r\n").encode()
    )
    assert [op.name for op in read_graph(tmp_path / "graph.pb")] == ["é"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("# nothing", "holds no nodes"),
        ("hello", "in binary or in text"),
        (X + X, "2 nodes named 'x'"),
        ('node { name: "y" op: "Neg" input: "x" }', "input 'x', which does not exist"),
        (X + 'node { name: "y" op: "Neg" input: "x:1" }', "input 'x:1', which does not exist"),
        ('node { name: "y" op: "Neg" input: "y" }', "cycle"),
    ],
)
def test_a_file_that_is_no_graph_is_refused(from_text, text, message):
    with pytest.raises(DataLossError, match=message):
        from_text(text)


def test_a_truncated_or_missing_file_is_refused(graph, rng, tmp_path):
    graphops.constant(rng.standard_normal(100))
    write_graph(graph, path := tmp_path / "model.pb")
    path.write_bytes(path.read_bytes()[:400])
    with pytest.raises(DataLossError, match="cut short"):
        read_graph(path)
    with pytest.raises(graphops.NotFoundError, match="no file"):
        read_graph(tmp_path / "absent.pb")


def test_a_failed_write_leaves_the_old_file(graph, tmp_path, monkeypatch):
    def full_disk(descriptor):
        raise OSError("no space left")

    (path := tmp_path / "model.pb").write_bytes(b"old")
    monkeypatch.setattr(os, "fsync", full_disk)
    with pytest.raises(OSError, match="no space left"):
        write_graph(graph, path)
    assert [file.read_bytes() for file in tmp_path.iterdir()] == [b"old"]


def test_a_write_keeps_a_link_and_the_permissions(graph, tmp_path):
    (tmp_path / "real.pb").touch(0o600)
    (tmp_path / "link.pb").symlink_to("real.pb")
    write_graph(graph, tmp_path / "link.pb")
    assert (tmp_path / "link.pb").is_symlink()
    assert (tmp_path / "real.pb").stat().st_mode & 0o777 == 0o600
    assert len(read_graph(tmp_path / "real.pb")) == 0
