"""The primitives of the dialect that numba-cuda lacks, as LLVM IR. `simulated.py` has them for the simulator."""

from typing import Any

from llvmlite import ir

from graphops.cuda.compiler.bounds import VECTOR_BYTES, WARP
from graphops.cuda.compiler.numba_adapter import intrinsic, types

_BYTE, _WORD = ir.IntType(8), ir.IntType(32)
_GLOBAL, _SHARED = 1, 3  # NVVM's address spaces
_BY_LANE, _BY_XOR = 0, 3  # its modes of a shuffle


@intrinsic
def advanced(typer: Any, pointer: Any, elements: Any) -> Any:
    """Return a pointer that many elements further on."""
    return pointer(pointer, types.int64), lambda context, builder, _, values: builder.gep(values[0], [values[1]])


@intrinsic
def shared_memory(typer: Any, number: Any) -> Any:
    """Return a pointer to the `shared_bytes` of the kernel's launch bounds. It is aligned for vectors."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        if (memory := builder.module.globals.get("dynamic_shared")) is None:
            memory = ir.GlobalVariable(builder.module, ir.ArrayType(_BYTE, 0), "dynamic_shared", _SHARED)
            memory.linkage, memory.align = "external", VECTOR_BYTES
        start = builder.addrspacecast(memory, _BYTE.as_pointer())
        return builder.bitcast(start, context.get_value_type(signature.return_type))

    return types.CPointer(number.instance_type)(number), emit


def _vector_of(pointer: Any) -> Any:
    return types.UniTuple(pointer.dtype, 8 * VECTOR_BYTES // pointer.dtype.bitwidth)


def _vector_at(builder: Any, pointer: Any, index: Any, values: ir.ArrayType) -> Any:
    """Narrow elements travel as four words, since NVVM would split a vector of more."""
    vector = ir.VectorType(values.element, values.count) if values.count <= 4 else ir.VectorType(_WORD, 4)
    return builder.bitcast(builder.gep(pointer, [index]), vector.as_pointer(), name="vector")


@intrinsic
def load_vector(typer: Any, pointer: Any, index: Any) -> Any:
    """Return a tuple of the 16 bytes from an element on, whose address must be a multiple of 16."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        values = context.get_value_type(signature.return_type)(ir.Undefined)
        vector = builder.load(_vector_at(builder, arguments[0], arguments[1], values.type), align=VECTOR_BYTES)
        packed = values.type.count // vector.type.count
        for lane in range(values.type.count):
            value = builder.extract_element(vector, _WORD(lane // packed))
            if packed > 1:
                value = builder.trunc(builder.lshr(value, _WORD(lane % packed * 32 // packed)), values.type.element)
            values = builder.insert_value(values, value, lane)
        return values

    return _vector_of(pointer)(pointer, types.int64), emit


@intrinsic
def gather_vector(typer: Any, pointer: Any, index: Any) -> Any:
    """As `load_vector`, but element by element, and so from any address."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        first, lanes = builder.gep(arguments[0], [arguments[1]]), range(signature.return_type.count)
        elements = [builder.load(builder.gep(first, [_WORD(lane)])) for lane in lanes]
        return context.make_tuple(builder, signature.return_type, elements)

    return _vector_of(pointer)(pointer, types.int64), emit


@intrinsic
def store_vector(typer: Any, pointer: Any, index: Any, values: Any) -> Any:
    """Store a tuple as `load_vector` would load it."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        pointer, index, values = arguments
        place = _vector_at(builder, pointer, index, values.type)
        vector = place.type.pointee(None)
        packed = values.type.count // vector.type.count
        for lane in range(values.type.count):
            value, word = builder.extract_value(values, lane), _WORD(lane // packed)
            if packed > 1:
                shifted = builder.shl(builder.zext(value, _WORD), _WORD(lane % packed * 32 // packed))
                value = builder.or_(builder.extract_element(vector, word), shifted)
            vector = builder.insert_element(vector, value, word)
        builder.store(vector, place, align=VECTOR_BYTES)

    return types.void(pointer, types.int64, _vector_of(pointer)), emit


def _shuffling(mode: int, number: Any) -> Any:
    """The instruction moves 32 bits, so a wider number goes in two halves."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        (value, source), name = arguments, "llvm.nvvm.shfl.sync.i32"
        kind = ir.FunctionType(ir.LiteralStructType([_WORD, ir.IntType(1)]), [_WORD] * 5)
        instruction = builder.module.globals.get(name) or ir.Function(builder.module, kind, name)
        bits, wide = ir.IntType(number.bitwidth), ir.IntType(64)
        sent, received = builder.zext(builder.bitcast(value, bits), wide), wide(0)
        for shift in map(wide, range(0, number.bitwidth, 32)):
            half = builder.trunc(builder.lshr(sent, shift), _WORD)
            moved = builder.call(instruction, [_WORD(-1), _WORD(mode), half, source, _WORD(WARP - 1)])
            received = builder.or_(received, builder.shl(builder.zext(builder.extract_value(moved, 0), wide), shift))
        return builder.bitcast(builder.trunc(received, bits), value.type)

    return number(number, types.int32), emit


@intrinsic
def shuffle(typer: Any, value: Any, lane: Any) -> Any:
    """Return the `value` of the thread in a lane of this warp, modulo its size. The whole warp must call it."""
    return _shuffling(_BY_LANE, types.unliteral(value))


@intrinsic
def shuffle_xor(typer: Any, value: Any, mask: Any) -> Any:
    """As `shuffle`, from the lane that differs from this one in the bits of `mask`."""
    return _shuffling(_BY_XOR, types.unliteral(value))


def _on_global_word(builder: Any, result: Any, text: str, registers: str, arguments: Any) -> Any:
    pointer, index, *values = arguments
    operands = [builder.addrspacecast(builder.gep(pointer, [index]), _WORD.as_pointer(_GLOBAL)), *values]
    kind = ir.FunctionType(result, [operand.type for operand in operands])
    return builder.asm(kind, text, registers + ",~{memory}", operands, side_effect=True)


@intrinsic
def release_add(typer: Any, pointer: Any, index: Any, value: Any) -> Any:
    """Add to a uint32 in global memory. A thread that acquires the sum sees all that happened before the addition."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        _on_global_word(builder, ir.VoidType(), "red.release.gpu.global.add.u32 [$0], $1;", "l,r", arguments)

    return types.void(types.CPointer(types.uint32), types.int64, types.uint32), emit


@intrinsic
def acquire_load(typer: Any, pointer: Any, index: Any) -> Any:
    """Load a uint32 that other blocks change with `release_add`."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return _on_global_word(builder, _WORD, "ld.acquire.gpu.global.u32 $0, [$1];", "=r,l", arguments)

    return types.uint32(types.CPointer(types.uint32), types.int64), emit
