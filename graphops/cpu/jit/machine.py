"""What only the tape's walker needs: addresses as integers, calls through them, and the FPU's mode."""

from typing import Any

import llvmlite.binding as llvm
from llvmlite import ir
from numba import types
from numba.core import cgutils

from graphops.cpu.jit.annotations import primitive
from graphops.cpu.jit.types import call

_WORD, _HALF_WORD = ir.IntType(64), ir.IntType(32)
_IS_X86 = llvm.get_process_triple().startswith("x86_64")

KERNEL_TYPE = ir.FunctionType(_WORD, [_WORD.as_pointer(), _WORD.as_pointer(), _WORD, _WORD])
"""`status = kernel(arguments, bases, start, stop)`"""

FLUSH_DENORMALS = 0x8040 if _IS_X86 else 1 << 24
"""The bits of the mode, MXCSR or FPCR, that treat denormal inputs and results as zero."""


@primitive
def at_address(typer: Any, like: Any, address: Any) -> Any:
    """A pointer of the type of `like`."""
    return like(like, types.int64), lambda context, builder, _, arguments: builder.inttoptr(
        arguments[1], arguments[0].type
    )


@primitive
def call_kernel(typer: Any, address: Any, arguments: Any, bases: Any, start: Any, stop: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.call(builder.inttoptr(values[0], KERNEL_TYPE.as_pointer()), values[1:])

    return types.int64(types.int64, arguments, bases, types.int64, types.int64), emit


@primitive
def float_mode(typer: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        if not _IS_X86:
            return call(builder, "llvm.aarch64.get.fpcr", _WORD)
        slot = cgutils.alloca_once(builder, _HALF_WORD)
        call(builder, "llvm.x86.sse.stmxcsr", ir.VoidType(), slot)
        return builder.zext(builder.load(slot), _WORD)

    return types.int64(), emit


@primitive
def set_float_mode(typer: Any, mode: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        if _IS_X86:
            slot = cgutils.alloca_once_value(builder, builder.trunc(arguments[0], _HALF_WORD))
            call(builder, "llvm.x86.sse.ldmxcsr", ir.VoidType(), slot)
        else:
            call(builder, "llvm.aarch64.set.fpcr", ir.VoidType(), arguments[0])

    return types.none(types.int64), emit
