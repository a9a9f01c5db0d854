"""Lending the buffers of cells to results, on a device whose commands replay only while their addresses stay the same.

Most results are dropped before the next call, as gradients and those that go to the host are. They need no copy.
"""

from typing import Any
from weakref import ref

from graphops.cpu import convention as c
from graphops.runtime.execution.cells import Cell
from graphops.steps.device import Device
from ops_registry.core import Array, Spec
from ops_registry.core.dtypes import DType

_SPARE_BYTES = 512  # A result keeps a buffer alive only if it fills about half of that.


class _Loan:
    """The memory of a result, which lives as long as any array or capsule of that does."""

    __slots__ = ("__weakref__", "address", "memory")

    def __init__(self, memory: Any) -> None:
        self.memory, self.address = memory, memory.address


class Loans:
    """Watches the results of a workspace's last call. A cell lends its buffer until one of its results is kept."""

    def __init__(self, device: Device) -> None:
        self._device = device
        self._watched: list[tuple[Cell, ref[Any]]] = []
        self._lends: dict[Cell, bool] = {}

    def lend(self, cell: Cell, dtype: DType, is_fetched: bool) -> Array | None:
        """Return a cell's tensor where it lies, if it may. For a fetch, an earlier one must have been dropped."""
        words, nbytes = cell.words, cell.words[c.NBYTES]
        if words[c.KIND] != c.OWN or not self._lends.get(cell, not is_fetched):
            return None
        if not nbytes or words[c.CAPACITY] > 2 * nbytes + _SPARE_BYTES:
            return None
        self._watched.append((cell, ref(loan := _Loan(cell.memory[c.BUFFER]))))
        return self._device.view(loan, Spec(dtype, cell.shape))

    def watch(self, cell: Cell, result: Array) -> None:
        """Note a result that is not lent, to learn whether it is kept."""
        if cell not in self._lends:
            self._watched.append((cell, ref(result)))

    def settle(self) -> None:
        """Before a call, leave each buffer that is lent to its result, if that is still alive."""
        for cell, watched in self._watched:
            if type(kept := watched()) is _Loan:
                cell.clear()
            self._lends[cell] = kept is None
        self._watched.clear()
