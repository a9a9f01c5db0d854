"""Drawing integers and permutations. `T` is the unsigned dtype of the integers' width."""

from typing import Any

import numpy as np

from graphops.cpu.convention import CANCELLED, DONE, FAULT
from graphops.cpu.dialect import (
    Pointer,
    R,
    T,
    Table,
    Vector,
    X,
    convert,
    full,
    independent,
    inline,
    interleave,
    iota,
    is_double,
    is_null,
    is_set,
    lanes,
    store,
)
from graphops.cpu.dialect.stack import stack_array
from graphops.cpu.ops.random.kernels.philox import blocks_wide, word_pairs
from graphops.kernels.random_numbers import Stream, within


@inline
def _words(stream: Stream, block: int, out: Pointer[Any]) -> Vector:
    """Unlike a fraction, an integer of 64 bits has its low half first."""
    even, odd = word_pairs(stream, convert(iota(out), np.uint64) + block, out)
    words = interleave(even, odd)
    return words << 32 | words >> 32 if is_double(words) else words


@independent
def integers(
    start: int,
    stop: int,
    stream: Stream,
    out: Pointer[T],
    count: int,
    low: Pointer[X],
    high: Pointer[X],
    culprit: Table,
) -> int:
    """Draw from the whole range if `low` is null, and else from `[low, high)`. A unit is a block of the stream."""
    wide = blocks_wide(out)
    group = lanes(wide) // lanes(out)
    if not is_null(low) and low[0] >= high[0]:
        return FAULT
    for block in range(start, stop, lanes(out)):
        words = _words(stream, block, out)
        if not is_null(low):
            words = within(words, full(words, low[0]), full(words, high[0]))
        store(wide + block * group, words, min(stop * group, count) - block * group)
    return DONE


def permute(
    start: int, stop: int, stream: Stream, order: Pointer[R], count: int, like: Pointer[T], cancel: Table
) -> int:
    """Shuffle the numbers below `count` by Fisher and Yates's method. There is one unit, and `like` is only a dtype."""
    for place in range(count):
        order[place] = place
    words = blocks_wide(stack_array(like, 64))
    for first in range(0, count, lanes(words)):
        if is_set(cancel):
            return CANCELLED
        store(words, _words(stream, first // 4, like))
        for place in range(first, min(first + lanes(words), count)):
            other = place + int(np.int64(np.uint64(words[place - first]) % np.uint64(count - place)))
            order[place], order[other] = order[other], order[place]
    return DONE
