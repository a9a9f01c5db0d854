"""A saved tensor is one or more slices, each a box of its elements that is stored on its own."""

import secrets
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from math import prod
from types import EllipsisType
from typing import TypeAlias

import numpy as np

from graphops.formats.messages import Message
from graphops.formats.tensors import decode_dtype
from ops_registry.core import Array, Spec, shapes
from ops_registry.core.dtypes import DType
from ops_registry.core.errors import DataLossError

Box: TypeAlias = tuple[range, ...]


@dataclass(frozen=True)
class StoredSlice:
    box: Box
    read_into: Callable[[Array], None]  # Fills a row-major array that has the shape of the box.


@dataclass(frozen=True)
class SavedTensor:
    dtype: DType
    shape: tuple[int, ...]
    slices: list[StoredSlice] = field(default_factory=list, compare=False)

    @classmethod
    def decode(cls, dtype: int, shape: Message) -> "SavedTensor":
        """Return a tensor with no slices yet, from its DataType and its TensorShapeProto."""
        tensor = cls(decode_dtype(dtype), tuple(dim.size for dim in shape.dim))
        shapes.checked(tensor.shape)
        if prod(filter(None, tensor.shape)) * tensor.dtype.itemsize >= 2**63:
            raise DataLossError(f"no array can have shape {shapes.show(tensor.shape)}")
        return tensor

    @property
    def spec(self) -> Spec:
        return Spec(self.dtype, self.shape)

    @property
    def whole(self) -> Box:
        return tuple(map(range, self.shape))

    def box_of(self, message: Message) -> Box:
        """Return the part of this tensor that a TensorSliceProto stands for."""
        if len(message.extent) != len(self.shape):
            raise DataLossError(f"a slice of rank {len(message.extent)} does not fit {self.spec}")
        box = tuple(
            range(start, size if length == -1 else start + length)
            for (start, length), size in zip(_extents(message), self.shape, strict=True)
        )
        if not all(0 <= axis.start <= axis.stop <= size for axis, size in zip(box, self.shape, strict=True)):
            raise DataLossError(f"the slice {_show(box)} is outside {self.spec}")
        return box

    def slices_in(self, box: Box) -> list[StoredSlice]:
        """Return the slices that hold the elements of `box`, which they must do exactly once."""
        slices = [piece for piece in self.slices if all(_overlap(piece.box, box))]
        if not _is_tiled(box, [_overlap(piece.box, box) for piece in slices]):
            raise DataLossError(f"its slices overlap or leave gaps in {_show(box)}")
        return slices


def assemble(dtype: DType, box: Box, slices: Sequence[StoredSlice]) -> Array:
    """Return the elements of `box`. A slice that is one run of the result is read straight into it."""
    result = np.empty(shape_of(box), dtype)
    for piece in slices:
        overlap = _overlap(piece.box, box)
        target = result[_key(overlap, box)]
        if overlap == piece.box and target.flags.c_contiguous:
            piece.read_into(target)
        else:
            stored = np.empty(shape_of(piece.box), dtype)
            piece.read_into(stored)
            target[...] = stored[_key(overlap, piece.box)]
    return result


def shape_of(box: Box) -> tuple[int, ...]:
    return tuple(map(len, box))


def slice_key(name: bytes, message: Message) -> bytes:
    """Return the key under which a table holds a TensorSliceProto of the tensor `name`."""
    escaped = b"\0\xff".join(part.replace(b"\xff", b"\xff\0") for part in name.split(b"\0"))
    rank = bytes([1, len(message.extent)]) if message.extent else b"\0"
    return b"\0" + escaped + b"\0\1" + rank + b"".join(_sortable(n) for extent in _extents(message) for n in extent)


def _extents(message: Message) -> list[tuple[int, int]]:
    """Return the start and length along each axis; a length of -1 is the whole axis."""
    return [(extent.start, extent.length if extent.HasField("length") else -1) for extent in message.extent]


def _sortable(number: int) -> bytes:
    """Return big-endian bytes that sort as the numbers do, with their count in unary at the front.

    >>> [_sortable(number).hex() for number in (-1, 3, 100, 9000)]
    ['7f', '83', 'c064', 'e02328']
    """
    size = max(number, ~number).bit_length() // 7 + 1
    return (number % (1 << 8 * size) ^ ((1 << size) - 1) << 7 * size).to_bytes(size, "big")


def _overlap(first: Box, second: Box) -> Box:
    return tuple(range(max(a.start, b.start), min(a.stop, b.stop)) for a, b in zip(first, second, strict=True))


def _key(part: Box, box: Box) -> tuple[slice | EllipsisType, ...]:
    """Return the index of `part` in an array that holds `box`. It gives a view even of a scalar."""
    return (*(slice(a.start - b.start, a.stop - b.start) for a, b in zip(part, box, strict=True)), ...)


def _is_tiled(box: Box, parts: Sequence[Box]) -> bool:
    """Return whether `parts` cover `box` exactly once, without comparing every pair of them.

    Only then do their volumes add up to its volume wherever the cuts along each axis are moved.
    One random move is tried, which accepts a wrong tiling with a chance of at most rank / 2**128.

    >>> _is_tiled((range(4),), [(range(3),), (range(3, 4),)]), _is_tiled((range(4),), [(range(3),), (range(1),)])
    (True, False)
    """
    moved: dict[tuple[int, int], int] = defaultdict(lambda: secrets.randbits(128))

    def volume(part: Box) -> int:
        return prod(moved[axis, span.stop] - moved[axis, span.start] for axis, span in enumerate(part))

    return sum(map(volume, parts)) == volume(box)


def _show(box: Box) -> str:
    return f"[{', '.join(f'{axis.start}:{axis.stop}' for axis in box)}]"
