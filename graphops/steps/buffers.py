"""Tensors with a shape and a place in memory, and strided views of them."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from math import prod
from typing import NamedTuple

from ops_registry.core import Array, NotKnown, Spec, shapes
from ops_registry.core.scope import Origin
from ops_registry.core.sizes import guard_if_equal, guard_if_less, hint_of, is_same

_WHOLE = slice(None)


@dataclass(slots=True, eq=False)
class Block:
    """Contiguous memory. A constant has `contents`, or else `elements`: integers that each call computes from sizes."""

    nbytes: int
    origin: Origin | None = None  # the node that asked for it
    contents: Array | None = None
    elements: Sequence[int] | None = None

    @property
    def is_constant(self) -> bool:
        return self.contents is not None or self.elements is not None


class Location(NamedTuple):
    """A place in memory, `offset` bytes into a block."""

    block: Block
    offset: int


@dataclass(slots=True, eq=False)
class Buffer(Spec):
    """A tensor in row-major order, `offset` bytes into a block. If not `needed`, nothing reads it.

    Its `value`, if it has one, is whole. That may be an object array of traced sizes, which `array` pins.
    """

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
    def location(self) -> Location:
        return Location(self.block, self.offset)

    @property
    def has_value(self) -> bool:
        return self.value is not None

    @property
    def array(self) -> Array:
        if self.value is None:
            raise NotKnown
        return self.value.astype(self.dtype, copy=False)

    @property
    def integers(self) -> tuple[int, ...]:
        if self.value is None:
            raise NotKnown
        return tuple(self.value.ravel().tolist())

    def share(self, other: "Buffer", skipped: int = 0) -> None:
        """Become the elements of `other` that follow the first `skipped`, with no copy."""
        self.block, self.offset = other.block, other.offset + skipped * other.dtype.itemsize

    def view(self, shape: Sequence[int] | None = None) -> "View":
        """Return all the elements, in this shape or in another of the same size."""
        shape = self.shape if shape is None else tuple(shape)
        return View(self, shape, row_major_strides(shape))


def constant_buffer(array: Array) -> Buffer:
    """Return the buffer of a row-major array, which each tape that names it keeps alive."""
    return Buffer(array.dtype, array.shape, array, block=Block(array.nbytes, contents=array))


class View(NamedTuple):
    """Elements of a buffer, as NumPy would pick them. `strides` and `start` count elements."""

    buffer: Buffer
    shape: tuple[int, ...]
    strides: tuple[int, ...]
    start: int = 0

    @property
    def is_contiguous(self) -> bool:
        """Whether the elements are sure to lie in order. If not, they still may for some sizes."""
        axes = zip(self.shape, self.strides, row_major_strides(self.shape), strict=True)
        return all(guard_if_equal(size, 1) or guard_if_equal(stride, dense) for size, stride, dense in axes)

    @property
    def location(self) -> Location:
        """Where its first element is."""
        return Location(self.buffer.block, self.buffer.offset + self.start * self.buffer.dtype.itemsize)

    def indexed(self, key: Sequence[int | slice | None]) -> "View":
        """Apply a key with an entry in range for each axis."""
        view, axis = self, 0
        for entry in key:
            if entry is None:
                buffer, shape, strides, start = view
                view = View(buffer, (*shape[:axis], 1, *shape[axis:]), (*strides[:axis], 0, *strides[axis:]), start)
            elif entry != _WHOLE:
                view = view.along(axis, entry)
            axis += entry is None or isinstance(entry, slice)
        return view

    def along(self, axis: int, entry: int | slice) -> "View":
        """Apply `entry` to one axis."""
        shape, strides, start = list(self.shape), list(self.strides), self.start
        if isinstance(entry, slice):
            first, count = shapes.sliced(shape[axis], entry)
            step, start = entry.step or 1, start + first * strides[axis]
            is_unused = abs(step) != 1 and guard_if_less(count, 2)  # Such a step may be too large for a stride.
            shape[axis], strides[axis] = count, 0 if is_unused else step * strides[axis]
        else:
            size = shape.pop(axis)
            start += (entry + size if entry < 0 else entry) * strides.pop(axis)
        return View(self.buffer, tuple(shape), tuple(strides), start)

    def transposed(self, axes: Sequence[int]) -> "View":
        buffer, shape, strides, start = self
        return View(buffer, tuple([shape[axis] for axis in axes]), tuple([strides[axis] for axis in axes]), start)

    def broadcast(self, shape: tuple[int, ...]) -> "View":
        buffer, own, strides, start = self
        axes = zip(own, shape[len(shape) - len(own) :], strides, strict=True)
        strides = tuple([0 if _is_repeated(size, wanted) else stride for size, wanted, stride in axes])
        return View(buffer, shape, (0,) * (len(shape) - len(own)) + strides, start)


def _is_repeated(size: int, wanted: int) -> bool:
    return guard_if_equal(size, 1) if is_same(size, wanted) else size == 1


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
    axes: list[list[int]] = []
    for size, *steps in reversed(list(zip(shape, *strides, strict=True))):
        if guard_if_equal(size, 1):
            continue
        if axes and _continues(axes[-1], steps):
            axes[-1][0] *= size
        else:
            axes.append([size, *steps])
    axes = axes or [[1] * (1 + len(strides))]
    return [len(axes), 1 + len(strides), *(word for axis in axes for word in axis)]


def _continues(inner: Sequence[int], strides: Sequence[int]) -> bool:
    """Return whether an axis with these strides goes on where the entry `inner` of a layout ends."""
    size, *steps = inner
    pairs = list(zip(steps, strides, strict=True))
    is_so_now = all(hint_of(size) * hint_of(step) == hint_of(stride) for step, stride in pairs)
    return is_so_now and all(size * step == stride for step, stride in pairs)
