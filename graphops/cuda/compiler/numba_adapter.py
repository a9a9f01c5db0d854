"""All use of numba-cuda's internals. This is the one module that imports it; others take its public `cuda` from here.

When a release changes something that this relies on, `tests/cuda/test_numba_cuda_internals.py` names it.
"""

import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from importlib.util import find_spec
from types import SimpleNamespace
from typing import Any

import numpy as np
from llvmlite import ir

from graphops.cuda.compiler.bounds import bounds_of
from ops_registry import FailedPreconditionError

if find_spec("numba_cuda") is None:
    raise FailedPreconditionError(
        "a GPU needs the package numba-cuda: in a clone of graphops, run pip install '.[cuda]'"
    )

from numba import cuda

__all__ = [
    "IS_SIMULATED",
    "as_pointer",
    "as_ptx",
    "cuda",
    "element_array",
    "intrinsic",
    "rolled",
    "simulated_array",
    "types",
    "unrolled",
]

_OLDEST = (7, 5)  # The PTX for this compute capability is linked for each GPU's own.
IS_SIMULATED = bool(cuda.config.ENABLE_CUDASIM)


@contextmanager
def _numpy_with_row_stack() -> Iterator[None]:
    """Put back `np.row_stack`, which NumPy 2.5 has dropped, while the module of numba-cuda that names it is imported.

    Every compilation needs that module. Once it is imported, none needs the name, not even that of a user's kernel.
    """
    if is_missing := not hasattr(np, "row_stack"):
        vars(np)["row_stack"] = lambda arrays: np.vstack(arrays)
    try:
        yield
    finally:
        if is_missing:
            del vars(np)["row_stack"]


if not IS_SIMULATED:
    from numba.cuda import dispatcher, extending, types

    intrinsic: Callable[[Callable[..., Any]], Any] = extending.intrinsic

    with _numpy_with_row_stack():
        from numba.cuda.np.arrayobj import populate_array

    @intrinsic
    def element_array(typer: Any, pointer: Any, index: Any) -> Any:
        """Return an array of one element, since Numba's atomics take no pointer."""
        array = types.Array(pointer.dtype, 1, "C")

        def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            result, data = context.make_array(array)(context, builder), builder.gep(arguments[0], [arguments[1]])
            one, size = (context.get_constant(types.intp, number) for number in (1, pointer.dtype.bitwidth // 8))
            populate_array(result, data=data, shape=[one], strides=[size], itemsize=size, meminfo=None)
            return result._getvalue()

        return array(pointer, types.int64), emit

    @intrinsic
    def as_pointer(typer: Any, array: Any) -> Any:
        """Return a flat array as a pointer, which saves Numba's test for a negative index at each use."""

        def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            return context.make_array(array)(context, builder, arguments[0]).data

        return types.CPointer(array.dtype)(array), emit

    @intrinsic
    def unrolled(typer: Any, steps: Any) -> Any:
        """Unroll `for i in unrolled(range(...))`, so that the local arrays that it indexes stay in registers."""

        def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            _hint_next_loop(builder, "llvm.loop.unroll.full")
            return arguments[0]

        return steps(steps), emit

    @intrinsic
    def rolled(typer: Any, steps: Any) -> Any:
        """Never unroll the loop `for i in rolled(range(...))`, whose copies would cost registers and gain nothing."""

        def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            _hint_next_loop(builder, "llvm.loop.unroll.disable")
            return arguments[0]

        return steps(steps), emit


def _hint_next_loop(builder: Any, hint: str) -> None:
    """LLVM reads a loop's hints from the jumps back to its head, which Numba has yet to write.

    That head is the next block of Python's code that is jumped to. Numba names those "B" and a number.
    """
    module, jump, heads = builder.module, builder.branch, list[Any]()
    hints = ir.MDValue(module, [], str(len(module.metadata)))
    hints.operands = hints, module.add_metadata([hint])

    def branch(target: Any) -> Any:
        instruction = jump(target)
        if target in heads:
            instruction.set_metadata("llvm.loop", hints)
        elif not heads and re.fullmatch(r"B\d+", target.name):
            heads.append(target)
        return instruction

    builder.branch = branch


def as_ptx(kernel: Callable[..., None], parameters: list[tuple[str, bool]]) -> str:
    """Compile a kernel, given the dtype of each parameter and whether it is a pointer. This needs no GPU."""
    scalars = [(getattr(types, dtype), is_pointer) for dtype, is_pointer in parameters]
    signature = tuple(types.CPointer(scalar) if is_pointer else scalar for scalar, is_pointer in scalars)
    threads, blocks, *_ = bounds_of(kernel)
    bounds = (threads, blocks) if blocks else threads
    with _assuming_the_oldest_gpu():
        return str(cuda.compile_ptx(kernel, signature, cc=_OLDEST, launch_bounds=bounds)[0])


@contextmanager
def _assuming_the_oldest_gpu() -> Iterator[None]:
    """Stand in for the current GPU during one compilation, since Numba would ask the driver for it."""
    with cuda.core.compiler_lock.global_compiler_lock:
        real, dispatcher.get_current_device = (
            dispatcher.get_current_device,
            lambda: SimpleNamespace(compute_capability=_OLDEST),
        )
        try:
            yield
        finally:
            dispatcher.get_current_device = real


def simulated_array(array: Any) -> Any:
    """Wrap a NumPy array as one that the simulator takes to be on its GPU already."""
    return cuda.cudadrv.devicearray.FakeCUDAArray(array)
