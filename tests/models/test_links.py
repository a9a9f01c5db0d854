"""Models that are laid out with links load, and a link opens no other file to a model."""

import pickle
import shutil
from pathlib import Path

import pytest

import graphops

MODELS = Path(__file__).parents[1] / "data/models"


def link(path, target):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.unlink(missing_ok=True)
    path.symlink_to(target)


def files_in(folder):
    return sorted(file.relative_to(folder) for file in folder.rglob("*") if file.is_file())


def kubernetes(real, folder):
    shutil.copytree(real, folder / "..2026_05_01.1")
    link(folder / "..data", "..2026_05_01.1")
    for entry in real.iterdir():
        link(folder / entry.name, f"..data/{entry.name}")


def bazel(real, folder):
    for name in files_in(real):
        link(folder / name, real / name)


def stow(real, folder):
    for entry in real.iterdir():
        link(folder / entry.name, entry)


def download_cache(real, folder):
    (blobs := real.with_name("blobs")).mkdir()
    for number, name in enumerate(files_in(real)):
        link(folder / name, shutil.copy(real / name, blobs / str(number)))
    (folder / "notes.txt").touch()


@pytest.fixture
def real(tmp_path):
    return shutil.copytree(MODELS / "tf2_state_and_assets/model", tmp_path / "real")


def total(model):
    return model.signatures["serving_default"](words=["c", "b"])["after"]


@pytest.mark.parametrize("lay_out", [kubernetes, bazel, stow, download_cache])
def test_a_linked_model_loads_travels_and_is_saved(real, tmp_path, lay_out):
    lay_out(real, tmp_path / "model")
    model = graphops.load(tmp_path / "model")
    graphops.save(model.session, tmp_path / "copy")
    assert total(pickle.loads(pickle.dumps(model))) == total(model) == total(graphops.load(tmp_path / "copy")) == 103
    assert (tmp_path / "copy/assets/words.txt").read_text() == "a\nb\nc\n"


@pytest.mark.parametrize("lay_out", [bazel, download_cache])
def test_saving_over_links_leaves_what_they_lead_to(real, tmp_path, lay_out):
    lay_out(real, folder := tmp_path / "model")
    outside = {file: file.read_bytes() for file in tmp_path.glob("[rb]*/**/*") if file.is_file()}
    model = graphops.load(folder)
    assert total(model) == 103
    graphops.save(model.session, folder)
    assert total(graphops.load(folder)) == 106
    assert {file: file.read_bytes() for file in outside} == outside


@pytest.mark.parametrize("lay_out", [kubernetes, stow])
def test_a_save_writes_nothing_through_a_link_to_a_folder(real, tmp_path, lay_out):
    lay_out(real, tmp_path / "model")
    total(model := graphops.load(tmp_path / "model"))
    with pytest.raises(graphops.FailedPreconditionError, match="is a link"):
        graphops.save(model.session, tmp_path / "model")
    assert total(graphops.load(real)) == total(graphops.load(tmp_path / "model")) == 103


@pytest.mark.parametrize("part", ["assets", "assets/words.txt", "variables", "variables/variables.index"])
def test_a_link_out_of_the_models_folder_is_not_followed(real, tmp_path, part):
    link(real / part, (real / part).rename(tmp_path / "elsewhere"))
    with pytest.raises(graphops.NotFoundError, match="leads out of the model's folder"):
        graphops.load(real)


@pytest.mark.parametrize("lay_out", [kubernetes, bazel, download_cache])
@pytest.mark.parametrize("place", [".", "real", "real/variables", "model", "other/assets"])
def test_a_linked_model_reads_nothing_but_its_assets(real, tmp_path, lay_out, place):
    lay_out(real, tmp_path / "model")
    (tmp_path / place).mkdir(parents=True, exist_ok=True)
    link(tmp_path / "model/assets/words.txt", shutil.copy(real / "assets/words.txt", tmp_path / place))
    with pytest.raises(graphops.NotFoundError, match="leads out of the model's folder"):
        graphops.load(tmp_path / "model")


def test_the_folder_around_a_model_is_no_download_cache(real, tmp_path):
    for name in ("saved_model.pb", "assets/words.txt"):
        link(real / name, (real / name).rename(tmp_path / Path(name).name))
    with pytest.raises(graphops.NotFoundError, match="leads out of the model's folder"):
        graphops.load(real)


@pytest.mark.parametrize("target", ["private/words.txt", "private/missing"])
def test_a_link_that_is_not_the_graph_opens_no_other_folder(tmp_path, target):
    folder = shutil.copytree(MODELS / "tf1_saved_model_in_text/model", tmp_path / "model")
    (folder / "assets").rename(tmp_path / "private")
    link(folder / "assets/words.txt", tmp_path / "private/words.txt")
    link(folder / "saved_model.pb", tmp_path / target)
    with pytest.raises(graphops.NotFoundError, match="leads out of the model's folder"):
        graphops.load(folder / "saved_model.pbtxt")
