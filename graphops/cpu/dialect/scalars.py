"""Going from vectors to single elements, for work that is sequential."""

from typing import Any

from llvmlite import ir

from graphops.cpu.dialect.annotations import primitive
from graphops.cpu.dialect.types import PointerType


@primitive
def one_wide(typer: Any, pointer: Any) -> Any:
    """The same address, through which a load gives a vector of one lane."""
    return PointerType(pointer.dtype, 1, 1)(pointer), lambda context, builder, _, arguments: arguments[0]


@primitive
def first_lane(typer: Any, x: Any) -> Any:
    return x.element(x), lambda context, builder, _, arguments: builder.extract_element(arguments[0], ir.IntType(32)(0))
