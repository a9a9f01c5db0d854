"""How kernels are declared. The compiler reads a kernel's annotations to specialise it.

A kernel is a function `(start, stop, ...) -> status` that does the units of work in that range.
`Pointer[T]` takes its dtype from the option "T", and a `Formula` from the option of its own name.

A kernel whose unit may take long has the parameter `cancel`, and leaves its loops once `is_set(cancel)`.
"""

from collections.abc import Callable
from typing import Any, NamedTuple, Protocol, TypeAlias, TypeVar, cast

import numpy as np

from graphops.cpu.compiler.numba_adapter.functions import Helper, Primitive
from graphops.steps.memory import ALIGNMENT

T = TypeVar("T")
A = TypeVar("A")
R = TypeVar("R")
X = TypeVar("X")
Y = TypeVar("Y")
Z = TypeVar("Z")
_Element_co = TypeVar("_Element_co", covariant=True)
_Function = TypeVar("_Function", bound=Callable[..., Any])


class Pointer(Protocol[_Element_co]):
    """An address, with C's arithmetic and no checks."""

    def __add__(self, elements: int) -> "Pointer[_Element_co]": ...
    def __getitem__(self, index: int) -> Any: ...
    def __setitem__(self, index: int, value: Any) -> None: ...


class Scratch(NamedTuple):
    """Marks a parameter as unwritten elements of the arena for each thread: `Annotated[Pointer[T], Scratch(n)]`.

    The tape supplies it. The stack holds only small arrays, since the caller's thread may have as little as 128 KiB.
    """

    elements: int

    def nbytes(self, dtype: np.dtype[Any]) -> int:
        return -(-self.elements * dtype.itemsize // ALIGNMENT) * ALIGNMENT


Table: TypeAlias = Pointer[np.int64]
Vector: TypeAlias = Any
Formula: TypeAlias = Callable[..., Vector]


def independent(kernel: _Function) -> _Function:
    """Promise that threads may run a kernel's units in any order, and that how they are cut changes no result."""
    vars(kernel)["independent"] = True
    return kernel


def inline(function: _Function) -> _Function:
    """Compile a helper into each of its callers."""
    return cast(_Function, Helper(function))


def outline(function: _Function) -> _Function:
    """Compile a large helper once, for all of its callers in a kernel."""
    return cast(_Function, Helper(function, inline=False))


def primitive(definition: Callable[..., Any]) -> Callable[..., Any]:
    """Define an operation in LLVM IR: `definition` maps Numba types to a signature and an emitter."""
    return Primitive(definition)


def by_types(choose: Callable[..., Any]) -> Callable[..., Any]:
    """Define a helper whose body depends on its argument types: `choose` maps those to a function."""
    return Helper(choose, chooses=True)
