"""Drawing `count` numbers from a stream. A thread makes 16 bytes of them, and stores those at once.

A *group* is the numbers that one block of the stream gives: four, or two of 64 bits. A function that makes one takes
its position, and then the three words of the stream.
"""

from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np

from graphops.cuda.compiler.alignment import is_aligned
from graphops.cuda.compiler.dialect import cuda, device, my_units, store_from, unrolled
from graphops.cuda.compiler.formulas import encoded, traced
from graphops.cuda.compiler.layouts import report
from graphops.kernels.arguments import Pointer, T, Table, Vector
from graphops.kernels.lanewise import convert, full
from graphops.kernels.random_numbers import (
    BLOCKS_PER_TRUNCATED,
    COUNTER,
    HIGH_COUNTER,
    KEY,
    TRUNCATION,
    Stream,
    block_at,
    box_muller,
    fraction,
    within,
)
from graphops.kernels.storage import computed_as, stored_as

_GroupMaker: TypeAlias = Callable[..., tuple[Any, ...]]


def floats(side: int, dtype: str, distribution: str, digits: int) -> Callable[..., None]:
    def group(position: Vector, key: Vector, high: Vector, low: Vector) -> tuple[Vector, ...]:
        a, b, c, d = block = block_at(key, high, low, position)
        words = [a << 32 | b, c << 32 | d] if dtype == "float64" else [convert(word, np.uint32) for word in block]
        if distribution == "uniform":
            return tuple(fraction(word, digits) for word in words)
        return tuple(x for pair in zip(words[::2], words[1::2], strict=True) for x in box_muller(*pair, digits))

    make = traced(group, "uint64", 4)
    fill = _filling(dtype, _truncated(make, dtype) if distribution == "truncated" else make)

    def kernel(stream: Stream, out: Pointer[T], count: int) -> None:
        fill(out, count, (stream[KEY], stream[HIGH_COUNTER], stream[COUNTER]))

    return kernel


def integers(side: int, dtype: str, is_bounded: bool) -> Callable[..., None]:
    """`dtype` is unsigned. Unlike a fraction, an integer of 64 bits has its low half first."""

    def group(position: Vector, key: Vector, high: Vector, low: Vector, *bounds: Vector) -> tuple[Vector, ...]:
        a, b, c, d = block = block_at(key, high, low, position)
        words = [b << 32 | a, d << 32 | c] if dtype == "uint64" else [convert(word, np.uint32) for word in block]
        least, limit = (full(words[0], bound) for bound in bounds)
        return tuple(within(word, least, limit) if is_bounded else word for word in words)

    fill = _filling(dtype, traced(group, "uint64", 6))

    def kernel(stream: Stream, out: Pointer[T], count: int, low: Pointer[T], high: Pointer[T]) -> None:
        bounds = (low[0], high[0]) if is_bounded else (0, 0)
        fill(out, count, (stream[KEY], stream[HIGH_COUNTER], stream[COUNTER], bounds[0], bounds[1]))

    return kernel


def refuse_empty_range(side: int, dtype: str) -> Callable[..., None]:
    def kernel(low: Pointer[T], high: Pointer[T], fault: Table) -> None:
        if low[0] >= high[0]:
            report(fault, 0)

    return kernel


def _group_size(dtype: str) -> int:
    return 16 // np.dtype(computed_as(dtype)).itemsize


def _truncated(candidates: _GroupMaker, dtype: str) -> _GroupMaker:
    """Return a group maker that rejects the `candidates` beyond the limit. Each group has its own range of blocks."""
    size, limit = _group_size(dtype), getattr(np, computed_as(dtype))(TRUNCATION)
    nothing = (limit,) * size

    def group(position: int, key: Any, high: Any, low: Any) -> tuple[Any, ...]:
        block, kept, missing = position * (size * BLOCKS_PER_TRUNCATED), nothing, size
        while missing:
            drawn = candidates(block, key, high, low)
            for i in unrolled(range(size)):
                if missing and abs(drawn[i]) < limit:  # Shifting them in needs no index, so they stay in registers.
                    kept, missing = kept[1:] + (drawn[i],), missing - 1  # noqa: RUF005
            block += 1
        return kept

    return device(group)


def _filling(dtype: str, make: _GroupMaker) -> Callable[..., None]:
    """Return a helper that fills an output with groups, given the arguments of `make` that follow the position."""
    number, size = getattr(np, stored_as(dtype)), _group_size(dtype)
    width, encode = 16 // number().itemsize, traced(lambda x: (encoded(x, dtype),), computed_as(dtype), 1)

    def fill(out: Pointer[T], count: int, source: tuple[Any, ...]) -> None:
        numbers = cuda.local.array(width, number)
        for unit in my_units((count + width - 1) // width):
            for part in unrolled(range(width // size)):
                drawn = make(unit * (width // size) + part, *source)
                for i in unrolled(range(size)):
                    numbers[part * size + i] = encode(drawn[i])
            if (unit + 1) * width <= count and is_aligned(out):
                store_from(out, unit * width, numbers, 0)
            else:
                for i in unrolled(range(width)):
                    if unit * width + i < count:
                        out[unit * width + i] = numbers[i]

    return device(fill)
