"""The vocabulary that GPU kernels are written in: thread indices, barriers, vectors, shuffles, atomics and math.

With NUMBA_ENABLE_CUDASIM=1 the same kernels run in Numba's simulator, as Python on NumPy's scalars. A warp has
`2 * side` threads, and a cooperative launch there has one block.
A bare float literal would be a float64: kernels convert each constant to their dtype.
"""

import math
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, TypeVar, cast

import numpy as np

from graphops.cuda.compiler.bounds import launch_bounds
from graphops.cuda.compiler.float16 import CONVERSIONS
from graphops.cuda.compiler.numba_adapter import IS_SIMULATED, cuda

if IS_SIMULATED and not TYPE_CHECKING:
    from graphops.cuda.compiler.simulated import (
        acquire_load,
        advanced,
        as_pointer,
        element_array,
        gather_vector,
        load_vector,
        release_add,
        rolled,
        shared_memory,
        shuffle,
        shuffle_xor,
        store_vector,
        unrolled,
    )
else:
    from graphops.cuda.compiler.intrinsics import (
        acquire_load,
        advanced,
        gather_vector,
        load_vector,
        release_add,
        shared_memory,
        shuffle,
        shuffle_xor,
        store_vector,
    )
    from graphops.cuda.compiler.numba_adapter import as_pointer, element_array, rolled, unrolled

__all__ = [
    "IS_SIMULATED",
    "LIBRARY",
    "acquire_load",
    "advanced",
    "as_pointer",
    "cuda",
    "gather_vector",
    "launch_bounds",
    "load_vector",
    "release_add",
    "rolled",
    "shared_memory",
    "shuffle",
    "shuffle_xor",
    "store_vector",
    "unrolled",
]

_Function = TypeVar("_Function", bound=Callable[..., Any])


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


@device
def load_into(array: Any, first: int, pointer: Any, index: int) -> None:
    """Load a vector into a local array, from its element `first` on."""
    values = load_vector(pointer, index)
    for lane in unrolled(range(len(values))):
        array[first + lane] = values[lane]


@device
def store_from(pointer: Any, index: int, array: Any, first: int) -> None:
    """Store a vector from a local array, from its element `first` on."""
    store_vector(pointer, index, gather_vector(as_pointer(array), first))


@_primitive
def atomic_add(pointer: Any, index: int, value: Any) -> None:
    cuda.atomic.add(element_array(pointer, index), 0, value)


@_primitive
def atomic_max(pointer: Any, index: int, value: Any) -> None:
    cuda.atomic.max(element_array(pointer, index), 0, value)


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


LIBRARY = _library() | CONVERSIONS
