"""Alignment, addresses and size limits, which hold for the memory of any device."""

from ctypes import addressof, c_char

import numpy as np

from ops_registry import ResourceExhaustedError
from ops_registry.core import Array, Spec
from ops_registry.core.dtypes import DType
from ops_registry.core.limits.memory import MAX_BYTES, require_array
from ops_registry.core.scope import Origin

__all__ = ["ALIGNMENT", "MAX_BYTES", "address_of", "aligned_empty", "array_at", "check_fits_in_memory"]

ALIGNMENT = 64  # a cache line, and the widest vector


def check_fits_in_memory(spec: Spec, origin: Origin, *, now: bool = True) -> None:
    """Refuse a node's tensor that the host has no memory for: `now`, or else even with all of it free."""
    try:
        require_array(spec, now=now)
    except ResourceExhaustedError as error:
        raise origin.blame(error) from None


def address_of(array: Array) -> int:
    return int(array.ctypes.data)


def array_at(address: int, spec: Spec) -> Array:
    """Return a view of the host's memory, which does not keep it alive."""
    memory = (c_char * ((spec.size or 0) * spec.dtype.itemsize)).from_address(address)
    return np.ndarray(spec.concrete_shape, spec.dtype, memoryview(memory) if len(memory) else None)


def aligned_empty(shape: tuple[int, ...], dtype: DType, nbytes: int) -> Array:
    """Return a new array of `nbytes` that starts on a cache line."""
    try:
        block = np.empty(nbytes + ALIGNMENT, np.uint8)
    except (MemoryError, ValueError):
        raise ResourceExhaustedError(f"the run needs a block of {nbytes:,} bytes, more than there is") from None
    return np.ndarray(shape, dtype, block, -addressof(c_char.from_buffer(block.data)) % ALIGNMENT)
