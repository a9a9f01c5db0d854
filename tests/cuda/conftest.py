"""These tests run on whatever plays the GPU: Numba's simulator if it is switched on, a real one, or `emulation`."""

import ctypes
from functools import cache
from importlib.util import find_spec

import pytest

import graphops

STAND_IN = "a stand-in for the driver, since libcuda.so.1 does not load"
HAS_NUMBA_CUDA = find_spec("numba_cuda") is not None
collect_ignore_glob = [] if HAS_NUMBA_CUDA else ["emulation.py", "sass.py", "ops", "test_*.py"]


@cache
def real_driver_loads():
    """Loading it, as NVIDIA's bindings do, also finds one that is only on LD_LIBRARY_PATH."""
    try:
        ctypes.CDLL("libcuda.so.1")
    except OSError:
        return False
    return True


def player():
    from graphops.cuda.compiler.dialect import IS_SIMULATED

    return "Numba's simulator" if IS_SIMULATED else "NVIDIA's driver" if real_driver_loads() else STAND_IN


def pytest_terminal_summary(terminalreporter):
    if HAS_NUMBA_CUDA:
        terminalreporter.write_line(f"The tests in tests/cuda ran on {player()}.")


@pytest.fixture
def has_real_driver():
    return real_driver_loads()


@pytest.fixture(scope="session")
def libcuda(tmp_path_factory):
    """The stand-in for the driver, or None if there is no need of one."""
    if player() != STAND_IN:
        return None
    from tests.cuda import emulation

    return emulation.install(tmp_path_factory.mktemp("cuda"))


@pytest.fixture(autouse=True)
def driver(libcuda):
    return graphops.Session(graphops.Graph(), "cuda").planning.device.driver


@pytest.fixture(autouse=True)
def compiled_for_real_gpus(driver):
    """Each kernel that a test loads must give cubins that its blocks can launch, with float64 only on that dtype."""
    from graphops.cuda.compiler.bounds import bounds_of
    from graphops.cuda.compiler.dialect import IS_SIMULATED
    from graphops.cuda.compiler.kernel import build, machine_code, ptx_of
    from tests.cuda.sass import registers_of

    before = set(driver.kernels)
    yield
    for design in () if IS_SIMULATED else driver.kernels.keys() - before:
        threads = bounds_of(build(design)[0]).threads
        for architecture in ("sm_80", "sm_90"):
            assert registers_of(machine_code(design, architecture)[1]) * threads <= 65_536, design
        assert "float64" in str(design) or ".f64" not in ptx_of(design), design


@pytest.fixture
def resize_gpu(driver, libcuda, monkeypatch):
    """A function that gives the GPU so many processors during a test. A real one cannot have more than its own."""
    own = driver.processors

    def resize(processors):
        if libcuda:
            ctypes.c_long.in_dll(libcuda, "processors").value = processors
        elif processors > own and not driver.is_simulated:
            pytest.skip(f"this GPU has only {own} processors")
        monkeypatch.setattr(driver, "processors", processors)
        if not driver.is_simulated:
            monkeypatch.setattr(driver, "most_blocks", 32 * processors)

    yield resize
    resize(own)


@pytest.fixture
def session(graph, driver):
    with graphops.Session(graph, "cuda") as session:
        yield session
