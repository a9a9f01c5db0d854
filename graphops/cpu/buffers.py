"""Tensors with a shape and a place in memory, and strided views of them."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from math import prod
from typing import NamedTuple

from graphops.cpu.placement import Block
from ops_registry.core import Spec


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

    def share(self, other: "Buffer", skipped: int = 0) -> None:
        """Become the elements of `other` that follow the first `skipped`, with no copy."""
        self.block, self.offset = other.block, other.offset + skipped * other.dtype.itemsize

    def view(self, shape: Sequence[int] | None = None) -> "View":
        """Return all the elements, in this shape or in another of the same size."""
        shape = self.shape if shape is None else tuple(shape)
        return View(self, shape, row_major_strides(shape))


class View(NamedTuple):
    """Elements of a buffer, as NumPy would pick them. `strides` and `start` count elements."""

    buffer: Buffer
    shape: tuple[int, ...]
    strides: tuple[int, ...]
    start: int = 0

    @property
    def is_contiguous(self) -> bool:
        dense = row_major_strides(self.shape)
        return all(size == 1 or a == b for size, a, b in zip(self.shape, self.strides, dense, strict=True))

    def indexed(self, key: Sequence[int | slice | None]) -> "View":
        """Apply a key with an entry in range for each axis."""
        axes, start, result = zip(self.shape, self.strides, strict=True), self.start, []
        for entry in key:
            size, stride = (1, 0) if entry is None else next(axes)
            if isinstance(entry, int):
                start += entry % size * stride
            else:
                picked = range(size)[entry or slice(None)]
                start += picked.start * stride if picked else 0
                result.append((len(picked), picked.step * stride if len(picked) > 1 else 0))
        return View(self.buffer, tuple(size for size, _ in result), tuple(stride for _, stride in result), start)

    def along(self, axis: int, entry: int | slice) -> "View":
        """Apply `entry` to one axis."""
        key: list[int | slice] = [slice(None)] * len(self.shape)
        key[axis] = entry
        return self.indexed(key)

    def transposed(self, axes: Sequence[int]) -> "View":
        return self._replace(shape=tuple(self.shape[a] for a in axes), strides=tuple(self.strides[a] for a in axes))

    def broadcast(self, shape: tuple[int, ...]) -> "View":
        strides = tuple(0 if size == 1 else stride for size, stride in zip(self.shape, self.strides, strict=True))
        return self._replace(shape=shape, strides=(0,) * (len(shape) - len(strides)) + strides)


def row_major_strides(shape: Sequence[int]) -> tuple[int, ...]:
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
