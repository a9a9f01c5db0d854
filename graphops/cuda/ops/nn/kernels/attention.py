"""Flash attention: a block takes a tile of queries past the keys, a tile at a time, and keeps its sums in registers."""

from collections.abc import Callable
from typing import Any

import numpy as np

from graphops.cuda.compiler.dialect import (
    LIBRARY,
    advanced,
    as_pointer,
    barrier,
    block,
    block_count,
    cuda,
    device,
    launch_bounds,
    shared_memory,
    thread,
    unrolled,
)
from graphops.cuda.compiler.formulas import conversions, function_of
from graphops.cuda.compiler.layouts import across_team, divided, offset_of, offsets, seat
from graphops.cuda.ops.nn.kernels.attention_softmax import across_row, masker, sharer, weigher
from graphops.cuda.ops.nn.kernels.attention_tiles import (
    ACROSS,
    DOWN,
    ENTRIES,
    FIRST,
    KEYS,
    LEFT,
    OUT,
    PARTIALS,
    QUERIES,
    RUN,
    TOP,
    VALUES,
    AttentionTile,
    at_most,
    multiplier,
    seater,
    stager,
)
from graphops.kernels.arguments import Pointer, T, Table
from graphops.kernels.storage import computed_as

_exp = LIBRARY["exp"]


def attend(side: int, dtype: str, reach: int, slabs: int) -> Callable[..., None]:
    tile, threads = AttentionTile(side, dtype, reach, slabs), side**2
    number, edge, pitch, tall, held = tile.number, tile.edge, tile.pitch, tile.height, reach * RUN
    gathered, fragment_size, table_size, stored = slabs * held, RUN * (RUN + 1), 3 * ENTRIES, tile.stored
    stage_queries, stage = stager(side, dtype, tall), stager(side, dtype, edge)
    score, mix = multiplier(tile, is_scoring=True), multiplier(tile, is_scoring=False)
    mask, weigh, finish, seated = masker(tile), weigher(tile), _finisher(tile), seater(side)
    share_weights = sharer(tile)

    @launch_bounds(threads, blocks=1 if dtype == "float64" else 2 if reach > 1 else 3, shared_bytes=tile.shared_bytes)
    def kernel(
        queries: Pointer[T],
        keys: Pointer[T],
        values: Pointer[T],
        out: Pointer[T],
        scale: Pointer[T],
        bias: Pointer[T],
        visible: Pointer[np.uint8],
        filler: Pointer[T],
        gate: Pointer[T],
        blank: Pointer[np.uint8],
        partials: Pointer[number],  # type: ignore[valid-type]
        terms: int,
        units: int,
        layout: Table,
        strides: Table,
        rows: int,
        length: int,
        depth: int,
        breadth: int,
        repeats: int,
        span: int,
        divisor: int,
    ) -> None:
        """Each of `rows` queries meets `length` keys of `depth` numbers, and as many values of `breadth`.

        A unit is a tile of queries, a `span` of keys and some slabs of their values, and `layout` says where those
        start. `strides` has each operand's stride down its rows, and then each one's across them. Softmax counts each
        score once, though broadcasting `repeats` it. If a span has only some keys, its sums go to `partials`.
        Weights are divided by `divisor`, a power of two that is at least the number of keys.
        """
        own_queries = shared_memory(number)
        weights = advanced(own_queries, slabs * tall * pitch)
        staged = advanced(weights, tall * pitch)
        peaks = advanced(staged, edge * pitch + thread())  # These would not fit in the registers.
        totals = advanced(peaks, reach * threads)
        places = as_pointer(cuda.shared.array(table_size, np.int64))
        scores, sums = as_pointer(cuda.local.array(held, number)), as_pointer(cuda.local.array(gathered, number))
        fragments = as_pointer(cuda.local.array(fragment_size, number))
        fetched = as_pointer(cuda.local.array(fragment_size, stored))
        flags = as_pointer(cuda.local.array(RUN, np.uint8))
        y, x = seated()
        # A turn takes one register, and the number of its unit would take two.
        share, turn = number(1) / number(divisor), np.int32(0)
        while block() + turn * block_count() < units:
            barrier()
            for start in unrolled(range(0, ENTRIES, threads)):
                entry = start + (thread() & threads - 1)
                if entry < ENTRIES:
                    places[entry] = offset_of(layout, entry, block() + int(turn) * block_count())
                    places[DOWN + entry], places[ACROSS + entry] = strides[entry], strides[ENTRIES + entry]
            for n in unrolled(range(gathered)):
                sums[n] = number(0)
            for i in unrolled(range(reach)):
                peaks[i * threads], totals[i * threads] = number(-np.inf), number(0)
            barrier()

            is_busy, first = reach > 1 or y // 2 * 2 < rows - places[TOP], 0  # It is alike for a whole warp.
            while first < min(span, length - places[FIRST]):
                count, column = at_most(edge, length - places[FIRST] - first), 0
                for n in unrolled(range(held)):
                    scores[n] = number(0)
                while column < depth:
                    own = advanced(own_queries, column // edge % slabs * tall * pitch)
                    width = at_most(edge, depth - column)
                    barrier()
                    if first == 0 or depth > slabs * edge:
                        height = at_most(tall, rows - places[TOP])
                        stage_queries(own, queries, advanced(places, QUERIES), 0, column, height, width, fetched)
                    stage(staged, keys, advanced(places, KEYS), first, column, count, width, fetched)
                    barrier()
                    if is_busy:
                        score(scores, advanced(own, y * pitch), advanced(staged, x * pitch), width, fragments)
                    column += edge
                if is_busy:
                    window = first, at_most(tall, rows - places[TOP]), count
                    blanks = mask(scores, (scale, bias, visible, filler, blank), terms, places, window, fetched, flags)
                    weigh(scores, sums, peaks, totals, share)
                    target = advanced(weights, y * pitch + x * RUN)
                    share_weights(target, scores, gate, blanks, terms, places, window, fetched)
                for slab in unrolled(range(slabs)):
                    width = at_most(edge, breadth - places[LEFT] - slab * edge)
                    if slab == 0 or width > 0:
                        barrier()
                        stage(staged, values, advanced(places, VALUES), first, slab * edge, count, width, fetched)
                        barrier()
                        if is_busy:  # Each tile is summed apart, so that rounding errors add up slowly.
                            for n in unrolled(range(held)):
                                scores[n] = number(0)
                            mine, theirs = advanced(weights, y * pitch), advanced(staged, x * RUN)
                            mix(scores, mine, theirs, np.int32(edge), fragments)
                            for n in unrolled(range(held)):
                                sums[slab * held + n] += scores[n]
                first += edge
            finish(out, partials, sums, peaks, totals, places, rows, breadth, repeats, span >= length)
            turn = np.int32(turn + 1)

    return kernel


def merge(side: int, dtype: str) -> Callable[..., None]:
    wide, threads = computed_as(dtype), side**2
    number, encode = getattr(np, wide), conversions(dtype)[1]
    larger = function_of("Larger", wide, wide)
    largest_across, add_across = across_team(larger), across_team(function_of("AddV2", wide, wide))

    def kernel(
        partials: Pointer[number],  # type: ignore[valid-type]
        out: Pointer[T],
        layout: Table,
        rows: int,
        breadth: int,
        repeats: int,
        parts: int,
        team: int,
        spacing: int,
    ) -> None:
        """`partials` is `[parts, rows, breadth + 2]`: sums, their peak and their total. A team takes each result."""
        shared = cuda.shared.array(threads, number)
        teams, (mine, lane), step = threads // team, seat(team, spacing), rows * (breadth + 2)
        for first in range(block() * teams, rows * breadth, block_count() * teams):
            row, column = divided(min(first + mine, rows * breadth - 1), breadth)
            own = advanced(partials, row * (breadth + 2))
            peak, total, result = number(-np.inf), number(0), number(0)
            for part in range(lane, parts, team):
                peak = larger(peak, own[part * step + breadth])
            peak = largest_across(shared, peak, team, spacing)
            for part in range(lane, parts, team):
                shrinking = _exp(own[part * step + breadth] - peak)
                total += own[part * step + breadth + 1] * shrinking
                result += own[part * step + column] * shrinking
            total, result = add_across(shared, total, team, spacing), add_across(shared, result, team, spacing)
            if lane == 0 and first + mine < rows * breadth:
                out[offsets(layout, first + mine)[0]] = encode(result / total * number(repeats))

    return kernel


def _finisher(tile: AttentionTile) -> Callable[..., None]:
    """Return a helper that stores a thread's results, or if its unit had only some of the keys what `merge` needs."""
    side, reach, slabs, edge, tall, number = tile.side, tile.reach, tile.slabs, tile.edge, tile.height, tile.number
    wide, encode, seated = computed_as(tile.dtype), conversions(tile.dtype)[1], seater(side)
    threads, add_across = side**2, across_row(side, function_of("AddV2", wide, wide))

    def finish(
        out: Any,
        partials: Any,
        sums: Any,
        peaks: Any,
        totals: Any,
        places: Table,
        rows: int,
        breadth: int,
        repeats: int,
        is_whole: bool,
    ) -> None:
        y, x = seated()
        below = at_most(tall, rows - places[TOP] - y)
        beside = at_most(slabs * edge, breadth - places[LEFT] - x * RUN)
        out = advanced(out, places[OUT] + y * places[DOWN + OUT] + x * RUN)
        partials = advanced(partials, places[PARTIALS] + y * places[DOWN + PARTIALS] + x * RUN)
        for i in unrolled(range(reach)):
            totals[i * threads] = add_across(totals[i * threads])
        if is_whole:
            down = side * places[DOWN + OUT]
            for i in unrolled(range(reach)):
                factor = number(repeats) / totals[i * threads]
                for n in unrolled(range(slabs * RUN)):
                    if (i * side < below) & (n // RUN * edge + n % RUN < beside):
                        out[n // RUN * edge + n % RUN] = encode(sums[(n // RUN * reach + i) * RUN + n % RUN] * factor)
                out = advanced(out, down)
        else:
            down, is_first = side * places[DOWN + PARTIALS], places[LEFT] + x == 0
            for i in unrolled(range(reach)):
                for n in unrolled(range(slabs * RUN)):
                    if (i * side < below) & (n // RUN * edge + n % RUN < beside):
                        partials[n // RUN * edge + n % RUN] = sums[(n // RUN * reach + i) * RUN + n % RUN]
                if (i * side < below) & is_first:
                    partials[breadth], partials[breadth + 1] = peaks[i * threads], totals[i * threads]
                partials = advanced(partials, down)

    return device(finish)
