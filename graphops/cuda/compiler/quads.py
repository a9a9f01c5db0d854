"""Loading a *quad* at once: four neighbouring elements of any size."""

from typing import TYPE_CHECKING, Any

from llvmlite import ir

from graphops.cuda.compiler.bounds import VECTOR_BYTES
from graphops.cuda.compiler.numba_adapter import IS_SIMULATED

QUAD = 4

if IS_SIMULATED and not TYPE_CHECKING:

    def load_quad(pointer: Any, index: int) -> tuple[Any, ...]:
        width = min(QUAD, VECTOR_BYTES // pointer.elements.itemsize)
        return tuple(x for first in range(0, QUAD, width) for x in pointer.span(index + first, width))

else:
    from graphops.cuda.compiler.numba_adapter import intrinsic, types

    @intrinsic
    def load_quad(typer: Any, pointer: Any, index: Any) -> Any:
        """Return a tuple of four elements, which lie a whole number of quads from an address that `is_aligned`."""
        nbytes = min(VECTOR_BYTES, QUAD * pointer.dtype.bitwidth // 8)

        def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            kind = ir.VectorType(context.get_value_type(pointer.dtype), QUAD).as_pointer()
            name = "vector" if nbytes == VECTOR_BYTES else "quad"
            quad = builder.load(builder.bitcast(builder.gep(arguments[0], [arguments[1]]), kind, name), align=nbytes)
            elements = [builder.extract_element(quad, ir.IntType(32)(lane)) for lane in range(QUAD)]
            return context.make_tuple(builder, signature.return_type, elements)

        return types.UniTuple(pointer.dtype, QUAD)(pointer, types.int64), emit
