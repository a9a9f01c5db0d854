"""Fixed buffers, through which arrays that move between calls are copied, so that a CUDA graph can replay.

A graph holds addresses. Those in the nodes of cuBLAS, cuDNN and Numba cannot be patched, and a loop's graph names one
feed in hundreds of nodes. So a graph never changes: it reads a copy of such an array, and its results are copied out.
"""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from graphops.cuda.arrays.device_array import DeviceArray
from graphops.cuda.driver.interface import Driver
from graphops.cuda.driver.memory import Allocation
from graphops.passes.size_arithmetic import is_bookkeeping
from graphops.steps.convention import REMOTE
from graphops.steps.memory import address_of
from ops_registry.core import Array, Spec

_SMALL_BYTES = 256 << 10  # Copying these takes no longer than asking for the copy.
_BYTES_PER_CALL, _BYTES_PER_LAUNCH = 32 << 20, 1 << 20  # Copying more would cost more than a graph saves.
_SETTLING_CALLS = 64


@dataclass(slots=True)
class _Whereabouts:
    """What is known of the arrays that one cell has stood for: their last two addresses, and the call of the newer."""

    addresses: tuple[int, ...] = ()
    moved_at: int = 0
    is_moving: bool = False
    buffer: Allocation | None = None

    def note(self, address: int, call: int) -> None:
        """Arrays move from when two new addresses come in close succession, until none has come for a while."""
        is_recent = call - self.moved_at < _SETTLING_CALLS
        if address not in self.addresses:
            self.is_moving = is_recent and bool(self.addresses)
            self.addresses, self.moved_at = (address, *self.addresses[:1]), call
        elif self.is_moving and not is_recent:
            self.is_moving, self.buffer = False, None


class FixedBuffers:
    """Those of one workspace. Large copies are paid from an allowance, which each call renews."""

    def __init__(self, driver: Driver) -> None:
        self._driver, self._calls, self._allowance = driver, 0, 0
        self._places: dict[int, _Whereabouts] = defaultdict(_Whereabouts)
        self._pending: list[tuple[Callable[..., None], tuple[Any, ...]]] = []
        self._large: set[int] = set()  # the cells that have had a large buffer
        self.launches = 0  # of this call

    @property
    def are_pending(self) -> bool:
        """Whether some have yet to be filled."""
        return bool(self._pending)

    @property
    def large_bytes(self) -> int:
        if not self._large:
            return 0
        return sum(buffer.nbytes for cell in self._large if (buffer := self._places[cell].buffer))

    def locate(self, array: Array | DeviceArray, cell: int) -> tuple[object, int]:
        """Return what keeps an array where commands can read it, and that address.

        A few integers that the host has stay there, where the walker can read them.
        """
        host = array if isinstance(array, np.ndarray) else array.mirror
        if host is not None and host.dtype.kind in "bi" and is_bookkeeping(Spec(host.dtype, host.shape)):
            return array, address_of(host)
        place, nbytes = self._places[cell], array.nbytes
        if isinstance(array, DeviceArray):
            place.note(address := array.address, self._calls)
            if not (place.is_moving and self.may_copy(nbytes)):
                return array, address + REMOTE
            target = self._buffer(cell, nbytes)
            self._pending.append((self._driver.copy, (target, address, nbytes)))
        elif self.may_copy(nbytes):
            target = self._buffer(cell, nbytes)
            self._pending.append((self._driver.upload, (target, array)))
        else:
            return (uploaded := DeviceArray.mirroring(self._driver, array)), uploaded.address + REMOTE
        return (array, place.buffer), target + REMOTE

    def may_copy(self, nbytes: int) -> bool:
        """Return whether a copy is worth its cost, which is then taken as spent."""
        if nbytes <= _SMALL_BYTES:
            return True
        if is_allowed := nbytes <= self._allowance:
            self._allowance -= nbytes
        return is_allowed

    def fill(self) -> None:
        """Copy the arrays that have been located. The driver must be in use."""
        for copy, arguments in self._pending:
            copy(*arguments)
        self._pending.clear()

    def end_call(self) -> None:
        """Renew the allowance, for this call's results and the next one's inputs. One launch needs no graph."""
        self._allowance = _BYTES_PER_CALL + _BYTES_PER_LAUNCH * self.launches if self.launches > 1 else 0
        self._calls, self.launches = self._calls + 1, 0

    def free(self) -> None:
        """Let go of the large ones, between two calls."""
        while self._large:
            self._places[self._large.pop()].buffer = None

    def _buffer(self, cell: int, nbytes: int) -> int:
        place = self._places[cell]
        if place.buffer is None or place.buffer.nbytes < nbytes:
            place.buffer = None
            with self._driver.in_use():
                place.buffer = self._driver.pool.take(nbytes)
            if nbytes > _SMALL_BYTES:
                self._large.add(cell)
        return place.buffer.address
