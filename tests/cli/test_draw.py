import shutil
from pathlib import Path

import pytest

import graphops

MODEL = Path(__file__).parents[1] / "data/models/tf2_functions/model"


def test_dot_is_printed_or_saved_without_graphviz(cli, monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path))
    assert cli("draw", MODEL).stdout == graphops.draw(graphops.load(MODEL)).source
    assert cli("draw", MODEL, "--depth", 1, "-o", "model.dot").exit_code == 0
    assert Path("model.dot").read_text() == graphops.draw(graphops.load(MODEL), depth=1).source
    assert "install Graphviz" in cli("draw", MODEL, "-o", "model.svg").stderr
    assert "not 'docx'" in cli("draw", MODEL, "-o", "model.docx").stderr


def test_a_part_is_named_by_its_inputs_and_fetches(cli, graph):
    y = graphops.placeholder("float32")
    for name in ("before", "start", "inside", "end", "after"):
        y = graphops.ops.Neg(y, name=name)
    graphops.write_graph(graph, "model.pb")
    source = cli("draw", "model.pb", "--input", "start", "--fetch", "end").stdout
    assert [name in source for name in ("before", "inside", "after")] == [False, True, False]


@pytest.mark.skipif(not shutil.which("dot"), reason="Graphviz is not installed")
@pytest.mark.parametrize(("name", "start"), [("-o a.svg", b"<?xml"), ("a.PNG", b"\x89PNG"), ("a.pdf", b"%PDF")])
def test_the_files_name_chooses_the_format(cli, name, start):
    assert cli("draw", MODEL, f"--output={name}").exit_code == 0
    assert Path(name).read_bytes().startswith(start)
