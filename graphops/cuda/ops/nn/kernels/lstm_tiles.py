"""What all the LSTM's kernels share: which row and cell a thread computes."""

from typing import Any, NamedTuple

import numpy as np

from graphops.cuda.compiler.dialect import device, thread

GATES = 4


class Tiling(NamedTuple):
    """A block's unit of work is `width` cells of a tile of `rows` rows. It takes `members` units to cover a tile."""

    batch: int
    cells: int
    rows: int
    width: int
    members: int
    units: int


class Seat(NamedTuple):
    """A thread's row and cell, and the number of `rows` in its tile, which is smaller for the batch's last tile.

    A thread past the last row or cell is not active. It gets the nearest valid place, which it may read but not write.
    """

    row: int
    cell: int
    is_active: bool
    rows: Any


@device
def divided(dividend: int, divisor: int) -> tuple[int, int]:
    """As `divmod`, for numbers in `[0, 2**32)`, which divide in fewer instructions."""
    quotient = int(np.int64(np.uint32(dividend) // np.uint32(divisor)))
    return quotient, dividend - quotient * divisor


@device
def seat_in(unit: int, tiling: Tiling) -> Seat:
    (tile, member), (rank, lane) = divided(unit, tiling.members), divided(thread(), tiling.width)
    top, cell = tile * tiling.rows, member * tiling.width + lane
    rows = min(tiling.rows, tiling.batch - top)
    is_active = rank < rows and cell < tiling.cells
    return Seat(top + min(rank, rows - 1), min(cell, tiling.cells - 1), is_active, np.int32(rows))
