"""The strided copy, which serves every op that only moves elements, whatever their dtype."""

import numpy as np

from graphops.cpu.convention import DONE
from graphops.cpu.dialect import Pointer, Table, copy_bytes, independent, inline
from graphops.cpu.dialect.stack import stack_array
from graphops.cpu.dialect.transposing import TILE, transpose_tile

Bytes = Pointer[np.uint8]

_CHUNK = 32  # bytes that are moved at once, which every size of element divides
_LONG_RUN = 1024  # bytes, from which the C library repays its call
_SHORT_FILL = 16  # elements; fewer are repeated one by one
_STRIP = 64  # elements of a strided row, whose cache lines are then all in use at once

# A layout table has two words, and then for each axis its size, the source's stride and the target's.
_RANK, _AXES, _ENTRY = 0, 2, 3


@inline
def copy_slice(target: Bytes, source: Bytes, size: int) -> None:
    """Copy `size` bytes. A short run takes moves of constant sizes, of which the last may overlap the one before."""
    if size >= _LONG_RUN:
        copy_bytes(target, source, size)
    elif size >= _CHUNK:
        offset = 0
        while offset < size:
            at = min(offset, size - _CHUNK)
            copy_bytes(target + at, source + at, _CHUNK)
            offset += _CHUNK
    elif size >= 16:
        copy_bytes(target, source, 16)
        copy_bytes(target + (size - 16), source + (size - 16), 16)
    elif size >= 8:
        copy_bytes(target, source, 8)
        copy_bytes(target + (size - 8), source + (size - 8), 8)
    elif size >= 4:
        copy_bytes(target, source, 4)
        copy_bytes(target + (size - 4), source + (size - 4), 4)
    elif size >= 2:
        copy_bytes(target, source, 2)
        target[size - 1] = source[size - 1]
    elif size:
        target[0] = source[0]


@inline
def _fill(target: Bytes, target_pitch: int, source: Bytes, source_pitch: int, rows: int, size: int, item: int) -> None:
    """Repeat an element of `item` bytes over each row of `size` bytes, which is at least a chunk."""
    pattern = stack_array(source, _CHUNK)
    for row in range(rows):
        if source_pitch or not row:
            for byte in range(_CHUNK):
                pattern[byte] = source[row * source_pitch + (byte & item - 1)]
        offset = 0
        while offset < size:
            copy_bytes(target + (row * target_pitch + min(offset, size - _CHUNK)), pattern, _CHUNK)
            offset += _CHUNK


@inline
def _transpose(target: Bytes, target_pitch: int, source: Bytes, source_step: int, rows: int, columns: int) -> None:
    """Copy 4-byte elements in tiles, of which the last along each axis may overlap the one before."""
    for strip in range(0, columns, _STRIP):
        for row in range(0, rows, TILE):
            for column in range(strip, min(strip + _STRIP, columns), TILE):
                top, left = min(row, rows - TILE), min(column, columns - TILE)
                corner, mirrored = top * target_pitch + 4 * left, left * source_step + 4 * top
                transpose_tile(target + corner, target_pitch, TILE, source + mirrored, source_step, TILE)


@inline
def _interleave(target: Bytes, source: Bytes, source_step: int, rows: int, columns: int) -> int:
    """Transpose into short rows that lie end to end. Each spills into the next, so return how many are done."""
    done = rows - (TILE - 1) // columns
    for row in range(0, done, TILE):
        top = min(row, done - TILE)
        transpose_tile(target + 4 * columns * top, 4 * columns, TILE, source + 4 * top, source_step, columns)
    return done


@inline
def _deinterleave(target: Bytes, target_pitch: int, source: Bytes, rows: int, columns: int) -> int:
    """Transpose short rows that lie end to end. Each is read with part of the next, so return how many are done."""
    done = columns - (TILE - 1) // rows
    for column in range(0, done, TILE):
        left = min(column, done - TILE)
        transpose_tile(target + 4 * left, target_pitch, rows, source + 4 * rows * left, 4 * rows, TILE)
    return done


@inline
def _copy_block(target: Bytes, source: Bytes, axes: Table, rows: int, columns: int, item: int) -> None:
    """Copy along the two innermost axes. The second is read only if there is more than one row."""
    source_step, target_step = axes[1] * item, axes[2] * item
    source_pitch, target_pitch = (axes[_ENTRY + 1] * item, axes[_ENTRY + 2] * item) if rows > 1 else (0, 0)
    first_row = first_column = 0
    if target_step == item:
        if source_step == item:
            for row in range(rows):
                copy_slice(target + row * target_pitch, source + row * source_pitch, columns * item)
            return
        if source_step == 0 and columns >= _SHORT_FILL and columns * item >= _CHUNK:
            _fill(target, target_pitch, source, source_pitch, rows, columns * item, item)
            return
        if item == 4 and source_pitch == 4:
            if min(rows, columns) >= TILE:
                _transpose(target, target_pitch, source, source_step, rows, columns)
                return
            if rows >= 2 * TILE and target_pitch == 4 * columns:
                first_row = _interleave(target, source, source_step, rows, columns)
            elif columns >= 2 * TILE and source_step == 4 * rows:
                first_column = _deinterleave(target, target_pitch, source, rows, columns)
    for strip in range(first_column, columns, _STRIP):
        for row in range(first_row, rows):
            place, first = target + row * target_pitch, source + row * source_pitch
            for column in range(strip, min(strip + _STRIP, columns)):
                if item == 4:
                    copy_bytes(place + column * target_step, first + column * source_step, 4)
                else:
                    copy_slice(place + column * target_step, first + column * source_step, item)


@independent
def copy(start: int, stop: int, source: Bytes, target: Bytes, layout: Table, itemsize: int) -> int:
    """A unit is an element. Positions are worked out once for each block of the two innermost axes."""
    rank, axes = layout[_RANK], layout + _AXES
    length, height = axes[0], axes[_ENTRY] if rank > 1 else 1
    while start < stop:
        source_offset = target_offset = column = row = axis = 0
        rest = start
        while rest:
            entry = axes + axis * _ENTRY
            rest, index = divmod(rest, entry[0])
            source_offset, target_offset = source_offset + index * entry[1], target_offset + index * entry[2]
            column, row, axis = index if axis == 0 else column, index if axis == 1 else row, axis + 1
        rows, columns = 1, min(length - column, stop - start)
        if columns == length:
            rows = height - row if (height - row) * length <= stop - start else (stop - start) // length
        _copy_block(target + target_offset * itemsize, source + source_offset * itemsize, axes, rows, columns, itemsize)
        start += rows * columns
    return DONE
