"""Ops that take a regular part of a tensor."""

from dataclasses import KW_ONLY
from typing import Any

from ops_registry.core import (
    Array,
    Dims,
    Input,
    InvalidArgumentError,
    Operation,
    Spec,
    TypeVariable,
    dtypes,
    output,
    port,
    shapes,
)

__all__ = ["StridedSlice"]

_UNKNOWN_RANGE, _UNKNOWN_INDEX = object(), object()


class StridedSlice(Operation):
    """NumPy's basic indexing. Bit `i` of each mask says how to read entry `i` of the bounds."""

    input: Input = port(TypeVariable("T"))
    begin: Input = port(TypeVariable("Index", dtypes.INDICES | {"int16"}), rank=1, static=True)
    end: Input = port("Index", rank=1, static=True)
    strides: Input = port("Index", rank=1, static=True)
    _: KW_ONLY
    begin_mask: int = 0
    end_mask: int = 0
    ellipsis_mask: int = 0
    new_axis_mask: int = 0
    shrink_axis_mask: int = 0
    output = output("T")

    moves_elements = True

    def key(self, rank: int, begin: Dims, end: Dims, strides: Dims) -> list[Any]:
        """Return the NumPy key: an int or a slice for each axis of the input, and None for a new one."""
        shapes.merge_size("the lengths of begin, end and strides", len(begin), len(end), len(strides))
        entries = [
            self._entry(1 << place, *bounds) for place, bounds in enumerate(zip(begin, end, strides, strict=True))
        ]
        if entries.count(Ellipsis) > 1:
            raise InvalidArgumentError("ellipsis_mask has more than one bit set")
        taken = len(entries) - entries.count(None) - entries.count(Ellipsis)
        if taken > rank:
            raise InvalidArgumentError(f"there are {taken} indices, but input has rank {rank}")
        gap = entries.index(Ellipsis) if Ellipsis in entries else len(entries)
        return [*entries[:gap], *[slice(None)] * (rank - taken), *entries[gap + 1 :]]

    def _entry(self, bit: int, begin: int | None, end: int | None, stride: int | None) -> Any:
        if self.ellipsis_mask & bit:
            return Ellipsis
        if self.new_axis_mask & bit:
            return None
        if stride == 0:
            raise InvalidArgumentError("strides must not hold 0")
        if self.shrink_axis_mask & bit:
            if stride is not None and stride < 0:
                raise InvalidArgumentError("strides must be positive on an axis that shrinks")
            return _UNKNOWN_INDEX if begin is None else begin
        from_edge, to_edge = self.begin_mask & bit, self.end_mask & bit
        if stride is None or (begin is None and not from_edge) or (end is None and not to_edge):
            return _UNKNOWN_RANGE
        return slice(None if from_edge else begin, None if to_edge else end, stride)

    def infer(self, input: Spec, begin: Spec, end: Spec, strides: Spec) -> Dims:
        sizes = iter(input.dims)
        dims: list[shapes.Size] = []
        for entry in self.key(input.rank, begin.sizes, end.sizes, strides.sizes):
            size = 1 if entry is None else next(sizes)
            if isinstance(entry, int):
                if size is not None:
                    shapes.axis_of(entry, size, "index")
            elif isinstance(entry, slice):
                dims.append(size and len(range(size)[entry]))
            elif entry is not _UNKNOWN_INDEX:
                dims.append(1 if entry is None else None)
        return tuple(dims)

    def reference(self, input: Array, begin: Array, end: Array, strides: Array) -> Array:
        return input[*self.key(input.ndim, begin.tolist(), end.tolist(), strides.tolist()), ...]
