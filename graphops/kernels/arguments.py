"""The types that annotate the parameters of kernels and helpers, on every device.

A compiler reads a kernel's annotations to specialise it: a type variable, as in `Pointer[T]`, stands for a dtype
that the binder chooses when it loads the kernel.
"""

from collections.abc import Callable
from typing import Any, Protocol, TypeAlias, TypeVar

import numpy as np

T = TypeVar("T")


A = TypeVar("A")


R = TypeVar("R")


X = TypeVar("X")


Y = TypeVar("Y")


Z = TypeVar("Z")


_Element_co = TypeVar("_Element_co", covariant=True)


class Pointer(Protocol[_Element_co]):
    """An address, with C's arithmetic and no checks."""

    def __add__(self, elements: int) -> "Pointer[_Element_co]": ...
    def __getitem__(self, index: int) -> Any: ...
    def __setitem__(self, index: int, value: Any) -> None: ...


Table: TypeAlias = Pointer[np.int64]
"""A pointer to integers, such as sizes and strides. A binder may pass a list for it."""


Vector: TypeAlias = Any
"""What a formula computes on: SIMD lanes on the CPU, and one thread's scalar on a GPU."""


Formula: TypeAlias = Callable[..., Vector]
"""A function of vectors. As a kernel's parameter, it is chosen by name when the kernel is loaded."""
