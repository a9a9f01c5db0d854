"""A parallel scan along the middle axis of `[outer, length, inner]`, whose order of operations depends only on sizes.

A *team* of threads takes a sequence, a *tile* at a time. The team's threads within one warp, its *lanes*, hold a
stretch of the tile as `ROWS` rows of one term each. They scan each row by shuffles, and the warps then exchange their
totals through shared memory. Between two lanes lie the threads of neighbouring sequences, so that a warp reads and
writes neighbouring elements whichever the axis is.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from graphops.cuda.compiler.dialect import (
    advanced,
    as_pointer,
    barrier,
    block,
    block_count,
    cuda,
    device,
    launch_bounds,
    thread,
    unrolled,
)
from graphops.cuda.ops.math.kernels.running_totals import RunningTotal, layout_of_total, running_total
from graphops.kernels.arguments import Pointer, T
from graphops.kernels.storage import stored_as

ROWS = 8
_RUN = 32  # Tiles are combined this many at a time, so that rounding errors add up slowly.


def scan(side: int, dtype: str, formula: str) -> Callable[..., None]:
    threads, warp, (accumulator, words) = side**2, 2 * side, layout_of_total(dtype, formula)
    stored, number = getattr(np, stored_as(dtype)), getattr(np, accumulator)
    row_words, shared_words = ROWS * words, threads * words
    of_term, as_result, combine, _, get, put = total = running_total(dtype, formula)
    scan_rows, across_lanes = _within_warp(total)
    across_warps = _across_warps(total, warp, threads // warp)

    @launch_bounds(threads, blocks=4 if words * number().itemsize == 4 else 2)
    def kernel(
        x: Pointer[T],
        out: Pointer[T],
        totals: Pointer[number],  # type: ignore[valid-type]
        count: int,
        length: int,
        inner: int,
        span: int,
        parts: int,
        units: int,
        spacing: np.int32,
        lanes: np.int32,
        warps: np.int32,
        only_totals: np.int32,
        exclusive: np.int32,
        reverse: np.int32,
        identity: T,
    ) -> None:
        """Scan `count` sequences, in `parts` of `span` terms. A unit is one part of a block's sequences.

        Several parts take two launches: the first finds `only_totals`, and the second starts each from those before it.
        An `exclusive` scan reads each term one place later.
        """
        shared = as_pointer(cuda.shared.array(shared_words, number))
        terms, rows = cuda.local.array(ROWS, stored), cuda.local.array(row_words, number)
        team = np.int32(lanes * warps)
        my_team, my_warp, lane = _seat(spacing, lanes, warps)
        step, nothing, unit = -inner if reverse else inner, of_term(identity), block()
        while unit < units:
            batch = _quotient(unit, parts)
            sequence, part = batch * _quotient(threads, team) + my_team, unit - batch * parts
            earlier, recent, tiles = nothing, nothing, np.int32(0)
            if part and not only_totals:
                other = my_warp * lanes + lane
                while other < part and sequence < count:
                    earlier, other = combine(earlier, get(totals, other * count + sequence)), other + team
                earlier = across_warps(shared, across_lanes(earlier, lanes, spacing), nothing, my_warp, warps)[1]
            start = sequence + (_quotient(sequence, inner) + reverse) * (length - 1) * inner
            first, end, mine = part * span, min(length, (part + 1) * span), np.int32(my_warp * lanes * ROWS + lane)
            while first < end:
                left = np.int32(min(end - first, threads * ROWS) - mine if sequence < count else 0)
                at = start + (first + mine) * step
                source = advanced(x, at - exclusive * step)
                for row in unrolled(range(ROWS)):
                    is_real = np.int32(row * lanes) < left and (row > 0 or first + mine >= exclusive)
                    terms[row], source = source[0] if is_real else identity, advanced(source, lanes * step)
                for row in unrolled(range(ROWS)):
                    put(rows, row, of_term(terms[row]))
                before, whole = across_warps(shared, scan_rows(rows, lane, lanes, spacing), nothing, my_warp, warps)
                if not only_totals:
                    before, target = combine(earlier, combine(recent, before)), advanced(out, at)
                    for row in unrolled(range(ROWS)):
                        result = as_result(combine(before, get(rows, row)))
                        if np.int32(row * lanes) < left:
                            target[0] = result
                        target = advanced(target, lanes * step)
                first, recent, tiles = first + team * ROWS, combine(recent, whole), np.int32(tiles + 1)
                if tiles == _RUN:
                    earlier, recent, tiles = combine(earlier, recent), nothing, np.int32(0)
            if only_totals and sequence < count and mine == 0:
                put(totals, part * count + sequence, combine(earlier, recent))
            unit += block_count()

    return kernel


@device
def _quotient(dividend: Any, divisor: Any) -> Any:
    """Unsigned division takes fewer instructions."""
    return np.int64(np.uint64(dividend) // np.uint64(divisor))


@device
def _seat(spacing: Any, lanes: Any, warps: Any) -> tuple[Any, Any, Any]:
    """Return which of its block's teams a thread is in, its warp in that team, and its lane. All are powers of two."""
    rest = np.uint32(thread()) // np.uint32(spacing)
    warp = np.uint32(rest) // np.uint32(lanes)
    team = np.uint32(warp) // np.uint32(warps) * np.uint32(spacing)
    return (
        np.int32(team) + (thread() & spacing - 1),
        np.int32(np.int32(warp) & warps - 1),
        np.int32(np.int32(rest) & lanes - 1),
    )


def _within_warp(total: RunningTotal) -> tuple[Callable[..., Any], Callable[..., Any]]:
    """Return two helpers for teams whose `lanes` are `spacing` threads apart. The whole warp must call each."""
    _, _, combine, shuffle, get, put = total

    def scan_rows(rows: Any, lane: int, lanes: int, spacing: int) -> Any:
        """Replace the lanes' terms with their running totals, by Kogge and Stone's method, and return the last."""
        if lanes == 1:
            for row in unrolled(range(1, ROWS)):
                put(rows, row, combine(get(rows, row - 1), get(rows, row)))
            return get(rows, ROWS - 1)
        distance = np.int32(1)
        while distance < lanes:
            for row in unrolled(range(ROWS)):
                combined = combine(shuffle(get(rows, row), thread() - distance * spacing), get(rows, row))
                put(rows, row, combined if lane >= distance else get(rows, row))
            distance = np.int32(2 * distance)
        last_lane = thread() + (lanes - 1 - lane) * spacing
        for row in unrolled(range(1, ROWS)):
            put(rows, row, combine(shuffle(get(rows, row - 1), last_lane), get(rows, row)))
        return shuffle(get(rows, ROWS - 1), last_lane)

    def across_lanes(value: Any, lanes: int, spacing: int) -> Any:
        """Give each lane the combination of the lanes' values."""
        distance = np.int32(1)
        while distance < lanes:
            value, distance = combine(value, shuffle(value, thread() ^ distance * spacing)), np.int32(2 * distance)
        return value

    return device(scan_rows), device(across_lanes)


def _across_warps(total: RunningTotal, warp: int, most_warps: int) -> Callable[..., Any]:
    _, _, combine, _, get, put = total

    def across_warps(shared: Any, value: Any, nothing: Any, my_warp: int, warps: int) -> tuple[Any, Any]:
        """Combine the values of a team's warps before this one, and of all. The whole block must call it."""
        if warps == 1:
            return nothing, value
        put(shared, thread(), value)
        barrier()
        before = whole = nothing
        for other in unrolled(range(most_warps)):
            if other == my_warp:
                before = whole
            if other < warps:
                whole = combine(whole, get(shared, thread() - my_warp * warp + other * warp))
        barrier()
        return before, whole

    return device(across_warps)
