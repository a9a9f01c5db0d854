"""What a worker does without PyTorch: opening the GPU, describing it, and checking an op."""

import platform
import runpy
import subprocess
import tempfile
from importlib.metadata import distributions
from pathlib import Path
from shutil import which

import graphops
from graphops.testing import check_op

CHECKOUT = Path(__file__).parents[2]
LIBRARIES = {"blas": "cuBLAS"}  # by the attribute of the driver
_PACKAGES = ("numpy", "numba", "llvmlite", "numba-cuda", "cuda-bindings", "cuda-core", "cuda-pathfinder", "torch")


def prepare(stand_in):
    if stand_in:
        with tempfile.TemporaryDirectory() as folder:
            runpy.run_path(str(CHECKOUT / "tests/cuda/emulation.py"))["install"](folder)


def open_driver():
    return graphops.Session(graphops.Graph(), "cuda").planning.device.driver


def describe_software():
    versions = {each.name.replace("_", "-"): each.version for each in reversed(list(distributions()))}
    return ", ".join([f"Python {platform.python_version()}", *(f"{name} {versions.get(name)}" for name in _PACKAGES)])


def describe_gpu():
    query = ["nvidia-smi", "--query-gpu=name,memory.total,driver_version", "--format=csv,noheader"]
    listed = subprocess.run(query, capture_output=True, text=True).stdout.strip() if which(query[0]) else ""
    driver = open_driver()
    found = (f"{'with' if getattr(driver, attribute) else 'WITHOUT'} {name}" for attribute, name in LIBRARIES.items())
    return ", ".join([listed or "a GPU that nvidia-smi does not list", f"{driver.processors} processors", *found])


def check(op):
    return str(check_op(op, device="cuda"))
