"""The native entry point of a user's kernel: a cfunc that turns a step's words into arrays, and calls it."""

from collections.abc import Iterator
from itertools import count
from typing import Any

import numba
from llvmlite import ir
from numba import types
from numba.extending import intrinsic
from numba.np.arrayobj import populate_array

from graphops.cpu.convention import DONE, FAULT
from graphops.kernels.user import BrokenKernel

_WORD = ir.IntType(64)
_WORDS = types.CPointer(types.int64)


def compile_cfunc(function: Any, examples: tuple[Any, ...]) -> Any:
    """Return a cfunc that calls `function` with arguments of the types of `examples`.

    An array is on the tape as a pointer and its sizes, a tuple as its items, and a number as itself.
    A string is not on the tape, but compiled in.
    """
    signature = types.Tuple(list(map(numba.typeof, examples)))
    _compile(function, tuple(signature))

    @intrinsic  # type: ignore[untyped-decorator]
    def arguments(typer: Any, words: Any, slots: Any) -> Any:
        def emit(context: Any, builder: Any, _: Any, values: Any) -> Any:
            return _decoded(context, builder, examples, _each_word(builder, values[0]), values[1])

        return signature(words, slots), emit

    def entry(words: Any, slots: Any, start: int, stop: int, thread: int) -> int:
        try:
            function(*arguments(words, slots))
        except Exception:
            return FAULT
        return DONE

    return numba.cfunc(types.int64(_WORDS, _WORDS, types.int64, types.int64, types.int64))(entry)


def _compile(function: Any, parameters: tuple[Any, ...]) -> None:
    try:
        function.compile(parameters)
    except Exception as error:  # Not all of Numba's failures are NumbaErrors.
        raise BrokenKernel(f"Numba cannot compile its kernel, whose inputs are read-only: {error}") from None
    returned = function.overloads[parameters].signature.return_type
    if isinstance(returned, types.Array | types.Number | types.BaseTuple):
        raise BrokenKernel(f"its kernel must fill its outputs, as in `y[:] = ...`, but it returns {returned}")


def _each_word(builder: Any, words: Any) -> Iterator[Any]:
    for position in count():
        yield builder.load(builder.gep(words, [_WORD(position)]))


def _decoded(context: Any, builder: Any, example: Any, words: Iterator[Any], slots: Any) -> Any:
    wanted = numba.typeof(example)
    if isinstance(example, tuple):
        return context.make_tuple(builder, wanted, [_decoded(context, builder, item, words, slots) for item in example])
    if isinstance(example, str):
        return context.get_constant_generic(builder, wanted, example)
    if isinstance(wanted, types.Float):
        return builder.bitcast(next(words), ir.DoubleType())

    def next_slot() -> Any:
        return builder.load(builder.gep(slots, [next(words)]))

    if not isinstance(wanted, types.Array):
        return context.cast(builder, next_slot(), types.int64, wanted)
    address = builder.add(next_slot(), next_slot())
    shape = [next_slot() for _ in range(wanted.ndim)]
    strides = [itemsize := _WORD(context.get_abi_sizeof(context.get_data_type(wanted.dtype)))]
    for size in reversed(shape):
        strides.insert(0, builder.mul(strides[0], size))
    array = context.make_array(wanted)(context, builder)
    populate_array(array, builder.inttoptr(address, array.data.type), shape, strides[1:], itemsize, meminfo=None)
    return array._getvalue()
