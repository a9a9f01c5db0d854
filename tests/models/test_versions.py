"""Saving over a model: its folder always holds one whole version, and the user's files are left alone."""

import errno
import os
import shutil
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from itertools import count
from pathlib import Path

import pytest

import graphops
from graphops import ops

MODELS = Path(__file__).parents[1] / "data/models"
WRITES = ("mkdir", "rmdir", "link", "symlink", "unlink", "rename", "replace", "fsync")


@pytest.fixture
def versions(tmp_path):
    """Functions that save a version, whose graph, variable and asset all tell its number. 0 has only a graph."""

    def version(number):
        (assets := tmp_path / f"assets{number}").mkdir()
        (assets / "words.txt").write_text(f"number\t{number}\n")
        with graphops.Graph() as graph:
            outputs = {"graph": graphops.constant(number)}
            if number:
                table = ops.HashTableV2(key_dtype="string", value_dtype="int32")
                read = ops.InitializeTableFromTextFileV2(table, str(assets / "words.txt"), key_index=0, value_index=1)
                with graph.control_dependencies([read]):
                    outputs["asset"] = ops.LookupTableFindV2(table, "number", -1)
                outputs["variable"] = graphops.variable(number, name="w")
        session = graphops.Session(graph, assets=assets)
        return lambda folder: graphops.save(session, folder, {"serving_default": ({}, outputs)})

    return [version(number) for number in range(3)]


@pytest.fixture(autouse=True)
def no_waiting_for_the_disk(monkeypatch):
    monkeypatch.setattr(os, "fsync", lambda _: None)


@pytest.fixture
def folder(tmp_path):
    return tmp_path / "model"


@pytest.fixture(params=["links", "no links"])
def file_system(request, monkeypatch):
    def refuse(*_, **__):
        raise OSError(errno.EPERM, "Operation not permitted")

    for name in ("link", "symlink") if request.param == "no links" else ():
        monkeypatch.setattr(os, name, refuse)


def number_of(model):
    (number,) = {int(value) for value in model.signatures["serving_default"]().values()}
    return number


def number_in(folder):
    return number_of(graphops.load(folder))


def listing(folder):
    return sorted(f"{path.relative_to(folder)}{'@' * path.is_symlink()}" for path in folder.rglob("*"))


def clean_listing(number):
    parts = ["variables", "variables/variables.data-00000-of-00001", "variables/variables.index"]
    return ["assets", "assets/words.txt", "saved_model.pb", *parts] if number else ["saved_model.pb"]


def with_hook(hook, names, action):
    """Run `action`, and `hook` before each of its calls to these functions of `os`."""
    in_hook = []

    def hooked(function):
        def call(*arguments, **options):
            if not in_hook:
                in_hook.append(True)
                try:
                    hook()
                finally:
                    in_hook.clear()
            return function(*arguments, **options)

        return call

    with pytest.MonkeyPatch.context() as patch:
        for name in names:
            patch.setattr(os, name, hooked(getattr(os, name)))
        return action()


def at_step(step, event):
    steps = count()
    return lambda: next(steps) == step and event()


def moments(save, folder):
    """Return a copy of the folder as a kill would leave it, for each step of a save."""
    copies = []

    def copy():
        if folder.exists():
            copies.append(shutil.copytree(folder, folder.with_name(f"moment{len(copies)}"), symlinks=True))

    with_hook(copy, WRITES, lambda: save(folder))
    return copies


@pytest.mark.usefixtures("file_system")
@pytest.mark.parametrize(("old", "new"), [(1, 2), (0, 1), (1, 0)])
def test_a_killed_save_leaves_one_version_and_the_next_cleans_up(versions, folder, old, new):
    versions[old](folder)
    copies = moments(versions[new], folder)
    numbers = list(map(number_in, copies))
    assert numbers == sorted(numbers, reverse=old > new)
    assert set(numbers) == {old, new}
    for copy in copies:
        versions[2](copy)
        assert (number_in(copy), listing(copy)) == (2, clean_listing(2))


@pytest.mark.usefixtures("file_system")
def test_a_killed_save_leaves_a_version_that_finds_the_users_asset(versions, folder, tmp_path):
    versions[0](folder)
    shutil.copytree(tmp_path / "assets1", folder / "assets")
    assert set(map(number_in, moments(versions[1], folder))) == {0, 1}


def test_a_killed_first_save_can_be_saved_over(versions, folder):
    for copy in moments(versions[1], folder):
        versions[2](copy)
        assert (number_in(copy), listing(copy)) == (2, clean_listing(2))


@pytest.mark.oracle
@pytest.mark.parametrize(("old", "new"), [(1, 2), (0, 1), (1, 0)])
def test_tensorflow_loads_what_a_killed_save_leaves(tf, versions, folder, old, new):
    versions[old](folder)
    for copy in moments(versions[new], folder):
        assert number_of(tf.saved_model.load(str(copy))) == number_in(copy)


@pytest.mark.parametrize("error", [OSError(errno.ENOSPC, "No space left on device"), KeyboardInterrupt()], ids=repr)
@pytest.mark.parametrize(("old", "new"), [(1, 2), (0, 1)])
def test_a_save_that_fails_at_any_step_leaves_one_version_and_no_draft(versions, folder, old, new, error):
    def fail():
        failures.append(step)
        raise error

    failures = []
    for step in count():
        versions[old](folder)
        with suppress(type(error)):
            with_hook(at_step(step, fail), set(WRITES) - {"unlink", "rmdir"}, lambda: versions[new](folder))
        assert listing(folder) == clean_listing(number_in(folder))
        if step not in failures:
            break
    assert len(failures) > 20


def test_a_first_save_that_fails_leaves_no_folder(session, tmp_path):
    ops.VarHandleOp(dtype="float32", shape=())
    with pytest.raises(graphops.FailedPreconditionError, match="no initializer"):
        graphops.save(session, tmp_path / "runs/model")
    assert not listing(tmp_path)


@pytest.mark.usefixtures("file_system")
def test_a_load_gives_one_version_wherever_a_save_falls_in_it(versions, folder):
    numbers = []
    for step in count():
        versions[1](folder)
        model = with_hook(at_step(step, lambda: versions[2](folder)), ["stat", "open"], lambda: graphops.load(folder))
        numbers.append(number_of(model))
        if number_in(folder) == 1:
            break
    assert set(numbers) == {1, 2}


@pytest.mark.usefixtures("file_system")
def test_readers_and_several_savers_share_a_folder(versions, folder):
    versions[1](folder)
    with ThreadPoolExecutor(2) as pool:
        saves = [pool.submit(versions[1 + turn % 2], folder) for turn in range(60)]
        while not saves[-1].done():
            assert number_in(folder) in (1, 2)
            with graphops.read_checkpoint(folder / "variables/variables") as checkpoint:
                assert checkpoint["w"] in (1, 2)
    assert [save.exception() for save in saves] == [None] * 60
    assert listing(folder) == clean_listing(1)


def test_a_loaded_model_keeps_the_assets_of_its_version(versions, folder):
    versions[1](folder)
    model = graphops.load(folder)
    versions[2](folder)
    assert number_of(model) == 1


def test_loading_writes_nothing(versions, folder):
    versions[1](folder)
    assert number_of(with_hook(pytest.fail, WRITES, lambda: graphops.load(folder))) == 1


@pytest.mark.usefixtures("file_system")
def test_the_users_files_stay_the_same_files(versions, folder):
    def identities():
        return [(status.st_ino, status.st_ctime_ns) for status in (file.stat() for file in files)]

    versions[1](folder)
    (folder / "logs").mkdir()
    names = ["train.log", "logs/events", "assets/labels.txt", "variables/variables.txt", "variables/best.index"]
    files = [folder / name for name in (*names, "variables/checkpoint", "fingerprint.pb", "saved_model.pbtxt")]
    for file in files:
        file.write_text("mine")
    before = identities()
    for number in (2, 0, 1):
        versions[number](folder)
        assert (number_in(folder), identities()) == (number, before)


def test_a_backup_made_of_hard_links_keeps_its_version(versions, folder, tmp_path):
    versions[1](folder)
    shutil.copytree(folder, tmp_path / "backup", copy_function=os.link)
    versions[2](folder)
    assert (number_in(tmp_path / "backup"), number_in(folder)) == (1, 2)


def test_another_checkpoint_is_not_overwritten_through_a_link(versions, tmp_path):
    versions[1](folder := tmp_path / "linked")
    (folder / "variables").rename(folder / "best")
    (folder / "variables").symlink_to("best")
    with pytest.raises(graphops.FailedPreconditionError, match="is a link"):
        versions[2](folder)
    assert number_in(folder) == 1


def test_an_asset_that_the_user_has_edited_is_theirs(versions, folder):
    versions[1](folder)
    (folder / "assets/words.txt").write_text("mine")
    for number in (2, 1):
        versions[number](folder)
        assert (number_in(folder), listing(folder / "assets")) == (number, ["words.txt", "words_1.txt"])
    versions[0](folder)
    assert listing(folder) == ["assets", "assets/words.txt", "saved_model.pb"]
    assert (folder / "assets/words.txt").read_text() == "mine"


def test_tensorflows_model_is_saved_over_without_touching_its_assets(versions, folder):
    shutil.copytree(MODELS / "tf2_state_and_assets/model", folder)
    before, words = listing(folder), (folder / "assets/words.txt").stat()
    for total in (103, 106):
        model = graphops.load(folder)
        assert model.signatures["serving_default"](words=["c", "b"])["after"] == total
        graphops.save(model.session, folder)
        assert listing(folder) == before
    versions[0](folder)
    assert os.path.samestat((folder / "assets/words.txt").stat(), words)


def test_a_model_with_only_tables_ignores_the_shards_of_an_earlier_one(session, versions, folder):
    versions[1](folder)
    (folder / "variables/variables.data-00001-of-00002").touch()
    table = ops.MutableHashTableV2(key_dtype="int32", value_dtype="int32")
    graphops.save(session, folder, {"serving_default": ({}, {"size": ops.LookupTableSizeV2(table)})})
    assert number_in(folder) == 0


def test_only_the_folder_is_written_so_it_can_be_the_working_one(versions, folder, monkeypatch):
    (folder / "lost+found").mkdir(parents=True)
    monkeypatch.chdir(folder)
    os.utime(folder.parent, ns=(0, 0))
    for number in (1, 2):
        versions[number](".")
        assert number_in(".") == number_in(folder) == number
    assert folder.parent.stat().st_mtime_ns == 0


def test_a_file_keeps_its_mode(versions, folder):
    versions[1](folder)
    (folder / "saved_model.pb").chmod(0o600)
    versions[2](folder)
    assert (folder / "saved_model.pb").stat().st_mode & 0o777 == 0o600


def test_what_is_not_a_model_is_not_replaced(versions, folder):
    folder.mkdir()
    (folder / "variables").write_text("mine")
    for path in (folder, folder / "variables"):
        with pytest.raises(graphops.FailedPreconditionError, match="not a SavedModel"):
            versions[1](path)
    (folder / "saved_model.pb").touch()
    with pytest.raises(graphops.FailedPreconditionError, match="in the way"):
        versions[1](folder)
    assert listing(folder) == ["saved_model.pb", "variables"]
