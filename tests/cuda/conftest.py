"""These tests run on whatever plays the GPU: Numba's simulator if it is switched on, a real one, or `emulation`."""

import re
import runpy
from ctypes.util import find_library
from importlib.util import find_spec
from pathlib import Path

import pytest

import graphops

collect_ignore_glob = [] if find_spec("numba_cuda") else ["emulation.py", "test_*.py"]


def registers_of(cubin):
    """Read the attribute EIATTR_REGCOUNT: its format, its code, its length, a symbol's number, and the count."""
    assert cubin.startswith(b"\x7fELF")
    return max(ord(count) for count in re.findall(rb"\x04\x2f\x08\0..\0\0(.)\0\0\0", cubin, re.DOTALL))


@pytest.fixture(scope="session")
def libcuda(tmp_path_factory):
    """The stand-in for the driver, or None if there is no need of one."""
    from graphops.cuda.compiler.dialect import IS_SIMULATED

    if IS_SIMULATED or find_library("cuda"):
        return None
    return runpy.run_path(str(Path(__file__).with_name("emulation.py")))["install"](tmp_path_factory.mktemp("cuda"))


@pytest.fixture(autouse=True)
def driver(libcuda):
    return graphops.Session(graphops.Graph(), "cuda").planning.device.driver


@pytest.fixture(autouse=True)
def compiled_for_real_gpus(driver):
    """Each kernel that a test loads must give cubins that any block can launch, with float64 only on that dtype."""
    from graphops.cuda.compiler.dialect import IS_SIMULATED
    from graphops.cuda.compiler.kernel import MOST_THREADS, machine_code, ptx_of

    before = set(driver.kernels)
    yield
    for design in () if IS_SIMULATED else driver.kernels.keys() - before:
        for architecture in ("sm_80", "sm_90"):
            assert registers_of(machine_code(design, architecture)[1]) * MOST_THREADS <= 65_536, design
        assert "float64" in str(design) or ".f64" not in ptx_of(design), design


@pytest.fixture
def session(graph, driver):
    with graphops.Session(graph, "cuda") as session:
        yield session
