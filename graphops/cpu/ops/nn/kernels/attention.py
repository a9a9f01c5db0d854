"""Flash attention: an online softmax, for a block of queries and a block of keys at a time.

Each row keeps the largest score so far and the sum of its weights. When a later block has a larger score, what the row
has gathered shrinks to match (Milakov and Gimelshein, 2018). Weights are divided by the number of keys before they meet
the values, so they sum to 1 at most, and a row overflows no sooner than Softmax's would.
"""

from typing import Annotated, Any

import numpy as np

from graphops.cpu.convention import DONE
from graphops.cpu.dialect import (
    Pointer,
    Scratch,
    T,
    Table,
    Vector,
    full,
    independent,
    inline,
    iota,
    is_null,
    lanes,
    load,
    null,
    panel_wide,
    repeat,
    store,
    where,
)
from graphops.cpu.dialect.accumulators import across_lanes
from graphops.cpu.dialect.layouts import offset_of
from graphops.cpu.dialect.stack import stack_array
from graphops.cpu.ops.linalg.kernels.tiles import multiply_panel
from graphops.kernels.exponentials import exp
from graphops.kernels.formulas.arithmetic import add, maximum

Numbers = Pointer[Any]
Flags = Pointer[np.bool_]

_QUERIES, _KEYS, _VALUES, _OUT, _SCALE, _BIAS, _VISIBLE, _FILLER, _GATE, _BLANK, _OPERANDS = range(11)

_MAX_ROWS = 48  # The binder makes no block higher.
_BLOCK_KEYS = 256  # a multiple of every panel's width
_MAX_LANES = 16
_PITCH = _BLOCK_KEYS + _MAX_LANES  # At a power of two, the rows would compete for the same sets of the cache.
_SCORES = _MAX_ROWS * _PITCH
_RowVectors = Annotated[Pointer[T], Scratch(_MAX_ROWS * _MAX_LANES)]


@inline
def _term(row: Numbers, step: int, column: int, count: int) -> Vector:
    return load(row + column, count) if step else repeat(row)


@inline
def _mask(
    scores: Numbers,
    first: int,
    count: int,
    scale: Numbers,
    bias: Numbers,
    visible: Flags,
    filler: Numbers,
    steps: Table,
) -> Vector:
    """Turn a row of products into scores, with -inf up to a whole vector. Return the largest, in every lane."""
    peak = full(scores, -np.inf)
    for i in range(0, count, lanes(scores)):
        key, rest = first + i, count - i
        score = load(scores + i) * _term(scale, steps[_SCALE], key, rest) + _term(bias, steps[_BIAS], key, rest)
        score = where(_term(visible, steps[_VISIBLE], key, rest) != 0, score, _term(filler, steps[_FILLER], key, rest))
        if rest < lanes(scores):
            score = where(iota(scores) < rest, score, -np.inf)
        store(scores + i, score)
        peak = where(score > peak, score, peak)
    return across_lanes(maximum, peak)


@inline
def _multiply(row: Numbers, count: int, factor: Vector) -> None:
    for i in range(0, count, lanes(row)):
        store(row + i, load(row + i, count - i) * factor, count - i)


@inline
def _product(
    rows: int,
    a: Numbers,
    pitch: int,
    panels: Numbers,
    spacing: int,
    depth: int,
    seed: Numbers,
    c: Numbers,
    c_pitch: int,
    columns: int,
) -> None:
    """`c = seed + a @ panels`, where a panel starts every `spacing` rows."""
    width = lanes(panel_wide(a))
    for column in range(0, columns, width):
        panel, seeds = panels + column * spacing, seed if is_null(seed) else seed + column
        following = panel + width * spacing
        multiply_panel(rows, a, pitch, panel, depth, seeds, c_pitch, c + column, c_pitch, columns - column, following)


@independent
def attend(
    start: int,
    stop: int,
    queries: Pointer[T],
    keys: Pointer[T],
    values: Pointer[T],
    out: Pointer[T],
    scale: Pointer[T],
    bias: Pointer[T],
    visible: Flags,
    filler: Pointer[T],
    gate: Pointer[T],
    blank: Flags,
    batch: Table,
    pitches: Table,
    steps: Table,
    rows: int,
    block_rows: int,
    length: int,
    repeats: int,
    depth: int,
    breadth: int,
    scores: Annotated[Pointer[T], Scratch(_SCORES)],
    peaks: _RowVectors[T],
    totals: _RowVectors[T],
) -> int:
    """`length` keys of `depth` numbers, and as many values of `breadth`, are packed in panels.

    The tables give each pointer's strides, in the order above: along the batch, the queries and the keys.
    Softmax counts each score once, though broadcasting `repeats` it. A unit is a block of queries.
    """
    vector, none = lanes(out), null(out)
    share = full(out, 1) / length
    corners, at = stack_array(batch, _OPERANDS), stack_array(batch, _OPERANDS)
    for unit in range(start, stop):
        matrix, block = divmod(unit, -(-rows // block_rows))
        height = min(block_rows, rows - block * block_rows)
        for operand in range(_OPERANDS):
            corners[operand] = offset_of(batch, operand, matrix) + block * block_rows * pitches[operand]
        left, result, pitch = queries + corners[_QUERIES], out + corners[_OUT], pitches[_OUT]

        for first in range(0, length, _BLOCK_KEYS):
            count, panels = min(_BLOCK_KEYS, length - first), keys + corners[_KEYS] + first * depth
            _product(height, left, pitches[_QUERIES], panels, depth, depth, none, scores, _PITCH, count)
            for row in range(height):
                weights = scores + row * _PITCH
                for operand in range(_OUT, _OPERANDS):
                    at[operand] = corners[operand] + row * pitches[operand]
                if blank[at[_BLANK]]:
                    for i in range(0, count, vector):
                        store(weights + i, 0)
                    store(totals + row * vector, 1)
                    continue
                terms = scale + at[_SCALE], bias + at[_BIAS], visible + at[_VISIBLE], filler + at[_FILLER]
                before = load(peaks + row * vector) if first else full(out, -np.inf)
                peak = maximum(before, _mask(weights, first, count, *terms, steps))
                shift, total = where(peak == -np.inf, 0, peak), full(out, 0)
                if first:
                    decay = exp(before - shift)
                    total = load(totals + row * vector) * decay
                    _multiply(out + at[_OUT], breadth, decay)
                for i in range(0, count, vector):
                    weight = exp(load(weights + i) - shift) * share
                    total += weight
                    store(weights + i, weight * _term(gate + at[_GATE], steps[_GATE], first + i, count - i))
                store(peaks + row * vector, peak)
                store(totals + row * vector, total)
            panels = values + corners[_VALUES] + first * lanes(panel_wide(out))
            _product(height, scores, _PITCH, panels, length, count, result if first else none, result, pitch, breadth)

        for row in range(height):
            _multiply(result + row * pitch, breadth, repeats / across_lanes(add, load(totals + row * vector)))
    return DONE
