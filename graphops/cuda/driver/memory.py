"""A caching allocator for a GPU's memory.

Allocating through the driver would wait for the stream. And a run that gets the same addresses as the last needs no
copies to replay its CUDA graph.
"""

import heapq
from collections import defaultdict, deque
from typing import Protocol
from weakref import ref

from ops_registry import ResourceExhaustedError

_SMALLEST = 512  # bytes
_ALWAYS_KEPT = 256 << 20  # More idle memory than this, and than is in use, goes back before any is added.


class Allocator(Protocol):
    """The part of a Driver that a pool uses."""

    def allocate(self, nbytes: int) -> int | None: ...
    def free(self, address: int) -> None: ...
    def wait(self) -> None: ...


class Allocation:
    """Memory that returns to its pool when this is dropped. There is one stream, so it can be reused at once."""

    __slots__ = ("__weakref__", "address", "nbytes")

    def __init__(self, address: int, nbytes: int) -> None:
        self.address, self.nbytes = address, nbytes


class MemoryPool:
    """Hands out memory, and keeps it for reuse. Use it only while its driver is `in_use`.

    `nbytes` is all that it has taken from the driver.
    """

    def __init__(self, driver: Allocator) -> None:
        self._driver, self.nbytes, self._idle_bytes = driver, 0, 0
        self._idle: dict[int, list[int]] = defaultdict(list)  # a heap of addresses for each size
        self._taken: dict[ref[Allocation], tuple[int, int]] = {}  # the size and the address of each
        self._returned: deque[ref[Allocation]] = deque()

    def take(self, nbytes: int) -> Allocation:
        self._collect()
        if idle := self._idle[size := _rounded(nbytes)]:
            self._idle_bytes -= size
            return self._hand_out(heapq.heappop(idle), size)
        if self._idle_bytes > max(_ALWAYS_KEPT, self.nbytes // 2):
            self.release()
        if (address := self._driver.allocate(size)) is None:
            self.release()
            if (address := self._driver.allocate(size)) is None:
                raise ResourceExhaustedError(f"the GPU has no room for {size:,} bytes, beside our {self.nbytes:,}")
        self.nbytes += size
        return self._hand_out(address, size)

    def release(self) -> None:
        """Give all idle memory back to the driver."""
        self._driver.wait()
        self._collect()
        for size, addresses in self._idle.items():
            while addresses:
                self._driver.free(addresses.pop())
                self.nbytes, self._idle_bytes = self.nbytes - size, self._idle_bytes - size

    def _hand_out(self, address: int, size: int) -> Allocation:
        """The callback is a builtin, since a Ctrl-C within a `__del__` would be lost, and the memory with it."""
        self._taken[ref(allocation := Allocation(address, size), self._returned.append)] = size, address
        return allocation

    def _collect(self) -> None:
        while self._returned:
            size, address = self._taken.pop(self._returned.pop())
            heapq.heappush(self._idle[size], address)
            self._idle_bytes += size


def _rounded(nbytes: int) -> int:
    """Round up to one of eight sizes in each power of two.

    >>> _rounded(1), _rounded(8192), _rounded(8193)
    (512, 8192, 9216)
    """
    step = max(_SMALLEST, 1 << max(0, nbytes.bit_length() - 4))
    return max(1, -(-nbytes // step)) * step
