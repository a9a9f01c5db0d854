"""Reading and writing real numbers two vectors at a time."""

from typing import Any

from graphops.cpu.dialect.annotations import primitive
from graphops.cpu.dialect.types import PointerType


@primitive
def twice_as_wide(typer: Any, pointer: Any) -> Any:
    """The same address, through which a load gives what `deinterleave` makes two vectors of."""
    wide = PointerType(pointer.dtype, 2 * pointer.lanes, pointer.panel_vectors)
    return wide(pointer), lambda context, builder, _, arguments: arguments[0]
