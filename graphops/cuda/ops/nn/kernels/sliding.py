"""What the kernels of pools and depthwise convolutions share, on row-major images with their channels last.

A thread takes a vector of one pixel's channels, and skips the taps that lie on padding, so images need no margins.
The table `axes` has the fields of a `Window` for the planes, the rows and the columns.
"""

from collections.abc import Callable
from functools import cache
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy import int32, uint32

from graphops.cuda.compiler.alignment import is_aligned
from graphops.cuda.compiler.bounds import VECTOR_BYTES
from graphops.cuda.compiler.dialect import device, load_vector, store_from, unrolled
from graphops.cuda.compiler.formulas import conversions
from graphops.kernels.arguments import Table
from graphops.kernels.storage import computed_as, stored_as

_SIZE, _PLACES, _LENGTH, _FIELDS = 0, 1, 2, 6
PLANES, ROWS, COLUMNS = range(3)

Int: TypeAlias = Any
"""An int32. Numba widens every result, so each is narrowed again, which lets the compiler compute it in 32 bits."""

Run: TypeAlias = tuple[Int, Int, Int, Int, Int]
"""Along one axis: a count, the first of that many sources and their step, and the same for their taps."""


class Vectors(NamedTuple):
    """Device functions that move `lanes` channels between memory and a local array of the dtype `number`.

    `read(values, pointer, index, present)` and `write(pointer, index, values, present, staging)` move `present`
    channels. `staging` is a local array of the dtype `stored`.
    """

    lanes: int
    number: Any
    stored: Any
    read: Callable[..., None]
    write: Callable[..., None]
    fill: Callable[..., None]


WHOLE = 0
"""As the number of channels that are `present`: all of a vector's, at an aligned address."""


@cache
def vectors_of(dtype: str) -> Vectors:
    number, stored = getattr(np, computed_as(dtype)), getattr(np, stored_as(dtype))
    lanes, (decode, encode) = VECTOR_BYTES // np.dtype(stored).itemsize, conversions(dtype)

    def read(values: Any, pointer: Any, index: int, present: int) -> None:
        if present == WHOLE:
            vector = load_vector(pointer, index)
            for lane in unrolled(range(lanes)):
                values[lane] = decode(vector[lane])
        else:
            for lane in unrolled(range(lanes)):
                if lane < present:
                    values[lane] = decode(pointer[index + lane])

    def write(pointer: Any, index: int, values: Any, present: int, staging: Any) -> None:
        for lane in unrolled(range(lanes)):
            staging[lane] = encode(values[lane])
            if lane < present:
                pointer[index + lane] = staging[lane]
        if present == WHOLE:
            store_from(pointer, index, staging, 0)

    def fill(values: Any, value: Any) -> None:
        for lane in unrolled(range(lanes)):
            values[lane] = value

    return Vectors(lanes, number, stored, device(read), device(write), device(fill))


@device
def element(pixel: Int, channels: Int, channel: Int) -> Any:
    """Return the index of a channel of a pixel, which may need 64 bits."""
    return np.int64(uint32(pixel)) * uint32(channels) + uint32(channel)


@device
def divided(dividend: Int, divisor: Int) -> tuple[Int, Int]:
    """Return the quotient and the remainder of a natural number below 2**32."""
    quotient = int32(dividend) if int32(divisor) == 1 else int32(uint32(dividend) // uint32(divisor))
    return quotient, int32(dividend - quotient * divisor)


@device
def my_channels(unit: int, channels: Int, lanes: int, a: Any, b: Any, c: Any) -> tuple[Int, Int, Int]:
    """Return a unit's pixel, its first channel, and how many are present, given the pointers that it uses."""
    pixel, vector = divided(unit, uint32(channels + lanes - 1) // uint32(lanes))
    channel = int32(vector * lanes)
    is_whole = uint32(channels) % uint32(lanes) == 0 and is_aligned(a) and is_aligned(b) and is_aligned(c)
    return pixel, channel, int32(WHOLE if is_whole else min(lanes, channels - channel))


@device
def window_of(axes: Table, axis: int) -> tuple[Int, Int, Int, Int, Int, Int]:
    at = axis * _FIELDS
    size, places, length = int32(axes[at]), int32(axes[at + 1]), int32(axes[at + 2])
    return size, places, length, int32(axes[at + 3]), int32(axes[at + 4]), int32(axes[at + 5])


@device
def _steps_within(start: Int, step: Int, count: Int, limit: Int) -> tuple[Int, Int]:
    """Return the first `i` of `range(count)` for which `0 <= start + i * step < limit`, and how many there are."""
    first = divided(max(int32(0), int32(-start)) + step - 1, step)[0]
    stop = divided(max(int32(0), int32(limit - start)) + step - 1, step)[0]
    return first, int32(min(count, stop) - first)


@device
def _pixels_under(window: Any, place: Int) -> Run:
    size, _, length, stride, dilation, before = window
    origin = int32(place * stride - before)
    tap, count = _steps_within(origin, dilation, length, size)
    return count, int32(origin + tap * dilation), dilation, tap, int32(1)


@device
def _places_over(window: Any, pixel: Int) -> Run:
    """Solve `place * stride + tap * dilation == pixel + before`. The stride or the dilation must be 1."""
    _, places, length, stride, dilation, before = window
    reach = int32(pixel + before)
    if dilation == 1:
        place, count = _steps_within(length - 1 - reach, stride, places, length)
        return count, place, int32(1), int32(reach - place * stride), int32(-stride)
    tap, count = _steps_within(places - 1 - reach, dilation, length, places)
    return count, int32(reach - tap * dilation), int32(-dilation), tap, int32(1)


def sweeping(visit: Callable[..., None], is_transposed: bool) -> Callable[..., Int]:
    """Return a device function that visits the pixels under a place, or if `is_transposed` the places over a pixel.

    It calls `visit(state, source, tap, (plane, row, column))` with the row-major numbers of the source in the batch and
    of the tap. It returns how many there were.
    """
    run_along, own, other = (_places_over, _SIZE, _PLACES) if is_transposed else (_pixels_under, _PLACES, _SIZE)

    def sweep(state: Any, axes: Table, target: Int) -> Int:
        deep, down, across = window_of(axes, PLANES), window_of(axes, ROWS), window_of(axes, COLUMNS)
        rest, column = divided(target, across[own])
        rest, row = divided(rest, down[own])
        image, plane = divided(rest, deep[own])
        planes, z, z_step, i, i_step = run_along(deep, plane)
        rows, first_y, y_step, first_j, j_step = run_along(down, row)
        columns, first_x, x_step, first_k, k_step = run_along(across, column)
        for _ in range(planes):
            y, j = first_y, first_j
            for _ in range(rows):
                line = ((image * deep[other] + z) * down[other] + y) * across[other]
                taps, x, k = (i * down[_LENGTH] + j) * across[_LENGTH], first_x, first_k
                for _ in range(columns):
                    visit(state, int32(line + x), int32(taps + k), (z, y, x))
                    x, k = int32(x + x_step), int32(k + k_step)
                y, j = int32(y + y_step), int32(j + j_step)
            z, i = int32(z + z_step), int32(i + i_step)
        return int32(planes * rows * columns)

    return device(sweep)
