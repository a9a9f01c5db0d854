"""Small arrays on the stack. Larger ones are `Scratch` parameters, since a thread may have little stack."""

from typing import Any

from llvmlite import ir
from numba import types

from graphops.cpu.compiler.numba_adapter.instructions import alloca_once
from graphops.cpu.dialect.annotations import primitive

_MOST_BYTES = 4096


@primitive
def stack_array(typer: Any, like: Any, count: Any) -> Any:
    """A pointer of the type of `like` to a constant `count` of unwritten elements, until the caller returns."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        pointer = arguments[0].type
        elements = alloca_once(builder, like.vector.llvm.element, ir.IntType(64)(count.literal_value * like.parts))
        elements.align = 64
        return builder.bitcast(elements, pointer)

    most = 8 * _MOST_BYTES // (like.parts * like.stored.bitwidth)
    return (
        (like(like, count), emit) if isinstance(count, types.IntegerLiteral) and count.literal_value <= most else None
    )
