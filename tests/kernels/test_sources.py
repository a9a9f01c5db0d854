"""A kernel's cache key covers all the source that it depends on, and little else."""

import ast
from pathlib import Path

import pytest

import graphops
from graphops.cpu.compiler.sources import SOURCES as CPU
from graphops.cuda.compiler.sources import SOURCES as GPU
from graphops.kernels.cache import SHARED

ROOT = Path(graphops.__file__).parent.parent
NO_EFFECT_ON_CODE = {ROOT / "graphops/kernels/cache.py", ROOT / "ops_registry/__init__.py"}  # storage, and errors


def matching(patterns):
    return {file for pattern in patterns for file in ROOT.glob(pattern)}


def imported_by(files):
    """Yield the project's files that these import from."""
    for node in (node for file in files for node in ast.walk(ast.parse(file.read_text()))):
        if isinstance(node, ast.ImportFrom) and node.module.startswith(("graphops", "ops_registry")):
            base = ROOT / node.module.replace(".", "/")
            for alias in node.names:
                candidates = base / f"{alias.name}.py", base.with_suffix(".py"), base / "__init__.py"
                yield next(filter(Path.exists, candidates))


@pytest.mark.parametrize("sources", [CPU, GPU], ids=["cpu", "gpu"])
def test_it_hashes_the_kernels_and_exactly_what_they_import(sources):
    code = matching(sources.code + SHARED.code)
    assert set(sources.files()) == {*code, *imported_by(code)} - NO_EFFECT_ON_CODE


@pytest.mark.parametrize(("sources", "own", "other"), [(CPU, "cpu", "cuda"), (GPU, "cuda", "cpu")], ids=["cpu", "gpu"])
def test_it_hashes_every_kernel_of_its_device_but_no_binder_and_nothing_of_the_other(sources, own, other):
    package, files = ROOT / "graphops", set(sources.files())
    assert files & set(package.glob(f"{own}/ops/**/*.py")) == set(package.glob(f"{own}/ops/*/kernels/*.py")) != set()
    assert not files & set(package.glob(f"{other}/**/*.py"))
