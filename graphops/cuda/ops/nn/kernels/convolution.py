"""The convolutions that are no product: depthwise ones with one output for each channel, and the sum of patches."""

from collections.abc import Callable
from typing import Any

from numpy import int32

from graphops.cuda.compiler.dialect import cuda, device, my_units, unrolled
from graphops.cuda.ops.nn.kernels.sliding import (
    COLUMNS,
    ROWS,
    divided,
    element,
    my_channels,
    sweeping,
    vectors_of,
    window_of,
)
from graphops.kernels.arguments import Pointer, T, Table, X

PLACES_IN_A_PART = 64


def depthwise(side: int, dtype: str, is_transposed: bool) -> Callable[..., None]:
    lanes, number, stored, read, write, fill = vectors_of(dtype)

    @device
    def visit(state: Any, source: int, tap: int, _: Any) -> None:
        totals, values, weights, sources, filter, channels, channel, present = state
        read(values, sources, element(source, channels, channel), present)
        read(weights, filter, element(tap, channels, channel), present)
        for lane in unrolled(range(lanes)):
            totals[lane] += values[lane] * weights[lane]

    sweep = sweeping(visit, is_transposed)

    def kernel(
        count: int, sources: Pointer[T], filter: Pointer[T], out: Pointer[T], channels: int32, axes: Table
    ) -> None:
        totals, staging = cuda.local.array(lanes, number), cuda.local.array(lanes, stored)
        values, weights = cuda.local.array(lanes, number), cuda.local.array(lanes, number)
        for unit in my_units(count):
            target, channel, present = my_channels(unit, channels, lanes, sources, filter, out)
            fill(totals, number(0))
            sweep((totals, values, weights, sources, filter, channels, channel, present), axes, target)
            write(out, element(target, channels, channel), totals, present, staging)

    return kernel


def depthwise_to_filter(side: int, dtype: str, index: str) -> Callable[..., None]:
    """`index` is the dtype of the sums."""
    lanes, number, _, read, _, fill = vectors_of(dtype)

    def kernel(
        count: int, images: Pointer[T], grads: Pointer[T], out: Pointer[X], channels: int32, axes: Table, total: int
    ) -> None:
        """Give `[parts, *taps, channels]`: the filter's gradient for each part of the `total` places of the batch."""
        totals = cuda.local.array(lanes, number)
        values, weights = cuda.local.array(lanes, number), cuda.local.array(lanes, number)
        height, rows, tall, y_stride, y_dilation, top = window_of(axes, ROWS)
        width, columns, wide, x_stride, x_dilation, left = window_of(axes, COLUMNS)
        for unit in my_units(count):
            target, channel, present = my_channels(unit, channels, lanes, images, grads, grads)
            rest, k = divided(target, wide)
            part, j = divided(rest, tall)
            first = int32(part * PLACES_IN_A_PART)
            rest, column = divided(first, columns)
            image, row = divided(rest, rows)
            fill(totals, number(0))
            for place in range(first, int32(min(total, int(first) + PLACES_IN_A_PART))):
                y, x = int32(row * y_stride + j * y_dilation - top), int32(column * x_stride + k * x_dilation - left)
                if 0 <= y < height and 0 <= x < width:
                    read(values, images, element((image * height + y) * width + x, channels, channel), present)
                    read(weights, grads, element(place, channels, channel), present)
                    for lane in unrolled(range(lanes)):
                        totals[lane] += values[lane] * weights[lane]
                column = int32(column + 1)
                if column == columns:
                    column, row = int32(0), int32(row + 1)
                    if row == rows:
                        row, image = int32(0), int32(image + 1)
            for lane in unrolled(range(lanes)):
                if channel + lane < channels:
                    out[element(target, channels, channel) + lane] = totals[lane]

    return kernel


def sum_patches(side: int, dtype: str) -> Callable[..., None]:
    lanes, number, stored, read, write, fill = vectors_of(dtype)

    @device
    def visit(state: Any, place: int, tap: int, _: Any) -> None:
        totals, values, patches, taps, channels, channel, present = state
        read(values, patches, element(place * taps + tap, channels, channel), present)
        for lane in unrolled(range(lanes)):
            totals[lane] += values[lane]

    sweep = sweeping(visit, is_transposed=True)

    def kernel(count: int, patches: Pointer[T], out: Pointer[T], taps: int32, channels: int32, axes: Table) -> None:
        """Give each pixel the sum of what lies on it in `[batch, *places, *taps, channels]`."""
        totals, values = cuda.local.array(lanes, number), cuda.local.array(lanes, number)
        staging = cuda.local.array(lanes, stored)
        for unit in my_units(count):
            pixel, channel, present = my_channels(unit, channels, lanes, patches, out, out)
            fill(totals, number(0))
            sweep((totals, values, patches, taps, channels, channel, present), axes, pixel)
            write(out, element(pixel, channels, channel), totals, present, staging)

    return kernel
