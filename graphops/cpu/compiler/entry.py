"""A kernel's entry point: the native function that reads its arguments off the tape, and calls it."""

from itertools import count, starmap
from typing import Any

from llvmlite import ir

from graphops.cpu.convention import CANCELLED, CRASHED
from graphops.cpu.dialect.machine import KERNEL_TYPE

_WORD = ir.IntType(64)
_POINTER = _WORD.as_pointer()


def entry_module(symbol: str, inner: str, kinds: dict[str, str], scratch: dict[str, int]) -> Any:
    """Define `symbol` to call the Numba function `inner`, whose parameters have these kinds.

    Each thread gets its own part of the parameters in `scratch`, which gives their bytes. A function without `start`,
    such as the walker, takes its pointers directly.
    """
    module = ir.Module()
    signature = KERNEL_TYPE if "start" in kinds else ir.FunctionType(_WORD, [_POINTER] * len(kinds))
    function = ir.Function(module, signature, symbol)
    builder = ir.IRBuilder(function.append_basic_block())
    arguments = _decoded(builder, kinds, scratch, *function.args) if "start" in kinds else list(function.args)

    # Numba's convention is `raised = inner(&result, ...)`.
    arguments = [builder.alloca(_WORD), *arguments]
    callee = ir.Function(module, ir.FunctionType(ir.IntType(32), [value.type for value in arguments]), inner)
    raised = builder.icmp_signed("!=", builder.call(callee, arguments), ir.IntType(32)(0))
    status = builder.load(arguments[0])
    if "cancel" in kinds:  # Whatever it returns, a kernel that may have given up has no results.
        cancel = builder.load_atomic(arguments[1 + list(kinds).index("cancel")], "monotonic", 8)
        status = builder.select(builder.icmp_signed("!=", cancel, _WORD(0)), _WORD(CANCELLED), status)
    builder.ret(builder.select(raised, _WORD(CRASHED), status))
    return module


def _decoded(
    builder: Any,
    kinds: dict[str, str],
    scratch: dict[str, int],
    words: Any,
    slots: Any,
    start: Any,
    stop: Any,
    thread: Any,
) -> list[Any]:
    positions = count()

    def next_word() -> Any:
        return builder.load(builder.gep(words, [_WORD(next(positions))]))

    def next_slot() -> Any:
        return builder.load(builder.gep(slots, [next_word()]))

    def decode(name: str, kind: str) -> Any:
        if kind == "formula":  # It was chosen by its type, and has no value.
            return ir.Constant(_POINTER, None)
        if kind == "pointer":
            address = builder.add(next_slot(), next_slot())
            return builder.inttoptr(builder.add(address, builder.mul(thread, _WORD(scratch.get(name, 0)))), _POINTER)
        return builder.bitcast(next_word(), ir.DoubleType()) if kind == "float" else next_slot()

    return [start, stop, *starmap(decode, list(kinds.items())[2:])]
