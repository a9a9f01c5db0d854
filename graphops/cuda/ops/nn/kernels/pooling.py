"""Pools and their gradients. A gradient gathers from the places over each pixel, so it needs no atomics."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy import int32

from graphops.cuda.compiler.dialect import cuda, device, my_units, unrolled
from graphops.cuda.ops.nn.kernels.sliding import (
    COLUMNS,
    PLANES,
    ROWS,
    Int,
    element,
    my_channels,
    sweeping,
    vectors_of,
    window_of,
)
from graphops.kernels.arguments import Pointer, T, Table, X


def maxima(side: int, dtype: str) -> Callable[..., None]:
    lanes, number, stored, read, write, fill = vectors_of(dtype)
    lowest = number(-np.inf if issubclass(number, np.floating) else np.iinfo(number).min)

    @device
    def visit(state: Any, pixel: int, tap: int, _: Any) -> None:
        largest, values, images, channels, channel, present = state
        read(values, images, element(pixel, channels, channel), present)
        for lane in unrolled(range(lanes)):
            value = values[lane]
            largest[lane] = value if (value > largest[lane]) | (value != value) else largest[lane]

    sweep = sweeping(visit, is_transposed=False)

    def kernel(count: int, sources: Pointer[T], out: Pointer[T], channels: int32, axes: Table, counted: int) -> None:
        """A window of fewer than `counted` pixels also holds zeros."""
        largest, values = cuda.local.array(lanes, number), cuda.local.array(lanes, number)
        staging = cuda.local.array(lanes, stored)
        for unit in my_units(count):
            place, channel, present = my_channels(unit, channels, lanes, sources, out, out)
            fill(largest, lowest)
            if sweep((largest, values, sources, channels, channel, present), axes, place) < counted:
                for lane in unrolled(range(lanes)):
                    largest[lane] = number(0) if largest[lane] < number(0) else largest[lane]
            write(out, element(place, channels, channel), largest, present, staging)

    return kernel


def find_maxima(side: int, dtype: str, index: str) -> Callable[..., None]:
    lanes, number, _, read, _, fill = vectors_of(dtype)
    _, word, _, _, write_taps, fill_taps = vectors_of(index)
    lowest, no_tap = number(-np.inf), word(np.iinfo(word).max)

    @device
    def visit(state: Any, pixel: int, tap: int, _: Any) -> None:
        largest, taps, values, images, channels, channel, present = state
        read(values, images, element(pixel, channels, channel), present)
        for lane in unrolled(range(lanes)):
            value, best = values[lane], largest[lane]
            if (taps[lane] == no_tap) | (value > best) | ((value != value) & (best == best)):
                largest[lane], taps[lane] = value, word(tap)

    sweep = sweeping(visit, is_transposed=False)

    def kernel(count: int, sources: Pointer[T], out: Pointer[X], channels: int32, axes: Table) -> None:
        """Give the tap of each window's first maximum or first NaN, as an unsigned integer as wide as a pixel."""
        largest, values = cuda.local.array(lanes, number), cuda.local.array(lanes, number)
        taps = cuda.local.array(lanes, word)
        for unit in my_units(count):
            place, channel, present = my_channels(unit, channels, lanes, sources, out, out)
            fill(largest, lowest)
            fill_taps(taps, no_tap)
            sweep((largest, taps, values, sources, channels, channel, present), axes, place)
            write_taps(out, element(place, channels, channel), taps, present, taps)

    return kernel


def route_to_maxima(side: int, dtype: str, index: str) -> Callable[..., None]:
    lanes, number, stored, read, write, fill = vectors_of(dtype)
    _, word, _, read_taps, _, _ = vectors_of(index)

    @device
    def visit(state: Any, place: int, tap: int, _: Any) -> None:
        totals, values, taps, grads, chosen, channels, channel, present = state
        read(values, grads, element(place, channels, channel), present)
        read_taps(taps, chosen, element(place, channels, channel), present)
        for lane in unrolled(range(lanes)):
            totals[lane] += values[lane] if taps[lane] == word(tap) else number(0)

    sweep = sweeping(visit, is_transposed=True)

    def kernel(
        count: int, grads: Pointer[T], chosen: Pointer[X], out: Pointer[T], channels: int32, axes: Table
    ) -> None:
        """Give each pixel the gradients of the places for which `find_maxima` has `chosen` it."""
        totals, values = cuda.local.array(lanes, number), cuda.local.array(lanes, number)
        taps, staging = cuda.local.array(lanes, word), cuda.local.array(lanes, stored)
        for unit in my_units(count):
            pixel, channel, present = my_channels(unit, channels, lanes, grads, chosen, out)
            fill(totals, number(0))
            sweep((totals, values, taps, grads, chosen, channels, channel, present), axes, pixel)
            write(out, element(pixel, channels, channel), totals, present, staging)

    return kernel


@device
def _overlap(axes: Table, axis: int, place: Int) -> Int:
    size, _, length, stride, _, before = window_of(axes, axis)
    origin = int32(place * stride - before)
    return min(int32(origin + length), size) - max(origin, int32(0))


def means(side: int, dtype: str, is_transposed: bool) -> Callable[..., None]:
    lanes, number, stored, read, write, fill = vectors_of(dtype)

    @device
    def visit(state: Any, source: int, tap: int, position: tuple[int, int, int]) -> None:
        (totals, values, sources, channels, channel, present, axes), (z, y, x) = state, position
        read(values, sources, element(source, channels, channel), present)
        pixels = _overlap(axes, PLANES, z) * _overlap(axes, ROWS, y) * _overlap(axes, COLUMNS, x)
        share = number(1) / number(int32(pixels)) if is_transposed else number(1)
        for lane in unrolled(range(lanes)):
            totals[lane] += values[lane] * share

    sweep = sweeping(visit, is_transposed)

    def kernel(count: int, sources: Pointer[T], out: Pointer[T], channels: int32, axes: Table, counted: int) -> None:
        """Give each place the mean of its pixels, or each pixel its shares of the gradients of the places.

        The sum is divided by `counted`, or if that is 0 by the number of its terms.
        """
        totals, values = cuda.local.array(lanes, number), cuda.local.array(lanes, number)
        staging = cuda.local.array(lanes, stored)
        for unit in my_units(count):
            target, channel, present = my_channels(unit, channels, lanes, sources, out, out)
            fill(totals, number(0))
            visited = sweep((totals, values, sources, channels, channel, present, axes), axes, target)
            for lane in unrolled(range(lanes)):
                totals[lane] /= number(counted if counted else visited)
            write(out, element(target, channels, channel), totals, present, staging)

    return kernel
