"""Reading the time inside a kernel."""

import time
from typing import Any

from llvmlite import ir
from numba import types

from graphops.cpu.compiler.numba_adapter.instructions import alloca_once, unpack_tuple
from graphops.cpu.dialect.annotations import primitive
from graphops.cpu.dialect.types import call

_WORD, _INT = ir.IntType(64), ir.IntType(32)


@primitive
def nanoseconds(typer: Any) -> Any:
    """The monotonic clock, which, unlike a cycle counter, has one rate and one origin on all cores."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        timespec = alloca_once(builder, ir.ArrayType(_WORD, 2))
        call(builder, "clock_gettime", _INT, _INT(time.CLOCK_MONOTONIC), timespec)
        seconds, rest = unpack_tuple(builder, builder.load(timespec))
        return builder.add(builder.mul(seconds, _WORD(10**9)), rest)

    return types.int64(), emit
