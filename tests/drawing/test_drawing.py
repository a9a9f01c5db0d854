import html
import re
import shutil
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest

import graphops
from graphops import ops

MODELS = Path(__file__).parents[1] / "data/models"
needs_graphviz = pytest.mark.skipif(not shutil.which("dot"), reason="Graphviz is not installed")


def labels(drawing):
    """Return the lines of each box, by its id."""
    statements = re.findall(r"^ *(\w+) \[label=<(.*)>, fillcolor", drawing.source, re.MULTILINE)
    return {key: list(map(html.unescape, re.findall(r">([^<]+)<", label))) for key, label in statements}


def arrows(drawing):
    titles = {key: lines[0] for key, lines in labels(drawing).items()}
    return {f"{titles[tail]} > {titles[head]}" for tail, head in re.findall(r"(\w+) -> (\w+)", drawing.source)}


@pytest.fixture
def layers(graph):
    y = graphops.placeholder("float32", [None, 3], name="x")
    with graphops.name_scope("model"):
        for name in ("first", "second", "third"):
            with graphops.name_scope(name):
                y = ops.Relu(ops.MatMul(y, graphops.variable(np.ones((3, 3), np.float32))), name="out")
    return graph


def test_a_scope_is_a_box_with_its_ops_and_weights(layers):
    drawing = graphops.draw(layers)
    assert arrows(drawing) == {"x > first", "first > second", "second > third", "third > model/third/out"}
    assert ["second", "MatMul, Relu", "2 nodes, 9 weights"] in labels(drawing).values()
    assert '[label=" [?, 3]"]' in drawing.source


def test_scopes_can_be_closed_and_opened_and_a_part_cut_out(layers):
    assert arrows(graphops.draw(layers, depth=1)) == {"x > model", "model > model/third/out"}
    assert {"first > MatMul", "MatMul > out", "out > third"} < arrows(graphops.draw(layers, expand="model/second"))
    part = graphops.draw(layers, {"y": "model/second/out"}, ["model/first/out"], depth=2)
    assert arrows(part) == {"model/first/out:0 > second", "second > y"}
    with pytest.raises(graphops.NotFoundError, match="did you mean 'model/second'"):
        graphops.draw(layers, expand=["model/secnod"])


def test_a_call_is_drawn_as_the_nodes_of_its_function():
    drawing = graphops.draw(graphops.load(MODELS / "tf2_functions/model"), depth=9)
    assert drawing.boxes > 1
    assert "PartitionedCall" not in drawing.source


@needs_graphviz
@pytest.mark.parametrize("name", ["tf1_nested_loops", "tf2_frozen_to_frames", "tf2_state_and_assets", "meta_graph"])
def test_graphviz_takes_every_form_of_model(name):
    assert graphops.draw(graphops.load(MODELS / name), depth=9).render("png").startswith(b"\x89PNG")


def test_a_function_that_calls_itself_stays_one_box(tmp_path):
    (tmp_path / "model.pbtxt").write_text("""
        node { name: "x" op: "Placeholder" attr { key: "dtype" value { type: DT_FLOAT } } }
        node { name: "call" op: "f" input: "x" }
        library { function {
          signature { name: "f" input_arg { name: "a" type: DT_FLOAT } output_arg { name: "b" type: DT_FLOAT } }
          node_def { name: "again" op: "f" input: "a" } ret { key: "b" value: "again:b:0" } } }
    """)
    assert graphops.draw(graphops.read_graph(tmp_path / "model.pbtxt")).boxes == 1


ODD_NAMES = ["<script>alert(1)<", '"]; x -> y [image="x', r"\N\G\\", "&lt;&", "]]>", " ", "größe", "{a|b}"]


def odd_graph(path):
    """A chain of unknown ops, whose names, scopes and types are all odd."""
    quoted = [name.replace("\\", "\\\\").replace('"', '\\"') for name in ODD_NAMES]
    nodes = [
        f'node {{ name: "{name}/{name}" op: "{name}" {f"input: {chr(34)}{before}/{before}{chr(34)}" * bool(before)} }}'
        for before, name in zip(["", *quoted], quoted, strict=False)
    ]
    path.write_text("\n".join([*nodes, r'node { name: "\033[2J\n" op: "Vendor" input: "{a|b}/{a|b}" }']), "utf-8")
    return graphops.read_graph(path)


def test_names_stay_text_in_dot(tmp_path):
    drawing = graphops.draw(odd_graph(tmp_path / "odd.pbtxt"), depth=2)
    assert set(re.findall(r"</?(\w+)", drawing.source)) == {"table", "tr", "td", "b", "font"}
    assert len(re.findall(" -> ", drawing.source)) == len(ODD_NAMES) + 1
    assert all(line.isprintable() for line in drawing.source.split("\n"))
    assert drawing.source.count("not implemented") == len(ODD_NAMES) + 1


@needs_graphviz
def test_names_stay_text_in_a_notebook(tmp_path):
    svg = ElementTree.fromstring(graphops.draw(odd_graph(tmp_path / "odd.pbtxt"), depth=2)._repr_svg_())
    tags = {element.tag.split("}")[1] for element in svg.iter()}
    assert tags <= {"svg", "g", "title", "text", "path", "polygon", "ellipse"}
    texts = [element.text for element in svg.iter() if element.tag.endswith("text")]
    for name in filter(str.strip, ODD_NAMES):
        assert texts.count(name) == 2  # its scope and its node


def test_a_picture_needs_graphviz_but_its_source_does_not(layers, tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))
    drawing = graphops.draw(layers)
    drawing.save(tmp_path / "model.dot")
    with pytest.raises(graphops.FailedPreconditionError, match="install Graphviz"):
        drawing.save(tmp_path / "model.svg")
    assert {file.name: file.read_text() for file in tmp_path.iterdir()} == {"model.dot": drawing.source}


def test_too_many_boxes_are_refused_at_once(graph):
    y = graphops.placeholder("float32")
    for _ in range(2001):
        y = ops.Neg(y)
    with pytest.raises(graphops.ResourceExhaustedError, match="2,001 boxes"):
        graphops.draw(graph).render()
