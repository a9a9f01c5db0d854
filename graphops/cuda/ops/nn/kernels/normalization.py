"""The sums of batch normalisation, over `[pixels, channels]`. There are no atomics, so every run gives the same bits.

A block takes `span` pixels and `spacing` vectors of channels, and gives two sums for each channel to `sums`, which is
`[channels, 2, parts]`. In a second launch, a warp merges the parts of a channel.
"""

from collections.abc import Callable
from typing import Any

from numpy import float32, int32

from graphops.cuda.compiler.alignment import is_aligned
from graphops.cuda.compiler.dialect import (
    LIBRARY,
    as_pointer,
    block,
    block_count,
    cuda,
    device,
    launch_bounds,
    rolled,
    unrolled,
)
from graphops.cuda.compiler.formulas import function_of
from graphops.cuda.compiler.layouts import across_team, divided, seat
from graphops.cuda.ops.nn.kernels.sliding import WHOLE, vectors_of
from graphops.kernels.arguments import Pointer, T

BLOCKS_PER_PROCESSOR = 4

_sqrt = LIBRARY["sqrt"]
_sum_across = across_team(function_of("AddV2", "float32", "float32"))


def _blocks(lanes: int) -> int:
    """A vector of halves takes twice the registers."""
    return BLOCKS_PER_PROCESSOR * 4 // lanes


@device
def _tiles(channels: int, spacing: int, lanes: int) -> int:
    return divided(channels + spacing * lanes - 1, spacing * lanes)[0]


@device
def _my_vector(tile: int, mine: int, spacing: int, channels: int, lanes: int, a: Any, b: Any) -> tuple[int, Any]:
    """Return a thread's first channel, which may be past the last, and how many are present."""
    channel = (tile * spacing + mine) * lanes
    is_whole = channels & lanes - 1 == 0 and is_aligned(a) and is_aligned(b)
    return channel, int32(WHOLE if is_whole else min(lanes, channels - channel))


@device
def _spread_about(mean: Any, total: Any, squares: Any, count: Any) -> Any:
    """Return the squared distances from `mean` of `count` numbers, given their total and those from their own mean."""
    distance = total / count - mean
    return squares + count * distance * distance if count > float32(0) else float32(0)


def partial_moments(side: int, dtype: str) -> Callable[..., None]:
    threads, (lanes, _, _, read, _, fill) = side**2, vectors_of(dtype)

    @launch_bounds(threads, blocks=_blocks(lanes))
    def kernel(
        x: Pointer[T], sums: Pointer[float32], pixels: int, channels: int, parts: int, span: int, spacing: int
    ) -> None:
        """Give the total, and the squared distances from the mean. Youngs and Cramer's update cancels nothing large."""
        shared, values = as_pointer(cuda.shared.array(threads, float32)), cuda.local.array(lanes, float32)
        totals, squares = cuda.local.array(lanes, float32), cuda.local.array(lanes, float32)
        team, tiles = divided(threads, spacing)[0], _tiles(channels, spacing, lanes)
        mine, rank = seat(team, spacing)
        for unit in rolled(range(block(), parts * tiles, block_count())):
            part, tile = divided(unit, tiles)
            channel, present = _my_vector(tile, mine, spacing, channels, lanes, x, x)
            pixel, stop, count = part * span + rank, min(pixels, (part + 1) * span), float32(0)
            fill(values, float32(0))
            fill(totals, float32(0))
            fill(squares, float32(0))
            while pixel < stop and channel < channels:
                read(values, x, pixel * channels + channel, present)
                weight = float32(1) / (count * (count + float32(1))) if count > float32(0) else float32(0)
                for lane in unrolled(range(lanes)):
                    distance = count * values[lane] - totals[lane]
                    squares[lane] += distance * weight * distance
                    totals[lane] += values[lane]
                pixel, count = pixel + team, count + float32(1)
            for lane in unrolled(range(lanes)):
                total = _sum_across(shared, totals[lane], team, spacing)
                spread = _spread_about(total / float32(stop - part * span), totals[lane], squares[lane], count)
                spread = _sum_across(shared, spread, team, spacing)
                if rank == 0 and channel + lane < channels:
                    at = (channel + lane) * 2 * parts + part
                    sums[at], sums[at + parts] = total, spread

    return kernel


def partial_gradients(side: int, dtype: str) -> Callable[..., None]:
    threads, (lanes, _, _, read, _, fill) = side**2, vectors_of(dtype)

    @launch_bounds(threads, blocks=_blocks(lanes))
    def kernel(
        grad: Pointer[T],
        x: Pointer[T],
        mean: Pointer[float32],
        sums: Pointer[float32],
        pixels: int,
        channels: int,
        parts: int,
        span: int,
        spacing: int,
    ) -> None:
        """Give the sums of `grad` and of `grad * (x - mean)`."""
        shared, centres = as_pointer(cuda.shared.array(threads, float32)), cuda.local.array(lanes, float32)
        grads, values = cuda.local.array(lanes, float32), cuda.local.array(lanes, float32)
        totals, moments = cuda.local.array(lanes, float32), cuda.local.array(lanes, float32)
        team, tiles = divided(threads, spacing)[0], _tiles(channels, spacing, lanes)
        mine, rank = seat(team, spacing)
        for unit in rolled(range(block(), parts * tiles, block_count())):
            part, tile = divided(unit, tiles)
            channel, present = _my_vector(tile, mine, spacing, channels, lanes, grad, x)
            pixel, stop = part * span + rank, min(pixels, (part + 1) * span)
            for lane in unrolled(range(lanes)):
                centres[lane] = mean[min(channel + lane, channels - 1)]
            fill(grads, float32(0))
            fill(values, float32(0))
            fill(totals, float32(0))
            fill(moments, float32(0))
            while pixel < stop and channel < channels:
                read(grads, grad, pixel * channels + channel, present)
                read(values, x, pixel * channels + channel, present)
                for lane in unrolled(range(lanes)):
                    totals[lane] += grads[lane]
                    moments[lane] += grads[lane] * (values[lane] - centres[lane])
                pixel += team
            for lane in unrolled(range(lanes)):
                total = _sum_across(shared, totals[lane], team, spacing)
                moment = _sum_across(shared, moments[lane], team, spacing)
                if rank == 0 and channel + lane < channels:
                    at = (channel + lane) * 2 * parts + part
                    sums[at], sums[at + parts] = total, moment

    return kernel


@device
def _merged(shared: Any, sums: Any, row: int, parts: int, rank: int, warp: int) -> Any:
    """Return the sum of a row of `parts` numbers to each thread of a warp."""
    total = float32(0)
    for part in range(rank, parts, warp):
        total += sums[row * parts + part]
    return _sum_across(shared, total, warp, 1)


def merge_moments(side: int) -> Callable[..., None]:
    threads, warp, teams = side**2, 2 * side, side // 2

    def kernel(
        sums: Pointer[float32],
        scale: Pointer[float32],
        mean: Pointer[float32],
        variance: Pointer[float32],
        unbiased: Pointer[float32],
        factor: Pointer[float32],
        pixels: int,
        channels: int,
        parts: int,
        span: int,
        epsilon: float32,
    ) -> None:
        shared, (mine, rank) = as_pointer(cuda.shared.array(threads, float32)), seat(warp, 1)
        for first in range(block() * teams, channels, block_count() * teams):
            channel, spread = min(first + mine, channels - 1), float32(0)
            centre = _merged(shared, sums, 2 * channel, parts, rank, warp) / float32(pixels)
            for part in range(rank, parts, warp):
                at, count = 2 * channel * parts + part, float32(min(span, pixels - part * span))
                spread += _spread_about(centre, sums[at], sums[at + parts], count)
            spread = _sum_across(shared, spread, warp, 1) / float32(pixels)
            if rank == 0 and first + mine < channels:
                mean[channel], variance[channel] = centre, spread
                unbiased[channel] = spread * (float32(pixels) / float32(max(pixels - 1, 1)))
                factor[channel] = scale[channel] / _sqrt(spread + epsilon)

    return kernel


def merge_gradients(side: int) -> Callable[..., None]:
    threads, warp, teams = side**2, 2 * side, side // 2

    def kernel(
        sums: Pointer[float32],
        scale: Pointer[float32],
        variance: Pointer[float32],
        d_scale: Pointer[float32],
        d_offset: Pointer[float32],
        drift: Pointer[float32],
        slope: Pointer[float32],
        factor: Pointer[float32],
        pixels: int,
        channels: int,
        parts: int,
        span: int,
        epsilon: float32,
    ) -> None:
        shared, (mine, rank) = as_pointer(cuda.shared.array(threads, float32)), seat(warp, 1)
        for first in range(block() * teams, channels, block_count() * teams):
            channel = min(first + mine, channels - 1)
            total = _merged(shared, sums, 2 * channel, parts, rank, warp)
            moment = _merged(shared, sums, 2 * channel + 1, parts, rank, warp)
            if rank == 0 and first + mine < channels:
                deviation = _sqrt(variance[channel] + epsilon)
                d_scale[channel], d_offset[channel] = moment / deviation if pixels else float32(0), total
                drift[channel] = total / float32(pixels)
                slope[channel] = moment / deviation / deviation / float32(pixels)
                factor[channel] = scale[channel] / deviation

    return kernel
