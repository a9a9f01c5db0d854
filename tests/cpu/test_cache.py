"""The kernel cache, across real processes."""

import shutil
from pathlib import Path

import pytest

import graphops

PROGRAM = """
import sys, numpy as np, graphops
from graphops.cpu.loader import kernel_counts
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
    formulas = edited / "cpu/kernels/formulas/arithmetic.py"
    formulas.write_text(formulas.read_text().replace("return x + y", "return x + y + 1"))
    program = f"import sys; sys.path.insert(0, {str(edited.parent)!r})\n{OTHERS}"
    assert python(program, GRAPHOPS_CACHE_DIR=filled) == "[3.0, 315.0, 12.0] True"
