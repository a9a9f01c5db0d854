"""Philox-4x32-10, and the numbers that are made of its bits. `ops_registry.random.philox` has the plain form.

A *block* of a stream is four 32-bit words, which are held in 64-bit lanes.
"""

from typing import TypeAlias

import numpy as np

from graphops.kernels.arguments import Pointer, Vector
from graphops.kernels.functions import inline
from graphops.kernels.lanewise import bits, convert, from_bits, full, quotient, rint, sqrt, where
from graphops.kernels.numerics.exponentials import fraction_bits, log
from graphops.kernels.numerics.trigonometry import sin_and_cos_after

Stream: TypeAlias = Pointer[np.uint64]
KEY, HIGH_COUNTER, COUNTER = range(3)

BLOCKS_PER_TRUNCATED = 64  # that a truncated normal draw reserves for each number
TRUNCATION = 2  # It keeps the candidates that are smaller than this.

_LOW = 0xFFFFFFFF
_SMALLEST = 1e-7  # of the fractions whose logarithm is taken


@inline
def block_at(key: Vector, high: Vector, low: Vector, ahead: Vector) -> tuple[Vector, Vector, Vector, Vector]:
    """Return the words of the block that lies so far `ahead` of the counter whose halves are `high` and `low`."""
    low = low + ahead
    high = where(low < ahead, high + 1, high)
    a, b, c, d = low & _LOW, low >> 32, high & _LOW, high >> 32
    first_key, second_key = key & _LOW, key >> 32
    for _ in range(10):
        even, odd = (a & _LOW) * 0xD2511F53, (c & _LOW) * 0xCD9E8D57
        a, b, c, d = odd >> 32 ^ b ^ first_key, odd, even >> 32 ^ d ^ second_key, even
        first_key, second_key = first_key + 0x9E3779B9, second_key + 0xBB67AE85
    return a & _LOW, b & _LOW, c & _LOW, d & _LOW


@inline
def scrambled(key: Vector, high: Vector, low: Vector) -> tuple[Vector, Vector]:
    """Return the key and the high counter of the stream that starts from one block, whose counter is a seed."""
    a, b, c, d = block_at(key, high, low, full(low, 0))
    return b << 32 | a, d << 32 | c


@inline
def fraction(word: Vector, digits: int) -> Vector:
    """Return a float in `[0, 1)` that is as wide as the word, whose low `digits` go under the exponent of 1."""
    one = full(from_bits(word), 1.0)
    return from_bits((word & (1 << digits) - 1) << fraction_bits(one) - digits | bits(one)) - one


@inline
def box_muller(even: Vector, odd: Vector, digits: int) -> tuple[Vector, Vector]:
    """Return two standard normal numbers, from the fractions of two words."""
    first, quarters = fraction(even, digits), 4.0 * fraction(odd, digits)
    radius, whole = sqrt(-2.0 * log(where(first < _SMALLEST, _SMALLEST, first))), rint(quarters)
    sine, cosine = sin_and_cos_after(full(odd, convert(whole, np.int32)), (quarters - whole) * (np.pi / 2))
    return radius * sine, radius * cosine


@inline
def within(word: Vector, low: Vector, high: Vector) -> Vector:
    """Return an integer in `[low, high)`. All three are unsigned, and wrap as the signed ones would."""
    span = high - low
    return word - quotient(word, span) * span + low
