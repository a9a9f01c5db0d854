"""Kernels that only validate data, such as divisors and lengths, and report a fault."""

from collections.abc import Callable

from graphops.cuda.compiler.dialect import my_units
from graphops.cuda.compiler.formulas import function_of
from graphops.cuda.compiler.layouts import report
from graphops.kernels.arguments import Pointer, T, Table


def refuse(side: int, dtype: str, condition: str) -> Callable[..., None]:
    holds = function_of(condition, dtype, result="bool")

    def kernel(count: int, x: Pointer[T], fault: Table) -> None:
        for position in my_units(count):
            if holds(x[position]):
                report(fault, x[position])

    return kernel


def bound(side: int) -> Callable[..., None]:
    def kernel(x: Table, most: int, fault: Table) -> None:
        for position in my_units(1):
            if not 0 <= x[position] <= most:
                report(fault, x[position])

    return kernel
