"""Finding extremes, ranking, and finding equal elements. The last two work on keys, whatever the dtype."""

from typing import Any

import numpy as np

from graphops.cpu.convention import CANCELLED, DONE
from graphops.cpu.dialect import (
    Formula,
    Pointer,
    R,
    T,
    Table,
    Vector,
    bits,
    by_types,
    convert,
    copy_bytes,
    full,
    inline,
    iota,
    is_set,
    lanes,
    where,
)
from graphops.cpu.dialect.accumulators import across_lanes
from graphops.cpu.dialect.elements import read, write
from graphops.cpu.ops.array.kernels.copy import Bytes
from graphops.kernels.formulas.arithmetic import minimum

_LOWEST, _HIGHEST = -(2**63), 2**63 - 1
_NAN_KEY = _HIGHEST
_SCRAMBLER = np.uint64(0x9E3779B97F4A7C15)  # 2**64 over the golden ratio


def find_extremes(
    start: int,
    stop: int,
    beats: Formula,
    extreme: Formula,
    x: Pointer[T],
    worst: Pointer[T],
    out: Pointer[R],
    length: int,
    inner: int,
    cancel: Table,
) -> int:
    """Search the middle axis of `[outer, length, inner]`. A unit is an element of `out`."""
    lane = convert(iota(x), np.int64)
    while start < stop:
        outer, column = divmod(start, inner)
        source, count = x + outer * length * inner + column, min(lanes(x), stop - start, inner - column)
        best, position = read(worst, 1, 0), full(lane, 0)
        if inner == 1:
            for i in range(0, length, lanes(x)):
                if is_set(cancel):
                    return CANCELLED
                values = read(source + i, length - i)
                wins = beats(values, best) & (lane < length - i)
                best, position = where(wins, values, best), where(wins, lane + i, position)
            position = across_lanes(minimum, where(best == across_lanes(extreme, best), position, length))
            write(out + start, position, 1)
        else:
            for i in range(length):
                if is_set(cancel):
                    return CANCELLED
                values = read(source + i * inner, count)
                wins = beats(values, best)
                best, position = where(wins, values, best), where(wins, i, position)
            write(out + start, position, count)
        start += count
    return DONE


@inline
def _float_key(x: Vector) -> Vector:
    magnitude = convert(bits(abs(x)), np.int64)
    return where(x != x, _NAN_KEY, where(bits(x) == bits(abs(x)), magnitude, -magnitude))


@by_types
def _key(x: Any) -> Any:
    if x.kind == "f":
        return lambda x: _float_key(x)
    offset = _LOWEST if x.kind == "u" else 0
    return lambda x: convert(x, np.int64) ^ offset


def make_keys(start: int, stop: int, x: Pointer[T], keys: Pointer[R]) -> int:
    """Map elements to int64 with the same order and equality, but for NaN, which is highest. A unit is an element."""
    for i in range(start, stop, lanes(x)):
        write(keys + i, _key(read(x + i, stop - i)), stop - i)
    return DONE


@inline
def _sort(entries: Table, spare: Table, count: int, cancel: Table) -> tuple[Table, Table]:
    """Merge-sort (key, position) pairs by descending key, stably. Return where they end up, and the other table."""
    run = 1
    while run < count:
        for first in range(0, count, 2 * run):
            middle, end = min(first + run, count), min(first + 2 * run, count)
            left, right = first, middle
            for target in range(first, end):
                if is_set(cancel):
                    return entries, spare
                from_right = entries[2 * right] > entries[2 * left] if (left < middle) & (right < end) else right < end
                source = right if from_right else left
                spare[2 * target], spare[2 * target + 1] = entries[2 * source], entries[2 * source + 1]
                left, right = left + 1 - from_right, right + from_right
        entries, spare, run = spare, entries, 2 * run
    return entries, spare


def top_k(
    start: int,
    stop: int,
    keys: Table,
    x: Bytes,
    values: Bytes,
    indices: Pointer[R],
    scratch: Table,
    width: int,
    k: int,
    capacity: int,
    itemsize: int,
    cancel: Table,
) -> int:
    """A unit is a row, and has `4 * capacity` words of scratch.

    Candidates gather until there are `capacity`, which is `2 * k` or the whole row. Sorting them
    leaves `k`, and a bar for the rest to pass. So the time is at most of order `width * log(k)`.
    """
    entries = scratch + 4 * capacity * start
    spare = entries + 2 * capacity
    for row in range(start, stop):
        count, bar = 0, _LOWEST
        for i in range(width):
            if is_set(cancel):
                return CANCELLED
            key = keys[row * width + i]
            if key > bar or count < k:
                if count == capacity:
                    entries, spare = _sort(entries, spare, count, cancel)
                    count, bar = k, entries[2 * (k - 1)]
                entries[2 * count], entries[2 * count + 1] = key, i
                count += 1
        entries, spare = _sort(entries, spare, count, cancel)
        for rank in range(k):
            if is_set(cancel):
                return CANCELLED
            indices[row * k + rank] = position = entries[2 * rank + 1]
            copy_bytes(values + (row * k + rank) * itemsize, x + (row * width + position) * itemsize, itemsize)
    return DONE


@inline
def _hash(key: int) -> int:
    """Every bit of the key reaches the low bits, so keys in a regular pattern do not collide."""
    mixed = np.uint64(key)
    for _ in range(2):
        mixed = (mixed ^ mixed >> np.uint64(32)) * _SCRAMBLER
    return int(np.int64(mixed ^ mixed >> np.uint64(32)))


def group_equal(
    start: int,
    stop: int,
    keys: Table,
    length: int,
    floats: int,
    slots: Table,
    slot_count: int,
    groups: Pointer[R],
    firsts: Table,
    counts: Pointer[R],
    group_count: Table,
    cancel: Table,
) -> int:
    """Number the distinct keys as they appear. `slot_count` is a power of two above `length`. There is one unit."""
    for slot in range(slot_count):
        slots[slot] = -1
    for i in range(length):
        firsts[i] = counts[i] = 0
    found = 0
    for i in range(length):
        if is_set(cancel):
            return CANCELLED
        key, group = keys[i], found
        if not (floats and key == _NAN_KEY):
            slot = _hash(key) & slot_count - 1
            while slots[slot] >= 0 and keys[firsts[slots[slot]]] != key:
                slot = slot + 1 & slot_count - 1
            if slots[slot] < 0:
                slots[slot] = found
            group = slots[slot]
        if group == found:
            firsts[group], found = i, found + 1
        groups[i] = group
        counts[group] += 1
    group_count[0] = found
    return DONE
