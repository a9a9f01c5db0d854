"""The internals of numba-cuda that `cuda/compiler/numba_adapter.py` relies on. A failure names what has changed."""

import inspect
from pkgutil import resolve_name

import pytest
from numba import cuda

IS_SIMULATED = bool(cuda.config.ENABLE_CUDASIM)
OF_THE_COMPILER = {
    "numba.cuda.core.base:BaseContext.get_constant": "self ty val",
    "numba.cuda.core.base:BaseContext.make_array": "self typ",
    "numba.cuda.core.compiler_lock:global_compiler_lock.__enter__": "",
    "numba.cuda.dispatcher:get_current_device": "",
    "numba.cuda.np.arrayobj:populate_array": "array data shape strides itemsize meminfo parent",
}
OF_THE_SIMULATOR = {
    "numba.cuda:cudadrv.devicearray.FakeCUDAArray": "ary stream",
    "numba.cuda.simulator.kernel:BlockThread.syncthreads": "self",
    "numba.cuda.simulator.kernel:swapped_cuda_module": "fn fake_cuda_module",
}
SIGNATURES = OF_THE_SIMULATOR if IS_SIMULATED else OF_THE_COMPILER


@pytest.fixture
def driver():
    """These tests need no GPU, and must run when the adapter cannot be imported."""


@pytest.fixture
def compiled_for_real_gpus():
    """They load no kernels either."""


@pytest.mark.parametrize("name", SIGNATURES)
def test_it_still_has_the_parameters(name, monkeypatch):
    monkeypatch.setattr("numpy.row_stack", lambda arrays: None, raising=False)  # `arrayobj` may be imported here.
    assert list(inspect.signature(resolve_name(name)).parameters) == SIGNATURES[name].split()


@pytest.mark.skipif(IS_SIMULATED, reason="the simulator compiles nothing")
def test_our_kernels_and_a_users_compile_without_row_stack_and_numpy_is_left_as_it_was(python):
    program = """
        import numba.np.arrayobj, numpy as np
        vars(np).pop("row_stack", None)  # as from NumPy 2.5
        from numba import cuda
        from graphops.cuda.compiler.kernel import Design, ptx_of

        def double(x):
            x[cuda.grid(1)] *= 2

        print(hasattr(np, "row_stack"))
        print(".entry" in cuda.compile_ptx(double, "void(float32[:])", cc=(7, 5))[0])
        print(".entry" in ptx_of(Design("array.moving.copy", 16, (("dtype", "uint32"),))), hasattr(np, "row_stack"))
    """
    assert python(program).split() == ["False", "True", "True", "False"]
