"""A caching allocator for a GPU's memory.

Allocating through the driver would wait for the stream. And a run that gets the same addresses as the last needs no
copies to replay its CUDA graph.
"""

import heapq
from collections import defaultdict, deque
from typing import Protocol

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

    __slots__ = ("_returned", "address", "nbytes")

    def __init__(self, address: int, nbytes: int, returned: deque[tuple[int, int]]) -> None:
        self.address, self.nbytes, self._returned = address, nbytes, returned

    def __del__(self) -> None:
        self._returned.append((self.nbytes, self.address))


class MemoryPool:
    """Hands out memory, and keeps it for reuse. Use it only while its driver is `in_use`.

    `nbytes` is all that it has taken from the driver.
    """

    def __init__(self, driver: Allocator) -> None:
        self._driver, self.nbytes, self._idle_bytes = driver, 0, 0
        self._idle: dict[int, list[int]] = defaultdict(list)  # a heap of addresses for each size
        self._returned: deque[tuple[int, int]] = deque()

    def take(self, nbytes: int) -> Allocation:
        self._collect()
        if idle := self._idle[size := _rounded(nbytes)]:
            self._idle_bytes -= size
            return Allocation(heapq.heappop(idle), size, self._returned)
        if self._idle_bytes > max(_ALWAYS_KEPT, self.nbytes // 2):
            self.release()
        if (address := self._driver.allocate(size)) is None:
            self.release()
            if (address := self._driver.allocate(size)) is None:
                raise ResourceExhaustedError(f"the GPU has no room for {size:,} bytes, beside our {self.nbytes:,}")
        self.nbytes += size
        return Allocation(address, size, self._returned)

    def release(self) -> None:
        """Give all idle memory back to the driver."""
        self._collect()
        self._driver.wait()
        for size, addresses in self._idle.items():
            while addresses:
                self._driver.free(addresses.pop())
                self.nbytes, self._idle_bytes = self.nbytes - size, self._idle_bytes - size

    def _collect(self) -> None:
        while self._returned:
            size, address = self._returned.pop()
            heapq.heappush(self._idle[size], address)
            self._idle_bytes += size


def _rounded(nbytes: int) -> int:
    """Round up to one of eight sizes in each power of two.

    >>> _rounded(1), _rounded(8192), _rounded(8193)
    (512, 8192, 9216)
    """
    step = max(_SMALLEST, 1 << max(0, nbytes.bit_length() - 4))
    return max(1, -(-nbytes // step)) * step
