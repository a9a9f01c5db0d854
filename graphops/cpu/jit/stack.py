"""Scratch memory on the stack, which each thread that runs a kernel has to itself."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils

from graphops.cpu.jit.annotations import primitive


@primitive
def scratch(typer: Any, like: Any, count: Any) -> Any:
    """A pointer of the type of `like` to a constant `count` of unwritten elements, until the caller returns."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        pointer = arguments[0].type
        elements = cgutils.alloca_once(
            builder, like.vector.llvm.element, ir.IntType(64)(count.literal_value * like.parts)
        )
        elements.align = 64
        return builder.bitcast(elements, pointer)

    return (like(like, count), emit) if isinstance(count, types.IntegerLiteral) else None
