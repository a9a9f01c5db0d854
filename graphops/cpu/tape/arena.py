"""The CPU's memory: aligned arrays, and the arenas that calls work in."""

from ctypes import addressof, c_char

import numpy as np

from graphops.steps.memory import ALIGNMENT, address_of
from ops_registry import ResourceExhaustedError
from ops_registry.core import Array
from ops_registry.core.dtypes import DType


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
