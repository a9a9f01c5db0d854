"""The tiled product (GEMM), of matrices whose rows, columns and depth may each be several strided axes."""

from collections.abc import Callable
from typing import Any

import numpy as np

from graphops.cuda.compiler.alignment import is_aligned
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
    shared_memory,
    thread,
    unrolled,
)
from graphops.cuda.compiler.layouts import divided, offsets
from graphops.cuda.compiler.quads import QUAD
from graphops.cuda.ops.linalg.kernels.epilogue import finisher
from graphops.cuda.ops.linalg.kernels.slabs import ProductTile, accumulator, held_as, quad_storer
from graphops.kernels.arguments import A, Pointer, T, Table
from graphops.kernels.storage import computed_as

BLOCKS = 2
"""A processor holds at least this many blocks, so that one computes while another waits."""

CHUNK = 512
"""This many steps of the depth have their offsets in shared memory at a time."""


@device
def tabulate(steps: Any, along_depth: Table, first: int, length: Any, threads: int) -> None:
    """Fill a table with the offsets of some steps in one factor, and from `CHUNK` on with those in the other."""
    for k in rolled(range(thread(), length, threads)):
        steps[k], steps[CHUNK + k], _ = offsets(along_depth, first + k)
    barrier()


@device
def _even_bits(number: int) -> int:
    return number & 1 | number >> 1 & 2 | number >> 2 & 4 | number >> 3 & 8


def _storer(tile: ProductTile, dtype: str) -> Callable[..., None]:
    """The sums go through shared memory, a band of rows at a time, so that the epilogue is a loop, and is coalesced."""
    threads, band, columns, down, across = tile.side**2, QUAD * tile.side, tile.columns, tile.down, tile.across
    pitch, store_quad, finish = columns + QUAD, quad_storer(dtype), finisher(dtype, QUAD)

    def store(sums: Any, shared: Any, y: int, x: int, tables: Any, room: Any, targets: Any, registers: Any) -> None:
        """`room` is the rows and the columns that remain from the tile's corner on."""
        (row_places, column_places, channels), (values, places) = tables, registers
        out, partial, is_split, epilogue = targets
        for number in rolled(range(down)):
            for part in unrolled(range(down * across)):
                if part // across == number:
                    for i in unrolled(range(QUAD)):
                        at = (QUAD * y + i) * pitch + part % across * band + QUAD * x
                        store_quad(shared, at, sums, (part * QUAD + i) * QUAD)
            barrier()
            for unit in rolled(range(thread(), band // QUAD * columns, threads)):
                quad, column = unit // columns, unit % columns
                top = number * band + QUAD * quad
                if top < room[0] and column < room[1]:
                    for i in unrolled(range(QUAD)):
                        values[i] = shared[(QUAD * quad + i) * pitch + column]
                        places[i] = row_places[top + i] + column_places[column]
                    if is_split:
                        for i in unrolled(range(QUAD)):
                            if i < room[0] - top:
                                partial[places[i]] = values[i]
                    else:
                        finish(out, values, places, room[0] - top, channels[column], epilogue)
            barrier()

    return device(store)


def multiply(side: int, dtype: str, down: int, across: int) -> Callable[..., None]:
    tile, threads = ProductTile(side, down, across), side**2
    number, element = getattr(np, computed_as(dtype)), held_as(dtype)
    by_quads, by_elements, store = accumulator(tile, dtype, QUAD), accumulator(tile, dtype, 1), _storer(tile, dtype)
    height, width, held = tile.rows, tile.columns, down * across * QUAD**2
    left_count, right_count, lines = height * tile.slab // threads, width * tile.slab // threads, height + width
    staged = max(2 * (tile.staged(height) + tile.staged(width)), QUAD * side * (width + QUAD))
    table_words = 2 * lines + width + 2 * CHUNK

    @launch_bounds(threads, BLOCKS, staged * np.dtype(number).itemsize)
    def kernel(
        a: Pointer[T],
        b: Pointer[T],
        out: Pointer[T],
        partial: Pointer[A],
        along_batch: Table,
        along_rows: Table,
        along_columns: Table,
        along_depth: Table,
        batch: int,
        rows: int,
        columns: int,
        depth: int,
        span: int,
        parts: int,
        a_is_along: int,
        b_is_along: int,
        has_quads: int,
        stages: int,
        channels: int,
        operands: Pointer[T],
        bias: Pointer[T],
        residual: Pointer[T],
        slope: T,
        low: T,
        high: T,
    ) -> None:
        """A block takes a tile of `out`, and a `span` of the depth. If that has several `parts`, it writes `partial`.

        A factor is read along its depth, or else across it. If both `has_quads` that way, and are aligned, the
        loads are of quads. Rows and columns that overhang the matrix repeat its first.
        """
        shared, starts = shared_memory(number), as_pointer(cuda.shared.array(table_words, np.int64))
        places, column_channels, steps = (
            advanced(starts, lines),
            advanced(starts, 2 * lines),
            advanced(starts, table_words - 2 * CHUNK),
        )
        sums, values = cuda.local.array(held, number), cuda.local.array(QUAD, number)
        registers = cuda.local.array(left_count, element), cuda.local.array(right_count, element), values
        results = values, cuda.local.array(QUAD, np.int64)
        left = a, starts, steps, a_is_along != 0
        right = b, advanced(starts, height), advanced(steps, CHUNK), b_is_along != 0
        y, x = _even_bits(thread() >> 1), _even_bits(thread())  # In Z order, a warp's reads of a slab are broadcasts.
        high_tiles, wide_tiles = (rows + height - 1) // height, (columns + width - 1) // width
        unit = block()
        while unit < parts * batch * high_tiles * wide_tiles:
            rest, edge = divided(unit, wide_tiles)
            rest, top = divided(rest, high_tiles)
            part, matrix = divided(rest, batch)
            room = np.int32(min(rows - top * height, height)), np.int32(min(columns - edge * width, width))
            in_a, in_b, in_out = offsets(along_batch, matrix)
            for i in rolled(range(thread(), lines, threads)):
                if i < height:
                    start, _, place = offsets(along_rows, top * height + i if i < room[0] else 0)
                    starts[i], places[i] = in_a + start, place + part * batch * rows * columns
                else:
                    _, start, place = offsets(along_columns, edge * width + i - height if i - height < room[1] else 0)
                    starts[i], places[i] = in_b + start, in_out + place
                    column_channels[i - height] = divided(in_out + place, channels)[1]
            for i in unrolled(range(held)):
                sums[i] = number(0)
            first, stop = part * span, min(depth, (part + 1) * span)
            while first < stop:
                length = np.int32(min(CHUNK, stop - first))
                tabulate(steps, along_depth, first, length, threads)
                if has_quads and is_aligned(a) and is_aligned(b):
                    by_quads(sums, left, right, length, shared, y, x, registers)
                else:
                    by_elements(sums, left, right, length, shared, y, x, registers)
                first += CHUNK
            targets = out, partial, parts > 1, (stages, channels, operands, bias, residual, slope, low, high)
            store(sums, shared, y, x, (places, advanced(places, height), column_channels), room, targets, results)
            unit += block_count()

    return kernel
