"""Loading a *quad* at once: four neighbouring elements of any size, whose address is a multiple of their total size."""

from typing import TYPE_CHECKING, Any

from llvmlite import ir

from graphops.cuda.compiler.bounds import VECTOR_BYTES
from graphops.cuda.compiler.numba_adapter import IS_SIMULATED

QUAD = 4

if IS_SIMULATED and not TYPE_CHECKING:

    def starts_quad(pointer: Any) -> bool:
        return pointer.start % QUAD == 0

    def load_quad(pointer: Any, index: int) -> tuple[Any, ...]:
        return tuple(pointer.span(index, QUAD))

else:
    from graphops.cuda.compiler.numba_adapter import intrinsic, types

    @intrinsic
    def starts_quad(typer: Any, pointer: Any) -> Any:
        """Return whether a pointer is aligned for `load_quad`."""

        def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            word = ir.IntType(64)
            rest = builder.urem(builder.ptrtoint(arguments[0], word), word(QUAD * pointer.dtype.bitwidth // 8))
            return builder.icmp_unsigned("==", rest, word(0))

        return types.boolean(pointer), emit

    @intrinsic
    def load_quad(typer: Any, pointer: Any, index: Any) -> Any:
        """Return a tuple of four elements."""
        nbytes = QUAD * pointer.dtype.bitwidth // 8

        def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            kind = ir.VectorType(context.get_value_type(pointer.dtype), QUAD).as_pointer()
            name = "vector" if nbytes >= VECTOR_BYTES else "quad"
            quad = builder.load(builder.bitcast(builder.gep(arguments[0], [arguments[1]]), kind, name), align=nbytes)
            elements = [builder.extract_element(quad, ir.IntType(32)(lane)) for lane in range(QUAD)]
            return context.make_tuple(builder, signature.return_type, elements)

        return types.UniTuple(pointer.dtype, QUAD)(pointer, types.int64), emit
