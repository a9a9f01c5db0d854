"""A 3 x 3 depthwise convolution with the pointwise ones around it, a row of outputs at a time.

Only three rows of the expanded image exist at once, in a ring, and one row of the depthwise convolution's result.
"""

import math
from typing import Annotated

from graphops.cpu.convention import DONE
from graphops.cpu.dialect import (
    Formula,
    Pointer,
    Scratch,
    T,
    Table,
    independent,
    inline,
    is_null,
    lanes,
    null,
    outline,
    panel_wide,
)
from graphops.cpu.dialect.stack import stack_array
from graphops.cpu.ops.linalg.kernels.epilogue import Activation, bias_at
from graphops.cpu.ops.linalg.kernels.gemm import LISTED_ROWS, multiply_block
from graphops.cpu.ops.linalg.kernels.tiles import TILE_SIZE, Numbers
from graphops.cpu.ops.nn.kernels.depthwise_3x3 import convolve_line, line_of, steps_of
from graphops.cpu.ops.nn.kernels.windows import pixel_under, read_windows
from graphops.cpu.target import DEPTH_FIRST_SCRATCH, MOST_BLOCK_ROWS, TILE_ROWS


@inline
def _activation_if(is_wanted: int, activation: Activation) -> Activation:
    curve, is_curved, slope, low, high = activation
    if not is_wanted:
        is_curved, slope, low, high = False, 1.0, -math.inf, math.inf
    return curve, is_curved, slope, low, high


@outline
def _multiply_row(
    row: Numbers,
    pixels: int,
    sizes: Table,
    panels: Numbers,
    bias: Numbers,
    residual: Numbers,
    out: Numbers,
    activation: Activation,
) -> None:
    """A pointwise convolution. `sizes` has its depth, its outputs, and the size and the group of a panel."""
    depth, outputs, panel_size, group = sizes[0], sizes[1], sizes[2], sizes[3]
    offsets, runs = stack_array(sizes, LISTED_ROWS), stack_array(sizes, 2)
    totals = panel_wide(stack_array(out, TILE_SIZE))
    breadth, runs[0], runs[1] = lanes(totals) // group, 1, 0
    for first in range(0, pixels, MOST_BLOCK_ROWS):
        block, weights = min(MOST_BLOCK_ROWS, pixels - first), panels
        for i in range(block + TILE_ROWS - 1):
            offsets[i] = (first + min(i, block - 1)) * depth
        for column in range(0, outputs, breadth):
            count, at = min(breadth, outputs - column), first * outputs + column
            rest = out, count, bias_at(panel_wide(bias), column, count), panel_wide(residual), activation
            multiply_block(totals, row, offsets, block, runs, depth, weights, panel_size, group, at, outputs, rest)
            weights += panel_size


@independent
def convolve(
    start: int,
    stop: int,
    images: Pointer[T],
    expansion: Table,
    expansion_panels: Pointer[T],
    expansion_bias: Pointer[T],
    geometry: Table,
    channels: int,
    filter: Pointer[T],
    bias: Pointer[T],
    projection: Table,
    projection_panels: Pointer[T],
    projection_bias: Pointer[T],
    residual: Pointer[T],
    out: Pointer[T],
    activated: Table,
    curve: Formula,
    is_curved: bool,
    slope: float,
    low: float,
    high: float,
    ring: Annotated[Pointer[T], Scratch(DEPTH_FIRST_SCRATCH)],
) -> int:
    """A unit is a row of outputs. `activated` says which of the three stages apply the activation.

    The panels of the expansion or the projection are null if it is left out. `_multiply_row` describes their tables.
    """
    (_, rows, columns), activation = read_windows(geometry), (curve, is_curved, slope, low, high)
    (across, along), expands = steps_of(columns, channels), not is_null(expansion_panels)
    image, place = divmod(start, rows.places)
    ready = 0  # The rows before this one are in the ring, or no longer needed.
    for unit in range(start, stop):
        y = pixel_under(rows, place, 0)
        source = images + image * rows.size * columns.size * (expansion[0] if expands else channels)
        if expands:
            for number in range(max(ready, y), min(y + 3, rows.size)):
                row, kept = source + number * columns.size * expansion[0], ring + number % 3 * across.pixel
                first = _activation_if(activated[0], activation)
                _multiply_row(row, columns.size, expansion, expansion_panels, expansion_bias, null(out), kept, first)
            source, ready = ring, max(0, y + 3)
        lines = (
            line_of(source + (y % 3 if expands else y) * across.pixel, y, rows, along),
            line_of(source + ((y + 1) % 3 if expands else y + 1) * across.pixel, y + 1, rows, along),
            line_of(source + ((y + 2) % 3 if expands else y + 2) * across.pixel, y + 2, rows, along),
        )
        target = out + unit * across.output if is_null(projection_panels) else ring + 3 * across.pixel
        second = _activation_if(activated[1], activation)
        convolve_line(lines, filter, bias, target, channels, columns, across, along, second)
        if not is_null(projection_panels):
            at, third = unit * columns.places * projection[1], _activation_if(activated[2], activation)
            added, row = residual if is_null(residual) else residual + at, out + at
            _multiply_row(target, columns.places, projection, projection_panels, projection_bias, added, row, third)
        image, place, ready = (image, place + 1, ready) if place + 1 < rows.places else (image + 1, 0, 0)
    return DONE
