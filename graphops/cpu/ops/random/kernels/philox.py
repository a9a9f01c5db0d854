"""Streams of random bits, a block for each lane. `graphops.kernels.random_numbers` has the generator."""

from typing import Any

import numpy as np

from graphops.cpu.convention import DONE
from graphops.cpu.dialect import Pointer, T, Vector, atomic_add, by_types, convert, full, inline, interleave
from graphops.cpu.dialect.elements import write
from graphops.cpu.dialect.types import compute_bytes
from graphops.cpu.dialect.widths import twice_as_wide
from graphops.kernels.random_numbers import COUNTER, HIGH_COUNTER, KEY, Stream, block_at, scrambled


def reserve(start: int, stop: int, stream: Stream, claimed: Stream, blocks: int) -> int:
    """Claim the next blocks of a stream that concurrent runs share. There is one unit."""
    claimed[KEY], claimed[HIGH_COUNTER] = stream[KEY], stream[HIGH_COUNTER]
    claimed[COUNTER] = atomic_add(stream + COUNTER, blocks)
    return DONE


@inline
def _block(stream: Stream, number: Vector) -> tuple[Vector, Vector, Vector, Vector]:
    """Return the four 32-bit words of each lane's block, in 64-bit lanes."""
    return block_at(
        full(number, stream[KEY]), full(number, stream[HIGH_COUNTER]), full(number, stream[COUNTER]), number
    )


def scramble(start: int, stop: int, seed: Pointer[T], stream: Stream, key: int) -> int:
    """Start a stream from the block that has `seed` for its counter. There is one unit."""
    new_key, high = scrambled(full(stream, key), full(stream, np.int64(seed[1])), full(stream, np.int64(seed[0])))
    write(stream + KEY, new_key, 1)
    write(stream + HIGH_COUNTER, high, 1)
    stream[COUNTER] = 0
    return DONE


@inline
def _narrow_pairs(stream: Stream, numbers: Vector) -> tuple[Vector, Vector]:
    a, b, c, d = _block(stream, numbers)
    return interleave(convert(a, np.uint32), convert(c, np.uint32)), interleave(
        convert(b, np.uint32), convert(d, np.uint32)
    )


@inline
def _wide_pairs(stream: Stream, numbers: Vector) -> tuple[Vector, Vector]:
    a, b, c, d = _block(stream, numbers)
    return a << 32 | b, c << 32 | d


@by_types
def word_pairs(stream: Any, numbers: Any, out: Any) -> Any:
    """The even and the odd words of some blocks. A word has 64 bits, high half first, if `out` needs so many."""
    if compute_bytes(out.dtype) == 8:
        return lambda stream, numbers, out: _wide_pairs(stream, numbers)
    return lambda stream, numbers, out: _narrow_pairs(stream, numbers)


@by_types
def blocks_wide(out: Any) -> Any:
    """The same address, through which a store takes the words of as many blocks as `out` has lanes."""
    if compute_bytes(out.dtype) == 8:
        return lambda out: twice_as_wide(out)
    return lambda out: twice_as_wide(twice_as_wide(out))
