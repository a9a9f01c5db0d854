"""Tensors with a shape and a place in memory, and strided views of them."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from math import prod
from typing import NamedTuple

from graphops.steps.arena import ABSOLUTE, ARENA, Block
from graphops.steps.memory import address_of
from ops_registry.core import Array, Spec

_WHOLE = slice(None)
_REMEMBERED = 1024  # The nodes of a tape ask about the same few shapes.


@dataclass(slots=True, eq=False)
class Buffer(Spec):
    """A tensor in row-major order, `offset` bytes into a block. If not `needed`, nothing reads it."""

    shape: tuple[int, ...]
    block: Block = field(kw_only=True)
    offset: int = 0
    needed: bool = True

    @property
    def count(self) -> int:
        return prod(self.shape)

    @property
    def nbytes(self) -> int:
        return self.count * self.dtype.itemsize

    @property
    def fills_arena_block(self) -> bool:
        """Whether its block is in the arena and holds nothing else, so that it can still be put elsewhere."""
        return self.block.base == ARENA and self.block.nbytes == self.nbytes and not self.block.is_aliased

    def share(self, other: "Buffer", skipped: int = 0) -> None:
        """Become the elements of `other` that follow the first `skipped`, with no copy."""
        self.block, self.offset = other.block, other.offset + skipped * other.dtype.itemsize

    def view(self, shape: Sequence[int] | None = None) -> "View":
        """Return all the elements, in this shape or in another of the same size."""
        shape = self.shape if shape is None else tuple(shape)
        return View(self, shape, row_major_strides(shape))


def lasting_buffer(array: Array) -> Buffer:
    """Return the buffer of a row-major array that will outlive every tape that names it."""
    return Buffer(array.dtype, array.shape, array, block=Block(array.nbytes, ABSOLUTE, address_of(array)))


class View(NamedTuple):
    """Elements of a buffer, as NumPy would pick them. `strides` and `start` count elements."""

    buffer: Buffer
    shape: tuple[int, ...]
    strides: tuple[int, ...]
    start: int = 0

    @property
    def is_contiguous(self) -> bool:
        return _is_dense(self.shape, self.strides)

    def indexed(self, key: Sequence[int | slice | None]) -> "View":
        """Apply a key with an entry in range for each axis."""
        view, axis = self, 0
        for entry in key:
            if entry is None:
                buffer, shape, strides, start = view
                view = View(buffer, (*shape[:axis], 1, *shape[axis:]), (*strides[:axis], 0, *strides[axis:]), start)
            elif entry != _WHOLE:
                view = view.along(axis, entry)
            axis += not isinstance(entry, int)
        return view

    def along(self, axis: int, entry: int | slice) -> "View":
        """Apply `entry` to one axis."""
        shape, strides, start = list(self.shape), list(self.strides), self.start
        if isinstance(entry, int):
            start += entry % shape.pop(axis) * strides.pop(axis)
        else:
            picked = range(shape[axis])[entry]
            start += picked.start * strides[axis] if picked else 0
            shape[axis], strides[axis] = len(picked), picked.step * strides[axis] if len(picked) > 1 else 0
        return View(self.buffer, tuple(shape), tuple(strides), start)

    def transposed(self, axes: Sequence[int]) -> "View":
        buffer, shape, strides, start = self
        return View(buffer, tuple([shape[axis] for axis in axes]), tuple([strides[axis] for axis in axes]), start)

    def broadcast(self, shape: tuple[int, ...]) -> "View":
        buffer, own, strides, start = self
        if 1 in own:
            strides = tuple([0 if size == 1 else stride for size, stride in zip(own, strides, strict=True)])
        return View(buffer, shape, (0,) * (len(shape) - len(own)) + strides, start)


@lru_cache(_REMEMBERED)
def _is_dense(shape: tuple[int, ...], strides: tuple[int, ...]) -> bool:
    return all(size == 1 or a == b for size, a, b in zip(shape, strides, row_major_strides(shape), strict=True))


@lru_cache(_REMEMBERED)
def row_major_strides(shape: tuple[int, ...]) -> tuple[int, ...]:
    strides = [1] * len(shape)
    for axis in range(len(shape) - 1, 0, -1):
        strides[axis - 1] = strides[axis] * shape[axis]
    return tuple(strides)


def layout_table(shape: Sequence[int], *strides: Sequence[int]) -> list[int]:
    """Return the table by which a kernel walks operands with these strides together.

    It holds the rank and the length of an entry, then an entry for each axis, innermost first: its
    size and each operand's stride. Axes that can be walked as one are merged.

    >>> layout_table((2, 3, 4), (12, 4, 1), (0, 0, 1))
    [2, 3, 4, 1, 1, 6, 4, 0]
    """
    return list(_layout_table(*map(tuple, (shape, *strides))))


@lru_cache(_REMEMBERED)
def _layout_table(shape: tuple[int, ...], *strides: tuple[int, ...]) -> list[int]:
    axes: list[list[int]] = []
    for size, *steps in reversed(list(zip(shape, *strides, strict=True))):
        if size == 1:
            continue
        if axes and steps == [axes[-1][0] * step for step in axes[-1][1:]]:
            axes[-1][0] *= size
        else:
            axes.append([size, *steps])
    axes = axes or [[1] * (1 + len(strides))]
    return [len(axes), 1 + len(strides), *(word for axis in axes for word in axis)]
