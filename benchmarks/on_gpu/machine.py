"""What a worker does without PyTorch: opening the GPU, describing it, and checking an op."""

import platform
import subprocess
import tempfile
from contextlib import contextmanager
from importlib.metadata import distributions
from pathlib import Path
from shutil import which
from unittest.mock import patch

import graphops
from graphops.cuda.driver import dnn, libraries
from graphops.cuda.ops.nn import convolution
from graphops.testing import check_op

CHECKOUT = Path(__file__).parents[2]
_PACKAGES = ("numpy", "numba", "llvmlite", "numba-cuda", "cuda-bindings", "cuda-core", "cuda-pathfinder", "torch")


def prepare(stand_in):
    """With `stand_in`, load the tests' stand-ins for the driver, cuBLAS and cuDNN."""
    if not stand_in:
        return
    from tests.cuda import emulation

    with tempfile.TemporaryDirectory() as folder:
        emulation.install(folder)
        built = {name: emulation.compiled(Path(folder, f"{name}.so"), f"lib{name}.c") for name in ("cublas", "cudnn")}
    libraries.find_library = built.get


def open_driver():
    return graphops.Session(graphops.Graph(), "cuda").planning.device.driver


def describe_software():
    versions = {each.name.replace("_", "-"): each.version for each in reversed(list(distributions()))}
    return ", ".join([f"Python {platform.python_version()}", *(f"{name} {versions.get(name)}" for name in _PACKAGES)])


def describe_gpu():
    query = ["nvidia-smi", "--query-gpu=name,memory.total,driver_version", "--format=csv,noheader"]
    listed = subprocess.run(query, capture_output=True, text=True).stdout.strip() if which(query[0]) else ""
    return f"{listed or 'A GPU that nvidia-smi does not list'}, with {open_driver().processors} processors"


def describe_library(name):
    driver = open_driver()
    if not (driver.blas if name == "cublas" else dnn.find_dnn(driver)):
        raise LookupError(f"{name} is missing or does not start, or cuda-pathfinder is older than 1.7")
    return f"{name} is {Path(libraries.find_library(name)._name).resolve()}"


@contextmanager
def without_libraries():
    with patch.object(open_driver(), "blas", None), patch.object(convolution, "find_dnn", return_value=None):
        yield


def check(op):
    return str(check_op(op, device="cuda"))
