"""Convolution with 3 by 3 taps by Winograd's F(2, 3), in which 2 by 2 outputs take 16 products and not 36.

An output is made only of the pixels under its own window, but the transforms mix each of them with every tap. So its
error is relative to the window's largest pixel, even one whose own tap is zero. `kernels.winograd_guards` finds the
filters for which that matters. With the others, a *square* of outputs is summed again directly if:

- the magnitudes of its pixels, leaving out those that are all zero, differ by more than `_MAX_RANGE`;
- an output is so near zero that it could be rounding error alone, and so have the wrong sign;
- an output is not finite, since the transforms subtract, which turns an infinity into NaN.
"""

import math
from typing import Annotated, TypeAlias

from graphops.cpu.convention import DONE
from graphops.cpu.dialect import (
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
    is_null,
    lanes,
    load,
    panel_wide,
    store,
    where,
)
from graphops.cpu.dialect.stack import stack_array
from graphops.cpu.ops.linalg.kernels.epilogue import finish
from graphops.cpu.ops.linalg.kernels.tiles import Numbers, multiply_rows
from graphops.cpu.ops.nn.kernels.windows import fold_window, read_windows
from graphops.cpu.target import MOST_BLOCK_ROWS, SCRATCH_ELEMENTS
from ops_registry.nn.windows import Window

_Four: TypeAlias = tuple[Vector, Vector, Vector, Vector]
_Line: TypeAlias = tuple[Numbers, Numbers, Numbers, Numbers]
_Corner: TypeAlias = tuple[int, int, int]  # of a square: its image, and its first row and column

_MAX_RANGE = 256


@inline
def _next_corner(corner: _Corner, rows: Window, columns: Window) -> _Corner:
    image, y, x = corner
    if x + 2 < columns.places:
        return image, y, x + 2
    return (image, y + 2, 0) if y + 2 < rows.places else (image + 1, 0, 0)


@inline
def _line(
    images: Numbers, zeros: Numbers, corner: _Corner, tap: int, rows: Window, columns: Window, depth: int
) -> _Line:
    """Return four pixels side by side, with `zeros` for those in the padding."""
    y, x = corner[1] + tap - rows.before, corner[2] - columns.before
    size = columns.size if 0 <= y < rows.size else 0
    first = images + ((corner[0] * rows.size + y) * size + x) * depth
    return (
        first if 0 <= x < size else zeros,
        first + depth if -1 <= x < size - 1 else zeros,
        first + 2 * depth if -2 <= x < size - 2 else zeros,
        first + 3 * depth if -3 <= x < size - 3 else zeros,
    )


@inline
def _magnitude(peaks: Numbers, zeros: Numbers, corner: _Corner, rows: Window, columns: Window) -> float:
    """Return the largest of a square's `peaks`, or infinity if another that is not zero is far smaller."""
    largest, smallest = 0.0, math.inf
    for tap in range(4):
        for pixel in _line(peaks, zeros, corner, tap, rows, columns, 1):
            peak = pixel[0]
            largest, smallest = max(largest, peak), min(smallest, peak if peak > 0 else math.inf)
    return math.inf if largest > _MAX_RANGE * smallest else largest


@inline
def _smaller(x: Vector, y: Vector) -> Vector:
    return where(x < y, x, y)


@inline
def _is_doubtful(sums: _Four, noise: Vector) -> Vector:
    """Return the lanes in which any of the sums is within the noise, or is not finite."""
    total = sums[0] + sums[1] + sums[2] + sums[3]
    least = _smaller(_smaller(abs(sums[0]), abs(sums[1])), _smaller(abs(sums[2]), abs(sums[3])))
    return (least < noise) | (total - total != 0)


@inline
def _spread(line: _Line, c: int) -> _Four:
    d0, d1, d2, d3 = load(line[0] + c), load(line[1] + c), load(line[2] + c), load(line[3] + c)
    return d0 - d2, d1 + d2, d2 - d1, d1 - d3


@inline
def _combine(target: Numbers, plane: int, x: _Four, sign: int, y: _Four) -> None:
    store(target, x[0] + y[0] * sign)
    store(target + plane, x[1] + y[1] * sign)
    store(target + 2 * plane, x[2] + y[2] * sign)
    store(target + 3 * plane, x[3] + y[3] * sign)


@inline
def _transform_pixels(lines: tuple[_Line, _Line, _Line, _Line], target: Numbers, plane: int, depth: int) -> None:
    done = 0
    while done < depth:
        c = min(done, depth - lanes(target))
        second, third = _spread(lines[1], c), _spread(lines[2], c)
        _combine(target + (4 * plane + c), plane, second, 1, third)
        _combine(target + (8 * plane + c), plane, third, -1, second)
        _combine(target + c, plane, _spread(lines[0], c), -1, third)
        _combine(target + (12 * plane + c), plane, second, -1, _spread(lines[3], c))
        done += lanes(target)


@inline
def _gather(products: Numbers, plane: int) -> tuple[Vector, Vector]:
    m1, m2 = load(products + plane), load(products + 2 * plane)
    return load(products) + m1 + m2, m1 - m2 - load(products + 3 * plane)


@inline
def _transform_products(products: Numbers, plane: int) -> _Four:
    s0, s1 = _gather(products, plane), _gather(products + 4 * plane, plane)
    s2, s3 = _gather(products + 8 * plane, plane), _gather(products + 12 * plane, plane)
    return s0[0] + s1[0] + s2[0], s0[1] + s1[1] + s2[1], s1[0] - s2[0] - s3[0], s1[1] - s2[1] - s3[1]


@inline
def _weigh(
    total: Vector, pixel: int, tap: int, images: Numbers, filter: Numbers, depth: int, outputs: int, count: int
) -> Vector:
    for c in range(depth):
        total = fma(images[pixel * depth + c], load(filter + (tap * depth + c) * outputs, count), total)
    return total


@independent
def convolve(
    start: int,
    stop: int,
    images: Pointer[T],
    filter: Pointer[T],
    panels: Pointer[T],
    peaks: Pointer[T],
    noise: Pointer[T],
    out: Pointer[T],
    geometry: Table,
    depth: int,
    outputs: int,
    squares: int,
    block: int,
    bias: Pointer[T],
    residual: Pointer[T],
    slope: float,
    low: float,
    high: float,
    pixels: Annotated[Pointer[T], Scratch(SCRATCH_ELEMENTS)],
) -> int:
    """As `gemm.multiply`, for `panels` of the 16 transformed filters. A unit is a `block` of squares.

    `depth` fills a vector at least, and `16 * (block + 1) * (depth + panel width)` fits in the scratch memory.
    `peaks` has a magnitude for each pixel, and `noise` for each output channel the error that pixels of 1 may cause.
    """
    windows, width = read_windows(geometry), lanes(panel_wide(out))
    (_, rows, columns), magnitudes = windows, stack_array(out, MOST_BLOCK_ROWS)
    # A spare row keeps the planes from falling on the same sets of the cache. The first one holds zeros.
    plane, product_plane, panel_size = (block + 1) * depth, (block + 1) * width, depth * width
    products, zeros, matrix_size = pixels + 16 * plane, pixels + block * depth, -(-outputs // width) * panel_size
    for c in range(0, depth, lanes(zeros)):
        store(zeros + c, 0, depth - c)
    for unit in range(start, stop):
        line, x = divmod(unit * block, (columns.places + 1) // 2)
        image, y = divmod(line, (rows.places + 1) // 2)
        first, height = (image, 2 * y, 2 * x), min(block, squares - unit * block)
        corner = first
        for square in range(height):
            axes = rows, columns, depth
            lines = (
                _line(images, zeros, corner, 0, *axes),
                _line(images, zeros, corner, 1, *axes),
                _line(images, zeros, corner, 2, *axes),
                _line(images, zeros, corner, 3, *axes),
            )
            _transform_pixels(lines, pixels + square * depth, plane, depth)
            magnitudes[square] = _magnitude(peaks, zeros, corner, rows, columns)
            corner = _next_corner(corner, rows, columns)

        for column in range(0, outputs, width):
            for point in range(16):
                panel, target = panels + (point * matrix_size + column * depth), products + point * product_plane
                after = panel + matrix_size if point < 15 else panels + (column + width) * depth
                left, row = pixels + point * plane, 0
                while row < height:
                    row += multiply_rows(target + row * width, row, height, left, depth, panel, depth, after)
            corner, count = first, outputs - column
            biases = full(panel_wide(out), 0) if is_null(bias) else load(panel_wide(bias) + column, count)
            errors = load(panel_wide(noise) + column, count)
            rest = out, count, biases, residual, (slope, low, high)
            for square in range(height):
                image, y, x = corner
                sums = _transform_products(panel_wide(products) + square * width, product_plane)
                at, below = (
                    ((image * rows.places + y) * columns.places + x) * outputs + column,
                    columns.places * outputs,
                )
                tall, wide = y + 1 < rows.places, x + 1 < columns.places
                if any_lane(_is_doubtful(sums, errors * magnitudes[square])):
                    operands = images, panel_wide(filter) + column, depth, outputs, count
                    for i in range(1 + tall):
                        for j in range(1 + wide):
                            total = fold_window(_weigh, full(errors, 0), windows, (image, 0, y + i, x + j), operands)
                            finish(total, at + i * below + j * outputs, *rest)
                else:
                    finish(sums[0], at, *rest)
                    if wide:
                        finish(sums[1], at + outputs, *rest)
                    if tall:
                        finish(sums[2], at + below, *rest)
                    if wide and tall:
                        finish(sums[3], at + below + outputs, *rest)
                corner = _next_corner(corner, rows, columns)
    return DONE
