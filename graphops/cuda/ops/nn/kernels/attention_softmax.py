"""From a tile of products to its weights, in a thread's registers: attention's terms, and an online softmax.

Each row keeps its *peak*, the largest score so far, and the *total* of its weights. When a later tile has a larger
score, what the row has gathered shrinks to match (Milakov and Gimelshein, 2018). As on the CPU, weights are scaled
down before they meet the values, so that they sum to 1 at most and a row overflows no sooner than Softmax's would.

A `window` is a tile's first key within its unit, and its numbers of rows and of keys. `terms` has a bit for each term
that must be read for every score. Without it, the scale or the filler is one number, and any other term has no effect.
"""

from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np

from graphops.cuda.compiler.dialect import (
    LIBRARY,
    advanced,
    device,
    gather_vector,
    rolled,
    shuffle_xor,
    store_vector,
    unrolled,
)
from graphops.cuda.compiler.formulas import conversions, function_of
from graphops.cuda.ops.nn.kernels.attention_tiles import (
    ACROSS,
    BIAS,
    BLANK,
    DOWN,
    FILLER,
    GATE,
    RUN,
    SCALE,
    VISIBLE,
    AttentionTile,
    range_length,
    row_reader,
    seater,
)
from graphops.kernels.arguments import Table
from graphops.kernels.storage import computed_as

_exp = LIBRARY["exp"]


def masker(tile: AttentionTile) -> Callable[..., Any]:
    """Return a helper that turns products into scores, and returns a mask of the rows that are blank.

    Their scores are 0, which keeps NaN out of their totals. Scores past the last key are -inf.
    """
    side, number, held, decode = tile.side, tile.number, tile.reach * RUN, conversions(tile.dtype)[0]
    multiply, add, fill = _applier(tile, "Mul"), _applier(tile, "AddV2"), _filler(tile)
    flag_scores, flag_rows, seated = _flagger(tile, RUN), _flagger(tile, 1), seater(side)

    def mask(scores: Any, pointers: Any, terms: int, places: Table, window: Any, fetched: Any, flags: Any) -> Any:
        scale, bias, visible, filler, blank = pointers
        if terms & 1 << SCALE:
            multiply(scores, scale, advanced(places, SCALE), window, fetched)
        else:
            factor = decode(scale[0])
            for n in unrolled(range(held)):
                scores[n] *= factor
        if terms & 1 << BIAS:
            add(scores, bias, advanced(places, BIAS), window, fetched)
        if terms & 1 << VISIBLE:
            shown = flag_scores(visible, advanced(places, VISIBLE), window, flags)
            if terms & 1 << FILLER:
                fill(scores, shown, filler, advanced(places, FILLER), window, fetched)
            else:
                hidden = decode(filler[0])
                for n in unrolled(range(held)):
                    scores[n] = scores[n] if shown >> n & 1 else hidden
        blanks = np.uint32(0)
        if terms & 1 << BLANK:
            blanks = flag_rows(blank, advanced(places, BLANK), window, flags)
            for n in unrolled(range(held)):
                scores[n] = number(0) if blanks >> n - n % RUN & 1 else scores[n]
        beside = np.int32(window[2] - seated()[1])
        for n in unrolled(range(held)):
            scores[n] = scores[n] if n % RUN * side < beside else number(-np.inf)
        return blanks

    return device(mask)


def weigher(tile: AttentionTile) -> Callable[..., None]:
    """Return a helper that turns scores into weights. A thread's `totals` count only its own keys."""
    reach, slabs, number, held, threads = tile.reach, tile.slabs, tile.number, tile.reach * RUN, tile.side**2
    largest_across = across_row(tile.side, _larger)

    def weigh(scores: Any, sums: Any, peaks: Any, totals: Any, share: Any) -> None:
        for i in unrolled(range(reach)):
            peak = peaks[i * threads]
            for j in unrolled(range(RUN)):
                peak = _larger(peak, scores[i * RUN + j])
            peak = largest_across(peak)
            shift = number(0) if peak == number(-np.inf) else peak
            shrinking = _exp(peaks[i * threads] - shift)
            total = totals[i * threads] * shrinking
            for j in unrolled(range(RUN)):
                scores[i * RUN + j] = _exp(scores[i * RUN + j] - shift) * share
                total += scores[i * RUN + j]
                for slab in unrolled(range(slabs)):
                    sums[slab * held + i * RUN + j] *= shrinking
            peaks[i * threads], totals[i * threads] = peak, total

    return device(weigh)


def sharer(tile: AttentionTile) -> Callable[..., None]:
    """Return a helper that gates and blanks a thread's weights, and puts those of each row side by side in `target`."""
    vector, zero, held, stride = tile.vector, tile.number(0), tile.reach * RUN, tile.side * tile.pitch
    multiply = _applier(tile, "Mul")

    def share(
        target: Any, weights: Any, gate: Any, blanks: Any, terms: int, places: Table, window: Any, fetched: Any
    ) -> None:
        if terms & 1 << GATE:
            multiply(weights, gate, advanced(places, GATE), window, fetched)
        if terms & 1 << BLANK:
            for n in unrolled(range(held)):
                weights[n] = zero if blanks >> n - n % RUN & 1 else weights[n]
        for n in unrolled(range(0, held, vector)):
            store_vector(target, n // RUN * stride + n % RUN, gather_vector(weights, n))

    return device(share)


@cache
def across_row(side: int, combine: Callable[..., Any]) -> Callable[..., Any]:
    """Return a helper that combines a value over the threads that share a row: every second one of a warp."""
    levels = side.bit_length() - 1

    def across(value: Any) -> Any:
        for level in unrolled(range(levels)):
            value = combine(value, shuffle_xor(value, 2 << level))
        return value

    return device(across)


@device
def _larger(x: Any, y: Any) -> Any:
    """It may pass over a NaN, whose weight makes its row NaN all the same."""
    return max(x, y)


@cache
def _aimer(side: int) -> Callable[..., Any]:
    """Return a helper that gives the cursor of a thread's part of a term."""
    seated = seater(side)

    def aim(term: Any, place: Table, window: Any) -> Any:
        (first, height, count), (y, x), down, across = window, seated(), place[DOWN], place[ACROSS]
        own = advanced(term, place[0] + y * down + (first + x) * across)
        return own, side * down, side * across, range_length(y, height, side), range_length(x, count, side)

    return device(aim)


@cache
def _applier(tile: AttentionTile, formula: str) -> Callable[..., None]:
    """Return a helper that combines each of a thread's scores with a term."""
    reach, wide, decode = tile.reach, computed_as(tile.dtype), conversions(tile.dtype)[0]
    aim, read_row, combine = _aimer(tile.side), row_reader(RUN, tile.stored), function_of(formula, wide, wide)

    def apply(scores: Any, term: Any, place: Table, window: Any, fetched: Any) -> None:
        cursor = aim(term, place, window)
        for i in unrolled(range(reach)):
            cursor = read_row(fetched, cursor)
            for j in unrolled(range(RUN)):
                scores[i * RUN + j] = combine(scores[i * RUN + j], decode(fetched[j]))

    return device(apply)


def _filler(tile: AttentionTile) -> Callable[..., None]:
    """Return a helper that replaces with a term each score whose bit is not in the mask `shown`."""
    reach, decode, aim, read_row = (
        tile.reach,
        conversions(tile.dtype)[0],
        _aimer(tile.side),
        row_reader(RUN, tile.stored),
    )

    def fill(scores: Any, shown: Any, term: Any, place: Table, window: Any, fetched: Any) -> None:
        cursor = aim(term, place, window)
        for i in unrolled(range(reach)):
            cursor = read_row(fetched, cursor)
            for j in unrolled(range(RUN)):
                scores[i * RUN + j] = scores[i * RUN + j] if shown >> i * RUN + j & 1 else decode(fetched[j])

    return device(fill)


def _flagger(tile: AttentionTile, count: int) -> Callable[..., Any]:
    """Return a helper that reads a bool for a thread's first `count` scores in each row, as the bits of a mask."""
    reach, aim, read_row = tile.reach, _aimer(tile.side), row_reader(count, np.uint8)
    abreast = min(reach, RUN)

    def flag(term: Any, place: Table, window: Any, flags: Any) -> Any:
        cursor, mask = aim(term, place, window), np.uint32(0)
        for first in rolled(range(0, reach, abreast)):  # All rows at once would not fit in the registers.
            bits = 0
            for i in unrolled(range(abreast)):
                cursor = read_row(flags, cursor)
                for j in unrolled(range(count)):
                    bits |= 1 << i * RUN + j if flags[j] else 0
            mask = np.uint32(mask | bits << first * RUN)
        return mask

    return device(flag)
