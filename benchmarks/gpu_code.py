"""What the GPU's compiled code shows of its speed, with no GPU: it runs on the tests' stand-in for an H100's driver.

It needs the extras `cuda`, `test` and `test-cuda`, and a C compiler. The status is 1 if a figure misses its target.
"""

import argparse
import ctypes
import inspect
import os
import subprocess
import sys
import tempfile
from importlib import import_module
from pathlib import Path
from unittest.mock import patch

sys.path.insert(0, str(Path(__file__).parents[1]))

import numpy as np
from on_gpu.machine import CHECKOUT, open_driver
from timing import LSTM_SHAPES, print_row

import graphops
from graphops import nn
from graphops.cuda.tape import queue
from tests.cuda import emulation, sass
from tests.cuda.ops.test_lstm import Launches, lstm

PROCESSORS = 132
PRODUCT, LEAST_FFMA = (4096, 4096, 4096), 0.8
SMALLER_PRODUCTS = [(1024, 768, 3072), (512, 512, 512)]
MOST_LAUNCHES = 4
CALLS, LEAST_REPLAYS = 40, 38
LOADED = "GRAPHOPS_LOADED_KERNELS"  # names the file in which the tests' processes note their kernels


def launches(graph, fetches, feeds):
    """Return the design of each kernel that a run would launch. A copy or a fill counts too."""
    noted = Launches(open_driver(), are_run=False)
    with graphops.Session(graph, "cuda") as session, patch.object(queue, "_call_each", noted.call_each):
        session.run(fetches, feeds)
    return noted


def product_code(rows, depth, columns):
    """Return the instructions of the kernel that does a product's multiplications."""
    with graphops.Graph() as graph:
        a, b = (graphops.placeholder("float32", shape) for shape in ([rows, depth], [depth, columns]))
        designs = launches(graph, a @ b, {x: np.zeros(x.shape, x.dtype) for x in (a, b)})
    return max(
        (sass.instructions(design) for design in designs if design.name), key=lambda code: sass.mix(code)["FFMA"]
    )


def products():
    """Yield, as the other figures do, a name, a value, a target and whether it is met."""
    for sizes in (PRODUCT, *SMALLER_PRODUCTS):
        code, name = product_code(*sizes), "product {} x {} x {}".format(*sizes)
        share, spills = sass.share(sass.inner_loop(code)), sass.spills(code)
        target = (f"at least {LEAST_FFMA:.0%}", share >= LEAST_FFMA) if sizes == PRODUCT else ("", True)
        yield f"{name}: FFMA in the inner loop for sm_90", f"{share:.1%}", *target
        yield f"{name}: spills", spills, "none", not spills


def lstms():
    for sizes in LSTM_SHAPES:
        with graphops.Graph() as graph:
            op, gradients, feeds = lstm(np.random.default_rng(0), *map(int, sizes.split(",")))
        count = len(launches(graph, op.h, feeds))
        yield f"LSTM {sizes}: launches", count, f"at most {MOST_LAUNCHES}", count <= MOST_LAUNCHES
        yield f"LSTM {sizes}: launches with all gradients", len(launches(graph, gradients, feeds)), "", True


def replays(libcuda):
    """The driver counts the graphs that it is given."""
    graphs, rng = ctypes.c_long.in_dll(libcuda, "graph_launches"), np.random.default_rng(0)
    with graphops.Graph() as graph:
        x = graphops.placeholder("float32", [None, 32])
        y = nn.LayerNorm(32)(nn.Linear(32, 32)(x))
    on_host = list(rng.standard_normal((CALLS, 24, 32), np.float32))
    on_gpu = list(map(graphops.Session(graph, "cuda").make_callable(x, [x], keep_on_device=True), on_host))
    for name, feeds, keeps in (
        ("kept results", on_gpu[:1] * CALLS, True),
        ("a new feed on the GPU each time", on_gpu, False),
        ("20 feeds on the GPU in turns, and kept results", [on_gpu[call % 20] for call in range(CALLS)], True),
        ("a new feed from the host each time", on_host, False),
    ):
        function, kept, count = graphops.Session(graph, "cuda").make_callable(y, [x], keep_on_device=True), [], 0
        for feed in feeds:
            before = graphs.value
            kept.append(function(feed))
            count += graphs.value > before
            if not keeps:
                kept.clear()
        yield f"replays in {CALLS} calls with {name}", count, f"at least {LEAST_REPLAYS}", count >= LEAST_REPLAYS


def all_kernels():
    for path in sorted(CHECKOUT.glob("graphops/cuda/ops/*/kernels/*.py")):
        family = path.parents[1].name
        module = import_module(f"graphops.cuda.ops.{family}.kernels.{path.stem}")
        for name, function in inspect.getmembers(module, inspect.isfunction):
            if function.__module__ == module.__name__ and "def kernel(" in inspect.getsource(function):
                yield f"{family}.{path.stem}.{name}"


def pytest_sessionfinish(session):
    """This module is a plugin of the tests that it runs."""
    if session.items:
        with Path(os.environ[LOADED]).open("a") as file:
            file.writelines(f"{design.name}\n" for design in open_driver().kernels)


def tests():
    command = [
        sys.executable,
        "-m",
        "pytest",
        "-q",
        "-n",
        "auto",
        "--dist",
        "worksteal",
        "-p",
        "gpu_code",
        "tests/cuda",
    ]
    paths = os.pathsep.join([*sys.path[:2], os.environ.get("PYTHONPATH", "")])
    for name, is_simulated in (("in the simulator", "1"), ("on the stand-in, or a real GPU", "0")):
        with tempfile.NamedTemporaryFile("r") as loaded:
            settings = {LOADED: loaded.name, "NUMBA_ENABLE_CUDASIM": is_simulated, "PYTHONPATH": paths}
            run = subprocess.run(command, cwd=CHECKOUT, env=os.environ | settings, capture_output=True, text=True)
            unloaded = sorted(set(all_kernels()).difference(loaded.read().split()))
        if run.returncode:
            print(run.stdout, run.stderr, file=sys.stderr)
        yield f"check_op and the other tests {name}", run.stdout.splitlines()[-1], "all pass", not run.returncode
        yield f"kernels that no test loads {name}", ", ".join(unloaded) or 0, "none", not unloaded


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--tests", action="store_true", help="also run tests/cuda in both ways, which takes minutes")
    options, misses = parser.parse_args(), 0
    with tempfile.TemporaryDirectory() as folder:
        libcuda = emulation.install(folder)
    ctypes.c_long.in_dll(libcuda, "processors").value = PROCESSORS
    print_row("figure", "value", "target", is_header=True)
    for figures in (products(), lstms(), replays(libcuda), tests() if options.tests else ()):
        for name, value, target, is_met in figures:
            print_row(name, str(value), target + ": MISSED" * (not is_met))
            misses += not is_met
    return int(misses > 0)


if __name__ == "__main__":
    sys.exit(main())
