"""Testing an address in a kernel. A tensor may be a part of another, so a binder cannot tell whether it is aligned."""

from typing import TYPE_CHECKING, Any

from graphops.cuda.compiler.bounds import VECTOR_BYTES
from graphops.cuda.compiler.numba_adapter import IS_SIMULATED

if IS_SIMULATED and not TYPE_CHECKING:

    def is_aligned(pointer: Any) -> bool:
        return pointer.start * pointer.elements.itemsize % VECTOR_BYTES == 0

else:
    from graphops.cuda.compiler.numba_adapter import intrinsic, types

    @intrinsic
    def is_aligned(typer: Any, pointer: Any) -> Any:
        """Return whether vectors can be loaded and stored from a pointer on."""

        def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            word = context.get_value_type(types.int64)
            rest = builder.and_(builder.ptrtoint(arguments[0], word), word(VECTOR_BYTES - 1))
            return builder.icmp_unsigned("==", rest, word(0))

        return types.boolean(pointer), emit
