"""Applying an epilogue. Which stages it has is an argument, so one kernel serves them all."""

from collections.abc import Callable, Sequence
from functools import cache
from typing import Any

import numpy as np

from graphops.cuda.compiler.dialect import cuda, device, my_units, unrolled
from graphops.cuda.compiler.formulas import conversions, function_of
from graphops.cuda.compiler.layouts import divided
from graphops.kernels.arguments import Pointer, T
from graphops.kernels.storage import computed_as

RUN = 4
"""A thread finishes this many sums of one channel at a time."""

BIAS, RESIDUAL, CLAMP, SLOPE = 1, 2, 4, 8
"""The lowest bits of `stages`. Above them are three for the curve, and then two for each step."""

_CURVE_SHIFT, _STEP_SHIFT = 4, 7
_CURVES = "Linear", "Silu", "HardSwish", "Gelu", "GeluByErf", "GeluByTanh"
_STEPS = "AddV2", "Mul", "RealDiv"


def program(curve: str, steps: Sequence[str]) -> int:
    """Return the upper bits of `stages`."""
    codes = (_STEPS.index(step) + 1 << 2 * number for number, step in enumerate(steps))
    return _CURVES.index(curve) << _CURVE_SHIFT | sum(codes) << _STEP_SHIFT


@cache
def _curves() -> Callable[[int, Any], Any]:
    silu, hard_swish, gelu, by_erf, by_tanh = (function_of(name, "float32") for name in _CURVES[1:])

    def curve(code: int, x: Any) -> Any:
        if code <= 2:
            return silu(x) if code == 1 else hard_swish(x)
        if code <= 4:
            return gelu(x) if code == 3 else by_erf(x)
        return by_tanh(x)

    return device(curve)


@cache
def finisher(dtype: str, run: int) -> Callable[..., None]:
    """Return a helper that finishes `run` sums of a channel, and stores the first `count` at their `places` in `out`.

    Each stage rounds as it would in memory. Only float32 has curves, and all places must lie within `out`.
    """
    number, (widen, narrow) = computed_as(dtype), conversions(dtype)
    add, times, divide = (function_of(name, number, number) for name in _STEPS)
    curve = _curves() if dtype == "float32" else device(lambda code, x: x)
    zero = getattr(np, number)(0)

    def finish(out: Any, sums: Any, places: Any, count: int, channel: int, epilogue: Any) -> None:
        stages, channels, operands, bias, residual, slope, low, high = epilogue
        steps, row = stages >> _STEP_SHIFT, channel
        while steps:
            step, operand = steps & 3, widen(operands[row])
            for i in unrolled(range(run)):
                x = sums[i]
                sums[i] = add(x, operand) if step == 1 else times(x, operand) if step == 2 else divide(x, operand)
            steps, row = steps >> 2, row + channels
        if stages & BIAS:
            for i in unrolled(range(run)):
                sums[i] = add(widen(narrow(sums[i])), widen(bias[channel]))
        if stages & RESIDUAL:
            for i in unrolled(range(run)):
                sums[i] = add(widen(narrow(sums[i])), widen(residual[places[i]]))
        if stages & CLAMP:
            for i in unrolled(range(run)):
                x = widen(high) if sums[i] > widen(high) else sums[i]
                sums[i] = widen(low) if x < widen(low) else x
        if stages & SLOPE:
            for i in unrolled(range(run)):
                sums[i] = sums[i] if sums[i] > zero else times(widen(narrow(sums[i])), widen(slope))
        code = stages >> _CURVE_SHIFT & 7
        if code:
            for i in unrolled(range(run)):
                sums[i] = curve(code, sums[i])
        for i in unrolled(range(run)):
            if i < count:
                out[places[i]] = narrow(sums[i])

    return device(finish)


def in_place(side: int, dtype: str) -> Callable[..., None]:
    number, finish, widen = getattr(np, computed_as(dtype)), finisher(dtype, RUN), conversions(dtype)[0]

    def kernel(
        out: Pointer[T],
        count: int,
        share: int,
        stages: int,
        channels: int,
        operands: Pointer[T],
        bias: Pointer[T],
        residual: Pointer[T],
        slope: T,
        low: T,
        high: T,
    ) -> None:
        """A thread takes elements that are `share` apart, which is a whole number of rows."""
        sums, places = cuda.local.array(RUN, number), cuda.local.array(RUN, np.int64)
        epilogue = stages, channels, operands, bias, residual, slope, low, high
        for first in my_units(share):
            taken = 0
            for i in unrolled(range(RUN)):
                taken += first + i * share < count
                places[i] = first + i * share if first + i * share < count else first
                sums[i] = widen(out[places[i]])
            finish(out, sums, places, taken, divided(first, channels)[1], epilogue)

    return kernel
