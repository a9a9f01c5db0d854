"""A model gives the same results whatever editor, language and folder it has passed through."""

import re
import shutil
from pathlib import Path

import numpy as np
import pytest

import graphops

MODELS = Path(__file__).parents[1] / "data/models"
FEEDS = {"x:0": [[0, 1], [2, 3]], "words:0": ["c", "a", "z"]}


def results_of(folder):
    model = graphops.load(folder)
    return model.session.run(model.signatures["serving_default"].outputs, FEEDS)


@pytest.fixture(scope="module")
def clean():
    return results_of(MODELS / "tf1_saved_model_in_text/model")


@pytest.mark.parametrize(
    ("encoding", "newline"), [("utf-8", "\n"), ("utf-8-sig", "\r\n"), ("utf-16", "\r\n"), ("latin-1", "\r\n")]
)
def test_text_with_comments_in_any_encoding(tmp_path, clean, encoding, newline):
    folder = shutil.copytree(MODELS / "tf1_saved_model_in_text/model", tmp_path / "mes modèles" / "n° 1 [été]")
    text = (folder / "saved_model.pbtxt").read_text().replace("node {\n", 'node {  # écrit à la main: "{\n')
    (folder / "saved_model.pbtxt").write_text(f"# modèle\n{text}# fin", encoding, newline=newline)
    words = folder / "assets/words.txt"
    words.write_bytes(words.read_bytes().rstrip().replace(b"\n", newline.encode()))
    np.testing.assert_equal(results_of(folder), clean)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_checkpoint_with_spaces_and_accents_in_its_name(tmp_path, encoding):
    for file in (MODELS / "meta_graph").glob("model.ckpt-7.*"):
        shutil.copy(file, tmp_path / file.name.replace("model", "graph" if file.suffix == ".meta" else "modèle 1"))
    (tmp_path / "checkpoint").write_text('model_checkpoint_path: "modèle 1.ckpt-7"\n', encoding, newline="\r\n")
    np.testing.assert_equal(*(dict(graphops.load(f).session.variables) for f in (tmp_path, MODELS / "meta_graph")))


@pytest.mark.parametrize(("name", "n"), [("tf1_loop_in_nested_conds", 3), ("tf1_updates_in_loop_and_cond", 4)])
def test_names_in_any_script_run_and_are_saved(tmp_path, name, n):
    plain = graphops.load(MODELS / name / "graph.pb")
    graphops.write_graph(plain.graph, tmp_path / "plain.pbtxt")
    text = re.sub(r'((?:name|input): "\^?|s: "loc:@)', r"\1層 é/", (tmp_path / "plain.pbtxt").read_text())
    (tmp_path / "named.pbtxt").write_text(text, "utf-8")
    model, expected = graphops.load(tmp_path / "named.pbtxt"), plain.session.run("cond/Merge:0", {"n": n})
    graphops.save(model.session, tmp_path / "déjà vu", {"run": ({"n": "層 é/n:0"}, {"y": "層 é/cond/Merge:0"})})
    assert model.session.run("層 é/cond/Merge:0", {"層 é/n": n}) == expected
    assert graphops.load(tmp_path / "déjà vu").signatures["run"](n=n) == {"y": expected}
