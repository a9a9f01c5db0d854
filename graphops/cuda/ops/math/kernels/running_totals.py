"""The running total of a scan: how a term becomes one, how two combine, and how one moves between threads.

A parallel scan combines stretches that do not start at the first term. Their product may overflow where no result does,
and would then turn an earlier zero into NaN. So a product of floats is *scaled*: a significand and an exponent.
"""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from graphops.cuda.compiler.dialect import device, shuffle
from graphops.cuda.compiler.formulas import decoded, encoded, function_of, traced
from graphops.kernels.arguments import Vector
from graphops.kernels.lanewise import bits, convert, from_bits, full, where
from graphops.kernels.numerics.exponentials import clamp, fraction_bits, power_of_two, rounder
from graphops.kernels.storage import computed_as, stored_as
from ops_registry.core import dtypes


class RunningTotal(NamedTuple):
    """Device functions on totals. `get` and `put` take an array or a pointer, and count whole totals."""

    of_term: Callable[..., Any]
    as_result: Callable[..., Any]
    combine: Callable[..., Any]
    shuffle: Callable[..., Any]
    get: Callable[..., Any]
    put: Callable[..., None]


def layout_of_total(dtype: str, formula: str) -> tuple[str, int]:
    """Return the dtype and the number of the words of a total. Narrow integers are widened, for the shuffles."""
    if dtype in dtypes.FLOATS:
        return computed_as(dtype), 2 if formula == "Mul" else 1
    return dtype if np.dtype(dtype).itemsize >= 4 else "int32", 1


def running_total(dtype: str, formula: str) -> RunningTotal:
    accumulator, words = layout_of_total(dtype, formula)
    return _scaled(dtype) if words == 2 else _plain(dtype, accumulator, formula)


def _plain(dtype: str, accumulator: str, formula: str) -> RunningTotal:
    def get(memory: Any, index: int) -> Any:
        return memory[index]

    def put(memory: Any, index: int, total: Any) -> None:
        memory[index] = total

    of_term = traced(lambda x: (convert(decoded(x, dtype), getattr(np, accumulator)),), stored_as(dtype), 1)
    as_result = traced(lambda total: (encoded(total, dtype),), accumulator, 1)
    combine = function_of(formula, accumulator, accumulator)
    return RunningTotal(of_term, as_result, combine, shuffle, device(get), device(put))


def _scaled(dtype: str) -> RunningTotal:
    multiply = traced(_multiplied, computed_as(dtype), 4)
    join = traced(lambda *total: (encoded(_joined(*total), dtype),), computed_as(dtype), 2)

    def as_result(total: Any) -> Any:
        return join(total[0], total[1])

    def combine(first: Any, second: Any) -> Any:
        return multiply(first[0], first[1], second[0], second[1])

    def shuffle_both(total: Any, lane: int) -> Any:
        return shuffle(total[0], lane), shuffle(total[1], lane)

    def get(memory: Any, index: int) -> Any:
        return memory[2 * index], memory[2 * index + 1]

    def put(memory: Any, index: int, total: Any) -> None:
        memory[2 * index], memory[2 * index + 1] = total

    of_term = traced(lambda x: _split(decoded(x, dtype)), stored_as(dtype), 1)
    return RunningTotal(of_term, device(as_result), device(combine), device(shuffle_both), device(get), device(put))


def _split(x: Vector) -> tuple[Vector, Vector]:
    """Write x as `significand * 2**exponent`. The first is of a size in `[1, 2)`, or else zero, infinite or NaN."""
    limits, digits = np.finfo(x.dtype), fraction_bits(x)
    is_subnormal = abs(x) < limits.smallest_normal
    x = where(is_subnormal, x * 2.0**digits, x)
    field = bits(abs(x)) >> digits
    significand = from_bits(bits(x) - (field << digits) + bits(full(x, 1)))
    exponent = full(x, convert(field, np.int32)) - (limits.maxexp - 1) - where(is_subnormal, full(x, digits), 0)
    return where((x != 0) & (abs(x) < math.inf), significand, x), exponent


def _multiplied(x: Vector, x_exponent: Vector, y: Vector, y_exponent: Vector) -> tuple[Vector, Vector]:
    product, exponent = x * y, x_exponent + y_exponent
    is_large = abs(product) >= 2
    return where(is_large, product * 0.5, product), where(is_large, exponent + 1, exponent)


def _joined(significand: Vector, exponent: Vector) -> Vector:
    """The power of two is applied in two halves, each of which is a normal number."""
    limit, shift = -2 * np.finfo(exponent.dtype).minexp, rounder(exponent)
    exponent = clamp(exponent, -limit, limit)
    half = exponent * 0.5 + shift
    return significand * power_of_two(half) * power_of_two(exponent - (half - shift) + shift)
