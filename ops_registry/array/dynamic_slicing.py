"""XLA's dynamic slices, which read or replace a block whose start is clamped so that the block fits."""

from collections.abc import Sequence
from typing import Any

from ops_registry import ops
from ops_registry.array.shaping import sizes_of, with_shape
from ops_registry.core import (
    Array,
    Dims,
    Gradients,
    Input,
    InvalidArgumentError,
    Operation,
    Spec,
    Tensor,
    TypeVariable,
    dtypes,
    output,
    port,
    shapes,
)
from ops_registry.core.sizes import maximum, minimum

__all__ = ["XlaDynamicSlice", "XlaDynamicUpdateSlice"]

T = TypeVariable("T")
Tindices = TypeVariable("Tindices", dtypes.INDICES)


def clamped(starts: Sequence[int], block: Sequence[int], whole: Sequence[int]) -> list[int]:
    """Return the corner nearest to `starts` at which a block lies within a tensor of shape `whole`.

    >>> clamped([5, -1, 1], block=[2, 2, 2], whole=[3, 4, 4])
    [1, 0, 1]
    """
    axes = zip(starts, block, whole, strict=True)
    return [maximum(0, minimum(start, size - length)) for start, length, size in axes]


def _block_in(whole: Array, starts: Array, block: Sequence[int]) -> Array:
    corner = clamped(starts.tolist(), block, whole.shape)
    key: list[Any] = [slice(start, start + length) for start, length in zip(corner, block, strict=True)]
    return whole[*key, ...]


def _check_fits(what: str, block: Dims, whole: Dims) -> None:
    for length, size in zip(block, whole, strict=True):
        if length is not None and (length < 0 or (size is not None and length > size)):
            raise InvalidArgumentError(f"{what} {shapes.show(block)} does not fit in input {shapes.show(whole)}")


def _rank(tensor: Spec) -> shapes.Size:
    return None if tensor.shape is None else tensor.rank


class XlaDynamicSlice(Operation):
    """Dynamic slice: the block of `input` that starts at `start_indices` and has the shape `size_indices`.

    Both have an entry for each axis. Unlike in `Slice`, each start is clamped so that the block lies within `input`,
    and a size of -1 is an error. Transformers' `generate` uses it to read the position biases of the current token.
    """

    input: Input = port(T)
    start_indices: Input = port(Tindices, rank=1, static=True)
    size_indices: Input = port(Tindices, rank=1, static=True)
    output = output(T)

    moves_elements = True

    def infer(self, input: Spec, start_indices: Spec, size_indices: Spec) -> Dims:
        lengths = _rank(input), *start_indices.dims, *size_indices.dims
        rank = shapes.merge_size("the rank of input and the lengths of start_indices and size_indices", *lengths)
        block = with_shape(size_indices, (rank,), "size_indices").sizes
        _check_fits("a block of shape", block, input.shape or (None,) * len(block))
        return block

    def reference(self, input: Array, start_indices: Array, size_indices: Array) -> Array:
        return _block_in(input, start_indices, size_indices.tolist())

    def gradient(self, grad: Tensor) -> Gradients:
        return {"input": XlaDynamicUpdateSlice(ops.ZerosLike(self.input), grad, self.start_indices)}


class XlaDynamicUpdateSlice(Operation):
    """Dynamic update of a slice: a copy of `input` in which `update` replaces the block that starts at `indices`.

    `update` has the rank of `input`, and is no larger along any axis. Each start is clamped so that the block lies
    within `input`. Transformers' `generate` uses it to add a token to its key/value cache.
    """

    input: Input = port(T)
    update: Input = port(T)
    indices: Input = port(Tindices, rank=1, static=True)
    output = output(T)

    def infer(self, input: Spec, update: Spec, indices: Spec) -> Dims:
        shapes.merge_size(
            "the ranks of input and update, and the length of indices", _rank(input), _rank(update), *indices.dims
        )
        if update.shape is not None:
            _check_fits("update", update.dims, input.dims)
        return input.dims

    def reference(self, input: Array, update: Array, indices: Array) -> Array:
        result = input.copy()
        _block_in(result, indices, update.shape)[...] = update
        return result

    def gradient(self, grad: Tensor) -> Gradients:
        return {
            "input": XlaDynamicUpdateSlice(grad, ops.ZerosLike(self.update), self.indices),
            "update": XlaDynamicSlice(grad, ops.Cast(self.indices, DstT="int64"), sizes_of(self.update)),
        }
