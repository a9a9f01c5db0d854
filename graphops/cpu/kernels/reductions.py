"""Reductions along any axes, and softmax."""

import numpy as np

from graphops.cpu.convention import DONE
from graphops.cpu.jit import (
    A,
    Formula,
    Pointer,
    T,
    Table,
    Vector,
    convert,
    full,
    inline,
    iota,
    lanes,
    repeat,
    swap_lanes,
    where,
)
from graphops.cpu.kernels.elements import read, write
from graphops.cpu.kernels.exponentials import exp
from graphops.cpu.kernels.formulas.arithmetic import add, maximum
from graphops.cpu.kernels.layouts import locate, offset_of, row_length, row_start, row_step


@inline
def across_lanes(combine: Formula, x: Vector) -> Vector:
    """Return the combination of all lanes, in every lane."""
    distance = lanes(x) // 2
    while distance:
        x = combine(x, swap_lanes(x, distance))
        distance //= 2
    return x


@inline
def combine_first(combine: Formula, total: Vector, x: Vector, count: int) -> Vector:
    """Combine only the first `count` lanes of `x` into `total`."""
    combined = combine(total, full(total, x))
    return combined if count >= lanes(x) else where(iota(x) < count, combined, total)


def reduce(
    start: int,
    stop: int,
    combine: Formula,
    x: Pointer[T],
    out: Pointer[T],
    identity: Pointer[A],
    kept: Table,
    combined: Table,
    terms: int,
) -> int:
    """Combine `terms` elements of `x` into each of `out`, which is a unit, in the dtype of `identity`.

    Vectors run along the innermost axis of `x`, whether that is among the `kept` or the `combined`.
    """
    length, step = row_length(combined), row_step(combined, 0)
    rows = terms // length if terms else 0
    while start < stop:
        first, total = x + offset_of(kept, 0, start), repeat(identity)
        if step == 1 and length > 1:
            count = 1
            for row in range(rows):
                source = first + row_start(combined, 0, row)
                for i in range(0, length, lanes(x)):
                    total = combine_first(combine, total, read(source + i, length - i), length - i)
            total = across_lanes(combine, total)
        else:
            count = min(lanes(x), stop - start, row_length(kept) - locate(kept, start)[1])
            for row in range(rows):
                source = first + row_start(combined, 0, row)
                for i in range(length):
                    total = combine(total, full(total, read(source + i * step, count)))
        write(out + start, total, count)
        start += count
    return DONE


def softmax(start: int, stop: int, logits: Pointer[T], out: Pointer[T], width: int) -> int:
    """A unit is a row."""
    for row in range(start, stop):
        source, target = logits + row * width, out + row * width
        largest = read(source, 1, 0)
        for i in range(0, width, lanes(out)):
            largest = combine_first(maximum, largest, read(source + i, width - i), width - i)
        largest = across_lanes(maximum, largest)

        total = convert(full(largest, 0), np.float64)
        for i in range(0, width, lanes(out)):
            weights = exp(read(source + i, width - i) - largest)
            write(target + i, weights, width - i)
            total = combine_first(add, total, weights, width - i)

        scale = 1.0 / full(largest, across_lanes(add, total))
        for i in range(0, width, lanes(out)):
            write(target + i, read(target + i, width - i) * scale, width - i)
    return DONE
