"""Gathering slices by index, and finding the indices of true elements."""

import numpy as np

from graphops.cpu.convention import CANCELLED, DONE, FAULT
from graphops.cpu.dialect import Pointer, T, Table, independent, inline, is_set
from graphops.cpu.ops.array.kernels.copy import Bytes, copy_slice


@inline
def flat_position(coordinates: Pointer[T], limits: Table, depth: int, culprit: Table) -> int:
    """Return the row-major position of a point, or -1 once a coordinate is outside its limit."""
    position = 0
    for axis in range(depth):
        if not 0 <= coordinates[axis] < limits[axis]:
            culprit[0] = coordinates[axis]
            return -1
        position = position * limits[axis] + coordinates[axis]
    return position


@independent
def gather(
    start: int,
    stop: int,
    params: Bytes,
    indices: Pointer[T],
    out: Bytes,
    limits: Table,
    depth: int,
    points: int,
    outer: int,
    table_bytes: int,
    slice_bytes: int,
    culprit: Table,
) -> int:
    """`out[batch, outer, point] = params[batch, outer, *indices[batch, point]]`. A unit is a slice of `out`."""
    while start < stop:
        table, first = divmod(start, points)
        source, coordinates = params + table * table_bytes, indices + table // outer * points * depth
        for point in range(first, min(points, first + stop - start)):
            position = flat_position(coordinates + point * depth, limits, depth, culprit)
            if position < 0:
                return FAULT
            copy_slice(out + (table * points + point) * slice_bytes, source + position * slice_bytes, slice_bytes)
        start += points - first
    return DONE


@independent
def reverse_sequences(
    start: int,
    stop: int,
    source: Bytes,
    lengths: Pointer[T],
    out: Bytes,
    batches: int,
    batch_stride: int,
    steps: int,
    step_stride: int,
    slice_bytes: int,
    culprit: Table,
) -> int:
    """A unit is a slice of `out` that lies within one step of one sequence. The strides count units."""
    for unit in range(start, stop):
        length, step = lengths[unit // batch_stride % batches], unit // step_stride % steps
        if not 0 <= length <= steps:
            culprit[0] = length
            return FAULT
        distance = length - 1 - 2 * step if step < length else 0
        copy_slice(out + unit * slice_bytes, source + (unit + distance * step_stride) * slice_bytes, slice_bytes)
    return DONE


def where(
    start: int,
    stop: int,
    flags: Pointer[np.bool_],
    count: int,
    sizes: Table,
    rank: int,
    rows: int,
    out: Table,
    cancel: Table,
) -> int:
    """Write the coordinates of the first `rows` true flags. There is one unit."""
    row = 0
    for position in range(count):
        if flags[position] and row < rows:
            if is_set(cancel):
                return CANCELLED
            rest = position
            for axis in range(rank - 1, -1, -1):
                rest, out[row * rank + axis] = divmod(rest, sizes[axis])
            row += 1
    return DONE
