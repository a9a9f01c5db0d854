"""How an LSTM's recurrence is spread over a GPU. `kernels/lstm_recurrence.py` explains the terms."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

from graphops.cuda.driver.interface import Driver, GpuKernel
from graphops.cuda.ops.nn.kernels.lstm_recurrence import Holding
from graphops.cuda.ops.nn.kernels.lstm_tiles import GATES, Tiling
from ops_registry.core.sizes import minimum

_DEPTHS = 6  # How many depths are tried. Each is a multiple of the side of a block, and compiles its own kernel.
_MOST_IN_REGISTERS = {4: 48, 8: 16}  # The depth that fits a thread's 255 registers, by the bytes of a weight.
_MOST_IF_CROWDED = 44  # A gradient needs some more registers, as do the grid barrier and the exchange.
_SLICE_OVERHEAD = 8  # A slice's fixed cost, as the depth whose multiplications would take as long.

_MOST_TILES = 4
"""The most tiles for one group of cooperating blocks. With more, their barriers cost more than two launches a step."""


class RecurrencePlan(NamedTuple):
    """How to launch a recurrence, which is persistent if it has a `holding`.

    Blocks that cooperate need global memory for `counters` grid barriers, and for `exchanged` elements of the operand.
    """

    kernel: GpuKernel
    tiling: Tiling
    blocks: int
    holding: Holding | None = None
    counters: int = 0
    exchanged: int = 0


class _Spread(NamedTuple):
    """One way to spread the weights over the `members` of a group. A row of the operand takes `row_pitch`."""

    holding: Holding
    members: int
    width: int
    most_rows: int
    row_pitch: int


def plan_recurrence(
    driver: Driver, load: Callable[..., GpuKernel], itemsize: int, parts: int, batch: int, cells: int
) -> RecurrencePlan:
    """Return a persistent launch if the weights fit the GPU, or else one for single steps.

    `load` takes the option `holding`. The spread does not depend on `batch`, so one trace serves many batches.
    """

    def cost(spread: _Spread) -> tuple[float, ...]:
        """Best is no grid barrier, then few weights outside the registers, and then the least time for a row."""
        depth, groups = spread.holding.depth, driver.processors // spread.members
        return spread.members > 1, depth > _MOST_IN_REGISTERS[itemsize], (depth + _SLICE_OVERHEAD) / groups

    if spread := min(_spreads(driver, itemsize, parts, cells), key=cost, default=None):
        holding, members, width, most_rows, row_pitch = spread
        most_groups = driver.resident_blocks(kernel := load(holding=holding)) // members
        if most_groups and (members == 1 or batch <= _MOST_TILES * most_groups * most_rows):
            rows = _covering(batch, most_groups * _covering(batch, most_groups * most_rows))
            groups = minimum(most_groups, _covering(batch, rows))
            shared = (groups, 2 * groups * rows * row_pitch) if holding.cooperates else (0, 0)
            return RecurrencePlan(kernel, _tiling(batch, cells, rows, width), groups * members, holding, *shared)
    width = min(cells, driver.threads)
    tiling = _tiling(batch, cells, driver.threads // width, width)
    return RecurrencePlan(load(holding=None), tiling, tiling.units)


def _spreads(driver: Driver, itemsize: int, parts: int, cells: int) -> Iterator[_Spread]:
    """Yield the spreads that fit the GPU, with at most one block on each processor."""
    for depth in range(unit := max(driver.side, GATES), _DEPTHS * unit + 1, unit):
        slices = _covering(cells, depth)
        if not (widest := driver.threads // slices // GATES * GATES):
            continue
        members = _covering(cells, widest)
        width = _covering(cells, members * GATES) * GATES
        in_registers = min(depth, _MOST_IN_REGISTERS[itemsize], _MOST_IF_CROWDED if members > 1 or parts > 1 else depth)
        holding = Holding(depth, in_registers, parts, members > 1, driver.shared_bytes)
        row_pitch, fours = slices * parts * holding.pitch, GATES * driver.threads
        room = driver.shared_bytes // itemsize - (depth - in_registers) * fours
        most_rows = min(driver.threads // width, room // (row_pitch + fours))
        if most_rows > 0 and members <= driver.processors:
            yield _Spread(holding, members, width, most_rows, row_pitch)


def _tiling(batch: int, cells: int, rows: int, width: int) -> Tiling:
    members = _covering(cells, width)
    return Tiling(batch, cells, rows, width, members, _covering(batch, rows) * members)


def _covering(count: int, size: int) -> int:
    """Return how many pieces of a size cover `count`."""
    return (count + size - 1) // size
