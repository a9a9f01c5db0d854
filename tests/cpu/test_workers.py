"""Compiling in other processes, and what happens when they cannot be had."""

import os

import pytest

from graphops.cpu.compiler.loader import finish_compiling, load_kernel
from graphops.cpu.target import current_target
from ops_registry import UnimplementedError

START = """
import io, os, sys
from graphops.cpu.compiler.loader import kernel_counts, load_kernel
from graphops.cpu.target import current_target
def order():
    return load_kernel(current_target(), "array.scattering.replace_rows")
"""


@pytest.fixture
def cold(python, tmp_path):
    return lambda program: python(START + program, GRAPHOPS_CACHE_DIR=tmp_path)


def test_a_kernel_that_cannot_compile_raises_where_it_is_used():
    kernel = load_kernel(current_target(), "array.scattering.accumulate", combine="NoSuchFormula", T="float32")
    finish_compiling()
    with pytest.raises(UnimplementedError, match="NoSuchFormula has no kernel"):
        _ = kernel.address


@pytest.mark.parametrize("executable", ["''", "'/missing/python'"])
def test_without_workers_the_process_compiles_for_itself(cold, executable):
    program = f"sys.executable = {executable}\nprint(order().address > 0, 'numba' in sys.modules, kernel_counts())"
    assert cold(program) == "True True (1, 0)"


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_a_fork_does_not_wait_for_its_parents_workers(cold):
    program = "kernel = order()\nif not os.fork(): os._exit(kernel.address == 0)\nprint(os.wait()[1])"
    assert cold(program) == "0"


@pytest.mark.skipif(not hasattr(os, "wait"), reason="needs wait")
def test_idle_workers_leave(cold):
    program = """
import threading, graphops.cpu.compiler.workers
graphops.cpu.compiler.workers.IDLE_SECONDS = 0
order().address
for thread in set(threading.enumerate()) - {threading.current_thread()}:
    thread.join()
try:
    os.wait()
except ChildProcessError:
    print("numba" in sys.modules)
"""
    assert cold(program) == "False"


def test_progress_is_shown_on_a_terminal_and_then_erased(cold):
    program = """
sys.stderr = io.StringIO()
sys.stderr.isatty = lambda: True
order().address
_, shown, blank, end = sys.stderr.getvalue().split("\\r")
print(shown, blank == " " * len(shown), repr(end))
"""
    assert cold(program) == "graphops: compiling kernel 1 of 1 (only the first time) True ''"
