"""The CPU's memory: aligned arrays, and the arenas that calls work in."""

from ctypes import addressof, c_char
from math import prod

import numpy as np

from ops_registry import ResourceExhaustedError
from ops_registry.core import Array, Spec
from ops_registry.core.dtypes import DType
from ops_registry.core.scope import Origin

ALIGNMENT = 64  # a cache line, and the widest vector
MAX_BYTES = 1 << 46  # more than any machine has, and far from overflowing an address


def check_fits_in_memory(spec: Spec, origin: Origin) -> None:
    if prod(filter(None, spec.shape or ())) * spec.dtype.itemsize > MAX_BYTES:
        raise origin.blame(ResourceExhaustedError(f"{spec} is too large for any memory"))


def address_of(array: Array) -> int:
    return int(array.ctypes.data)


def aligned_empty(shape: tuple[int, ...], dtype: DType, nbytes: int) -> Array:
    """Return a new array of `nbytes` that starts on a cache line."""
    try:
        block = np.empty(nbytes + ALIGNMENT, np.uint8)
    except (MemoryError, ValueError):
        raise ResourceExhaustedError(f"the run needs a block of {nbytes:,} bytes, more than there is") from None
    return np.ndarray(shape, dtype, block, -addressof(c_char.from_buffer(block.data)) % ALIGNMENT)


class Arena:
    """The scratch memory of one call. `words` sees it as integers, for the frame at its start."""

    __slots__ = ("address", "nbytes", "words")

    def __init__(self, nbytes: int) -> None:
        memory = aligned_empty((nbytes // 8,), np.dtype(np.int64), nbytes)
        self.nbytes, self.address, self.words = nbytes, address_of(memory), memory.data
