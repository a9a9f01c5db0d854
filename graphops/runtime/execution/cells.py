"""A Cell: where a register's tensor is described to the walker, with the memory that it owns."""

from ctypes import addressof, c_int64
from typing import Any

import numpy as np

from graphops.cpu import convention as c
from graphops.runtime.state.values import MissingValue
from graphops.steps.device import Device
from graphops.steps.memory import address_of
from ops_registry.core import Array, Spec
from ops_registry.core.dtypes import DType
from ops_registry.core.limits.memory import LARGE_BYTES, require_memory

_Words = c_int64 * c.CELL_WORDS
_BYTE = np.dtype(np.uint8)
_SMALLEST_BUFFER = 256

WORTH_TAKING = 256 << 10
"""The bytes from which Python takes a cell's buffer. A smaller tensor is copied, so that the cell keeps it."""


class Cell:
    """`cpu/convention.py` has the layout of its `words`. `memory` owns each buffer, by the position of its address.

    It also keeps alive a device's copy of an array that the cell stands for, under the position ADDRESS.
    """

    __slots__ = ("_expected", "address", "held", "memory", "words")

    def __init__(self) -> None:
        self.words: Any = _Words()
        self.address = addressof(self.words)
        self.memory: dict[int, Any] = {}
        self.held: Any = None
        self._expected = _SMALLEST_BUFFER  # A buffer that was taken is made again at once, not by doubling.

    @property
    def nbytes(self) -> int:
        """The memory that it keeps alive."""
        return int(self.words[c.CAPACITY] + self.words[c.TABLE_CAPACITY] + getattr(self.held, "nbytes", 0))

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(self.words[c.SIZES : c.SIZES + self.words[c.RANK]])

    def describe(self, array: Array | MissingValue, kind: int, source: int, owner: object, address: int) -> None:
        """Stand for a row-major array, which tapes read at an `address`. If that is 0, only Python can read it."""
        words = self.words
        words[c.KIND], words[c.SOURCE] = kind, source
        if isinstance(array, MissingValue):
            words[c.RANK] = c.MISSING
            return
        self.memory[c.ADDRESS], words[c.ADDRESS] = owner, address
        words[c.NBYTES], words[c.RANK] = array.nbytes, array.ndim
        words[c.SIZES : c.SIZES + array.ndim] = array.shape

    def let_go(self) -> None:
        """Stop keeping alive an array that it has stood for."""
        self.held = self.memory[c.ADDRESS] = None

    def fetch(self, device: Device) -> None:
        """Move its tensor from a device's own memory to the host's."""
        words = self.words
        elements = device.read(words[c.ADDRESS], Spec(_BYTE, (words[c.NBYTES],)))
        if elements.nbytes > words[c.TABLE_CAPACITY]:
            self.grow(c.TABLE, elements.nbytes, device, 0, is_exact=False)
        device.host.move(words[c.TABLE], address_of(elements), elements.nbytes)
        words[c.KIND], words[c.ADDRESS] = c.ON_HOST, words[c.TABLE]

    def grow(self, buffer: int, nbytes: int, device: Device, pending: int, is_exact: bool) -> None:
        """Make a buffer hold at least `nbytes`. Only a list's keeps its contents.

        Memory counts as free until it is touched, so the limit must also cover the `pending` bytes that are not yet.
        """
        words, old = self.words, self.words[buffer + 1]
        if not is_exact:
            nbytes = max(nbytes, old + (old if old < LARGE_BYTES else old // 4), self._expected * (buffer == c.BUFFER))
        if words[c.KIND] != c.LIST:
            self.memory[buffer], words[buffer + 1], old = None, 0, 0
        if (device := device if buffer == c.BUFFER else device.host) is device.host:
            require_memory(nbytes + pending, "the run")
        memory, address = device.allocate(nbytes)
        if old:
            device.move(address, words[buffer], old)
        self.memory[buffer], words[buffer], words[buffer + 1] = memory, address, nbytes

    def take(self, dtype: DType, device: Device, may_move: bool) -> Array:
        """Return the tensor in one of its own buffers as an array that shares nothing with the cell.

        If it `may_move`, the array may take over the buffer.
        """
        words, spec = self.words, Spec(dtype, self.shape)
        if not words[c.NBYTES]:
            return np.empty(self.shape, dtype)
        if words[c.KIND] == c.ON_HOST:
            device = device.host
        elif may_move and not dtype.hasobject and words[c.NBYTES] >= max(WORTH_TAKING, words[c.CAPACITY] // 2):
            self._expected, words[c.BUFFER], words[c.CAPACITY] = min(words[c.NBYTES], LARGE_BYTES), 0, 0
            return device.view(self.memory.pop(c.BUFFER), spec)
        if device is device.host:
            require_memory(words[c.NBYTES], spec)
        return device.copy_of(words[c.ADDRESS], spec)

    def clear(self) -> None:
        """Let go of all memory."""
        self.memory, self.held = {}, None
        self.words[c.KIND] = self.words[c.BUFFER] = self.words[c.CAPACITY] = self.words[c.TABLE_CAPACITY] = 0
