"""Convolution with 3 by 3 taps by Winograd's F(4, 3), in which a tile of 4 by 4 outputs takes 36 products and not 144.

The transforms mix each pixel of a tile with every tap. So an output's error is relative to the tile's largest pixel,
even one outside its window. `kernels.winograd_guards` finds the filters for which that matters. With the others, these
are summed directly:

- a tile whose pixels, leaving out those that are all zero, differ in magnitude by more than `_MAX_RANGE`;
- an output that is so near zero that it could be rounding error alone, and so have the wrong sign;
- an output that is not finite, since the transforms subtract, which turns an infinity into NaN.
"""

import math
from typing import Annotated, Any, TypeAlias

from graphops.cpu.convention import DONE
from graphops.cpu.dialect import (
    Formula,
    Pointer,
    Scratch,
    T,
    Table,
    Vector,
    any_lane,
    fma,
    full,
    independent,
    inline,
    lanes,
    load,
    outline,
    panel_wide,
    store,
    where,
)
from graphops.cpu.dialect.stack import stack_array
from graphops.cpu.ops.linalg.kernels.epilogue import bias_at, finish
from graphops.cpu.ops.linalg.kernels.tiles import Numbers, multiply_rows
from graphops.cpu.ops.nn.kernels.windows import Windows, fold_window, read_windows
from graphops.cpu.ops.nn.kernels.winograd_transforms import Line, gather_tile, spread_columns, spread_line
from graphops.cpu.target import MOST_BLOCK_ROWS, WINOGRAD_SCRATCH
from ops_registry.nn.windows import Window

_Corner: TypeAlias = tuple[int, int, int]  # of a tile: its image, and its first row and column

_MAX_RANGE = 64
_HALFWAY, _SUMS = 24 * 16, 16 * 16  # elements, at the widest


@inline
def _next_corner(corner: _Corner, rows: Window, columns: Window) -> _Corner:
    image, y, x = corner
    if x + 4 < columns.places:
        return image, y, x + 4
    return (image, y + 4, 0) if y + 4 < rows.places else (image + 1, 0, 0)


@inline
def _line(images: Numbers, zeros: Numbers, corner: _Corner, tap: int, windows: Windows, depth: int) -> Line:
    """Return six pixels side by side, with `zeros` for those in the padding."""
    _, rows, columns = windows
    y, x = corner[1] + tap - rows.before, corner[2] - columns.before
    size = columns.size if 0 <= y < rows.size else 0
    first = images + ((corner[0] * rows.size + y) * size + x) * depth
    return (
        first if 0 <= x < size else zeros,
        first + depth if 0 <= x + 1 < size else zeros,
        first + 2 * depth if 0 <= x + 2 < size else zeros,
        first + 3 * depth if 0 <= x + 3 < size else zeros,
        first + 4 * depth if 0 <= x + 4 < size else zeros,
        first + 5 * depth if 0 <= x + 5 < size else zeros,
    )


@inline
def _magnitude(norms: Numbers, corner: _Corner, rows: Window, columns: Window) -> float:
    """Return the largest of a tile's `norms`, or infinity if another that is not zero is far smaller."""
    y, x = corner[1] - rows.before, corner[2] - columns.before
    largest, smallest = 0.0, math.inf
    for row in range(max(y, 0), min(y + 6, rows.size)):
        for column in range(max(x, 0), min(x + 6, columns.size)):
            norm = norms[(corner[0] * rows.size + row) * columns.size + column]
            largest, smallest = max(largest, norm), min(smallest, norm if norm > 0 else math.inf)
    return math.inf if largest > _MAX_RANGE * smallest else largest


@inline
def _has_doubts(sums: Numbers, count: int, noise: Vector) -> bool:
    """Return whether any of some vectors has a lane that is within the noise, or is not finite."""
    least, zeros = full(sums, math.inf), full(sums, 0)
    for i in range(count):
        x = load(sums + i * lanes(sums))
        least, zeros = where(abs(x) < least, abs(x), least), fma(x, 0, zeros)
    has_doubts: bool = any_lane((least < noise) | (zeros != 0))
    return has_doubts


@inline
def _weigh(
    total: Vector,
    pixel: int,
    tap: int,
    images: Numbers,
    norms: Numbers,
    filter: Numbers,
    depth: int,
    outputs: int,
    count: int,
) -> Vector:
    for c in range(depth if norms[pixel] != 0 else 0):
        total = fma(images[pixel * depth + c], load(filter + (tap * depth + c) * outputs, count), total)
    return total


@outline
def _sum_directly(total: Numbers, geometry: Table, corner: _Corner, i: int, j: int, operands: tuple[Any, ...]) -> None:
    image, y, x = corner
    store(total, fold_window(_weigh, full(total, 0), read_windows(geometry), (image, 0, y + i, x + j), operands))


@independent
def convolve(
    start: int,
    stop: int,
    images: Pointer[T],
    filter: Pointer[T],
    panels: Pointer[T],
    norms: Pointer[T],
    noise: Pointer[T],
    out: Pointer[T],
    geometry: Table,
    depth: int,
    outputs: int,
    tiles: int,
    block: int,
    bias: Pointer[T],
    residual: Pointer[T],
    curve: Formula,
    is_curved: bool,
    slope: float,
    low: float,
    high: float,
    pixels: Annotated[Pointer[T], Scratch(WINOGRAD_SCRATCH)],
) -> int:
    """As `gemm.multiply`, for `panels` of the 36 transformed filters. A unit is a `block` of tiles times a panel.

    `norms` has a magnitude for each pixel, and `noise` for each output channel the error at a magnitude of 1.
    """
    windows, vector, width = read_windows(geometry), lanes(out), lanes(panel_wide(out))
    (_, rows, columns), activation = windows, (curve, is_curved, slope, low, high)
    magnitudes, halfway, sums = stack_array(out, MOST_BLOCK_ROWS), stack_array(out, _HALFWAY), stack_array(out, _SUMS)
    pitch, panel_size, panel_count = -(-depth // vector) * vector, depth * width, -(-outputs // width)
    plane, product_plane = (block * pitch) | vector, block * width + vector  # Else they would share the cache's sets.
    products, zeros = pixels + 36 * plane, pixels + 36 * (plane + product_plane)
    for c in range(0, depth, vector):
        store(zeros + c, 0)
    for unit in range(start, stop):
        number, panel = divmod(unit, panel_count)
        line, x = divmod(number * block, (columns.places + 3) // 4)
        image, y = divmod(line, (rows.places + 3) // 4)
        first, height = (image, 4 * y, 4 * x), min(block, tiles - number * block)
        corner = first
        for tile in range(height if unit == start or not panel else 0):
            for tap in range(6):
                target = pixels + (tile * pitch + 6 * tap * plane)
                spread_line(_line(images, zeros, corner, tap, windows, depth), target, plane, depth)
            spread_columns(pixels + tile * pitch, plane, depth)
            magnitudes[tile] = _magnitude(norms, corner, rows, columns)
            corner = _next_corner(corner, rows, columns)

        for point in range(36):
            weights, row = panels + (point * panel_count + panel) * panel_size, 0
            after = weights + panel_count * panel_size if point < 35 else panels + (panel + 1) * panel_size
            while row < height:
                target = products + (point * product_plane + row * width)
                row += multiply_rows(target, row, height, pixels + point * plane, pitch, weights, depth, after)

        corner, column = first, panel * width
        for tile in range(height):
            (image, y, x), count = corner, min(width, outputs - column)
            tall, wide = min(4, rows.places - y), min(4, columns.places - x)
            at, below = ((image * rows.places + y) * columns.places + x) * outputs + column, columns.places * outputs
            if magnitudes[tile] == math.inf:
                operands = images, norms, panel_wide(filter) + column, depth, outputs, count
                rest = (
                    panel_wide(out),
                    count,
                    bias_at(panel_wide(bias), column, count),
                    panel_wide(residual),
                    activation,
                )
                for i in range(tall):
                    for j in range(wide):
                        _sum_directly(panel_wide(sums), geometry, corner, i, j, operands)
                        finish(load(panel_wide(sums)), at + i * below + j * outputs, *rest)
                count = 0
            for c in range(0, count, vector):
                gather_tile(products + (tile * width + c), product_plane, halfway, sums)
                errors = load(noise + (column + c), count - c) * magnitudes[tile]
                for i in range(tall if _has_doubts(sums, 16, errors) else 0):
                    for j in range(wide):
                        if _has_doubts(sums + (4 * i + j) * vector, 1, errors):
                            sources = images, norms, filter + (column + c), depth, outputs, count - c
                            _sum_directly(sums + (4 * i + j) * vector, geometry, corner, i, j, sources)
                ending = out, count - c, bias_at(bias, column + c, count - c), residual, activation
                for i in range(tall):
                    for j in range(wide):
                        finish(load(sums + (4 * i + j) * vector), at + i * below + j * outputs + c, *ending)
            corner = _next_corner(corner, rows, columns)
    return DONE
