"""Loading a *quad* at once: four neighbouring elements, a whole number of quads from an address that `is_aligned`."""

from typing import TYPE_CHECKING, Any

import numpy as np
from llvmlite import ir

from graphops.cuda.compiler.bounds import VECTOR_BYTES
from graphops.cuda.compiler.numba_adapter import IS_SIMULATED

QUAD = 4

if IS_SIMULATED and not TYPE_CHECKING:

    def load_quad(pointer: Any, index: int) -> tuple[Any, ...]:
        width = min(QUAD, VECTOR_BYTES // pointer.elements.itemsize)
        quad = np.concatenate([pointer.span(index + first, width) for first in range(0, QUAD, width)])
        return tuple(quad.view(np.uint32) if quad.itemsize == 2 else quad)

else:
    from graphops.cuda.compiler.numba_adapter import intrinsic, types

    @intrinsic
    def load_quad(typer: Any, pointer: Any, index: Any) -> Any:
        """Return a tuple of four elements. Those of 16 bits come packed in two uint32, the first in the low bits."""
        result = (
            types.UniTuple(types.uint32, 2) if pointer.dtype.bitwidth == 16 else types.UniTuple(pointer.dtype, QUAD)
        )
        nbytes = min(VECTOR_BYTES, QUAD * pointer.dtype.bitwidth // 8)

        def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            kind = ir.VectorType(context.get_value_type(result.dtype), result.count).as_pointer()
            name = "vector" if nbytes == VECTOR_BYTES else "quad"
            quad = builder.load(builder.bitcast(builder.gep(arguments[0], [arguments[1]]), kind, name), align=nbytes)
            words = [builder.extract_element(quad, ir.IntType(32)(lane)) for lane in range(result.count)]
            return context.make_tuple(builder, result, words)

        return result(pointer, types.int64), emit
