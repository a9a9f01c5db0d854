"""The kernel cache, across real processes."""

import os
import shutil
import stat
from pathlib import Path
from types import SimpleNamespace

import pytest

import graphops
from graphops.kernels import cache

PROGRAM = """
import sys, numpy as np, graphops
from graphops.cpu.compiler.loader import kernel_counts
with graphops.Graph() as graph:
    x = graphops.placeholder("float32")
    y = graphops.ops.Split(-1, x + x[..., :1], num_split=2).output[1]
session = graphops.Session(graph)
results = [float(session.run(y, {x: np.ones(shape)}).sum()) for shape in %s]
print(results, kernel_counts()[0] > 0)
assert "numba" not in sys.modules
"""
FIRST, OTHERS = PROGRAM % "[(0, 2)]", PROGRAM % "[(2,), (3, 70), (2, 1, 4)]"
COLD, WARM = "[2.0, 210.0, 8.0] True", "[2.0, 210.0, 8.0] False"


@pytest.fixture
def filled(python, tmp_path):
    assert python(FIRST, GRAPHOPS_CACHE_DIR=tmp_path / "cache") == "[0.0] True"
    return tmp_path / "cache"


def test_a_second_process_with_new_shapes_compiles_nothing(python, filled):
    assert python(OTHERS, GRAPHOPS_CACHE_DIR=filled) == WARM


def test_damaged_entries_are_rebuilt(python, filled):
    truncated, flipped, swapped, *_ = filled.iterdir()
    swapped.write_bytes(flipped.read_bytes())
    truncated.write_bytes(truncated.read_bytes()[:500])
    data = bytearray(flipped.read_bytes())
    data[len(data) // 2] ^= 1
    flipped.write_bytes(data)
    assert python(OTHERS, GRAPHOPS_CACHE_DIR=filled) == COLD
    assert python(OTHERS, GRAPHOPS_CACHE_DIR=filled) == WARM


def test_an_unwritable_folder_only_costs_time(python, tmp_path):
    (tmp_path / "file").touch()
    assert python(OTHERS, GRAPHOPS_CACHE_DIR=tmp_path / "file" / "cache") == COLD


def test_editing_a_helper_leaves_no_stale_code(python, filled, tmp_path):
    edited = shutil.copytree(Path(graphops.__file__).parent, tmp_path / "edited" / "graphops")
    formulas = edited / "kernels/formulas/arithmetic.py"
    formulas.write_text(formulas.read_text().replace("return x + y", "return x + y + 1"))
    program = f"import sys; sys.path.insert(0, {str(edited.parent)!r})\n{OTHERS}"
    assert python(program, GRAPHOPS_CACHE_DIR=filled) == "[3.0, 315.0, 12.0] True"


SERVER, STRANGER = 65534, 65533  # the ids of two unprivileged users
as_root = pytest.mark.skipif(os.geteuid() != 0, reason="only root can act for other users")


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv("GRAPHOPS_CACHE_DIR", str(tmp_path / "app/kernels"))
    return tmp_path / "app/kernels"


@pytest.fixture(params=[0o000, 0o002, 0o077], ids="umask {:03o}".format)
def any_umask(request):
    usual = os.umask(request.param)
    yield
    os.umask(usual)


def mode_of(path):
    return stat.S_IMODE(path.stat().st_mode)


def test_all_may_read_a_new_cache_and_only_its_owner_may_write(folder, any_umask):
    cache.write("key", b"code")
    assert list(map(mode_of, [folder.parent, folder, *folder.iterdir()])) == [0o755, 0o755, 0o644]
    assert cache.read("key") == b"code"


def test_the_default_folder_is_private(tmp_path, monkeypatch, any_umask):
    monkeypatch.delenv("GRAPHOPS_CACHE_DIR", raising=False)
    monkeypatch.setattr("platformdirs.user_cache_path", tmp_path.joinpath)
    cache.write("key", b"code")
    assert mode_of(tmp_path / "graphops") == 0o700


@as_root
def test_a_cache_that_root_filled_serves_another_user_who_cannot_change_it(python, folder, tmp_path, any_umask):
    cache.write("key", b"code")
    tmp_path.chmod(0o755)
    program = f"""
        import logging, os, sys
        from graphops.kernels import cache
        logging.basicConfig(stream=sys.stdout, format="%(message)s")
        os.chdir({str(tmp_path)!r}), os.setgroups([]), os.setgid({SERVER}), os.setuid({SERVER})
        cache.write("key", b"other code")
        print(cache.read("key"), [os.access(path, os.W_OK) for path in ("app", "app/kernels", "app/kernels/key")])
    """
    warning, found = python(program, GRAPHOPS_CACHE_DIR="app/kernels").splitlines()
    assert "Permission denied" in warning
    assert found == "b'code' [False, False, False]"


@pytest.mark.parametrize(
    ("name", "mode", "owners", "reason"),
    [
        (".", 0o777, (-1, -1), "other users can write to it"),
        (".", 0o1777, (-1, -1), "other users can write to it"),
        ("key", 0o646, (-1, -1), "other users can write to an entry"),
        ("key", 0o664, (-1, -1), "other users can write to an entry"),
        pytest.param(".", 0o775, (0, 0), "other users can write to it", marks=as_root),
        pytest.param(".", 0o775, (0, STRANGER), "other users can write to it", marks=as_root),
        pytest.param(".", 0o755, (STRANGER, -1), "it belongs to another user", marks=as_root),
        pytest.param("key", 0o444, (STRANGER, -1), "an entry belongs to another user", marks=as_root),
    ],
)
def test_code_that_another_user_could_have_written_is_not_loaded(folder, caplog, name, mode, owners, reason):
    cache.write("key", b"code")
    os.chown(folder / name, *owners)
    (folder / name).chmod(mode)
    assert [cache.read("key"), cache.read("key")] == [None, None]
    assert [reason in message for message in caplog.messages] == [True]


@as_root
@pytest.mark.parametrize(("members", "expected"), [([], b"code"), (["bob"], None)])
def test_a_folder_may_be_open_to_a_group_that_has_only_its_owner(folder, monkeypatch, members, expected):
    monkeypatch.setattr("grp.getgrgid", lambda _: SimpleNamespace(gr_name="root", gr_mem=members))
    cache.write("key", b"code")
    os.chown(folder, 0, STRANGER)
    folder.chmod(0o775)
    assert cache.read("key") == expected


def test_nothing_is_written_to_a_folder_that_is_open_to_others(folder):
    folder.mkdir(parents=True)
    folder.chmod(0o777)
    cache.write("key", b"code")
    assert not list(folder.iterdir())


def test_an_entry_that_is_open_to_others_is_replaced_and_no_link_is_followed(folder, tmp_path):
    (elsewhere := tmp_path / "elsewhere").write_bytes(b"kept")
    elsewhere.chmod(0o666)
    (cache.prepare_folder() / "key").symlink_to(elsewhere)
    cache.write("key", b"code")
    assert (cache.read("key"), elsewhere.read_bytes()) == (b"code", b"kept")
