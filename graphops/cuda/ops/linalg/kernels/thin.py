"""Products that are too thin for tiles, such as a matrix times a vector, and summing the parts of a split product."""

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
    rolled,
    thread,
    unrolled,
)
from graphops.cuda.compiler.formulas import conversions, function_of
from graphops.cuda.compiler.layouts import across_team, divided, offsets, seat
from graphops.cuda.ops.linalg.kernels.epilogue import finisher
from graphops.cuda.ops.linalg.kernels.gemm import CHUNK, tabulate
from graphops.kernels.arguments import A, Pointer, T, Table
from graphops.kernels.storage import computed_as

IN_FLIGHT = 8
"""A thread asks for this many terms before it waits for the first."""

_RUN = 256  # A thread sums at most this many terms at a time, so that rounding errors add up slowly.


def _adders(dtype: str, reach: int) -> tuple[Callable[..., None], Callable[..., None]]:
    """Return helpers that add every `team`-th term from `k` on, by a table of their offsets and by their strides."""
    widen, guarded = conversions(dtype)[0], IN_FLIGHT if reach == 1 else IN_FLIGHT // 2  # as registers allow

    @device
    def add_term(sums: Any, a: Any, b: Any, starts: Any, here: int, there: int, is_real: bool) -> None:
        """A term past the end is loaded from elsewhere and dropped, since a branch would keep the loads apart."""
        weight = widen(b[there])
        for i in unrolled(range(reach)):
            total = sums[i] + widen(advanced(a, starts[i])[here]) * weight
            sums[i] = total if is_real else sums[i]

    def by_table(sums: Any, a: Any, b: Any, starts: Any, steps: Any, k: Any, team: int, length: int) -> None:
        while k < length:
            for _ in unrolled(range(guarded)):
                at = np.int32(k if k < length else 0)
                add_term(sums, a, b, starts, steps[at], steps[CHUNK + at], k < length)
                k = np.int32(k + team)

    def by_strides(sums: Any, a: Any, b: Any, starts: Any, strides: Any, k: Any, team: int, length: int) -> None:
        here, there, left_jump, right_jump = k * strides[0], k * strides[1], team * strides[0], team * strides[1]
        while k + (IN_FLIGHT - 1) * team < length:
            for _ in unrolled(range(IN_FLIGHT)):
                add_term(sums, a, b, starts, here, there, True)
                here, there = here + left_jump, there + right_jump
            k = np.int32(k + IN_FLIGHT * team)
        while k < length:
            for _ in unrolled(range(guarded)):
                add_term(sums, a, b, starts, here if k < length else 0, there if k < length else 0, k < length)
                here, there, k = here + left_jump, there + right_jump, np.int32(k + team)

    return device(by_table), device(by_strides)


def multiply(side: int, dtype: str, reach: int) -> Callable[..., None]:
    threads, number = side**2, getattr(np, computed_as(dtype))
    by_table, by_strides = _adders(dtype, reach)
    across, finish = across_team(function_of("AddV2", *[computed_as(dtype)] * 2)), finisher(dtype, 1)
    table_words = 2 * CHUNK

    @launch_bounds(threads, 3 if reach == 1 else 2)
    def kernel(
        a: Pointer[T],
        b: Pointer[T],
        out: Pointer[T],
        partial: Pointer[A],
        along_lines: Table,
        along_rows: Table,
        along_depth: Table,
        lines: int,
        rows: int,
        depth: int,
        span: int,
        parts: int,
        team: int,
        spacing: int,
        stages: int,
        channels: int,
        operands: Pointer[T],
        bias: Pointer[T],
        residual: Pointer[T],
        slope: T,
        low: T,
        high: T,
    ) -> None:
        """A team takes a `span` of one line of `b`, which is a column of any of its matrices, and `reach` rows of `a`.

        If the depth has several `parts`, it writes `partial`. Rows and lines that overhang repeat the last.
        """
        shared = cuda.shared.array(threads, number)
        steps = as_pointer(cuda.shared.array(table_words, np.int64))
        totals, sums, value = (
            cuda.local.array(reach, number),
            cuda.local.array(reach, number),
            cuda.local.array(1, number),
        )
        starts, place = cuda.local.array(reach, np.int64), cuda.local.array(1, np.int64)
        epilogue = stages, channels, operands, bias, residual, slope, low, high
        teams, (mine, lane), is_tabled = divided(threads, team)[0], seat(team, spacing), along_depth[0] > 1
        bands, stretches = (rows + reach - 1) // reach, divided(lines + teams - 1, teams)[0]
        unit = block()
        while unit < parts * stretches * bands:
            rest, band = divided(unit, bands)
            part, stretch = divided(rest, stretches)
            line = stretch * teams + mine
            in_a, in_b, in_out = offsets(along_lines, min(line, lines - 1))
            for i in unrolled(range(reach)):
                starts[i], totals[i] = in_a + offsets(along_rows, min(band * reach + i, rows - 1))[0], number(0)
            first, stop = part * span, min(depth, (part + 1) * span)
            while first < stop:
                length = np.int32(min(CHUNK if is_tabled else _RUN * team, stop - first))
                for i in unrolled(range(reach)):
                    sums[i] = number(0)
                if is_tabled:
                    tabulate(steps, along_depth, first, length, threads)
                    by_table(sums, a, advanced(b, in_b), starts, steps, np.int32(lane), team, length)
                    barrier()
                else:
                    strides = offsets(along_depth, 1)
                    left, right = advanced(a, first * strides[0]), advanced(b, in_b + first * strides[1])
                    by_strides(sums, left, right, starts, strides, np.int32(lane), team, length)
                for i in unrolled(range(reach)):
                    totals[i] += sums[i]
                first += int(length)
            for row in rolled(range(band * reach, min(rows, (band + 1) * reach))):
                value[0] = across(shared, totals[0], team, spacing)
                for i in unrolled(range(reach - 1)):  # Registers cannot be indexed by `row`.
                    totals[i] = totals[i + 1]
                if lane == 0 and line < lines:
                    place[0] = in_out + offsets(along_rows, row)[2]
                    if parts > 1:
                        partial[part * lines * rows + place[0]] = value[0]
                    else:
                        finish(out, value, place, 1, divided(place[0], channels)[1], epilogue)
            unit += block_count()

    return kernel


def sum_parts(side: int, dtype: str) -> Callable[..., None]:
    threads, number = side**2, getattr(np, computed_as(dtype))
    across, finish = across_team(function_of("AddV2", *[computed_as(dtype)] * 2)), finisher(dtype, 1)

    def kernel(
        partial: Pointer[A],
        out: Pointer[T],
        layout: Table,
        count: int,
        parts: int,
        team: int,
        stages: int,
        channels: int,
        operands: Pointer[T],
        bias: Pointer[T],
        residual: Pointer[T],
        slope: T,
        low: T,
        high: T,
    ) -> None:
        """Sum `[parts, count]` in an order that only the sizes decide, and apply the epilogue."""
        shared, teams = cuda.shared.array(threads, number), divided(threads, team)[0]
        value, place = cuda.local.array(1, number), cuda.local.array(1, np.int64)
        epilogue = stages, channels, operands, bias, residual, slope, low, high
        lane, mine = divided(thread(), teams)
        for first in range(block() * teams, count, block_count() * teams):
            position, total = min(first + mine, count - 1), number(0)
            for part in rolled(range(lane, parts, IN_FLIGHT * team)):
                for i in unrolled(range(IN_FLIGHT)):
                    term = partial[min(part + i * team, parts - 1) * count + position]
                    total += term if part + i * team < parts else number(0)
            value[0] = across(shared, total, team, teams)
            if lane == 0 and first + mine < count:
                place[0] = offsets(layout, position)[2]
                finish(out, value, place, 1, divided(place[0], channels)[1], epilogue)

    return kernel
