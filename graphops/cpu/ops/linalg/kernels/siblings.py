"""The products of one left factor with several matrices of one shape, as one step for the threads to share."""

import math

from graphops.cpu.convention import DONE
from graphops.cpu.dialect import Formula, Pointer, T, Table, independent, lanes, null, panel_wide
from graphops.cpu.dialect.stack import stack_array
from graphops.cpu.ops.linalg.kernels.epilogue import bias_at
from graphops.cpu.ops.linalg.kernels.gemm import LISTED_ROWS, list_rows, multiply_block
from graphops.cpu.ops.linalg.kernels.tiles import TILE_SIZE


@independent
def multiply(
    start: int,
    stop: int,
    a: Pointer[T],
    panels_0: Pointer[T],
    panels_1: Pointer[T],
    panels_2: Pointer[T],
    bias_0: Pointer[T],
    bias_1: Pointer[T],
    bias_2: Pointer[T],
    out_0: Pointer[T],
    out_1: Pointer[T],
    out_2: Pointer[T],
    layout: Table,
    runs: Table,
    length: int,
    rows: int,
    columns: int,
    group: int,
    panel_size: int,
    block_rows: int,
    curve: Formula,
) -> int:
    """As `gemm.multiply` for each sibling in turn, without an activation. The units end with the last that is given."""
    offsets, totals = stack_array(layout, LISTED_ROWS), panel_wide(stack_array(a, TILE_SIZE))
    breadth, activation = lanes(totals) // group, (curve, False, 1.0, -math.inf, math.inf)
    for unit in range(start, stop):
        blocks, panel = divmod(unit, -(-columns // breadth))
        sibling, block = divmod(blocks, -(-rows // block_rows))
        first, column = block * block_rows, panel * breadth
        height, count = min(block_rows, rows - first), min(breadth, columns - column)
        if unit == start or panel == 0:
            list_rows(offsets, layout, first, height)
        panels, bias, out = ((panels_0, bias_0, out_0), (panels_1, bias_1, out_1), (panels_2, bias_2, out_2))[sibling]
        weights, at = panels + panel * panel_size, first * columns + column
        rest = out, count, bias_at(panel_wide(bias), column, count), panel_wide(null(out)), activation
        multiply_block(totals, a, offsets, height, runs, length, weights, panel_size, group, at, columns, rest)
    return DONE
