"""What kernels are written in. This is the one module that imports numba-cuda.

With NUMBA_ENABLE_CUDASIM=1 the same kernels run in Numba's simulator, as Python on NumPy's scalars. That
has no warp shuffles and no real grid barrier, so threads cooperate only through their block's shared memory.
A bare float literal would be a float64: kernels convert each constant to their dtype.
"""

import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from importlib.util import find_spec
from types import SimpleNamespace
from typing import Any, TypeVar, cast

import numpy as np

from ops_registry import FailedPreconditionError

if find_spec("numba_cuda") is None:
    raise FailedPreconditionError(
        "a GPU needs the package numba-cuda: in a clone of graphops, run pip install '.[cuda]'"
    )

from numba import cuda

__all__ = ["IS_SIMULATED", "LIBRARY", "cuda"]

_Function = TypeVar("_Function", bound=Callable[..., Any])
_OLDEST = (7, 5)  # The PTX for this compute capability is linked for each GPU's own.

IS_SIMULATED = bool(cuda.config.ENABLE_CUDASIM)

if not hasattr(np, "row_stack"):  # NumPy 2.5 has dropped it, and numba-cuda overloads it to compile any kernel.
    vars(np)["row_stack"] = lambda arrays: np.vstack(arrays)


def _primitive(function: _Function) -> _Function:
    options = {} if IS_SIMULATED else {"forceinline": True}
    return cast(_Function, cuda.jit(function, device=True, **options))


def device(function: _Function) -> _Function:
    """Make a helper that kernels can call. It must reach `cuda` only through the functions of this module."""
    return function if IS_SIMULATED else _primitive(function)


@_primitive
def thread() -> int:
    return int(cuda.threadIdx.x)


@_primitive
def block() -> int:
    return int(cuda.blockIdx.x)


@_primitive
def block_size() -> int:
    return int(cuda.blockDim.x)


@_primitive
def block_count() -> int:
    return int(cuda.gridDim.x)


@_primitive
def barrier() -> None:
    """Every thread of a block must reach it."""
    cuda.syncthreads()


@device
def my_units(count: int) -> range:
    """Return this thread's share of `count` units of work."""
    return range(block() * block_size() + thread(), count, block_count() * block_size())


if IS_SIMULATED:

    def _element(pointer: Any, index: int) -> Any:
        return pointer.element(index)

    def as_pointer(array: Any) -> Any:
        """Return a flat array as a pointer, which saves Numba's test for a negative index at each use."""
        return array

else:
    from numba.cuda import dispatcher, types
    from numba.cuda.extending import intrinsic
    from numba.cuda.np.arrayobj import populate_array

    @intrinsic  # type: ignore[untyped-decorator]
    def _element(typer: Any, pointer: Any, index: Any) -> Any:
        """Return an array of one element, since Numba's atomics take no pointer."""
        array = types.Array(pointer.dtype, 1, "C")

        def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            result, data = context.make_array(array)(context, builder), builder.gep(arguments[0], [arguments[1]])
            one, size = (context.get_constant(types.intp, number) for number in (1, pointer.dtype.bitwidth // 8))
            populate_array(result, data=data, shape=[one], strides=[size], itemsize=size, meminfo=None)
            return result._getvalue()

        return array(pointer, types.int64), emit

    @intrinsic  # type: ignore[untyped-decorator]
    def as_pointer(typer: Any, array: Any) -> Any:
        def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            return context.make_array(array)(context, builder, arguments[0]).data

        return types.CPointer(array.dtype)(array), emit


@_primitive
def atomic_add(pointer: Any, index: int, value: Any) -> None:
    cuda.atomic.add(_element(pointer, index), 0, value)


@_primitive
def atomic_max(pointer: Any, index: int, value: Any) -> None:
    cuda.atomic.max(_element(pointer, index), 0, value)


def _library() -> dict[str, Callable[..., Any]]:
    """The C library's functions by name. Where Python's would raise, NumPy's give what the GPU gives."""
    inverses = [f"a{name}" for name in ("sin", "cos", "tan", "tan2", "sinh", "cosh", "tanh")]
    plain = ["copysign", "cos", "cosh", "exp", "expm1", "floor", "fmod", "log", "log1p", "sin", "sinh", "sqrt"]
    source = np if IS_SIMULATED else math
    shared: dict[str, Callable[..., Any]] = {"erf": math.erf, "erfc": math.erfc}
    shared["pow"] = np.float_power if IS_SIMULATED else math.pow  # NumPy's `pow` takes a root for 0.5.
    for name, own in (("multiply_float32", "fmul_rn"), ("multiply_float64", "dmul_rn")):
        shared[name] = np.multiply if IS_SIMULATED else getattr(cuda.libdevice, own)
    return shared | {name: getattr(source, name) for name in (*inverses, *plain, "tan", "tanh")}


LIBRARY = _library()


def as_ptx(kernel: Callable[..., None], parameters: list[tuple[str, bool]]) -> str:
    """Compile a kernel, given the dtype of each parameter and whether it is a pointer. This needs no GPU."""
    scalars = [(getattr(types, dtype), is_pointer) for dtype, is_pointer in parameters]
    signature = tuple(types.CPointer(scalar) if is_pointer else scalar for scalar, is_pointer in scalars)
    with _assuming_the_oldest_gpu():
        return str(cuda.compile_ptx(kernel, signature, cc=_OLDEST)[0])


@contextmanager
def _assuming_the_oldest_gpu() -> Iterator[None]:
    """Numba would ask the driver what to compile helpers for."""
    with cuda.core.compiler_lock.global_compiler_lock:
        real, dispatcher.get_current_device = (
            dispatcher.get_current_device,
            lambda: SimpleNamespace(compute_capability=_OLDEST),
        )
        try:
            yield
        finally:
            dispatcher.get_current_device = real
