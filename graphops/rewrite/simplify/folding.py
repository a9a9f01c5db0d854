"""The weights and the bias that do the work of a chain of scales and shifts, and the guard that says if they may.

The guard is part of the graph, so that it is computed again whenever a variable is assigned.
"""

from collections.abc import Sequence
from functools import reduce
from operator import and_
from typing import NamedTuple

import numpy as np

from ops_registry import Tensor, constant, ops
from ops_registry.elementwise import Binary

_MAX_GROWTH = 2.0**24  # of all the scales together
_MAX_BIAS = 256.0  # A larger shift rounds away the low bits of a sum, which a graph may count on.
_MIN_MASKING_BIAS = 2.0**-24  # Beside such a bias, a weight that underflows matters only for inputs above 2**78.


class ChannelStep(NamedTuple):
    """An AddV2, a Mul or a RealDiv by a vector with an element for each channel."""

    kind: type[Binary]
    values: Tensor


class Folded(NamedTuple):
    """`is_faithful` is a scalar bool: whether these differ from the steps only by the rounding of the sum."""

    weights: Tensor
    bias: Tensor | None
    is_faithful: Tensor


def fold_steps(weights: Tensor, channels: tuple[int, ...], steps: Sequence[ChannelStep]) -> Folded:
    """`channels` are the last sizes of the weights, with 1 for an axis that is summed."""
    conditions: list[Tensor] = []
    bias = _folded_bias(steps, conditions)
    if scales := [step for step in steps if step.kind is not ops.AddV2]:
        weights = _scaled_weights(weights, channels, scales, bias, conditions)
    return Folded(weights, bias, _all(reduce(and_, conditions)))


def _folded_bias(steps: Sequence[ChannelStep], conditions: list[Tensor]) -> Tensor | None:
    """No shift may be large, or undo those before it: `(x + c) - c` is a way to round `x`."""
    bias = None
    for kind, values in steps:
        if kind is ops.AddV2:
            before, bias = bias, values if bias is None else bias + values
            conditions.append(abs(bias) <= _MAX_BIAS)
            if before is not None:
                conditions.append(~_is_zero(bias) | _is_zero(before))
        elif bias is not None:
            bias = kind(bias, values).as_tensor()
    return bias


def _scaled_weights(
    weights: Tensor,
    channels: tuple[int, ...],
    scales: Sequence[ChannelStep],
    bias: Tensor | None,
    conditions: list[Tensor],
) -> Tensor:
    """Neither the scale nor a weight may overflow or underflow.

    But a channel that training has switched off has weights of next to nothing, and is left with its bias. Those
    weights stop at the smallest normal number, so that an infinite input still gives an infinity.
    """
    tiny, largest = np.finfo(weights.dtype).tiny, np.finfo(weights.dtype).max
    scale = growth = one = constant(1, weights.dtype)
    has_zero = constant(False)
    for kind, values in scales:
        scale = kind(scale, values).as_tensor()
        growth = growth * ops.Maximum(abs(kind(one, values).as_tensor()), one)
        has_zero = has_zero | _is_zero(values)
    conditions += [growth <= _MAX_GROWTH, (abs(scale) >= tiny) | has_zero]

    def by_channel(values: Tensor) -> Tensor:
        return ops.Reshape(values, channels).output

    scaled = weights * by_channel(scale)
    magnitudes = abs(scaled)
    underflows = (magnitudes < tiny) & (abs(weights) >= tiny) & by_channel(~has_zero)
    is_lost = underflows if bias is None else underflows & by_channel(abs(bias) < _MIN_MASKING_BIAS)
    conditions.append(_all((magnitudes <= largest) & ~is_lost))
    smallest = ops.Sign(weights) * by_channel(ops.Sign(scale) * tiny)
    return ops.SelectV2(underflows, smallest, scaled).output


def _is_zero(values: Tensor) -> Tensor:
    return ops.Equal(values, 0).z


def _all(flags: Tensor) -> Tensor:
    return ops.All(flags, np.arange(flags.spec.rank, dtype=np.int32)).output
