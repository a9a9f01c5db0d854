"""The tiles of attention: how a block stages matrices in shared memory, and multiplies them there.

A block is a square of threads. The one at (y, x) holds every `side`-th row from y on. In each it has the scores of
every `side`-th key from x on, and the sums for `RUN` neighbouring columns of each *slab* of `RUN * side` columns.

The helpers compute addresses step by step and compare in 32 bits, since the compiler would not do that for them.
"""

from collections.abc import Callable
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from graphops.cuda.compiler.bounds import VECTOR_BYTES
from graphops.cuda.compiler.dialect import advanced, device, load_into, thread, unrolled
from graphops.cuda.compiler.formulas import conversions
from graphops.kernels.arguments import Table
from graphops.kernels.storage import computed_as, stored_as

RUN = 4
"""A thread reads this many neighbours from shared memory at once."""

QUERIES, KEYS, VALUES, OUT, SCALE, BIAS, VISIBLE, FILLER, GATE, BLANK, PARTIALS, TOP, FIRST, LEFT, ENTRIES = range(15)
"""The order of the kernel's tables: its operands, and then a unit's first row, first key and first column."""

DOWN, ACROSS = ENTRIES, 2 * ENTRIES
"""A block's `places` say where its unit starts in each entry, and then, from these positions on, the strides there."""


class AttentionTile(NamedTuple):
    """What a block works on at once: `reach` queries for each row of its threads, and `slabs` of each head."""

    side: int
    dtype: str
    reach: int
    slabs: int

    @property
    def number(self) -> Any:
        return getattr(np, computed_as(self.dtype))

    @property
    def stored(self) -> Any:
        return getattr(np, stored_as(self.dtype))

    @property
    def vector(self) -> int:
        return VECTOR_BYTES // np.dtype(computed_as(self.dtype)).itemsize

    @property
    def height(self) -> int:
        return self.reach * self.side

    @property
    def edge(self) -> int:
        """The keys of a tile, and the columns of a slab."""
        return RUN * self.side

    @property
    def pitch(self) -> int:
        """Of each matrix in shared memory. The spare vector spreads its rows over the banks."""
        return self.edge + self.vector

    @property
    def shared_bytes(self) -> int:
        """For the queries, the weights, a slab that keys and values take in turns, and each thread's softmax."""
        rows = (self.slabs + 1) * self.height + self.edge
        return (rows * self.pitch + 2 * self.height * self.side) * VECTOR_BYTES // self.vector


@device
def at_most(most: int, count: int) -> Any:
    return np.int32(min(most, count))


@device
def range_length(start: int, stop: int, step: int) -> Any:
    """Return the length of a range within a tile, whose `start` is less than its `step`."""
    return np.int32(np.uint32(stop - start + step - 1) // np.uint32(step))


@cache
def seater(side: int) -> Callable[[], tuple[int, int]]:
    """Return a helper that gives a thread's y and x. Where neighbours read the same vector, one access serves both."""

    def seated() -> tuple[int, int]:
        me = thread() & side * side - 1  # This shows the compiler that it is small, and not negative.
        return me // (2 * side) * 2 + me % 2, me // 2 % side

    return device(seated)


@cache
def row_reader(count: int, stored: Any) -> Callable[..., Any]:
    """Return a helper that reads `count` elements of a cursor's first row, and returns the cursor of the other rows.

    A *cursor* is a pointer, two strides and two sizes. What lies past those reads as 0.
    """

    def read_row(held: Any, cursor: Any) -> Any:
        corner, down, across, rows, columns = cursor
        element, inside = corner, columns if rows > np.int32(0) else np.int32(0)
        for j in unrolled(range(count)):
            held[j] = element[0] if np.int32(j) < inside else stored(0)
            element = advanced(element, across)
        return advanced(corner, down), down, across, np.int32(rows - 1), columns

    return device(read_row)


@cache
def stager(side: int, dtype: str, height: int) -> Callable[..., None]:
    """Return a helper that copies `height` rows of a slab to shared memory, with zeros past `rows` and `columns`."""
    tile, warp, warps, decode = AttentionTile(side, dtype, RUN, 1), 2 * side, side // 2, conversions(dtype)[0]
    pitch, is_square, runs = tile.pitch, height == tile.edge, tile.edge // warp
    count, read_row = height // warps * runs, row_reader(runs, tile.stored)
    abreast = min(count, RUN * RUN)

    def stage(target: Any, source: Any, place: Table, top: int, left: int, rows: int, columns: int, held: Any) -> None:
        down, across, line, step = place[DOWN], place[ACROSS], pitch, 1
        source = advanced(source, place[0] + top * down + left * across)
        if is_square and down == 1 and across != 1:  # A warp reads along the axis that is dense.
            down, across, rows, columns, line, step = across, down, columns, rows, step, line
        row, column = (thread() & warp * warps - 1) // warp, thread() & warp - 1
        source, target = advanced(source, row * down + column * across), advanced(target, row * line + column * step)
        cursor = (
            source,
            warps * down,
            warp * across,
            range_length(row, rows, warps),
            range_length(column, columns, warp),
        )
        for start in unrolled(range(0, count, abreast)):
            for n in unrolled(range(0, abreast, runs)):
                cursor = read_row(advanced(held, n), cursor)
            for n in unrolled(range(abreast)):
                target[(start + n) // runs * warps * line + n % runs * warp * step] = decode(held[n])

    return device(stage)


def multiplier(tile: AttentionTile, is_scoring: bool) -> Callable[..., None]:
    """Return a helper that adds to a thread's sums a product of matrices in shared memory, over `steps` terms.

    The right one has a row for each score. Or else it has one for each weight, and each `RUN` weights on the left are
    those of one thread, whose keys are `side` apart.
    """
    reach, vector, stride = tile.reach, tile.vector, tile.side * tile.pitch
    vectors, own, onward = RUN // vector, RUN * RUN, RUN if is_scoring else tile.pitch

    def multiply(sums: Any, left: Any, right: Any, steps: Any, fragments: Any) -> None:
        while steps > 0:
            for j in unrolled(range(RUN)):
                for v in unrolled(range(vectors)):
                    load_into(fragments, j * RUN + v * vector, right, j * stride + v * vector)
            for i in unrolled(range(reach)):
                for v in unrolled(range(vectors)):
                    load_into(fragments, own + v * vector, left, i * stride + v * vector)
                for k in unrolled(range(RUN)):
                    for j in unrolled(range(RUN)):
                        sums[i * RUN + j] += fragments[own + k] * fragments[j * RUN + k if is_scoring else k * RUN + j]
            left, right, steps = advanced(left, RUN), advanced(right, onward), np.int32(steps - RUN)

    return device(multiply)
