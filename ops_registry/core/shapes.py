"""Arithmetic on partial shapes, where None is an unknown size, or an unknown rank."""

from __future__ import annotations

import operator
from collections.abc import Iterable, Sequence
from typing import Any, SupportsIndex, TypeAlias

from ops_registry.core.errors import InvalidArgumentError
from ops_registry.core.sizes import is_same, maximum, minimum

Size: TypeAlias = int | None
Dims: TypeAlias = tuple[Size, ...]
Shape: TypeAlias = Dims | None
Key: TypeAlias = tuple[Any, ...]  # what NumPy takes as an index
ShapeLike: TypeAlias = Iterable[SupportsIndex | None] | None

MAX_RANK = 64  # NumPy's limit


def as_shape(like: ShapeLike) -> Shape:
    """Return `like` as a Shape; as in TensorFlow's files, -1 is an unknown size."""
    if like is None:
        return None
    try:
        sizes = [None if size is None else operator.index(size) for size in like]
    except TypeError:
        raise InvalidArgumentError(f"{like!r} is not a shape: a sequence of integers and None") from None
    if any(size and size >= 2**63 for size in sizes):
        raise InvalidArgumentError(f"{like!r} has a size that int64 cannot hold")
    return checked(tuple(None if size == -1 else size for size in sizes))


def checked(dims: Dims) -> Dims:
    """Return `dims`, refusing negative sizes and a rank that no array can have."""
    if len(dims) > MAX_RANK:
        raise InvalidArgumentError(f"rank {len(dims)} is above the limit of {MAX_RANK}")
    for size in dims:
        if size is not None and size < 0:
            raise InvalidArgumentError(f"shape {show(dims)} has a negative size")
    return dims


def show(shape: Shape) -> str:
    """Return `shape` as messages write it.

    >>> show((None, 3)), show(()), show(None)
    ('[?, 3]', '[]', '[...]')
    """
    if shape is None:
        return "[...]"
    return f"[{', '.join('?' if size is None else str(size) for size in shape)}]"


def product(sizes: Iterable[Size] | None) -> Size:
    """Return the number of elements in a shape, if that is known."""
    if sizes is None:
        return None
    result = 1
    for size in sizes:
        if size is None:
            return None
        result *= size
    return result


def total(sizes: Iterable[Size]) -> Size:
    """Return the sum of `sizes`, if all are known."""
    result = 0
    for size in sizes:
        if size is None:
            return None
        result += size
    return result


def compatible(first: Shape, second: Shape) -> bool:
    """Return whether one array could have both shapes."""
    if first is None or second is None or first == second:
        return True
    for a, b in zip(first, second, strict=False):
        if a != b and a is not None and b is not None:
            return False
    return len(first) == len(second)


def merge_size(what: str, *sizes: Size) -> Size:
    """Return the one size that all of `sizes` must be; `what` names them in the error."""
    known = None
    for size in sizes:
        if known is None:
            known = size
        elif size is not None and size != known:
            raise InvalidArgumentError(f"{what} must be equal, but are {known} and {size}")
    return known


def merge(what: str, *shapes: Shape) -> Shape:
    """Return the one shape that all of `shapes` must be; `what` names them in the error."""
    result: Shape = None
    for shape in shapes:
        if result is None:
            result = shape
        elif shape is not None and shape != result:
            if not compatible(result, shape):
                raise InvalidArgumentError(f"{what} must be equal, but are {show(result)} and {show(shape)}")
            result = tuple(b if a is None else a for a, b in zip(result, shape, strict=True))
    return result


def covering(first: Shape, second: Shape) -> Shape:
    """Return the most exact shape that allows both."""
    if first is None or second is None or len(first) != len(second):
        return None
    return tuple(a if a == b else None for a, b in zip(first, second, strict=True))


def broadcast(what: str, *shapes: Dims) -> Dims:
    """Return the shape that NumPy's broadcasting gives; `what` names the operands in the error.

    >>> broadcast("x and y", (None, 1, 4), (3, None))
    (None, 3, 4)
    """
    result = shapes[0]
    for shape in shapes[1:]:
        longer, shorter = (shape, result) if len(shape) > len(result) else (result, shape)
        offset, result = len(longer) - len(shorter), longer
        for axis, size in enumerate(shorter, offset):
            other = longer[axis]
            if size is other or is_same(size, 1):  # In this order, no traced size is compared with 1 without need.
                continue
            if other is None or is_same(other, 1):
                result = with_size(result, axis, size)
            elif size not in (None, other, 1):
                if other != 1:
                    raise InvalidArgumentError(f"{what} do not broadcast: {' and '.join(map(show, shapes))}")
                result = with_size(result, axis, size)
    return result


def axis_of(axis: int, rank: int, what: str = "axis") -> int:
    """Return `axis` counted from the front."""
    if not -rank <= axis < rank:
        raise InvalidArgumentError(f"{what} {axis} is outside [{-rank}, {rank})")
    return axis % rank


def distinct_axes(axes: Sequence[int], rank: int, what: str = "axis") -> tuple[int, ...]:
    """Return `axes` counted from the front, refusing one that repeats."""
    result = tuple(axis_of(axis, rank, what) for axis in axes)
    if len(set(result)) < len(result):
        raise InvalidArgumentError(f"{what} {list(axes)} names an axis twice")
    return result


def sliced(size: int, picked: slice) -> tuple[int, int]:
    """Return the first index that a slice picks from an axis, and how many it picks.

    That is what `range(size)[picked]` tells, but `range` would pin a traced size.

    >>> sliced(10, slice(2, None, 3)), sliced(10, slice(None, -4, -1)), sliced(3, slice(5, 9))
    ((2, 3), (9, 3), (3, 0))
    """
    step = 1 if picked.step is None else picked.step
    first, last = (0, size) if step > 0 else (size - 1, -1)
    low, high = (first, last) if step > 0 else (last, first)

    def clamped(bound: int | None, default: int) -> int:
        if bound is None:
            return default
        return maximum(bound + size, low) if bound < 0 else minimum(bound, high)

    start = clamped(picked.start, first)
    return start, maximum(-((start - clamped(picked.stop, last)) // step), 0)


def with_size(dims: Dims, axis: int, size: Size) -> Dims:
    """Return `dims` with `size` in place of the one at `axis`."""
    return (*dims[:axis], size, *dims[axis + 1 :])
