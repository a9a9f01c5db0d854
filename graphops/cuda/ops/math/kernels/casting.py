"""Casting a buffer that a binder has made for itself, and that so has no Cast node."""

from collections.abc import Callable

from graphops.cuda.compiler.dialect import my_units
from graphops.cuda.compiler.formulas import function_of
from graphops.kernels.arguments import Pointer, T, X


def convert(side: int, dtype: str, index: str) -> Callable[..., None]:
    """`index` is the dtype of the result."""
    cast = function_of("Cast", dtype, result=index)

    def kernel(count: int, source: Pointer[T], out: Pointer[X]) -> None:
        for position in my_units(count):
            out[position] = cast(source[position])

    return kernel
