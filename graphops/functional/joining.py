"""Joining tensors along an axis, and cutting one apart."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from graphops.functional.arguments import alike, as_tensor, composite
from graphops.functional.shaping import ravel
from graphops.functional.sizes import Size, at_least, size_along
from ops_registry import InvalidArgumentError, Tensor, ops
from ops_registry.core import TensorLike

__all__ = ["array_split", "concat", "split", "stack"]


@composite
def concat(tensors: Sequence[TensorLike], axis: int | None = 0) -> Tensor:
    """Concatenate `tensors` along an existing `axis` (`cat`). With None, they are flattened first."""
    parts = _parts(tensors)
    if axis is None:
        return concat([ravel(part) for part in parts])
    return ops.ConcatV2(parts, axis).output if len(parts) > 1 else _between(parts[0], None, None, axis)


@composite
def stack(tensors: Sequence[TensorLike], axis: int = 0) -> Tensor:
    """Stack `tensors`, all of one shape, along a new axis, which is `axis` of the result."""
    return ops.Pack(_parts(tensors), axis=axis).output


@composite
def split(x: TensorLike, indices_or_sections: int | Sequence[Size], axis: int = 0) -> list[Tensor]:
    """Split `x` into a list of parts.

    Args:
        x: The input.
        indices_or_sections: The number of parts, which must divide the axis, or the indices before which to cut.
        axis: The axis to cut.
    """
    if isinstance(indices_or_sections, int | np.integer):
        return list(ops.Split(axis, x, num_split=indices_or_sections))
    return array_split(x, indices_or_sections, axis)


@composite
def array_split(x: TensorLike, indices_or_sections: int | Sequence[Size], axis: int = 0) -> list[Tensor]:
    """Split `x` into parts that need not be equal (chunks).

    Args:
        x: The input.
        indices_or_sections: The number of parts, of which the first ones may be longer by one, or the indices before
            which to cut.
        axis: The axis to cut.
    """
    x, cuts = as_tensor(x), indices_or_sections
    if isinstance(cuts, int | np.integer):
        if cuts < 1:
            raise InvalidArgumentError(f"the number of sections must be positive, not {cuts}")
        length = size_along(x, axis)
        shortest, longer = length // cuts, length % cuts
        cuts = [part * shortest + longer - at_least(longer - part, 0) for part in range(1, cuts)]
    return [_between(x, start, stop, axis) for start, stop in pairwise([None, *cuts, None])]


def _parts(tensors: Sequence[TensorLike]) -> list[Tensor]:
    if not (parts := list(tensors)):
        raise InvalidArgumentError("there must be at least one tensor to join")
    return alike(*parts)


def _between(x: Tensor, start: Size | None, stop: Size | None, axis: int) -> Tensor:
    whole = slice(None)
    return x[*[whole] * axis, start:stop] if axis >= 0 else x[..., start:stop, *[whole] * (-1 - axis)]
