"""Gathering slices by index, and finding the indices of true elements."""

import numpy as np

from graphops.cpu.convention import DONE, FAULT
from graphops.cpu.jit import Pointer, T, Table, copy_bytes
from graphops.cpu.kernels.copy import Bytes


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
    slice_bytes: int,
    culprit: Table,
) -> int:
    """`out[batch, outer, point] = params[batch, outer, *indices[batch, point]]`. A unit is a slice of `out`."""
    table, point = divmod(start, points)
    for unit in range(start, stop):
        coordinates = indices + (table // outer * points + point) * depth
        position = table
        for axis in range(depth):
            if not 0 <= coordinates[axis] < limits[axis]:
                culprit[0] = coordinates[axis]
                return FAULT
            position = position * limits[axis] + coordinates[axis]
        copy_bytes(out + unit * slice_bytes, params + position * slice_bytes, slice_bytes)
        table, point = (table + 1, 0) if point + 1 == points else (table, point + 1)
    return DONE


def where(
    start: int, stop: int, flags: Pointer[np.bool_], count: int, sizes: Table, rank: int, rows: int, out: Table
) -> int:
    """Write the coordinates of the first `rows` true flags. There is one unit."""
    row = 0
    for position in range(count):
        if flags[position] and row < rows:
            rest = position
            for axis in range(rank - 1, -1, -1):
                rest, out[row * rank + axis] = divmod(rest, sizes[axis])
            row += 1
    return DONE
