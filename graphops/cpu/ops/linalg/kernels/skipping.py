"""A matrix product that skips the zeros of its left factor, of which a ReLU leaves many.

It takes one row at a time, and for each of its nonzero elements reads the weights of a *bundle* of panels. So it needs
a load for each multiply-add, and a slice of the bundle must stay in the first-level cache while the rows pass.
The terms are added in the order of the dense kernel's whole tiles, so the sums are the same, bit for bit.
"""

from typing import Annotated

import numpy as np

from graphops.cpu.convention import DONE
from graphops.cpu.dialect import (
    Formula,
    Pointer,
    Scratch,
    T,
    Table,
    any_lane,
    fma,
    full,
    independent,
    inline,
    lanes,
    load,
    panel_wide,
    prefetch,
    store,
)
from graphops.cpu.dialect.bitsets import bit_count, lowest_bit, true_lanes
from graphops.cpu.dialect.stack import stack_array
from graphops.cpu.dialect.widths import bundle_wide, load_bundle
from graphops.cpu.ops.linalg.kernels.epilogue import bias_at, finish
from graphops.cpu.ops.linalg.kernels.gemm import LISTED_ROWS, list_rows, multiply_block
from graphops.cpu.ops.linalg.kernels.tiles import TILE_SIZE, Numbers
from graphops.cpu.target import BUNDLE_VECTORS, MOST_BLOCK_ROWS

_SLICE = 64  # rows of a bundle, which are as many as a set has bits
_MOST_DENSITY = 0.6
_SAMPLED_ROWS = 8  # of a block


def are_finite(start: int, stop: int, weights: Pointer[T], count: int, is_finite: Pointer[np.uint8]) -> int:
    """Zeros may be skipped only if no weight is infinite or NaN, whose product with zero is NaN."""
    wide = panel_wide(weights)
    total = full(wide, 0)
    for i in range(0, count, lanes(wide)):
        total = fma(load(wide + i, count - i), 0, total)
    is_finite[0] = not any_lane(total != 0)
    return DONE


@inline
def _nonzeros(row: Numbers, count: int) -> int:
    """Return the positions of the elements that are not zero, among the first `count` of a slice."""
    wide, found = panel_wide(row), 0
    for i in range(0, _SLICE, lanes(wide)):
        found |= true_lanes(load(wide + i, count - i) != 0) << i
    return found


@inline
def _is_sparse(a: Numbers, offsets: Table, rows: int, runs: Table, length: int) -> bool:
    nonzeros = seen = 0
    for row in range(0, rows, 1 + rows // _SAMPLED_ROWS):
        for k in range(0, length, _SLICE):
            nonzeros += bit_count(_nonzeros(a + (offsets[row] + runs[1 + runs[0] // 2] + k), length - k))
        seen += length
    return nonzeros < _MOST_DENSITY * seen


@inline
def _sum_nonzeros(
    sums: Numbers, a: Numbers, offsets: Table, rows: int, runs: Table, length: int, weights: Numbers, panel_size: int
) -> None:
    """Multiply a block of rows by a bundle. Between them, the rows prefetch the slice that comes next."""
    width, line, positions = lanes(panel_wide(a)), 16, stack_array(offsets, MOST_BLOCK_ROWS)
    share = -(-_SLICE * width // line // rows) * line if rows > 2 else 0
    for row in range(rows):
        store(sums + row * lanes(sums), 0)
    for run in range(runs[0]):
        for k in range(0, length, _SLICE):
            count, left = min(_SLICE, length - k), a + (runs[1 + run] + k)
            following = weights + count * width
            for row in range(rows):  # Apart from the sums, these loads overlap.
                positions[row] = _nonzeros(left + offsets[row], count)
            for row in range(rows):
                for ahead in range(row * share, (row + 1) * share, line):
                    for panel in range(lanes(sums) // width):
                        prefetch(following + (panel * panel_size + ahead))
                x, total = left + offsets[row], load(sums + row * lanes(sums))
                rest = positions[row]
                while rest:
                    i, rest = lowest_bit(rest), rest & (rest - 1)
                    total = fma(x[i], load_bundle(weights + i * width, panel_size), total)
                store(sums + row * lanes(sums), total)
            weights = following


@independent
def multiply(
    start: int,
    stop: int,
    a: Pointer[T],
    panels: Pointer[T],
    is_finite: Pointer[np.uint8],
    out: Pointer[T],
    layout: Table,
    runs: Table,
    length: int,
    rows: int,
    columns: int,
    panel_size: int,
    block_rows: int,
    bias: Pointer[T],
    residual: Pointer[T],
    curve: Formula,
    is_curved: bool,
    slope: float,
    low: float,
    high: float,
    sums: Annotated[Pointer[T], Scratch(MOST_BLOCK_ROWS * BUNDLE_VECTORS * 16)],
) -> int:
    """As `gemm.multiply`, for one matrix whose panels are not grouped. A unit is a block of rows times a bundle.

    A block that has few zeros is multiplied densely, and so are the panels that do not fill a bundle.
    """
    offsets, totals = stack_array(layout, LISTED_ROWS), panel_wide(stack_array(out, TILE_SIZE))
    width, breadth, activation = lanes(totals), lanes(bundle_wide(a)), (curve, is_curved, slope, low, high)
    is_sparse = False
    for unit in range(start, stop):
        block, bundle = divmod(unit, -(-columns // breadth))
        first, column = block * block_rows, bundle * breadth
        height, weights = min(block_rows, rows - first), panels + column // width * panel_size
        if unit == start or not bundle:
            list_rows(offsets, layout, first, height)
            is_sparse = is_finite[0] != 0 and _is_sparse(a, offsets, height, runs, length)
        skips = is_sparse and columns - column > breadth - width
        if skips:
            _sum_nonzeros(bundle_wide(sums), a, offsets, height, runs, length, weights, panel_size)
        for done in range(0, min(breadth, columns - column), width):
            count, at = min(width, columns - column - done), first * columns + column + done
            rest = out, count, bias_at(panel_wide(bias), column + done, count), panel_wide(residual), activation
            if skips:
                for row in range(height):
                    finish(load(panel_wide(sums) + (row * breadth + done)), at + row * columns, *rest)
            else:
                multiply_block(totals, a, offsets, height, runs, length, weights, panel_size, 1, at, columns, rest)
            weights += panel_size
    return DONE
