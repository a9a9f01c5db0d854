"""Alignment, addresses and size limits, which hold for the memory of any device."""

from ctypes import c_char, c_size_t

import numpy as np

from ops_registry import ResourceExhaustedError
from ops_registry.core import Array, Spec
from ops_registry.core.dtypes import DType
from ops_registry.core.limits.memory import MAX_BYTES

__all__ = ["ALIGNMENT", "MAX_BYTES", "address_of", "aligned_empty", "array_at"]

ALIGNMENT = 64  # a cache line, and the widest vector

_DATA_FIELD = object.__basicsize__  # In NumPy's ABI, an array's data pointer follows the object header.


def address_of(array: Array) -> int:
    """Return `array.ctypes.data`, which takes ten times as long."""
    return c_size_t.from_address(id(array) + _DATA_FIELD).value if type(array) is np.ndarray else int(array.ctypes.data)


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
    return np.ndarray(shape, dtype, block, -address_of(block) % ALIGNMENT)
