"""Reading and writing vectors of any dtype, in the form that formulas compute in.

Bools become masks, the half types become float32, and complex numbers become a pair of vectors.
The half types are converted with integer operations, since LLVM's own need hardware or a runtime.
"""

from typing import Any

import numpy as np
from numba import types

from graphops.cpu.dialect import (
    Pointer,
    Vector,
    bits,
    by_types,
    convert,
    deinterleave,
    from_bits,
    full,
    inline,
    interleave,
    load,
    repeat,
    store,
    where,
)


@inline
def read(pointer: Pointer[Any], count: int, step: int = 1) -> Vector:
    """Read up to `count` elements; with a `step` of 0, the same one in every lane."""
    return _decode(pointer, load(pointer, count) if step else repeat(pointer))


@inline
def write(pointer: Pointer[Any], value: Vector, count: int) -> None:
    """Write up to `count` elements, converted to the pointer's dtype."""
    store(pointer, _encode(pointer, value), count)


@inline
def rounded(like: Pointer[Any], value: Vector) -> Vector:
    """Return what `read` would give if `value` were written through such a pointer."""
    return _decode(like, full(like, _encode(like, value)))


@by_types
def _decode(pointer: Any, stored: Any) -> Any:
    if pointer.parts == 2:
        return lambda pointer, stored: deinterleave(stored)
    return {
        "bool": lambda pointer, stored: stored != 0,
        "float16": lambda pointer, stored: from_float16(convert(stored, np.uint32)),
        "bfloat16": lambda pointer, stored: from_bfloat16(convert(stored, np.uint32)),
    }.get(pointer.dtype, lambda pointer, stored: stored)


@by_types
def _encode(pointer: Any, value: Any) -> Any:
    if isinstance(value, types.BaseTuple):
        if pointer.parts == 2:
            return lambda pointer, value: interleave(value[0], value[1])
        return lambda pointer, value: _encode(pointer, value[0])
    if pointer.parts == 2:
        return lambda pointer, value: interleave(value, full(value, 0))
    return {
        "bool": lambda pointer, value: value != 0,
        "float16": lambda pointer, value: to_float16(convert(value, np.float32)),
        "bfloat16": lambda pointer, value: to_bfloat16(convert(value, np.float32)),
    }.get(pointer.dtype, lambda pointer, value: value)


_REBIAS = (127 - 15) << 23  # the difference between the exponent fields of float32 and float16


@inline
def from_float16(half: Vector) -> Vector:
    magnitude = half & 0x7FFF
    normal = (magnitude << 13) + _REBIAS
    subnormal = bits(convert(magnitude, np.float32) * 2.0**-24)
    result = where(magnitude >= 0x7C00, normal + _REBIAS, where(magnitude < 0x0400, subnormal, normal))
    return from_bits(result | (half & 0x8000) << 16)


@inline
def to_float16(x: Vector) -> Vector:
    size = abs(x)
    normal = _rounded_shift(bits(size) - _REBIAS, 13)
    subnormal = bits(size + 0.5) & 0x7FF  # Near 0.5, float32 has the spacing of float16's subnormals.
    result = where(size >= 65520.0, 0x7C00, where(size < 2.0**-14, subnormal, normal))
    return where(x != x, 0x7E00, result) | (bits(x) >> 16) & 0x8000


@inline
def from_bfloat16(half: Vector) -> Vector:
    return from_bits(half << 16)


@inline
def to_bfloat16(x: Vector) -> Vector:
    return where(x != x, 0x7FC0, _rounded_shift(bits(x), 16))


@inline
def _rounded_shift(x: Vector, places: int) -> Vector:
    """Shift right, rounding to nearest and ties to even."""
    return (x + ((1 << places - 1) - 1) + (x >> places & 1)) >> places
