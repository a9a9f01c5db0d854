"""Sets of up to 64 small integers, as the bits of an int64."""

from typing import Any

from llvmlite import ir
from numba import types

from graphops.cpu.dialect.annotations import primitive
from graphops.cpu.dialect.types import call

_WORD = ir.IntType(64)


@primitive
def true_lanes(typer: Any, mask: Any) -> Any:
    """The set of the lanes in which a mask is true."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.zext(builder.bitcast(arguments[0], ir.IntType(mask.lanes)), _WORD)

    return types.int64(mask), emit


@primitive
def lowest_bit(typer: Any, members: Any) -> Any:
    """The least member of a set that is not empty."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return call(builder, "llvm.cttz.i64", _WORD, arguments[0], ir.IntType(1)(1))

    return types.int64(types.int64), emit


@primitive
def bit_count(typer: Any, members: Any) -> Any:
    signature = types.int64(types.int64)
    return signature, lambda context, builder, _, arguments: call(builder, "llvm.ctpop.i64", _WORD, arguments[0])
