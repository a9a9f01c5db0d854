"""Scales and shifts of each channel, which `internal_ops.channels` defines: folding them, and applying them in a pass.

A table of `steps` starts with their number.
"""

import math

import numpy as np

from graphops.cpu.convention import DONE
from graphops.cpu.dialect import Formula, Pointer, T, Table, Vector, independent, inline, is_null, lanes, load, store
from graphops.cpu.ops.linalg.kernels.epilogue import activate

_ADD, _MULTIPLY = range(2)  # and then dividing, as in CHANNEL_STEPS


@inline
def _apply(step: int, x: Vector, y: Vector) -> Vector:
    return x + y if step == _ADD else x * y if step == _MULTIPLY else x / y


def fold(
    start: int,
    stop: int,
    weights: Pointer[T],
    operands: Pointer[T],
    folded: Pointer[T],
    bias: Pointer[T],
    is_folded: Pointer[np.uint8],
    scales: Pointer[T],
    steps: Table,
    rows: int,
    channels: int,
    run: int,
    tiny: float,
    max_growth: float,
    max_bias: float,
) -> int:
    """FoldSteps, for weights of shape `[rows, channels, run]`. `scales` is scratch, for a number in each channel."""
    is_safe = True
    for c in range(channels):
        scales[c], bias[c], growth, has_zero = 1, 0, 1.0, False
        for number in range(steps[0]):
            step, value, before = steps[1 + number], operands[number * channels + c], bias[c]
            bias[c] = _apply(step, before, value)
            if step == _ADD:
                is_safe &= abs(bias[c]) <= max_bias and (bias[c] != 0 or before == 0)
            else:
                scales[c] = _apply(step, scales[c], value)
                growth, has_zero = growth * max(abs(_apply(step, 1.0, value)), 1.0), has_zero or value == 0
        is_safe &= growth <= max_growth and (abs(scales[c]) >= tiny or has_zero)

    at = 0
    for _ in range(rows):
        for c in range(channels):
            for _ in range(run):
                folded[at] = weight = weights[at] * scales[c]
                if weight == 0 and weights[at] != 0 and scales[c] != 0:  # Kernels flush what underflows.
                    folded[at] = math.copysign(tiny, weight)
                    is_safe &= abs(weights[at]) < tiny * max_growth
                is_safe &= abs(weight) < math.inf
                at += 1

    is_folded[0] = 1 if is_safe else 0
    if not is_safe:
        for at in range(rows * channels * run):
            folded[at] = weights[at]
        for c in range(channels):
            bias[c] = -0.0
    return DONE


@independent
def finish_rows(
    start: int,
    stop: int,
    sums: Pointer[T],
    out: Pointer[T],
    columns: int,
    steps: Table,
    operands: Pointer[T],
    bias: Pointer[T],
    residual: Pointer[T],
    curve: Formula,
    is_curved: bool,
    slope: float,
    low: float,
    high: float,
) -> int:
    """Apply each step with its row of `operands`, and then the epilogue. `out` may be `sums`. A unit is a row."""
    for row in range(start, stop):
        for column in range(0, columns, lanes(out)):
            at, count = row * columns + column, columns - column
            x = load(sums + at, count)
            for number in range(steps[0]):
                x = _apply(steps[1 + number], x, load(operands + (number * columns + column), count))
            if not is_null(bias):
                x += load(bias + column, count)
            if not is_null(residual):
                x += load(residual + at, count)
            store(out + at, activate(x, curve, is_curved, slope, low, high), count)
    return DONE
