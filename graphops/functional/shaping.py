"""Changing a tensor's shape, or the order of its axes."""

from __future__ import annotations

from graphops.functional.arguments import Axes, as_sizes, as_tensor, axes_of, composite, listed, rank_of
from graphops.functional.sizes import shape, sizes_of, volume
from ops_registry import Tensor, ops
from ops_registry.core import TensorLike, shapes

__all__ = ["broadcast_to", "expand_dims", "moveaxis", "ravel", "reshape", "squeeze", "tile", "transpose"]


@composite
def reshape(x: TensorLike, shape: TensorLike) -> Tensor:
    """Return the elements of `x` in another `shape`, one size of which may be -1 to have it inferred."""
    return ops.Reshape(x, as_sizes(shape)).output


@composite
def ravel(x: TensorLike) -> Tensor:
    """Flatten `x` to a vector, in row-major order."""
    return ops.Reshape(x, [-1]).output


@composite
def expand_dims(x: TensorLike, axis: Axes) -> Tensor:
    """Add axes of size 1 to `x` (unsqueeze). `axis` gives their positions in the result."""
    x, axes = as_tensor(x), listed(axis)
    for position in sorted(shapes.distinct_axes(axes, rank_of(x) + len(axes))) if len(axes) > 1 else axes:
        x = ops.ExpandDims(x, position).output
    return x


@composite
def squeeze(x: TensorLike, axis: Axes | None = None) -> Tensor:
    """Remove axes of size 1 from `x`: those that `axis` names, or all of them."""
    if axis is None:
        return ops.Squeeze(x).output
    return ops.Squeeze(x, axis=axes).output if (axes := listed(axis)) else as_tensor(x)


@composite
def transpose(x: TensorLike, axes: Axes | None = None) -> Tensor:
    """Permute the axes of `x` into the order of `axes`, or reverse them."""
    x = as_tensor(x)
    order = axes_of(x, None)[::-1] if axes is None else axes_of(x, axes)
    return x if order == axes_of(x, None) else ops.Transpose(x, order).y


@composite
def moveaxis(x: TensorLike, source: Axes, destination: Axes) -> Tensor:
    """Move the axes `source` of `x` to the positions `destination`. The others keep their order."""
    x = as_tensor(x)
    moved, places = axes_of(x, source), axes_of(x, destination)
    shapes.merge_size("the lengths of source and destination", len(moved), len(places))
    arrivals = dict(zip(places, moved, strict=True))
    others = (axis for axis in range(rank_of(x)) if axis not in moved)
    return transpose(x, [arrivals[place] if place in arrivals else next(others) for place in range(rank_of(x))])


@composite
def broadcast_to(x: TensorLike, shape: TensorLike) -> Tensor:
    """Broadcast (expand) `x` to `shape`, by NumPy's rules."""
    return ops.BroadcastTo(x, as_sizes(shape)).output


@composite
def tile(x: TensorLike, reps: TensorLike) -> Tensor:
    """Return `x` repeated whole, `reps` times along its last axes. Surplus counts make new axes in front."""
    x, counts = as_tensor(x), list(as_sizes(reps))
    surplus = len(counts) - rank_of(x)
    multiples = [1] * -surplus + counts
    return ops.Tile(expand_dims(x, range(surplus)), multiples).output if counts else x


def as_rows(x: Tensor, axis: Axes | None) -> Tensor:
    """Return `x` with the given axes merged into one, in row-major order, after the others."""
    if axis is None:
        return ravel(x)
    axes = sorted(axes_of(x, axis))
    kept = rank_of(x) - len(axes)
    moved = moveaxis(x, axes, range(kept, rank_of(x)))
    if len(axes) == 1:
        return moved
    sizes = sizes_of(moved)
    return reshape(moved, [*sizes[:kept], volume(sizes[kept:])])


def broadcast_rows(x: Tensor, y: Tensor) -> tuple[Tensor, Tensor]:
    """Return `x` and `y` broadcast against each other along every axis but the last."""

    def with_last(outer: Tensor, last: TensorLike) -> Tensor:
        return ops.ConcatV2([shape(outer)[:-1], last], 0).output

    hollow = ops.Fill(with_last(x, [0]), 0) + ops.Fill(with_last(y, [0]), 0)  # It has the shape, but no elements.
    return broadcast_to(x, with_last(hollow, shape(x)[-1:])), broadcast_to(y, with_last(hollow, shape(y)[-1:]))
