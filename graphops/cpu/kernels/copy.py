"""The strided copy, which serves every op that only moves elements, whatever their dtype."""

import numpy as np

from graphops.cpu.convention import DONE
from graphops.cpu.jit import Pointer, Table, copy_bytes, inline
from graphops.cpu.kernels.layouts import locate, row_length, row_start, row_step

Bytes = Pointer[np.uint8]

_SHORT_RUN = 32  # elements; fewer are repeated one by one
_PATTERN_BYTES = 4096  # of a repeated element, which stay in the first-level cache while they are copied


@inline
def copy_slice(target: Bytes, source: Bytes, size: int) -> None:
    """Copy `size` bytes, without a call if they are one element of the usual widths."""
    if size == 4:
        copy_bytes(target, source, 4)
    elif size == 8:
        copy_bytes(target, source, 8)
    else:
        copy_bytes(target, source, size)


@inline
def _repeat(source: Bytes, target: Bytes, count: int, itemsize: int) -> None:
    """Write one element, and then keep doubling what is written."""
    copy_bytes(target, source, itemsize)
    written, total = itemsize, count * itemsize
    while written < total:
        size = min(written, total - written, _PATTERN_BYTES)
        copy_bytes(target + written, target, size)
        written += size


@inline
def _copy_each(source: Bytes, source_step: int, target: Bytes, target_step: int, count: int, itemsize: int) -> None:
    for i in range(count):
        copy_bytes(target + i * target_step * itemsize, source + i * source_step * itemsize, itemsize)


@inline
def _copy_row(source: Bytes, source_step: int, target: Bytes, target_step: int, count: int, itemsize: int) -> None:
    """Each branch has a constant size, so that its copies are single moves."""
    if source_step == 1 and target_step == 1:
        copy_bytes(target, source, count * itemsize)
    elif source_step == 0 and target_step == 1 and count >= _SHORT_RUN:
        _repeat(source, target, count, itemsize)
    elif itemsize == 4:
        _copy_each(source, source_step, target, target_step, count, 4)
    elif itemsize == 8:
        _copy_each(source, source_step, target, target_step, count, 8)
    elif itemsize == 2:
        _copy_each(source, source_step, target, target_step, count, 2)
    elif itemsize == 1:
        _copy_each(source, source_step, target, target_step, count, 1)
    else:
        _copy_each(source, source_step, target, target_step, count, itemsize)


def copy(start: int, stop: int, source: Bytes, target: Bytes, layout: Table, itemsize: int) -> int:
    """A unit is an element."""
    source_step, target_step = row_step(layout, 0), row_step(layout, 1)
    row, column = locate(layout, start)
    while start < stop:
        count = min(row_length(layout) - column, stop - start)
        first = source + (row_start(layout, 0, row) + column * source_step) * itemsize
        place = target + (row_start(layout, 1, row) + column * target_step) * itemsize
        _copy_row(first, source_step, place, target_step, count, itemsize)
        start, row, column = start + count, row + 1, 0
    return DONE
