"""Drawing `count` floats, from fractions of so many `digits`. A unit is a block of the stream, or its numbers."""

from typing import Any

import numpy as np

from graphops.cpu.convention import DONE
from graphops.cpu.dialect import (
    A,
    Pointer,
    T,
    Vector,
    convert,
    independent,
    inline,
    interleave,
    iota,
    lanes,
    load,
    store,
)
from graphops.cpu.dialect.bitsets import lowest_bit
from graphops.cpu.dialect.elements import write
from graphops.cpu.dialect.stack import stack_array
from graphops.cpu.ops.random.kernels.philox import blocks_wide, word_pairs
from graphops.kernels.random_numbers import BLOCKS_PER_TRUNCATED, TRUNCATION, Stream, box_muller, fraction

_MOST_LANES = 64


@inline
def _normals(stream: Stream, numbers: Vector, out: Pointer[Any], digits: int) -> Vector:
    even, odd = word_pairs(stream, numbers, out)
    first, second = box_muller(even, odd, digits)
    return interleave(first, second)


@independent
def uniform(start: int, stop: int, stream: Stream, out: Pointer[T], count: int, digits: int) -> int:
    wide, numbers = blocks_wide(out), convert(iota(out), np.uint64)
    group = lanes(wide) // lanes(out)
    for block in range(start, stop, lanes(out)):
        even, odd = word_pairs(stream, numbers + block, out)
        write(wide + block * group, fraction(interleave(even, odd), digits), min(stop * group, count) - block * group)
    return DONE


@independent
def normal(start: int, stop: int, stream: Stream, out: Pointer[T], count: int, digits: int) -> int:
    wide, numbers = blocks_wide(out), convert(iota(out), np.uint64)
    group = lanes(wide) // lanes(out)
    for block in range(start, stop, lanes(out)):
        write(
            wide + block * group,
            _normals(stream, numbers + block, out, digits),
            min(stop * group, count) - block * group,
        )
    return DONE


@independent
def truncated_normal(
    start: int, stop: int, stream: Stream, out: Pointer[T], count: int, digits: int, like: Pointer[A]
) -> int:
    """Each lane fills a group of numbers with the candidates that fit, from its own place in the stream.

    `like` is only for its dtype, in which the candidates are computed.
    """
    wide, numbers = blocks_wide(out), convert(iota(out), np.uint64)
    group, filled = lanes(wide) // lanes(out), stack_array(stream, _MOST_LANES)
    drawn, kept = blocks_wide(stack_array(like, _MOST_LANES)), blocks_wide(stack_array(like, _MOST_LANES))
    for first in range(start, stop, lanes(out)):
        blocks, unfilled = (numbers + first) * (group * BLOCKS_PER_TRUNCATED), (1 << lanes(out)) - 1
        store(filled, 0)
        while unfilled:
            store(drawn, _normals(stream, blocks, out, digits))
            waiting, blocks = unfilled, blocks + 1
            while waiting:
                lane, waiting = lowest_bit(waiting), waiting & waiting - 1
                place = np.int64(filled[lane])
                for i in range(lane * group, (lane + 1) * group):
                    if place < group:
                        kept[lane * group + place] = drawn[i]
                        place += abs(drawn[i]) < TRUNCATION
                filled[lane], unfilled = place, unfilled ^ (place == group) << lane
        write(wide + first * group, load(kept), min(stop * group, count) - first * group)
    return DONE
