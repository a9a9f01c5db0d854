"""A GPU's machine code is kept under the same rules as the CPU's."""

import stat

import pytest

from graphops.cpu.compiler.loader import kernel_counts
from graphops.cuda.compiler import kernel
from graphops.cuda.compiler.dialect import IS_SIMULATED


@pytest.mark.skipif(IS_SIMULATED, reason="the simulator compiles nothing")
def test_all_may_read_a_cubin_and_one_that_others_may_write_is_linked_again(tmp_path, monkeypatch):
    cubins = iter([b"first", b"second"])
    monkeypatch.setattr(kernel, "_linked", lambda ptx, architecture: next(cubins))
    monkeypatch.setenv("GRAPHOPS_CACHE_DIR", str(folder := tmp_path / "kernels"))
    design = kernel.Design("array.moving.copy", 16, (("dtype", "uint32"),))
    assert [kernel.machine_code(design, "sm_90")[1] for _ in range(2)] == [b"first", b"first"]
    [entry] = folder.iterdir()
    assert [stat.S_IMODE(path.stat().st_mode) for path in (folder, entry)] == [0o755, 0o644]
    entry.chmod(0o666)
    assert kernel.machine_code(design, "sm_90")[1] == b"second"


@pytest.mark.skipif(IS_SIMULATED, reason="the simulator compiles nothing")
def test_warmup_counts_the_kernels_of_a_gpu(tmp_path, monkeypatch):
    monkeypatch.setenv("GRAPHOPS_CACHE_DIR", str(tmp_path / "kernels"))
    compiled, found = kernel_counts()
    for _ in range(3):
        kernel.machine_code(kernel.Design("array.moving.copy", 16, (("dtype", "uint32"),)), "sm_90")
    assert kernel_counts() == (compiled + 1, found + 2)
