"""How kernels are declared. The compiler reads a kernel's annotations to specialise it.

A kernel is a function `(start, stop, ...) -> status` that does the units of work in that range.
`Pointer[T]` takes its dtype from the option "T", and a `Formula` from the option of its own name.
"""

from collections.abc import Callable
from typing import Any, Protocol, TypeAlias, TypeVar, cast

import numba
import numpy as np
from numba.extending import intrinsic, overload

T = TypeVar("T")
A = TypeVar("A")
R = TypeVar("R")
X = TypeVar("X")
Y = TypeVar("Y")
Z = TypeVar("Z")
_Element_co = TypeVar("_Element_co", covariant=True)
_Function = TypeVar("_Function", bound=Callable[..., Any])

OPTIONS = {"error_model": "numpy", "no_cpython_wrapper": True, "no_cfunc_wrapper": True, "forceinline": True}


class Pointer(Protocol[_Element_co]):
    """An address, with C's arithmetic and no checks."""

    def __add__(self, elements: int) -> "Pointer[_Element_co]": ...
    def __getitem__(self, index: int) -> Any: ...
    def __setitem__(self, index: int, value: Any) -> None: ...


Table: TypeAlias = Pointer[np.int64]
Vector: TypeAlias = Any
Formula: TypeAlias = Callable[..., Vector]


def independent(kernel: _Function) -> _Function:
    """Promise that threads may run a kernel's units in any order, and that how they are cut changes no result."""
    vars(kernel)["independent"] = True
    return kernel


def inline(function: _Function) -> _Function:
    """Compile a helper into each of its callers."""
    return cast(_Function, numba.njit(**OPTIONS)(function))


def outline(function: _Function) -> _Function:
    """Compile a large helper once, for all of its callers in a kernel."""
    return cast(_Function, numba.njit(**OPTIONS | {"forceinline": False})(function))


def primitive(definition: Callable[..., Any]) -> Callable[..., Any]:
    """Define an operation in LLVM IR: `definition` maps Numba types to a signature and an emitter."""
    return cast(Callable[..., Any], intrinsic(prefer_literal=True)(definition))


def by_types(choose: Callable[..., Any]) -> Callable[..., Any]:
    """Define a helper whose body depends on its argument types: `choose` maps those to a function."""

    def helper(*arguments: object) -> None:
        raise NotImplementedError(f"{choose.__name__} exists only inside kernels")

    overload(helper, jit_options={"error_model": "numpy", "forceinline": True}, strict=False)(choose)
    return helper
